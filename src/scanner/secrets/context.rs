//! Lowers keys and passwords that their surroundings show to be test material or illustration.
//!
//! A path never lowers a token with its provider's prefix: a real one in a test still opens a real account.

use memchr::memmem;

use super::matcher::Credential;
use super::rule::{Kind, Rule};
use super::setting::start_of_line;
use super::source::{Source, Syntax};
use super::token;
use super::value::Strength;
use super::words::Words;
use crate::model::Severity;

static SAMPLE_WORDS: Words = Words::new(
    "test tests testing testdata testsuite unittest conftest spec specs fixture fixtures mock mocks bench benches \
     example examples sample samples demo doc docs man readme changelog snakeoil dummy",
);
static PROSE_ENDINGS: Words = Words::new(".md .mdx .markdown .rst .pod .adoc /metadata /pkg-info");
const COMMENT_STARTS: [&str; 4] = ["//", "/*", "# ", "-- "];
const DOCUMENTATION_STARTS: [&str; 6] = ["*", "/**", "///", "//!", ">>>", "..."];
const LONGEST_COMMENT_LINE: usize = 400;
const SELF_TEST_WORDS: [&str; 5] = ["self test", "self-test", "self_test", "selftest", "SELF_TEST"];
/// No more than a window looks behind, so that the answer does not depend on where a file is cut.
const NEARBY: usize = 8 << 10;
const LINE: usize = 160;

pub struct Surroundings<'a> {
    bytes: &'a [u8],
    source: &'a Source,
    is_sample: bool,
}

impl<'a> Surroundings<'a> {
    /// The path includes those of the archives around the file.
    pub fn new(path: &str, source: &'a Source, bytes: &'a [u8]) -> Self {
        let is_sample = [path, source.path()].iter().any(|path| SAMPLE_WORDS.has_a_word_of(path));
        Self { bytes, source, is_sample: is_sample || PROSE_ENDINGS.has_the_end_of(source.path()) }
    }

    /// None if it is not worth reporting at all.
    pub fn weigh(&self, rule: &Rule, credential: &Credential, offset: usize) -> Option<Severity> {
        let is_only_a_name = rule.kind == Kind::Setting && rule.files.is_empty();
        let ceiling = match (rule.kind, credential.strength) {
            (Kind::Token, _) if token::is_shown_as_an_example(self.bytes, offset) => {
                (credential.severity > Severity::Medium).then_some(Severity::Medium)?
            }
            (Kind::Token, Strength::Unmarked) if self.is_sample || self.is_illustration_in_code(offset) => {
                Severity::Medium
            }
            (Kind::Token | Kind::Own, _) => Severity::Critical,
            (Kind::PrivateKey | Kind::KeyFile, _) if self.is_in_a_table_of_test_vectors(offset) => Severity::Low,
            (_, strength) if !self.is_illustration(strength, offset) => {
                // Code also holds help texts, which look like any other string.
                let is_doubtful = strength <= Strength::Weak && self.source.syntax == Syntax::Code;
                if is_doubtful && rule.files.is_empty() { Severity::Medium } else { Severity::Critical }
            }
            (_, Strength::Words) if is_only_a_name => return None,
            (_, Strength::Words) => Severity::Low,
            (_, Strength::Weak) if rule.files.is_empty() => Severity::Low,
            _ if is_only_a_name && token::is_shown_as_an_example(self.bytes, offset) => Severity::Low,
            _ if is_only_a_name && self.is_documentation(&self.before(offset)) => Severity::Low,
            _ => Severity::Medium,
        };
        Some(credential.severity.min(ceiling))
    }

    /// Crypto libraries compile in published keys to check themselves with, beside the messages for that check.
    fn is_in_a_table_of_test_vectors(&self, offset: usize) -> bool {
        let nearby = &self.bytes[offset.saturating_sub(NEARBY)..self.bytes.len().min(offset + NEARBY)];
        nearby.contains(&0) && SELF_TEST_WORDS.iter().any(|word| memmem::find(nearby, word.as_bytes()).is_some())
    }

    /// Of UTF-16 it keeps the ASCII, which is all that tells a comment.
    fn before(&self, offset: usize) -> Vec<u8> {
        let mut before = self.bytes[offset.saturating_sub(NEARBY)..offset].to_vec();
        if self.source.byte_order.is_some() {
            before.retain(|byte| matches!(byte, 1..=127));
        }
        before
    }

    fn is_illustration(&self, strength: Strength, offset: usize) -> bool {
        let before: &[u8] = &self.before(offset);
        // Stock configuration shows its settings in comments. People comment out real ones too.
        let is_commented_out = || {
            let opening = memmem::find_iter(before, b"<!--").last();
            self.source.syntax != Syntax::Code && matches!(start_of_line(before), [b'#' | b';', ..])
                || opening.is_some_and(|opening| memmem::find(&before[opening..], b"-->").is_none())
        };
        self.is_sample || self.is_illustration_in_code(offset) || strength <= Strength::Weak && is_commented_out()
    }

    /// In a comment, in documentation, or among the tests that Rust keeps beside the code.
    fn is_illustration_in_code(&self, offset: usize) -> bool {
        let before: &[u8] = &self.before(offset);
        let has = |text: &[u8]| memmem::find(before, text).is_some();
        self.is_documentation(before)
            || self.source.syntax == Syntax::Code && line_starts_with(before, &COMMENT_STARTS)
            || self.source.path().ends_with(".rs") && (has(b"test]") || has(b"(test)]"))
    }

    /// Unlike a plain comment, it is no place where people leave a setting that they have turned off.
    fn is_documentation(&self, before: &[u8]) -> bool {
        let last = |text: &[u8]| memmem::rfind(before, text);
        let opens_a_docstring = |quotes: usize| {
            let code = before[..quotes].strip_suffix(b"r").unwrap_or(&before[..quotes]).trim_ascii_end();
            code.is_empty() || code.ends_with(b":") || start_of_line(code).starts_with(b"#")
        };
        match self.source.path().rsplit('.').next() {
            _ if self.source.syntax != Syntax::Code => false,
            _ if line_starts_with(before, &DOCUMENTATION_STARTS) => true,
            // Far into a long docstring, only its markup shows what it is.
            Some("py" | "pyi") => last(b"\"\"\"").map_or_else(|| last(b"``").is_some(), opens_a_docstring),
            Some("pyc") => memmem::find(&before[before.len().saturating_sub(LINE)..], b"\n    ").is_some(),
            Some("pm" | "pl") => last(b"\n=").is_some_and(|directive| !before[directive..].starts_with(b"\n=cut")),
            _ => false,
        }
    }
}

/// A longer line is minified code, whatever it starts with.
fn line_starts_with(before: &[u8], starts: &[&str]) -> bool {
    let line = &before[memchr::memrchr(b'\n', before).map_or(0, |end| end + 1)..];
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii_start();
    line.len() <= LONGEST_COMMENT_LINE && starts.iter().any(|start| line.starts_with(start.as_bytes()))
}

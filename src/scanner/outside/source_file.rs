//! The file that a tool points at.
//!
//! Tools cut their snippets short, and half a secret is no longer recognised. So evidence is quoted from the file,
//! whose secrets are known in full.

use std::cell::OnceCell;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::PathBuf;

use memchr::memmem;

use super::edition::digest_of_file;
use crate::model::{Digest, Identity, Location, MIB, Secret};
use crate::scanner::secrets::{HIDDEN, Hit, Matcher};

/// Past this much of a file, a finding has no excerpt.
const LARGEST: u64 = 64 * MIB;
/// How far from a tool's line the other half of a credential, or the start of a key, may stand.
const NEARBY_LINES: u64 = 10;
const BYTES_BEFORE: usize = 60;
const BYTES_AFTER: usize = 200;
/// A shorter piece of a secret gives little away, and is as likely a plain word.
const SHORTEST_PIECE: usize = 8;

pub struct SourceFile<'a> {
    path: PathBuf,
    matcher: &'a Matcher,
    content: OnceCell<Content<'a>>,
    digest: OnceCell<String>,
}

struct Content<'a> {
    bytes: Vec<u8>,
    line_starts: Vec<usize>,
    /// In order.
    hits: Vec<Hit<'a>>,
}

impl<'a> Content<'a> {
    /// Lines count from 1, and those past the end are empty.
    fn lines(&self, lines: Range<u64>) -> Range<usize> {
        let start_of = |line: u64| self.line_starts.get(line.saturating_sub(1) as usize).copied();
        start_of(lines.start).unwrap_or(self.bytes.len())..start_of(lines.end).unwrap_or(self.bytes.len())
    }

    /// Without a line, all of them.
    fn hits_near(&self, line: u64) -> &[Hit<'a>] {
        let last = if line == 0 { u64::MAX } else { line.saturating_add(NEARBY_LINES) };
        let near = self.lines(line.saturating_sub(NEARBY_LINES)..last);
        let before = self.hits.partition_point(|hit| hit.span.start < near.start);
        // A key that starts further up may reach down to here.
        &self.hits[before.saturating_sub(1)..self.hits.partition_point(|hit| hit.span.start < near.end)]
    }
}

impl<'a> SourceFile<'a> {
    pub fn new(path: PathBuf, matcher: &'a Matcher) -> Self {
        Self { path, matcher, content: OnceCell::new(), digest: OnceCell::new() }
    }

    fn content(&self) -> &Content<'a> {
        self.content.get_or_init(|| {
            let mut bytes = Vec::new();
            let _ = File::open(&self.path).and_then(|file| file.take(LARGEST).read_to_end(&mut bytes));
            let line_starts = [0].into_iter().chain(memchr::memchr_iter(b'\n', &bytes).map(|end| end + 1)).collect();
            Content { hits: self.matcher.find(&bytes, 0..bytes.len()), line_starts, bytes }
        })
    }

    /// A finding's id rests on it. Where nothing may be quoted, the file's digest keeps a waiver to this very file.
    pub fn excerpt(&self, line: u64, matched: &str, holds_a_secret: bool) -> String {
        if holds_a_secret {
            // A plain digest of a small file would let its password be guessed.
            let name = self.path.file_name().unwrap_or_default().to_string_lossy();
            return format!("{HIDDEN} in {}, line {line}", self.matcher.quote(&name, BYTES_AFTER));
        }
        let whole_line = if line == 0 { 0..0 } else { self.content().lines(line..line.saturating_add(1)) };
        if whole_line.is_empty() {
            let describe = || digest_of_file(&self.path).map(|it| format!("the file {it}")).unwrap_or_default();
            return self.digest.get_or_init(describe).clone();
        }
        let content = self.content();
        let at = memmem::find(&content.bytes[whole_line.clone()], matched.as_bytes()).unwrap_or(0);
        let mut done = whole_line.start + at.saturating_sub(BYTES_BEFORE);
        let (end, mut excerpt) = (whole_line.end.min(whole_line.start + at + BYTES_AFTER), Vec::new());
        for hit in content.hits_near(line) {
            if hit.span.end > done && hit.span.start < end {
                excerpt.extend([&content.bytes[done..hit.span.start.max(done)], hit.preview().as_bytes()].concat());
                done = hit.span.end;
            }
        }
        excerpt.extend(&content.bytes[done.min(end)..end]);
        self.matcher.quote_command(String::from_utf8_lossy(&excerpt).trim(), usize::MAX)
    }

    /// A tool's own words about a line, without any piece of the secrets that stand there.
    pub fn masked(&self, text: &str, line: u64, longest: usize) -> String {
        let (mut masked, content) = (self.matcher.mask(text), self.content());
        let words = text.split(|character: char| !character.is_alphanumeric());
        for word in words.filter(|word| word.len() >= SHORTEST_PIECE) {
            let holds_it = |hit: &Hit<'_>| memmem::find(&content.bytes[hit.span.clone()], word.as_bytes()).is_some();
            if content.hits_near(line).iter().any(holds_it) {
                masked = masked.replace(word, HIDDEN);
            }
        }
        self.matcher.quote_command(&masked, longest).replace('\n', " ")
    }

    /// A secret that our own rules know gets their identity and exact place, so that both scanners give one finding.
    pub fn secret(&self, spellings: &[String], place: &mut Location) -> Secret {
        let content = self.content();
        let squeezed: String = spellings.iter().flat_map(|spelling| spelling.split_whitespace()).collect();
        if let Some((hit, secret)) = fullest(content.hits_near(place.line), &squeezed) {
            let line = content.line_starts.partition_point(|start| *start <= hit.span.start);
            (place.line, place.column) = (line as u64, (hit.span.start - content.line_starts[line - 1] + 1) as u64);
            place.within.clone_from(&hit.within);
            return secret;
        }
        // The tool may have taken it from an inner archive.
        let text = spellings.join("\n");
        match fullest(&self.matcher.find(text.as_bytes(), 0..text.len()), &squeezed) {
            Some((_, secret)) => secret,
            // For all we know, a person chose it.
            None => Secret { identity: Identity::Keyed(Digest::of(text.as_bytes())), preview: HIDDEN.to_owned() },
        }
    }
}

/// The hit that makes up the most of what the tool reported, which may be a whole URL or a pair of id and secret.
fn fullest<'a, 'rules>(hits: &'a [Hit<'rules>], reported: &str) -> Option<(&'a Hit<'rules>, Secret)> {
    let credentials = hits.iter().rev().filter_map(|hit| Some((hit, hit.credential.as_ref()?)));
    let reported = credentials.filter(|(_, it)| memmem::find(reported.as_bytes(), &it.value).is_some());
    let (hit, credential) = reported.max_by_key(|(_, credential)| credential.value.len())?;
    Some((hit, Secret { identity: credential.identity(), preview: hit.preview() }))
}

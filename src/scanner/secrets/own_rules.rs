//! Reads and checks the files of a user's own rules.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use regex_automata::util::syntax;
use regex_syntax::hir::Hir;
use regex_syntax::hir::literal::Extractor;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::catalogue::{Entry, MOST_GROUPS};
use super::examples::{Example, SEEDS, home_of_examples};
use super::matcher::Matcher;
use super::rule::{Kind, Rule, dialect};
use crate::model::Severity;

const LARGEST_FILE: u64 = 1 << 20;
const MOST_RULES: usize = 1000;
const LONGEST_ID: usize = 64;
const LONGEST_TEXT: usize = 4096;
const LARGEST_COMPILED_PATTERN: usize = 1 << 20;
const KEYWORD_LENGTHS: std::ops::RangeInclusive<usize> = 4..=16;
const MOST_KEYWORDS: usize = 64;
const LINE_MODE: &str = "(?mR)";
const USUAL_ADVICE: &str = "Revoke it, and keep the new one out of the artifact.";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleFile {
    #[serde(default, alias = "rules")]
    rule: Vec<Written>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    id: Spanned<String>,
    pattern: Spanned<String>,
    title: Option<String>,
    severity: Option<Spanned<String>>,
    advice: Option<String>,
    #[serde(default)]
    ignore_case: bool,
    #[serde(default)]
    files: Vec<String>,
    #[serde(default)]
    examples: Vec<Spanned<String>>,
    #[serde(default)]
    counter_examples: Vec<Spanned<String>>,
}

/// It quotes neither a pattern nor an example, since either may hold a secret.
#[derive(Debug, Serialize)]
pub struct Problem {
    pub file: String,
    pub line: Option<usize>,
    pub cause: String,
}

/// A cause, and the offset in the file that it is about.
type Fault = (usize, String);

#[derive(Default)]
pub struct OwnRules {
    pub rules: Vec<Rule>,
    pub problems: Vec<Problem>,
}

impl OwnRules {
    pub fn read(files: &[PathBuf]) -> Self {
        let (mut own, mut seen) = (Self::default(), BTreeSet::new());
        for file in files.iter().filter(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.to_path_buf())))
        {
            let problem = |line, cause| Problem { file: file.display().to_string(), line, cause };
            match text_of(file) {
                Ok(text) => {
                    for (offset, cause) in own.add(&text) {
                        let line = memchr::memchr_iter(b'\n', &text.as_bytes()[..offset]).count() + 1;
                        own.problems.push(problem(Some(line), cause));
                    }
                }
                Err(cause) => own.problems.push(problem(None, cause)),
            }
        }
        own
    }

    pub fn or_first_problem(self) -> anyhow::Result<Vec<Rule>> {
        self.problems.first().map_or(Ok(self.rules), |problem| Err(anyhow::anyhow!("{problem}")))
    }

    fn add(&mut self, text: &str) -> Vec<Fault> {
        let written = match toml::from_str::<RuleFile>(text) {
            Ok(file) if file.rule.is_empty() => return vec![(0, "it has no rules; each starts with [[rule]]".into())],
            Ok(file) => file.rule,
            Err(error) => return vec![(error.span().map_or(0, |span| span.start), parsers_cause(&error))],
        };
        if let Some(rule) = written.get(MOST_RULES - self.rules.len()) {
            return vec![(rule.id.span().start, format!("there are more than {MOST_RULES} rules"))];
        }
        let mut faults = Vec::new();
        for written in written {
            match self.check_id(&written.id).and_then(|()| written.checked()) {
                Ok(rule) => self.rules.push(rule),
                Err(fault) => faults.push(fault),
            }
        }
        faults
    }

    fn check_id(&self, written: &Spanned<String>) -> Result<(), Fault> {
        let id = written.get_ref();
        let is_well_formed = (1..=LONGEST_ID).contains(&id.len())
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        let cause = if !is_well_formed {
            format!("an id is 1 to {LONGEST_ID} letters, digits, hyphens, underscores or dots")
        } else if Entry::built_in().any(|entry| entry.id().eq_ignore_ascii_case(id)) {
            format!("`{id}` is the id of a built-in rule")
        } else if self.rules.iter().any(|rule| rule.id.eq_ignore_ascii_case(id)) {
            format!("an earlier rule has the id `{id}`")
        } else {
            return Ok(());
        };
        Err((written.span().start, cause))
    }
}

impl Written {
    fn checked(self) -> Result<Rule, Fault> {
        let id = self.id.get_ref().clone();
        let fault = |at: &Spanned<String>, cause: &str| (at.span().start, format!("rule `{id}`: {cause}"));
        let texts = [self.pattern.get_ref()].into_iter().chain(&self.title).chain(&self.advice).chain(&self.files);
        if texts.into_iter().any(|text| text.len() > LONGEST_TEXT) {
            return Err(fault(&self.id, &format!("its pattern or another text is longer than {LONGEST_TEXT} bytes")));
        }
        let severity = self.severity.as_ref().map_or(Ok(Severity::High), |name| {
            let severity = toml::Value::from(name.get_ref().trim().to_lowercase()).try_into::<Severity>();
            severity.map_err(|_| fault(name, "the severity must be low, medium, high or critical"))
        })?;
        // `^` and `$` are the ends of a line, since the ends of a window mean nothing to a user.
        let pattern = format!("{LINE_MODE}{}", self.pattern.get_ref());
        let syntax = parsed(&pattern, self.ignore_case).map_err(|cause| fault(&self.pattern, &cause))?;
        let rule = Rule {
            id: id.clone(),
            title: self.title.filter(|title| !title.trim().is_empty()).unwrap_or_else(|| id.clone()),
            kind: Kind::Own,
            severity,
            keywords: keywords_of(&syntax, self.ignore_case),
            ignore_case: self.ignore_case,
            files: self.files,
            pattern,
            advice: self.advice.unwrap_or_else(|| USUAL_ADVICE.to_owned()),
            ..Rule::default()
        };
        if !rule.compiled().is_ok_and(|pattern| pattern.memory_usage() <= LARGEST_COMPILED_PATTERN) {
            return Err(fault(
                &self.pattern,
                "the pattern is too large once compiled; use smaller counts of repetition",
            ));
        }
        let alone = std::cell::LazyCell::new(|| Matcher::new(vec![rule.clone()]));
        let examples = self.examples.iter().map(|example| (example, true));
        for (example, should_match) in examples.chain(self.counter_examples.iter().map(|example| (example, false))) {
            check_example(&alone, &rule, example.get_ref(), should_match).map_err(|cause| fault(example, &cause))?;
        }
        Ok(rule)
    }
}

impl Display for Problem {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(" line {line}:")).unwrap_or_default();
        write!(formatter, "{}:{line} {}", self.file, self.cause)
    }
}

fn text_of(file: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = File::open(file).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
    if read.map_err(|error| format!("cannot read it: {error}"))? as u64 > LARGEST_FILE {
        return Err(format!("it is larger than {} MiB", LARGEST_FILE >> 20));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err("it is not in UTF-8".to_owned()),
    }
}

fn parsers_cause(error: &toml::de::Error) -> String {
    match error.message() {
        message if message.contains("escape") => "a backslash in double quotes is an escape; use single quotes".into(),
        message if message.contains("invalid type: string") => "expected a list, or true or false, not a string".into(),
        message if message.contains("invalid type: map") => "expected a list; each rule starts with [[rule]]".into(),
        message => message.to_owned(),
    }
}

fn parsed(pattern: &str, ignore_case: bool) -> Result<Hir, String> {
    let syntax = syntax::parse_with(pattern, &dialect(ignore_case)).map_err(|error| {
        let (cause, span) = match &error {
            regex_syntax::Error::Parse(error) => (error.kind().to_string(), error.span()),
            regex_syntax::Error::Translate(error) => (error.kind().to_string(), error.span()),
            _ => return "the pattern is not valid".to_owned(),
        };
        format!(
            "the pattern is not valid at its character {}: {cause}",
            span.start.offset.saturating_sub(LINE_MODE.len()) + 1
        )
    })?;
    match syntax.properties() {
        it if it.minimum_len().is_none_or(|length| length == 0) => {
            Err("the pattern matches empty text, or nothing".into())
        }
        it if it.explicit_captures_len() >= MOST_GROUPS => {
            Err(format!("the pattern has more than {} capturing groups; write (?:…)", MOST_GROUPS - 1))
        }
        _ => Ok(syntax),
    }
}

/// The texts that every match starts with, so that the pattern need run only where one stands. None if there are no such.
fn keywords_of(syntax: &Hir, ignore_case: bool) -> Vec<String> {
    let mut starts = Extractor::new().limit_class(2).limit_total(MOST_KEYWORDS).extract(syntax);
    starts.keep_first_bytes(*KEYWORD_LENGTHS.end());
    let spelled = |bytes: &[u8]| if ignore_case { bytes.to_ascii_lowercase() } else { bytes.to_vec() };
    let usable = |bytes: &[u8]| String::from_utf8(spelled(bytes)).ok().filter(|it| KEYWORD_LENGTHS.contains(&it.len()));
    let keywords: Option<BTreeSet<_>> =
        starts.literals().and_then(|all| all.iter().map(|it| usable(it.as_bytes())).collect());
    keywords.into_iter().flatten().collect()
}

fn check_example(matcher: &Matcher, rule: &Rule, template: &str, should_match: bool) -> Result<(), String> {
    for seed in 0..SEEDS {
        let example = Example::fill(rule, template, &mut fastrand::Rng::with_seed(seed));
        let Example { text, secret } = example.map_err(|_| "this example has an unknown {{filling}}")?;
        let hits = matcher.find_in(&home_of_examples(rule), text.as_bytes(), 0..text.len());
        match (should_match, hits.is_empty()) {
            (true, true) => return Err("it does not match this example".into()),
            (false, false) => return Err("it matches this counter-example".into()),
            (true, _) if !secret.is_empty() && hits.iter().all(|hit| hit.span != secret) => {
                return Err("what it takes for the secret of this example is not the part in [[ ]]".into());
            }
            _ => {}
        }
    }
    Ok(())
}

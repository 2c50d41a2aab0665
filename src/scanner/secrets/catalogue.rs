//! The rules, each read and compiled only once one of its keywords turns up.
//!
//! A child starts for every blob, and preparing all the rules would take longer than scanning most blobs.

use std::ops::Range;
use std::sync::OnceLock;

use regex_automata::meta::Regex;
use regex_automata::{Anchored, Input, PatternID};

use super::rule::{Kind, Rule};
use super::source::{Glob, Source};
use crate::scanner::keywords::Keyword;

/// The build script makes these of the files in `rules`.
const BUILT_IN: &[BuiltIn] = include!(concat!(env!("OUT_DIR"), "/secret_rules.rs"));
/// The whole match counts as one.
pub const MOST_GROUPS: usize = 16;

struct BuiltIn {
    id: &'static str,
    keywords: &'static [&'static str],
    ignore_case: bool,
    files: &'static [&'static str],
    is_setting: bool,
    /// The whole rule, in JSON, which is several times quicker to read than TOML.
    text: &'static str,
}

#[derive(Default)]
pub struct Entry {
    built_in: Option<&'static BuiltIn>,
    rule: OnceLock<Box<Rule>>,
    /// With the number of the group that is the secret.
    pattern: OnceLock<(Regex, usize)>,
    files: OnceLock<Vec<Glob>>,
}

pub struct Match {
    pub whole: Range<usize>,
    /// The pattern's first group, or in a user's rule the group named `secret`. All of it if there is none.
    pub secret: Range<usize>,
}

impl From<Rule> for Entry {
    fn from(rule: Rule) -> Self {
        Self { rule: Box::new(rule).into(), ..Self::default() }
    }
}

impl Entry {
    pub fn built_in() -> impl Iterator<Item = Self> {
        BUILT_IN.iter().map(|rule| Self { built_in: Some(rule), ..Self::default() })
    }

    pub fn is_built_in(&self) -> bool {
        self.built_in.is_some()
    }

    pub fn id(&self) -> &str {
        self.built_in.map_or_else(|| self.rule().id.as_str(), |rule| rule.id)
    }

    pub fn rule(&self) -> &Rule {
        let parse = |rule: &BuiltIn| serde_json::from_str(rule.text).ok();
        self.rule.get_or_init(|| self.built_in.and_then(parse).expect("the tests parse the built-in rules"))
    }

    /// They lead back to this entry by `index`.
    pub fn keywords(&self, index: usize) -> Vec<Keyword> {
        let keyword = |text: &str, ignore_case| Keyword { rule: index, text: text.into(), ignore_case };
        if let Some(rule) = self.built_in {
            return rule.keywords.iter().map(|text| keyword(text, rule.ignore_case)).collect();
        }
        let rule = self.rule();
        rule.keywords.iter().map(|text| keyword(text, rule.ignore_case || rule.named)).collect()
    }

    pub fn is_setting(&self) -> bool {
        self.built_in.is_some_and(|rule| rule.is_setting)
    }

    /// Whether it searches without waiting for a keyword.
    pub fn searches_everywhere(&self) -> bool {
        self.built_in
            .map_or_else(|| self.rule().keywords.is_empty(), |rule| rule.keywords.is_empty() && !rule.is_setting)
    }

    pub fn is_for(&self, source: &Source) -> bool {
        let files = self.files.get_or_init(|| match self.built_in {
            Some(rule) => rule.files.iter().map(|text| Glob::new(text)).collect(),
            None => self.rule().files.iter().map(|text| Glob::new(text)).collect(),
        });
        // A user's pattern means the same in a quotation as in the file that was quoted.
        files.is_empty() || source.is_among(files) || source.is_anywhere() && !self.is_built_in()
    }

    /// Matches the pattern at the very start of `range`.
    pub fn match_in(&self, bytes: &[u8], range: Range<usize>) -> Option<Match> {
        self.search(&Input::new(bytes).span(range).anchored(Anchored::Yes))
    }

    pub fn matches_in(&self, bytes: &[u8], mut range: Range<usize>) -> impl Iterator<Item = Match> {
        std::iter::from_fn(move || {
            let found = self.search(&Input::new(bytes).span(range.clone()))?;
            range.start = found.whole.end;
            Some(found).filter(|found| !found.whole.is_empty())
        })
    }

    fn search(&self, input: &Input<'_>) -> Option<Match> {
        let (pattern, secret) = self.pattern.get_or_init(|| {
            let pattern = self.rule().compiled().expect("rules are checked before use");
            let is_own = self.rule().kind == Kind::Own;
            // Asking for a group that is not there would still cost a second, slower search.
            let first_group = Some(1).filter(|_| pattern.captures_len() > 1);
            let secret = if is_own { pattern.group_info().to_index(PatternID::ZERO, "secret") } else { first_group };
            (pattern, secret.unwrap_or(0))
        });
        let mut slots = [None; 2 * MOST_GROUPS];
        pattern.search_slots(input, &mut slots[..2 * secret + 2])?;
        let span_of = |group: usize| Some(slots[2 * group]?.get()..slots[2 * group + 1]?.get());
        let whole = span_of(0)?;
        Some(Match { secret: span_of(*secret).unwrap_or(whole.clone()), whole })
    }
}

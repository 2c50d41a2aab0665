//! Runs the rules over some bytes.

use std::collections::BTreeMap;
use std::ops::Range;

use super::catalogue::Entry;
use super::encodings::{self, Unwrapped};
use super::key_file::KeyFile;
use super::rule::{Kind, Rule};
use super::setting::{self, Settings};
use super::source::Source;
use super::value::Strength;
use super::{kubernetes, nearby, overlap, pattern, table, token};
use crate::model::{Digest, Identity, Severity, Wrapping};
use crate::scanner::keywords::{Keyword, Keywords};

/// How far a secret may stand from its keyword, even once it is encoded.
const REACH: usize = 4 << 10;
const MOST_WRAPPINGS: usize = 3;

pub struct Matcher {
    entries: Vec<Entry>,
    /// Those that lead to no entry are for the reader of settings.
    keywords: Keywords,
    without_keywords: Vec<usize>,
}

pub struct Hit<'a> {
    pub rule: &'a Rule,
    /// Where the secret stands in the searched bytes, wrapped as it is there.
    pub span: Range<usize>,
    pub within: Vec<Wrapping>,
    /// None for a lookalike, which is masked but not reported.
    pub credential: Option<Credential>,
}

pub struct Credential {
    pub value: Vec<u8>,
    pub severity: Severity,
    pub strength: Strength,
}

impl Credential {
    /// The parent applies the key to one that is to be keyed.
    pub fn identity(&self) -> Identity {
        let digest = Digest::of(&self.value);
        if self.strength.is_beyond_guessing() { Identity::Sha256(digest) } else { Identity::Keyed(digest) }
    }
}

impl Hit<'_> {
    pub fn preview(&self) -> String {
        let is_a_token = matches!(self.rule.kind, Kind::Token | Kind::Setting | Kind::Own);
        match &self.credential {
            Some(Credential { value, strength, .. }) if is_a_token && strength.is_beyond_guessing() => {
                token::preview(value)
            }
            _ => super::mask::HIDDEN.to_owned(),
        }
    }
}

impl Matcher {
    /// With these rules alone.
    pub fn new(rules: Vec<Rule>) -> Self {
        Self::of(rules.into_iter().map(Entry::from).collect())
    }

    pub fn with_built_in(own_rules: Vec<Rule>) -> Self {
        Self::of(Entry::built_in().chain(own_rules.into_iter().map(Entry::from)).collect())
    }

    fn of(entries: Vec<Entry>) -> Self {
        let keywords = entries.iter().enumerate().flat_map(|(index, entry)| entry.keywords(index));
        let of_settings =
            setting::KEYWORDS.iter().map(|text| Keyword { rule: entries.len(), text: text.into(), ignore_case: true });
        let without_keywords = (0..entries.len()).filter(|index| entries[*index].searches_everywhere()).collect();
        Self { keywords: Keywords::new(keywords.chain(of_settings).collect()), without_keywords, entries }
    }

    /// Reading them all takes milliseconds, so a scan never asks for this.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.entries.iter().map(Entry::rule)
    }

    pub fn own_rules(&self) -> impl Iterator<Item = &Rule> {
        self.entries.iter().filter(|entry| !entry.is_built_in()).map(Entry::rule)
    }

    /// The credentials that start in `fresh`, in order, in text that could have come from anywhere.
    pub fn find(&self, bytes: &[u8], fresh: Range<usize>) -> Vec<Hit<'_>> {
        self.find_in(&Source::ANYWHERE, bytes, fresh)
    }

    pub(super) fn find_in(&self, source: &Source, bytes: &[u8], fresh: Range<usize>) -> Vec<Hit<'_>> {
        let range = fresh.start.saturating_sub(REACH)..(fresh.end + REACH).min(bytes.len());
        let mut hits = overlap::winners(self.all_hits(source, bytes, range));
        hits.retain(|hit| fresh.contains(&hit.span.start));
        hits
    }

    /// In order, with lookalikes and with each rule that finds the same secret.
    pub(super) fn all_hits(&self, source: &Source, bytes: &[u8], range: Range<usize>) -> Vec<Hit<'_>> {
        let mut hits = Vec::new();
        if let Some(order) = source.byte_order {
            encodings::unwrap_marked_utf16(bytes, order, &mut |text| hits = self.find_inside(source, bytes, &text, 0));
        }
        hits.append(&mut self.find_wrapped(source, bytes, range, 0));
        if let Some(key) = KeyFile::read(bytes)
            && let Some(rule) = self.entries.iter().find(|entry| entry.id() == key.rule).map(Entry::rule)
        {
            hits.push(Hit {
                rule,
                span: 0..key.bytes.len(),
                within: Vec::new(),
                credential: Some(key.credential(rule)),
            });
        }
        overlap::sort(&mut hits);
        hits
    }

    fn find_wrapped(&self, source: &Source, bytes: &[u8], range: Range<usize>, wrappings: usize) -> Vec<Hit<'_>> {
        let mut hits: Vec<Hit<'_>> = Vec::new();
        let mut settings = Settings::new(&self.entries, source, bytes);
        // No rule reads again what it has matched, which keeps the time linear.
        let mut last_spans = BTreeMap::<usize, Range<usize>>::new();
        self.keywords.search(bytes, range.clone(), |index, keyword| {
            let Some(entry) = self.entries.get(index) else { return hits.extend(settings.at(keyword)) };
            if entry.rule().named {
                hits.extend(nearby::named_token(entry, bytes, keyword));
            } else if !last_spans.get(&index).is_some_and(|span| span.contains(&keyword))
                && entry.is_for(source)
                && let Some(hit) = pattern::at_keyword(entry, bytes, keyword)
            {
                last_spans.insert(index, hit.span.clone());
                hits.push(hit);
            }
        });
        for entry in self.without_keywords.iter().map(|index| &self.entries[*index]).filter(|it| it.is_for(source)) {
            match entry.rule().kind {
                Kind::Kubernetes => hits.extend(kubernetes::find(entry.rule(), bytes)),
                Kind::Table => hits.extend(table::find(entry.rule(), bytes)),
                _ => hits.extend(pattern::everywhere(entry, bytes)),
            }
        }
        if wrappings < MOST_WRAPPINGS {
            encodings::unwrap_all(bytes, range, &mut |text| {
                hits.extend(self.find_inside(source, bytes, &text, wrappings))
            });
        }
        nearby::join_pairs(&self.entries, bytes, &mut hits);
        hits
    }

    fn find_inside(&self, source: &Source, bytes: &[u8], inner: &Unwrapped<'_>, wrappings: usize) -> Vec<Hit<'_>> {
        let source = if inner.wrapping == Wrapping::Utf16 || source.is_anywhere() { source } else { &Source::NAMELESS };
        let mut hits = self.find_wrapped(source, inner.text, 0..inner.text.len(), wrappings + 1);
        for hit in &mut hits {
            hit.span =
                (inner.offset_of)(hit.span.start).min(bytes.len())..(inner.offset_of)(hit.span.end).min(bytes.len());
            hit.within.insert(0, inner.wrapping);
        }
        hits
    }
}

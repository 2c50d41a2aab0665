//! Finds leaked credentials.
//!
//! A cheap filter finds each rule's keywords; the rule's pattern then runs only there; and the rule's
//! kind judges whether the match is a credential or a lookalike. Settings need no pattern: one reader
//! takes the value that follows a telling name.

mod catalogue;
mod checksum;
mod context;
mod encodings;
mod examples;
mod key_file;
mod kubernetes;
mod label;
mod mask;
mod matcher;
mod nearby;
mod overlap;
mod own_rules;
mod password;
mod pattern;
mod private_key;
mod rule;
mod setting;
mod source;
mod table;
mod token;
mod value;
mod words;

use std::path::PathBuf;
use std::sync::OnceLock;

pub use encodings::unwrap_all;
pub use examples::{Example, check_rules};
pub use mask::{HIDDEN, shortened};
pub use matcher::{Hit, Matcher};
pub use own_rules::{OwnRules, Problem};
pub use rule::{Kind, Rule, compile};
pub use words::Words;

use super::{Context, Found, Inspector};
use crate::model::{Code, Detail, Digest, Finding, Location, Secret, Wrapping};
use crate::unpack::Window;
use context::Surroundings;
use source::Source;

static MATCHER: OnceLock<Matcher> = OnceLock::new();

/// The rules in effect, for use outside a child.
pub fn matcher() -> &'static Matcher {
    MATCHER.get_or_init(|| Matcher::with_built_in(Vec::new()))
}

/// Adds the user's own rules, before anything is scanned or masked.
pub fn load_own_rules(files: &[PathBuf]) -> anyhow::Result<()> {
    let rules = OwnRules::read(files).or_first_problem()?;
    if !rules.is_empty() && MATCHER.set(Matcher::with_built_in(rules)).is_err() {
        anyhow::bail!("the rules were in use before the own rules were loaded");
    }
    Ok(())
}

pub fn fingerprint_of_own_rules() -> Digest {
    Digest::of_value(&rules_for_a_child())
}

/// The user's own rules. A child has the built-in ones already.
pub type RulesForAChild = Vec<Rule>;

pub fn rules_for_a_child() -> RulesForAChild {
    matcher().own_rules().map(Rule::without_examples).collect()
}

impl Matcher {
    pub fn in_a_child(rules: RulesForAChild) -> Self {
        Self::with_built_in(rules)
    }
}

pub fn start<'a>(context: Context<'a>) -> Box<dyn Inspector + 'a> {
    Box::new(Secrets(context))
}

struct Secrets<'a>(Context<'a>);

impl Inspector for Secrets<'_> {
    fn inspect(&self, window: &Window<'_>, found: &mut Found<'_>) {
        if found.is_full() {
            return;
        }
        let (Context { matcher, role }, place) = (self.0, window.place);
        let source = if place.is_metadata { Source::NAMELESS } else { Source::file(place.name(role), &place.magic) };
        let hits = matcher.find_in(&source, window.bytes, window.fresh.clone());
        if hits.is_empty() {
            return;
        }
        let surroundings = Surroundings::new(&place.path.to_string(), &source, window.bytes);
        let (mut cursor, mut passed) = (window.origin, 0);
        for hit in hits {
            let Some(credential) = &hit.credential else { continue };
            let Some(severity) = surroundings.weigh(hit.rule, credential, hit.span.start) else { continue };
            (cursor, passed) = (cursor.after(&window.bytes[passed..hit.span.start]), hit.span.start);
            // In UTF-16 one zero byte stands between a line feed and the first character's own byte.
            let skew = u64::from(hit.within.first() == Some(&Wrapping::Utf16) && cursor.line > 1 && cursor.column > 1);
            let metadata = window.place.is_metadata.then_some(Wrapping::Metadata);
            found.finding(Finding {
                code: Code::SecretExposed,
                rule: hit.rule.id.clone(),
                title: hit.rule.title.clone(),
                advice: hit.rule.advice.clone(),
                severity,
                package: None,
                detail: Detail::Secret(Secret { identity: credential.identity(), preview: hit.preview() }),
                locations: vec![Location {
                    path: window.place.path.clone(),
                    entry: window.place.entry,
                    line: cursor.line,
                    column: cursor.column - skew,
                    within: metadata.into_iter().chain(hit.within).collect(),
                }],
            });
        }
    }
}

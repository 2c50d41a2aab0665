//! Finds credentials that are given under a telling name, in any format: `DB_PASSWORD=…`, `"apiKey": "…"`.
//!
//! One reader serves all rules of the kind `setting`. They only say which files and names they speak for.

mod name;
mod reader;

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::ops::Range;

use wildmatch::WildMatch;

pub use name::{KEYWORDS, Name, Role};
pub use reader::start_of_line;

use super::catalogue::Entry;
use super::matcher::Hit;
use super::password::credential;
use super::rule::Rule;
use super::source::{Source, Syntax};
use super::value::{self, Strength, is_shouted};
use super::words::Words;
use crate::model::Wrapping;
use reader::{Form, Reader};

const SHORTEST_VALUE: usize = 6;
const LONGEST_PASSWORD: usize = 256;
const KEY_LENGTHS: Range<usize> = 28..65;
const NEAR: usize = 160;
static LOGIN_TERMS: Words = Words::new("user host login account admin");
static TRANSLATIONS: Words = Words::new("locale locales i18n l10n lang langs language languages translations messages");

/// Reads the settings of one text, keyword by keyword.
pub struct Settings<'a, 'text> {
    entries: &'a [Entry],
    source: &'text Source,
    bytes: &'text [u8],
    /// Those that speak for this file.
    rules: OnceCell<Vec<&'a Rule>>,
    /// A name may hold several keywords.
    last_name_end: usize,
}

struct Setting<'text> {
    name: Name<'text>,
    form: Form,
    span: Range<usize>,
}

impl<'a, 'text> Settings<'a, 'text> {
    pub fn new(entries: &'a [Entry], source: &'text Source, bytes: &'text [u8]) -> Self {
        Self { entries, source, bytes, rules: OnceCell::new(), last_name_end: 0 }
    }

    pub fn at(&mut self, keyword: usize) -> Option<Hit<'a>> {
        let reader = Reader::after_name(self.bytes, keyword);
        if std::mem::replace(&mut self.last_name_end, reader.position()) == reader.position() {
            return None;
        }
        let reader::Value { span, form } = reader.value().filter(|value| value.span.len() >= SHORTEST_VALUE)?;
        if self.source.syntax == Syntax::Code && form == Form::Bare {
            return None;
        }
        let name = Name::of(str::from_utf8(&self.bytes[reader.name_start()..reader.position()]).ok()?)?;
        if name.role == Role::PerhapsToken && !KEY_LENGTHS.contains(&span.len()) {
            return None;
        }
        let written = str::from_utf8(&self.bytes[span.clone()]).ok()?;
        let decoded = value::decoded(written);
        let within = decoded.as_ref().map(|_| Wrapping::Base64).into_iter().collect();
        let text = decoded.unwrap_or_else(|| written.replace("&amp;", "&"));
        let (text, strength) = match name.role {
            Role::Password | Role::PerhapsPassword if text.len() > LONGEST_PASSWORD => return None,
            Role::Password | Role::PerhapsPassword => (&*text, Strength::of_password(&text)?),
            Role::Pair => match text.split_once(':') {
                Some((_, password)) => (password, Strength::of_password(password)?),
                None => (written, Strength::of_token(written)?),
            },
            // What is encoded in a token is its issuer's business.
            Role::Secret if let Some(strength) = Strength::of_secret(&text) => (&*text, strength),
            Role::Token if let Some(strength) = Strength::of_token(&text) => (&*text, strength),
            Role::PerhapsToken => (written, Strength::of_token(written).filter(|_| has_both_cases(written))?),
            Role::Secret | Role::Token => (written, Strength::of_token(written).filter(|_| text.len() >= 32)?),
        };
        let setting = Setting { name, form, span };
        if setting.name.is_harmless() {
            return None;
        }
        let rule = self.rule_for(&setting.name)?;
        self.is_convincing(&setting, rule, text, strength).then(|| Hit {
            rule,
            span: setting.span,
            within,
            credential: Some(credential(rule, text, strength)),
        })
    }

    /// The rule that names the file comes first, and then the one that names the setting.
    fn rule_for(&self, name: &Name<'_>) -> Option<&'a Rule> {
        let rules = self.rules.get_or_init(|| {
            self.entries
                .iter()
                .filter(|entry| entry.is_setting() && entry.is_for(self.source))
                .map(Entry::rule)
                .collect()
        });
        let has_the_name =
            |rule: &&Rule| rule.names.is_empty() || rule.names.iter().any(|it| WildMatch::new(it).matches(&name.flat));
        rules
            .iter()
            .copied()
            .filter(has_the_name)
            .min_by_key(|rule| Reverse((!rule.files.is_empty(), !rule.names.is_empty())))
    }

    /// The less a value looks like a credential, the more its name and its place must show that it is one.
    fn is_convincing(&self, setting: &Setting<'_>, rule: &Rule, text: &str, strength: Strength) -> bool {
        let Setting { name, form, span } = setting;
        let (syntax, is_known_file) = (self.source.syntax, !rule.files.is_empty() || self.source.is_anywhere());
        let is_variable = is_shouted(name.text) && *form == Form::Joined;
        let is_option = name.text.starts_with('-');
        let is_literal = *form == Form::Quoted
            || syntax == Syntax::Settings
            || (is_known_file && syntax != Syntax::Code)
            || (is_variable || is_option) && (syntax != Syntax::Code || strength > Strength::Words);
        let is_password = match name.role {
            Role::Password | Role::Pair => true,
            Role::PerhapsPassword if is_known_file || is_variable => true,
            Role::PerhapsPassword if syntax == Syntax::Settings && strength == Strength::Random => true,
            Role::PerhapsPassword if *form != Form::Spaced && self.has_a_login_near(span) => true,
            Role::PerhapsPassword => return false,
            Role::PerhapsToken if name.flat == "key" && syntax != Syntax::Settings && *form != Form::Bare => {
                return false;
            }
            Role::Secret | Role::Token | Role::PerhapsToken => false,
        };
        match strength {
            _ if *form == Form::Loose => {
                strength >= Strength::Chosen
                    && name.is_unmistakable()
                    && !self.is_translation()
                    && !text.contains(['(', '['])
            }
            Strength::Words => {
                let is_clear = is_known_file
                    || name.has_an_owner()
                    || is_variable
                    || name.flat.ends_with("phrase") && text.contains([' ', '-'])
                    || !text.contains(char::is_uppercase)
                        && *form != Form::Spaced
                        && (syntax == Syntax::Settings || self.has_a_login_near(span));
                let repeats_the_name = name.flat.contains(&text.to_ascii_lowercase());
                is_password && is_literal && is_clear && !repeats_the_name && self.can_hold_plain_words(span)
            }
            Strength::Weak | Strength::Chosen => {
                (is_literal || syntax == Syntax::Unknown && is_password) && !self.is_translation()
            }
            Strength::Random | Strength::Unmarked | Strength::MachineMade => {
                is_literal || is_no_expression(text) || syntax == Syntax::Unknown && !text.contains('(')
            }
        }
    }

    fn near(&self, span: &Range<usize>) -> &[u8] {
        &self.bytes[span.start.saturating_sub(NEAR)..self.bytes.len().min(span.end + NEAR)]
    }

    fn has_a_login_near(&self, span: &Range<usize>) -> bool {
        LOGIN_TERMS.has_a_part_of(&String::from_utf8_lossy(self.near(span)).to_ascii_lowercase())
    }

    /// In a program or a translation they are a message.
    fn can_hold_plain_words(&self, span: &Range<usize>) -> bool {
        !self.near(span).contains(&0) && !self.is_translation()
    }

    fn is_translation(&self) -> bool {
        TRANSLATIONS.has_a_word_of(self.source.path())
    }
}

/// Minified code can look random, but it is short of long words. This finds tokens inside strings, as in a URL.
fn is_no_expression(text: &str) -> bool {
    Strength::of_token(text).is_some()
        && text.split([',', '.', '=', '|', ':']).any(|word| word.len() >= 16)
        && !text.contains(',')
}

/// Digests and ids are mostly in one case.
fn has_both_cases(text: &str) -> bool {
    text.contains(char::is_uppercase) && text.contains(char::is_lowercase)
}

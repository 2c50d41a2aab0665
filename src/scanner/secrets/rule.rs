//! Rules as data. `docs/secrets.md` describes the format.

use regex_automata::meta::{BuildError, Regex};
use regex_automata::util::syntax;
use serde::{Deserialize, Serialize};

use super::checksum::Checksum;
use crate::model::Severity;

/// Pieces that the built-in patterns share.
const FRAGMENTS: [(&str, &str); 6] = [
    ("(?&line)", r"(?m:^)(?:\xEF\xBB\xBF)?[\x20\t]*"),
    ("(?&end)", r"[\x20\t]*\r?(?m:$)"),
    ("(?&options)", r"(?:(?:[\x20\t]|\\\r?\n)+[^\s;|&]+){0,12}?(?:[\x20\t]|\\\r?\n)+"),
    ("(?&argument)", r#"(?:(?&string)|[^\s;|&"'`\\]+)"#),
    ("(?&string)", r#"(?:"[^"\n]*"|'[^'\n]*'|\\"[^"\n\\]*\\")"#),
    ("(?&base64)", r"(?:[A-Za-z0-9+/]{48,}(?:\s|\\[rn])+)*[A-Za-z0-9+/]+={0,2}"),
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub id: String,
    pub title: String,
    #[serde(default)]
    pub kind: Kind,
    #[serde(default)]
    pub severity: Severity,
    /// The pattern is tried where one of these stands. Without any, it searches everywhere.
    #[serde(default)]
    pub keywords: Vec<String>,
    #[serde(default)]
    pub ignore_case: bool,
    #[serde(default)]
    pub from_word_start: bool,
    /// How many bytes of the match stand before the keyword.
    #[serde(default)]
    pub keyword_offset: usize,
    /// The keywords are a provider's names, and the pattern is that of a value given under or near one.
    #[serde(default)]
    pub named: bool,
    /// The match may start up to this many bytes before the keyword.
    #[serde(default)]
    pub look_back: usize,
    /// One of these must stand near the match.
    #[serde(default)]
    pub near: Vec<String>,
    /// The rule is for these files alone.
    #[serde(default)]
    pub files: Vec<String>,
    /// The rule is for these settings alone.
    #[serde(default)]
    pub names: Vec<String>,
    #[serde(default)]
    pub pattern: String,
    /// This rule finds an identifier. With a secret of that rule nearby, the two are one finding: the secret's.
    #[serde(default)]
    pub pairs_with: Option<String>,
    #[serde(default)]
    pub checksum: Option<Checksum>,
    pub advice: String,
    /// The provider's page or repository that shows the format.
    #[serde(default)]
    pub source: Option<String>,
    pub examples: Vec<String>,
    pub counter_examples: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    #[default]
    Token,
    /// In PEM or another armour.
    PrivateKey,
    /// A binary key or key store, as it is or in base64.
    KeyFile,
    /// Generated text that has no form of its own.
    Key,
    Password,
    /// Only its position says that it is a password, so it must look like one.
    LikelyPassword,
    UrlPassword,
    UserAndPassword,
    PasswordHash,
    /// It has no pattern, and takes what the reader of settings finds.
    Setting,
    Kubernetes,
    /// A column of a CSV or TSV file.
    Table,
    /// A user's rule, all of whose matches are secrets.
    Own,
}

impl Rule {
    pub fn compiled(&self) -> Result<Regex, Box<BuildError>> {
        let pattern =
            FRAGMENTS.iter().fold(self.pattern.clone(), |pattern, (name, piece)| pattern.replace(name, piece));
        compile(&pattern, self.ignore_case)
    }

    pub fn without_examples(&self) -> Self {
        Self { examples: Vec::new(), counter_examples: Vec::new(), ..self.clone() }
    }
}

/// Patterns are over bytes, and their classes are ASCII.
pub fn dialect(ignore_case: bool) -> syntax::Config {
    syntax::Config::new().unicode(false).utf8(false).case_insensitive(ignore_case)
}

pub fn compile(pattern: &str, ignore_case: bool) -> Result<Regex, Box<BuildError>> {
    Ok(Regex::builder().syntax(dialect(ignore_case)).configure(Regex::config().utf8_empty(false)).build(pattern)?)
}

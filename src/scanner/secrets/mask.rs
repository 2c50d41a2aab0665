//! Takes secrets out of text that is about to be stored or shown.

use std::ops::Range;
use std::sync::LazyLock;

use regex_automata::meta::Regex;

use super::matcher::Matcher;
use super::rule::compile;
use super::source::Source;

pub const HIDDEN: &str = "********";

/// Values that a command line itself calls secret. No rule need know their format.
const NAMED_SECRETS: &str = r#"(?x)
    (?: (?: pass | pwd | secret | token | credential | auth | (?:api|access|private|license|secret)[_-]?key ) [a-z0-9_]* ["']? \s* [=:] \s*
      | --[a-z-]* (?: password | token | secret ) \s+
      | \s (?: -u | --user ) [\s=]* ["']? [^\s:]+ :
      | (?: sshpass | login | mysql ) \s (?: [^&;|]*? \s )?? -p \s*
      | bearer \s+
    )
    ( "[^"]*" | '[^']*' | (?: (?: bearer | basic | token ) \s+ )? [^\s"']+ )"#;

impl Matcher {
    /// Replaces all that any rule matches, lookalikes included.
    pub fn mask(&self, text: &str) -> String {
        let hits = self.all_hits(&Source::ANYWHERE, text.as_bytes(), 0..text.len());
        replaced(text, hits.iter().map(|hit| (hit.span.clone(), hit.preview())))
    }

    /// Masks first, and only then cuts short: half a secret would no longer be recognised.
    pub fn quote(&self, text: &str, longest: usize) -> String {
        shortened(self.mask(text), longest)
    }

    /// For a build step or a script, which often sets passwords that no rule knows.
    pub fn quote_command(&self, command: &str, longest: usize) -> String {
        static NAMED: LazyLock<Regex> = LazyLock::new(|| compile(NAMED_SECRETS, true).expect("the pattern is valid"));
        let command = self.mask(command);
        let values = NAMED.captures_iter(&command).filter_map(|captures| captures.get_group(1));
        let is_reference = |value: &str| value.trim_start_matches('"').starts_with('$');
        let secrets =
            values.map(|value| value.range()).filter(|span| !command.get(span.clone()).is_some_and(is_reference));
        shortened(replaced(&command, secrets.map(|span| (span, HIDDEN.to_owned()))), longest)
    }
}

pub fn shortened(mut text: String, longest: usize) -> String {
    if text.len() > longest {
        text.truncate(text.floor_char_boundary(longest));
        text.push('…');
    }
    text
}

/// The spans come in order, and may overlap.
fn replaced(text: &str, replacements: impl Iterator<Item = (Range<usize>, String)>) -> String {
    let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
    for (span, replacement) in replacements {
        if span.start >= done {
            masked.push_str(&text[done..text.floor_char_boundary(span.start)]);
            masked.push_str(&replacement);
        }
        done = done.max(text.ceil_char_boundary(span.end));
    }
    masked + &text[done..]
}

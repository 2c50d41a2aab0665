//! Judges a value by itself: whether it could be a credential, and how hard it would be to guess.

mod lookalike;
mod randomness;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

pub use lookalike::is_shouted;

use super::token::is_placeholder;
use super::words::{Words, words_of};
use randomness::{looks_random, spelled_out};

const SHORTEST: usize = 4;
const SHORTEST_PIN: usize = 6;
const LONGEST_CHOSEN: usize = 72;
const SHORTEST_STRONG: usize = 10;
const SHORTEST_TOKEN: usize = 16;
const SHORTEST_MACHINE_MADE: usize = 20;

/// A value that is plain words and has one of these is the name of a credential, or a text about one.
static CREDENTIAL_TERMS: Words = Words::new("passw secret token credential");
static SHORT_CREDENTIAL_TERMS: Words = Words::new("pass pwd pw key keys auth");
/// Words that are a setting's mode or type, or that hold a sentence together.
static PLAIN_TALK: Words = Words::new(
    "true false yes none null nil undefined empty unset unknown default disabled enabled required optional auto always \
     never prompt stdin string text boolean number object function hashed encrypted plain plaintext cleartext bcrypt include \
     inherit ignore anonymous guest the and for with must this that are was from use used you can will should",
);
/// The passwords that manuals and tests are fond of are built around these.
static TEXTBOOK: Words =
    Words::new("pass secret ecret admin root hunter tiger qwerty letmein welcome hello world abc 123");

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// Plain words, which only a clear place shows to be a password.
    Words,
    /// Short, or of the kind that manuals and tests use.
    Weak,
    Chosen,
    /// It looks generated, but a person may have chosen it.
    Random,
    /// Machine-made, but only the name beside it says whose token it is.
    Unmarked,
    /// Nobody could guess it, so its plain hash and a preview are safe to show.
    MachineMade,
}

impl Strength {
    pub fn is_beyond_guessing(self) -> bool {
        self > Self::Random
    }

    /// None for a placeholder, a reference, an identifier or other data.
    pub fn of_password(text: &str) -> Option<Self> {
        if text.len() < SHORTEST || text.contains(char::is_control) {
            return None;
        }
        let is_random = looks_random(text) && text.matches(' ').count() * 10 <= text.len().saturating_sub(16);
        let strength = if is_random { Self::Random } else { Self::of_chosen(text)? };
        let is_lookalike = lookalike::is_reference(text, is_random)
            || lookalike::is_other_data(text)
            || lookalike::is_famous(text)
            || is_placeholder(text.as_bytes());
        (!is_lookalike).then_some(strength)
    }

    /// For a key or a secret, which may be generated or chosen.
    pub fn of_secret(text: &str) -> Option<Self> {
        Self::of_password(text).map(|strength| if is_machine_made(text) { Self::MachineMade } else { strength })
    }

    /// Only generated text is a token.
    pub fn of_token(text: &str) -> Option<Self> {
        let has_the_form = text.len() >= SHORTEST_TOKEN
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_+/=.~:|,%".contains(&byte));
        if has_the_form && looks_random(text) { Self::of_secret(text) } else { None }
    }

    fn of_chosen(text: &str) -> Option<Self> {
        let is_foreign_text = text.chars().filter(|character| !character.is_ascii()).count() > 2;
        let is_code = text.contains(['(', ')', '[', ']', '{', '}', '<', '>', '|', '\\', ',', ';', '=', '"', '`', '/']);
        if text.len() > LONGEST_CHOSEN || is_foreign_text || is_code || lookalike::is_stand_in(text) {
            return None;
        }
        let core = text.trim_matches(|character: char| character.is_ascii_punctuation());
        let has_digit = core.contains(|character: char| character.is_ascii_digit());
        let has_sign = core.contains(['!', '@', '#', '$', '%', '^', '&', '*', '+', '?', '~']);
        if text.contains(' ') || !(has_digit || has_sign) {
            return are_plain_words(text).then_some(Self::Words);
        }
        if !has_sign && !text.ends_with(['!', '#', '$', '@', '*']) && is_identifier(core) {
            return None;
        }
        let is_textbook = TEXTBOOK.has_a_part_of(&spelled_out(text).to_ascii_lowercase()) || text.contains("123");
        match text.chars().filter(|character| character.is_alphabetic()).count() {
            0 if text.len() >= SHORTEST_PIN && text.bytes().all(|byte| byte.is_ascii_digit()) => Some(Self::Words),
            0 | 1 => None,
            _ if is_textbook || !has_digit || text.len() < SHORTEST_STRONG => Some(Self::Weak),
            _ => Some(Self::Chosen),
        }
    }
}

pub fn is_machine_made(text: &str) -> bool {
    text.len() >= SHORTEST_MACHINE_MADE && looks_random(text)
}

/// The text, if this is the base64 of one line of it.
pub fn decoded(text: &str) -> Option<String> {
    let mut text = String::from_utf8(STANDARD.decode(text).ok()?).ok()?;
    // `echo secret | base64` encodes a line feed too.
    text.truncate(text.trim_end_matches(['\r', '\n']).len());
    text.bytes().all(|byte| matches!(byte, b' '..=b'~')).then_some(text)
}

fn speaks_of_credentials(text: &str) -> bool {
    CREDENTIAL_TERMS.has_a_part_of(&text.to_ascii_lowercase()) || SHORT_CREDENTIAL_TERMS.has_a_word_of(text)
}

/// One word, or a phrase of three or more. Two are far more often a name.
fn are_plain_words(text: &str) -> bool {
    let words: Vec<&str> = text.trim_end_matches('!').split([' ', '-']).collect();
    let is_word = |word: &&str| word.len() >= 3 && word.bytes().all(|byte| byte.is_ascii_alphabetic());
    let is_phrase = words.len() >= 3 && !text.contains(char::is_uppercase);
    (is_phrase || words.len() == 1 && !is_shouted(text))
        && words.iter().all(is_word)
        && !speaks_of_credentials(text)
        && !words_of(text).any(|word| PLAIN_TALK.has(word))
}

/// Asked of letters, digits and separators. People end a password in a number, or put digits for its letters.
fn is_identifier(text: &str) -> bool {
    let ends_in_a_number = text.bytes().rev().take_while(u8::is_ascii_digit).count() >= 2;
    let has_a_digit_for_a_letter = text.as_bytes().array_windows().any(|[before, digit, after]| {
        before.is_ascii_alphabetic() && b"013457".contains(digit) && after.is_ascii_lowercase()
    });
    let separators = text.matches(['.', ':']).count();
    let is_a_slug = text.contains('-') && !text.contains(char::is_uppercase);
    separators > 1
        || (text.contains(['_', '-']) && !text.contains(char::is_lowercase))
        || !(ends_in_a_number || has_a_digit_for_a_letter)
            && (separators == 1 || is_a_slug || speaks_of_credentials(text))
}

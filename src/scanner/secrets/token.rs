//! Tells a provider's token from a placeholder or a piece of something longer.

use super::matcher::Credential;
use super::rule::Rule;
use super::value::Strength;
use super::words::Words;

static PLACEHOLDER_WORDS: Words = Words::new(
    "example sample placeholder redacted changeme replace xxxxxx dummy notreal deadbeef a1b2c3d 1a2b3c4 abc123 yourkey \
     yourapi yourtoken yoursecret your- your_",
);
/// So much random text just before a prefix shows that the prefix is chance.
const BLOB: usize = 32;
const LONGEST_EXAMPLE: usize = 768;

pub fn judge(rule: &Rule, token: &[u8]) -> Option<Credential> {
    let is_real = match rule.checksum {
        Some(checksum) => checksum.holds(token),
        None => !is_placeholder(token) && !is_made_of_words(token),
    };
    let is_real = is_real && !repeats_itself(token);
    is_real.then(|| Credential { value: token.to_vec(), severity: rule.severity, strength: Strength::MachineMade })
}

fn count(text: &[u8], is_of_class: fn(&u8) -> bool) -> usize {
    text.iter().filter(|byte| is_of_class(byte)).count()
}

/// An identifier, a slug or a path. Generated text has digits, or about as many capitals as small letters.
fn is_made_of_words(text: &[u8]) -> bool {
    let pieces = || text.split(|byte| b"-_./".contains(byte));
    let is_a_word = |piece: &[u8]| {
        let (lower, upper) = (count(piece, u8::is_ascii_lowercase), count(piece, u8::is_ascii_uppercase));
        let is_a_small_number = piece.len() <= 4 && count(piece, u8::is_ascii_digit) == piece.len();
        is_a_small_number || (lower + upper == piece.len() && (lower == 0 || upper <= 1))
    };
    let is_camel_case = count(text, u8::is_ascii_digit) == 0
        && count(text, u8::is_ascii_lowercase) > 4 * count(text, u8::is_ascii_uppercase);
    is_camel_case || (pieces().count() >= 4 && pieces().all(is_a_word))
}

/// A stricter test, for a token that has no prefix to speak for it.
pub fn reads_as_a_name(text: &[u8]) -> bool {
    let syllables = text.split(|byte| !byte.is_ascii_lowercase()).map(<[u8]>::len).filter(|length| *length >= 3);
    let is_camel_case = text.iter().any(u8::is_ascii_uppercase) && 5 * syllables.sum::<usize>() > 3 * text.len();
    is_camel_case || text.iter().all(|byte| byte.is_ascii_uppercase() || *byte == b'_')
}

/// Whether the text before `start` is that of an API reference which is about to show an example.
pub fn is_shown_as_an_example(bytes: &[u8], start: usize) -> bool {
    let before = String::from_utf8_lossy(&bytes[start.saturating_sub(LONGEST_EXAMPLE)..start]);
    let is_open = |opening: &str, closings: &[&str]| {
        before.rsplit_once(opening).is_some_and(|(_, rest)| !closings.iter().any(|closing| rest.contains(closing)))
    };
    is_open("@example", &["*/"])
        || is_open("<code>", &["</code>"])
        || is_open("\"example\":", &["\n", ","])
        || (is_open(" Examples\n", &["\"\"\""]) && before.contains(" --------\n"))
}

/// As people do who need many characters and have few ideas.
fn repeats_itself(token: &[u8]) -> bool {
    let repeats_after = |period: usize| token.iter().zip(token.iter().skip(period)).filter(|(a, b)| a == b).count();
    token.len() >= 20 && (1..=16).any(|period| 2 * repeats_after(period) > token.len())
}

pub fn is_placeholder(text: &[u8]) -> bool {
    let lower = String::from_utf8_lossy(text).to_ascii_lowercase();
    let longest_run = |step: u8| text.chunk_by(|a, b| a.wrapping_add(step) == *b).map(<[u8]>::len).max().unwrap_or(0);
    let distinct = text.iter().fold(0u128, |seen, byte| seen | 1 << (byte % 128)).count_ones() as usize;
    distinct < (text.len() / 3).min(8)
        || longest_run(0) >= (text.len() / 4).max(8)
        || longest_run(1) >= 8
        || PLACEHOLDER_WORDS.has_a_part_of(&lower)
}

/// Enough to recognise the token, and far too little to guess it.
pub fn preview(token: &[u8]) -> String {
    let end = if token.len() >= 20 { &token[token.len() - 3..] } else { b"" };
    format!("{}…{}", String::from_utf8_lossy(&token[..(token.len() / 4).min(4)]), String::from_utf8_lossy(end))
}

/// Whether a token can start at `start`: not within a word, unless that is an escape, and not within base64.
pub fn starts_a_word(bytes: &[u8], start: usize) -> bool {
    match bytes[..start].last() {
        Some(b'+' | b'/' | b'-' | b'_') => !bytes[..start].last_chunk().is_some_and(is_base64_of_random_bytes),
        Some(letter) if letter.is_ascii_alphanumeric() => {
            (1..=5).any(|length| start >= length && rest_of_escape(bytes, start - length) == length)
        }
        _ => true,
    }
}

fn is_base64_of_random_bytes(text: &[u8; BLOB]) -> bool {
    text.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte))
        && count(text, u8::is_ascii_uppercase).min(count(text, u8::is_ascii_lowercase)) >= BLOB / 4
        && count(text, u8::is_ascii_punctuation) <= BLOB / 8
}

/// How many letters and digits from `start` belong to an escape such as `\n`, `%20` or `\u003d`.
pub fn rest_of_escape(bytes: &[u8], start: usize) -> usize {
    let has_digits = |from: usize, count: usize| {
        bytes.get(from..from + count).is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit))
    };
    match (bytes[..start].last(), bytes.get(start)) {
        (Some(b'\\'), Some(b'n' | b'r' | b't' | b'0')) => 1,
        (Some(b'\\'), Some(b'x')) if has_digits(start + 1, 2) => 3,
        (Some(b'\\'), Some(b'u')) if has_digits(start + 1, 4) => 5,
        (Some(b'%'), _) if has_digits(start, 2) => 2,
        _ => 0,
    }
}

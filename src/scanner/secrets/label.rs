//! Reads the name that a value is given, as in `DD_API_KEY=`, `"apiKey": "` or `Authorization: Bearer `.

use std::ops::Range;

use super::words::{Words, words_of};

const LONGEST_GAP: usize = 48;
const LONGEST_NAME: usize = 64;
/// Words that stand between a name and its value, as in `<add key="Name" value="`, or say the value's type.
static FILLERS: Words = Words::new("value default string str content bearer text");
static CREDENTIAL_ENDINGS: Words = Words::new("key token secret password pass pat auth authorization credentials");
/// With one of these, a name is that of something public, or of something about a credential.
static HARMLESS_WORDS: Words =
    Words::new("public publishable pub site id sid name hash sha fingerprint cache page idempotency");
/// A name that is made only of these does not say whose credential it is.
static BARE_WORDS: Words =
    Words::new("x api apikey key token secret access auth authorization client app private personal consumer");

/// A name that calls its value a credential.
pub struct Label {
    pub span: Range<usize>,
    pub is_bare: bool,
}

impl Label {
    pub fn of(bytes: &[u8], value: usize) -> Option<Self> {
        let text = |span: &Range<usize>| str::from_utf8(&bytes[span.clone()]).ok();
        let mut span = name_before(bytes, value)?;
        if FILLERS.has(text(&span)?) {
            span = name_before(bytes, span.start)?;
        }
        let name = text(&span)?;
        let is_credential = |word: &str| CREDENTIAL_ENDINGS.has_the_end_of(&word.to_ascii_lowercase());
        if !words_of(name).any(is_credential) || HARMLESS_WORDS.has_a_word_of(name) {
            return None;
        }
        // Alone, `key` is more often that of a map.
        let is_only_key = words_of(name).all(|word| word.eq_ignore_ascii_case("key"));
        Some(Self { span, is_bare: !is_only_key && words_of(name).all(|word| BARE_WORDS.has(word)) })
    }
}

fn name_before(bytes: &[u8], value: usize) -> Option<Range<usize>> {
    let is_in_a_gap = |byte: &&u8| byte.is_ascii_whitespace() || b"\"'`\\]:=>,()|?".contains(byte);
    let end = value - bytes[..value].iter().rev().take(LONGEST_GAP).take_while(is_in_a_gap).count();
    let is_in_a_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-.:".contains(byte);
    let start = end - bytes[..end].iter().rev().take(LONGEST_NAME).take_while(is_in_a_name).count();
    let is_an_earlier_item = bytes[end..value].contains(&b',') && bytes[end..value].contains(&b'\n');
    (start < end && end < value && !is_an_earlier_item).then_some(start..end)
}

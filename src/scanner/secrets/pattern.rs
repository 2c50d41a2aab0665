//! Runs one rule's pattern, and has the rule's kind judge each match.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memmem;

use super::catalogue::{Entry, Match};
use super::matcher::{Credential, Hit};
use super::rule::{Kind, Rule};
use super::value::{Strength, is_machine_made};
use super::{key_file, password, private_key, token};

const LONGEST_WORD_BEFORE_A_KEYWORD: usize = 64;
const LONGEST_TOKEN: usize = 2 << 10;
const LONGEST_OWN_MATCH: usize = 4 << 10;
const LONGEST_KEY: usize = 15 << 10;
/// How far a match that starts before its keyword may go on after it.
const LONGEST_TAIL: usize = 384;
const NEAR_A_PASSWORD: usize = 256;
const NEAR_A_KEY: usize = 2 << 10;

pub fn at_keyword<'a>(entry: &'a Entry, bytes: &[u8], keyword: usize) -> Option<Hit<'a>> {
    let rule = entry.rule();
    if !has_its_company(rule, bytes, keyword) {
        return None;
    }
    if rule.look_back > 0 {
        let around = keyword.saturating_sub(rule.look_back)..bytes.len().min(keyword + LONGEST_TAIL);
        return judged(rule, bytes, entry.matches_in(bytes, around).find(|found| found.whole.end > keyword)?);
    }
    let mut start = keyword.checked_sub(rule.keyword_offset)?;
    if rule.from_word_start {
        let before = bytes[..keyword].iter().rev().take(LONGEST_WORD_BEFORE_A_KEYWORD);
        start -= before.take_while(|byte| byte.is_ascii_alphanumeric()).count();
        start = (start + token::rest_of_escape(bytes, start)).min(keyword);
    }
    let needs_boundaries = rule.kind == Kind::Token && rule.checksum.is_none();
    if needs_boundaries && !rule.ignore_case && !token::starts_a_word(bytes, start) {
        return None;
    }
    let longest = match rule.kind {
        Kind::PrivateKey | Kind::KeyFile | Kind::Key => LONGEST_KEY,
        Kind::Own => LONGEST_OWN_MATCH,
        _ => LONGEST_TOKEN,
    };
    let found = entry.match_in(bytes, start..bytes.len().min(start + longest))?;
    let is_cut_short = found.secret.end == start + longest;
    if needs_boundaries && !is_cut_short && bytes.get(found.secret.end).is_some_and(u8::is_ascii_alphanumeric) {
        return None;
    }
    judged(rule, bytes, found)
}

pub fn everywhere<'a>(entry: &'a Entry, bytes: &[u8]) -> impl Iterator<Item = Hit<'a>> {
    let matches = entry.matches_in(bytes, 0..bytes.len());
    matches
        .filter(|found| has_its_company(entry.rule(), bytes, found.whole.start))
        .filter_map(|found| judged(entry.rule(), bytes, found))
}

fn has_its_company(rule: &Rule, bytes: &[u8], at: usize) -> bool {
    if rule.near.is_empty() {
        return true;
    }
    let reach = if rule.kind == Kind::Key { NEAR_A_KEY } else { NEAR_A_PASSWORD };
    let mut near = Cow::from(&bytes[at.saturating_sub(reach)..bytes.len().min(at + reach)]);
    if rule.ignore_case {
        near.to_mut().make_ascii_lowercase();
    }
    rule.near.iter().any(|word| memmem::find(&near, word.as_bytes()).is_some())
}

fn judged<'a>(rule: &'a Rule, bytes: &[u8], Match { whole, secret }: Match) -> Option<Hit<'a>> {
    let span =
        if matches!(rule.kind, Kind::Password | Kind::LikelyPassword) { unquoted(bytes, secret) } else { secret };
    let (raw, text) = (&bytes[span.clone()], String::from_utf8_lossy(&bytes[span.clone()]));
    let credential = match rule.kind {
        Kind::Token => token::judge(rule, raw),
        Kind::PrivateKey => private_key::judge(rule, raw),
        Kind::Key => password::judge_key(rule, &text),
        Kind::KeyFile => key_file::judge_base64(rule, &text),
        Kind::UrlPassword => password::judge_in_url(rule, &text, &bytes[span.end..whole.end]),
        Kind::Password if !text.starts_with('$') => password::judge(rule, &text),
        // The rest are not worth masking unless they are credentials.
        Kind::Password => Some(password::judge(rule, &text)?),
        Kind::LikelyPassword => Some(password::judge_likely(rule, &text)?),
        Kind::UserAndPassword => Some(password::judge_pair(rule, &text)?),
        Kind::PasswordHash => Some(password::judge_hash(rule, &text)?),
        Kind::Own => {
            let strength = if is_machine_made(&text) { Strength::MachineMade } else { Strength::Chosen };
            Some(Credential { value: raw.to_vec(), severity: rule.severity, strength })
        }
        Kind::Setting | Kind::Kubernetes | Kind::Table => return None,
    };
    (!span.is_empty()).then_some(Hit { rule, span, within: Vec::new(), credential })
}

fn unquoted(bytes: &[u8], span: Range<usize>) -> Range<usize> {
    let quote = match bytes[span.clone()] {
        [b'\\', b'"', .., b'\\', b'"'] => 2,
        [b'"', .., b'"'] | [b'\'', .., b'\''] => 1,
        _ => 0,
    };
    span.start + quote..span.end - quote
}

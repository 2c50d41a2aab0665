//! Judges what a pattern has found in the place of a password or a key.

use percent_encoding::percent_decode_str;

use super::matcher::Credential;
use super::rule::Rule;
use super::token::is_placeholder;
use super::value::{self, Strength};
use crate::model::Severity;

const SHORTEST_LIKELY: usize = 8;
const RESERVED_DOMAINS: [&str; 6] = ["example.com", "example.org", "example.net", "example", "invalid", "localhost"];

pub fn credential(rule: &Rule, text: &str, strength: Strength) -> Credential {
    let is_doubtful = strength == Strength::Words && rule.files.is_empty();
    let severity = if is_doubtful { rule.severity.min(Severity::Medium) } else { rule.severity };
    Credential { value: text.into(), severity, strength }
}

pub fn judge(rule: &Rule, password: &str) -> Option<Credential> {
    Some(credential(rule, password, Strength::of_password(password)?))
}

/// Names, ports and paths stand in such places too, and they seldom mix capitals, small letters and digits.
pub fn judge_likely(rule: &Rule, password: &str) -> Option<Credential> {
    let classes = [char::is_ascii_uppercase, char::is_ascii_lowercase, char::is_ascii_digit];
    let is_mixed = classes.iter().all(|is_of_class| password.chars().any(|character| is_of_class(&character)));
    judge(rule, password).filter(|it| is_mixed && password.len() >= SHORTEST_LIKELY && it.strength > Strength::Words)
}

/// A key may be broken into lines.
pub fn judge_key(rule: &Rule, key: &str) -> Option<Credential> {
    let key: String = key.split_whitespace().collect();
    Some(credential(rule, &key, Strength::of_token(&key)?))
}

/// The password of `user:password`, which may be in base64.
pub fn judge_pair(rule: &Rule, pair: &str) -> Option<Credential> {
    judge(rule, value::decoded(pair).as_deref().unwrap_or(pair).split_once(':')?.1)
}

/// A hash is as easy to guess as its password, of which we know nothing.
pub fn judge_hash(rule: &Rule, hash: &str) -> Option<Credential> {
    (!is_placeholder(hash.as_bytes())).then(|| credential(rule, hash, Strength::Weak))
}

/// `after` runs from the password to the end of the host.
pub fn judge_in_url(rule: &Rule, password: &str, after: &[u8]) -> Option<Credential> {
    // As in `http://host:8080?mail=a@b`, which has no password at all.
    if password.split_once(['?', '#', ',', ';', '&']).is_some_and(|(port, _)| port.parse::<u16>().is_ok()) {
        return None;
    }
    let plain = percent_decode_str(password).decode_utf8_lossy();
    // Signs that would make it code elsewhere are just signs once they are escaped.
    let strength =
        Strength::of_password(&plain).or_else(|| Strength::of_password(password).filter(|_| plain.len() > 9))?;
    let host = str::from_utf8(after).ok()?.trim_start_matches('@').to_ascii_lowercase();
    let is_under = |domain: &&str| host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    let is_nowhere = RESERVED_DOMAINS.iter().any(is_under) || host.starts_with("127.") || host.starts_with("host");
    let mut credential = credential(rule, &plain, strength);
    match strength {
        Strength::Words if is_nowhere => return None,
        Strength::Weak | Strength::Chosen if is_nowhere => {
            (credential.severity, credential.strength) = (Severity::Medium, Strength::Weak);
        }
        _ => {}
    }
    Some(credential)
}

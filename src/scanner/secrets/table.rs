//! Reads the columns of a CSV or TSV file whose headings name a credential.

use memchr::memchr;

use super::matcher::Hit;
use super::password::credential;
use super::rule::Rule;
use super::setting::{Name, Role};
use super::value::Strength;

const SEPARATORS: [char; 3] = [',', ';', '\t'];
const LONGEST_HEADINGS: usize = 4 << 10;

/// It splits lines itself, because a finding needs each cell's offset.
pub fn find<'a>(rule: &'a Rule, bytes: &[u8]) -> Vec<Hit<'a>> {
    let first_line = memchr(b'\n', bytes).filter(|end| *end <= LONGEST_HEADINGS).map(|end| &bytes[..end]);
    let headings = String::from_utf8_lossy(first_line.unwrap_or_default());
    let separator = SEPARATORS.into_iter().max_by_key(|it| headings.matches(*it).count()).unwrap_or(',');
    let names = cells(&headings, separator).map(|(_, heading)| Name::of(heading));
    let roles: Vec<_> = names.map(|name| Some(name.filter(|name| !name.is_harmless())?.role)).collect();
    if !roles.iter().any(|role| matches!(role, Some(Role::Password | Role::Secret | Role::Token))) {
        return Vec::new();
    }
    let mut hits = Vec::new();
    for line_start in memchr::memchr_iter(b'\n', bytes).map(|end| end + 1) {
        let line = bytes[line_start..].split(|byte| *byte == b'\n').next().unwrap_or_default();
        let Ok(line) = str::from_utf8(line) else { continue };
        for ((offset, text), role) in cells(line, separator).zip(&roles) {
            let strength = match role {
                Some(Role::Password) => Strength::of_password(text).filter(|strength| *strength > Strength::Words),
                Some(Role::Secret | Role::Token) => Strength::of_token(text),
                _ => None,
            };
            hits.extend(strength.map(|strength| Hit {
                rule,
                span: line_start + offset..line_start + offset + text.len(),
                within: Vec::new(),
                credential: Some(credential(rule, text, strength)),
            }));
        }
    }
    hits
}

/// Each without its quotes, after its offset in the line.
fn cells(line: &str, separator: char) -> impl Iterator<Item = (usize, &str)> {
    let (mut is_quoted, mut end) = (false, 0);
    let ends_a_cell = move |character| {
        is_quoted ^= character == '"';
        character == separator && !is_quoted
    };
    line.split(ends_a_cell).map(move |cell| {
        let from_start = cell.trim_start_matches([' ', '"']);
        end += cell.len() + 1;
        (end - 1 - from_start.len(), from_start.trim_end_matches([' ', '"', '\r']))
    })
}

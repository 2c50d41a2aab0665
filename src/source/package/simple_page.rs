//! A project's page in a Python index, as JSON (PEP 691) or as HTML (PEP 503).

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex_automata::meta::Regex;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::client::Document;
use crate::model::Checksum;

pub const ACCEPT: &str =
    "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.1, text/html;q=0.01";

const TAG: &str = r#"<!--(?s:.*?)-->|<((?i-u:a|base))(?-u:\s)((?:[^>"']|"[^"]*"|'[^']*')*)>"#;
const ATTRIBUTE: &str = r#"([a-zA-Z-]+)(?:(?-u:\s*=\s*)(?:"([^"]*)"|'([^']*)'|([^ \t\r\n]+)))?"#;

pub struct Page {
    /// What its links are relative to.
    pub base: Url,
    pub files: Vec<Listed>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Listed {
    pub filename: String,
    pub url: String,
    hashes: Option<BTreeMap<String, String>>,
    pub upload_time: Option<String>,
    /// A flag, or the reason.
    #[serde(default)]
    yanked: Value,
    pub provenance: Option<String>,
}

impl Listed {
    pub fn checksums(&self) -> Vec<Checksum> {
        let stated = self.hashes.iter().flatten().filter_map(|(name, digits)| Checksum::from_hex(name, digits));
        stated.chain(self.url.split_once('#').and_then(|(_, fragment)| Checksum::parse(fragment))).collect()
    }

    pub fn yank_reason(&self) -> Option<&str> {
        self.yanked.as_str().or((self.yanked == true).then_some(""))
    }
}

impl Page {
    /// Mirrors label their pages loosely, so the content tells the format.
    pub fn read(Document { url, text }: Document) -> Option<Self> {
        #[derive(Deserialize)]
        struct Json {
            files: Vec<Listed>,
        }
        match text.trim_start().chars().next()? {
            '<' => Some(Self::of_html(url, &text)),
            _ => Some(Self { base: url, files: serde_json::from_str::<Json>(&text).ok()?.files }),
        }
    }

    fn of_html(url: Url, html: &str) -> Self {
        static TAGS: LazyLock<Regex> = LazyLock::new(|| Regex::new(TAG).expect("the pattern is valid"));
        let mut page = Self { base: url, files: Vec::new() };
        for tag in TAGS.captures_iter(html) {
            let (Some(name), Some(inside)) = (tag.get_group(1), tag.get_group(2)) else { continue };
            let mut attributes = attributes(&html[inside]);
            let Some(url) = attributes.remove("href") else { continue };
            if html[name].eq_ignore_ascii_case("base") {
                page.base = page.base.join(&url).unwrap_or(page.base);
                continue;
            }
            let last_segment = url.split(['#', '?']).next().and_then(|path| path.rsplit('/').next());
            page.files.push(Listed {
                filename: percent_decode_str(last_segment.unwrap_or_default()).decode_utf8_lossy().into_owned(),
                hashes: None,
                upload_time: attributes.remove("data-upload-time"),
                yanked: attributes.remove("data-yanked").into(),
                provenance: attributes.remove("data-provenance"),
                url,
            });
        }
        page
    }
}

fn attributes(tag: &str) -> HashMap<String, String> {
    static ATTRIBUTES: LazyLock<Regex> = LazyLock::new(|| Regex::new(ATTRIBUTE).expect("the pattern is valid"));
    let pairs = ATTRIBUTES.captures_iter(tag).filter_map(|attribute| {
        let value = (2..=4).find_map(|group| attribute.get_group(group)).map_or("", |value| &tag[value]);
        Some((tag[attribute.get_group(1)?].to_ascii_lowercase(), unescaped(value)))
    });
    pairs.collect()
}

fn unescaped(text: &str) -> String {
    let character = |entity: &str| match entity.strip_prefix('#') {
        Some(number) => match number.strip_prefix(['x', 'X']) {
            Some(digits) => char::from_u32(u32::from_str_radix(digits, 16).ok()?),
            None => char::from_u32(number.parse().ok()?),
        },
        None => [("amp", '&'), ("lt", '<'), ("gt", '>'), ("quot", '"'), ("apos", '\'')]
            .into_iter()
            .find_map(|(name, character)| (name == entity).then_some(character)),
    };
    let mut pieces = text.split('&');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let decoded = piece.split_once(';').and_then(|(entity, rest)| Some((character(entity)?, rest)));
        let (character, rest) = decoded.unwrap_or(('&', piece));
        plain.push(character);
        plain.push_str(rest);
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn html_is_read_however_a_mirror_writes_it() {
        let html = r#"<!DOCTYPE html><BASE href="/files/"><!-- <a href="gone-1.zip"> -->
            <A data-requires-python=">=3" HREF='a-1%2Bcpu.zip?x=1&amp;y=2&z#sha256=00' data-yanked>a</A>
            <a name=top><a href=../b-1.zip data-yanked="it&#39;s &lt;bad&#x3e;">b</a>"#;
        let page = Page::read(Document { url: "https://index.test/simple/a/".parse().unwrap(), text: html.into() });
        let Page { base, files } = page.unwrap();
        let seen: Vec<_> =
            files.iter().map(|it| (&*it.filename, &*it.url, it.yank_reason(), it.checksums().len())).collect();
        assert_eq!(base.path(), "/files/");
        assert_eq!(
            seen,
            [
                ("a-1+cpu.zip", "a-1%2Bcpu.zip?x=1&y=2&z#sha256=00", Some(""), 1),
                ("b-1.zip", "../b-1.zip", Some("it's <bad>"), 0)
            ]
        );
    }
}

//! YAML as a stream of values, so that no tree is built and no alias is expanded.

use std::borrow::Cow;

use anyhow::{Result, anyhow, ensure};
use saphyr_parser::{Event, Parser};

const DEEPEST: usize = 64;

/// A collection that has started and not yet ended.
enum Open<'a> {
    List,
    /// With the key whose value comes next, unless a key does.
    Mapping(Option<Cow<'a, str>>),
}

/// Shows each key and each scalar value, with the keys above it and its line. A key comes with no value, and an
/// item of a list has the key `-`.
pub fn walk<'a>(text: &'a str, mut visit: impl FnMut(&[&str], Option<&str>, &'a str)) -> Result<()> {
    let (mut lines, mut open) = (text.lines().zip(1..).peekable(), Vec::new());
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| anyhow!("line {}: {}", error.marker().line(), error.info()))?;
        while lines.next_if(|(_, number)| *number < span.start.line()).is_some() {}
        let line = lines.peek().map_or("", |(line, _)| line);
        match (event, open.last_mut()) {
            (Event::MappingStart(..), _) => open.push(Open::Mapping(None)),
            (Event::SequenceStart(..), _) => open.push(Open::List),
            (Event::Scalar(key, ..), Some(Open::Mapping(next @ None))) => {
                *next = Some(key);
                visit(&keys(&open), None, line);
            }
            (Event::Scalar(value, ..), _) => {
                visit(&keys(&open), Some(&value), line);
                end_value(&mut open);
            }
            (Event::MappingEnd | Event::SequenceEnd, _) => {
                open.pop();
                end_value(&mut open);
            }
            _ => end_value(&mut open),
        }
        ensure!(open.len() <= DEEPEST, "line {}: it is nested more than {DEEPEST} deep", span.start.line());
    }
    Ok(())
}

fn keys<'a>(open: &'a [Open<'_>]) -> Vec<&'a str> {
    let keys = open.iter().map(|collection| match collection {
        Open::List => "-",
        Open::Mapping(key) => key.as_deref().unwrap_or_default(),
    });
    keys.collect()
}

fn end_value(open: &mut [Open<'_>]) {
    if let Some(Open::Mapping(key)) = open.last_mut() {
        *key = None;
    }
}

//! `yarn.lock`: the classic format, and the YAML of later versions, which is laid out the same way.

use super::npm::{self, is_directory, is_version, named_by_address, split_name};
use super::{Contents, Supply, unquoted};
use crate::model::{Ecosystem, Package};

#[derive(Default)]
struct Block<'a> {
    heading: &'a str,
    indent: Option<usize>,
    version: Option<&'a str>,
    resolution: Option<&'a str>,
    resolved: Option<&'a str>,
    /// Only the classic format has it. The later `checksum` is of yarn's own repacking.
    integrity: Option<&'a str>,
}

pub fn lock(text: &str, contents: &mut Contents) {
    let mut blocks: Vec<Block<'_>> = Vec::new();
    for line in text.lines().map(str::trim_end) {
        let field = line.trim_start();
        let indent = line.len() - field.len();
        match blocks.last_mut() {
            _ if field.is_empty() || field.starts_with('#') || field == "---" => {}
            // YAML puts a very long key on a line of its own, and starts the next with its colon.
            Some(block) if indent > 0 || field.starts_with(": ") => {
                let unmarked = field.trim_start_matches([':', ' ']);
                block.read_field(line.len() - unmarked.len(), unmarked);
            }
            _ => match field.strip_suffix(':').or_else(|| field.strip_prefix("? ")) {
                Some(heading) => blocks.push(Block { heading, ..Block::default() }),
                None => contents.fault(line, "expected the heading of an entry"),
            },
        }
    }
    for block in blocks.iter().filter(|block| block.heading != "__metadata") {
        match (block.name_and_origin(), block.version) {
            ((name, origin), _) if is_directory(origin) => contents.leave_out(Ecosystem::Npm, name, Supply::Directory),
            ((name, origin), Some(version)) if is_version(version) => {
                let package = Package::new(Ecosystem::Npm, name, version);
                let is_a_place =
                    origin.contains([':', '/']) && !origin.starts_with("npm:") && !origin.contains("@npm%3A");
                let pin = npm::pin(&package, block.resolved.or(is_a_place.then_some(origin)), block.integrity);
                contents.add(block.heading, package).pin = pin;
            }
            _ => contents.fault(block.heading, "an entry has no version"),
        }
    }
}

impl<'a> Block<'a> {
    fn read_field(&mut self, indent: usize, field: &'a str) {
        let is_own = *self.indent.get_or_insert(indent) == indent;
        let Some((name, value)) = field.split_once([' ', '\t']).filter(|_| is_own) else { return };
        let value = value.split(" #").next().map(unquoted);
        match unquoted(name.trim_end_matches(':')) {
            "version" => self.version = value,
            "resolution" => self.resolution = value,
            "resolved" => self.resolved = value,
            "integrity" => self.integrity = value,
            _ => {}
        }
    }

    /// Sees through an alias: `ALIAS@npm:NAME@RANGE`, whose range the classic format may leave out, or `ALIAS@ADDRESS`.
    fn name_and_origin(&self) -> (&'a str, &'a str) {
        let specifier = self.resolution.unwrap_or_else(|| unquoted(self.heading.split(',').next().unwrap_or_default()));
        let (name, origin) = split_name(specifier).unwrap_or((specifier, ""));
        let Some(aliased) = origin.strip_prefix("npm:") else {
            return (named_by_address(origin).map_or(name, |(published, _)| published), origin);
        };
        split_name(aliased).unwrap_or(if self.resolution.is_none() { (aliased, "") } else { (name, origin) })
    }
}

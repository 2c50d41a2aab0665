//! Go's `go.mod` and `go.sum`, and the list of modules in a binary.

use std::collections::{BTreeMap, HashMap};

use super::Contents;
use crate::model::{Ecosystem, Package};

/// From this version of Go 1 on, a `go.mod` lists every module that the build needs.
const FIRST_TO_LIST_ALL: u32 = 17;

pub fn module(text: &str, contents: &mut Contents) {
    let (mut required, mut replacements, mut block) = (Vec::new(), HashMap::new(), None);
    contents.is_partial = true;
    for line in text.lines() {
        let code = line.split("//").next().unwrap_or_default();
        let words = code.split([' ', '\t', '(', '"', '`']).filter(|word| !word.is_empty());
        let words: Vec<_> = block.into_iter().chain(words).collect();
        match words[..] {
            [directive] if block.is_none() && code.contains('(') => block = Some(directive),
            [_, ")"] => block = None,
            [] => {}
            [_] if block.is_some() => {}
            ["go", version] => contents.is_partial = minor_version(version).is_none_or(|it| it < FIRST_TO_LIST_ALL),
            ["require", path, version] if version.starts_with('v') => required.push((path, version)),
            ["replace", path, "=>", ref new @ ..] => drop(replacements.insert((path, None), new.to_vec())),
            ["replace", path, old, "=>", ref new @ ..] => drop(replacements.insert((path, Some(old)), new.to_vec())),
            ["require" | "replace", ..] => contents.fault(line, "expected a module and its version"),
            ["module" | "toolchain" | "godebug" | "exclude" | "retract" | "tool" | "ignore", _, ..] => {}
            _ => contents.fault(line, "expected a directive"),
        }
    }
    if let Some(directive) = block {
        contents.fault(directive, "a `(` is not closed");
    }
    for (path, version) in required {
        let replacement = replacements.get(&(path, Some(version))).or_else(|| replacements.get(&(path, None)));
        // A replacement may be a directory, whose name may have a space in it.
        if let [name, version] = replacement.map_or(&[path, version][..], Vec::as_slice)
            && !name.starts_with(['.', '/'])
        {
            contents.add(path, Package::new(Ecosystem::Go, name, version));
        }
    }
}

fn minor_version(version: &str) -> Option<u32> {
    version.strip_prefix("1.")?.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
}

/// Go sorts a module's versions and builds the highest. Of some it only ever fetched the `go.mod`.
pub fn sums(text: &str, contents: &mut Contents) {
    let mut highest = BTreeMap::new();
    for line in text.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            [_, version, _] if version.ends_with("/go.mod") => {}
            [path, version, _] if version.starts_with('v') => drop(highest.insert(path, version)),
            _ => contents.fault(line, "expected a module, a version and a hash"),
        }
    }
    for (path, version) in highest {
        contents.add(version, Package::new(Ecosystem::Go, path, version));
    }
}

/// Takes the two strings that the linker embeds, as `go version -m` prints them.
pub fn build_info(toolchain: &str, modules: &str, contents: &mut Contents) {
    contents.add("", Package::new(Ecosystem::Go, "stdlib", &standard_library(toolchain).unwrap_or_default()));
    for line in modules.lines() {
        let [word @ ("mod" | "dep" | "=>"), path, version, ..] = line.split('\t').collect::<Vec<_>>()[..] else {
            continue;
        };
        if word == "=>" {
            contents.entries.pop();
        }
        // The program's own code and replacements from a directory have no version.
        contents.add("", Package::new(Ecosystem::Go, path, if version.starts_with('v') { version } else { "" }));
    }
    contents.entries.retain(|entry| !entry.package.name.starts_with(['.', '/']));
}

/// `go1.21rc2 X:boringcrypto` is `v1.21.0-rc.2`.
fn standard_library(toolchain: &str) -> Option<String> {
    let release = toolchain.strip_prefix("go")?.split([' ', '-', '+']).next()?;
    let (numbers, stage) = release.split_at(release.find(char::is_alphabetic).unwrap_or(release.len()));
    let patch = if numbers.matches('.').count() < 2 { ".0" } else { "" };
    let preview = ["rc", "beta"].iter().find_map(|word| Some(format!("-{word}.{}", stage.strip_prefix(word)?)));
    Some(format!("v{numbers}{patch}{}", preview.unwrap_or_default()))
}

//! pip's requirements files. Only a pinned requirement says which version is installed.

use super::{Contents, Supply, unquoted};
use crate::model::{Checksum, Ecosystem, Package};
use crate::unpack::is_named_as_archive;

const OPERATORS: [&str; 8] = ["===", "==", "~=", "!=", "<=", ">=", "<", ">"];

pub fn read(text: &str, contents: &mut Contents) {
    let mut lines = text.lines().map(without_comment);
    while let Some(first) = lines.next() {
        let mut requirement = first.to_owned();
        while requirement.ends_with('\\') {
            requirement.pop();
            requirement.push_str(lines.next().unwrap_or_default());
        }
        let line = requirement.trim();
        match option_in(line) {
            Some(("-r" | "--requirement", path)) => contents.includes.push(path.to_owned()),
            Some(("-i" | "--index-url" | "--extra-index-url" | "-f" | "--find-links", address)) => {
                contents.index = Some(address.to_owned());
            }
            Some(("-e" | "--editable", place)) => add_place(place, contents),
            None if !line.is_empty() => add(first, line, contents),
            _ => {}
        }
    }
}

fn option_in(line: &str) -> Option<(&str, &str)> {
    let (name, value) = match line.strip_prefix('-')?.starts_with('-') {
        true => line.split_once([' ', '\t', '=']).unwrap_or((line, "")),
        false => line.split_at_checked(2).unwrap_or((line, "")),
    };
    Some((name, unquoted(value)))
}

fn add(at: &str, line: &str, contents: &mut Contents) {
    // Markers and hashes follow.
    let requirement = line.split(';').next().and_then(|it| it.split(" --").next()?.split("\t--").next());
    let requirement = requirement.unwrap_or_default().trim_end();
    if line.starts_with('.') || requirement.contains(['/', '\\', '@', '$']) || requirement.ends_with(".whl") {
        return add_place(requirement, contents);
    }
    let hashes = line.split("--hash").skip(1).filter_map(|rest| rest.trim_start_matches('=').split_whitespace().next());
    match named(requirement) {
        Ok(package) if package.version.is_empty() => {
            contents.leave_out(Ecosystem::PyPi, &package.name, Supply::Unpinned)
        }
        Ok(package) => contents.add(at, package).pin.checksums = hashes.filter_map(Checksum::parse).collect(),
        Err(cause) => contents.fault(at, cause),
    }
}

/// `NAME @ PLACE`, or a place alone. An address may hold a password, so only its end is kept as a name.
fn add_place(text: &str, contents: &mut Contents) {
    let (name, place) = match text.split_once('@').filter(|(name, _)| !name.contains([':', '/'])) {
        Some((name, place)) => (name.split('[').next(), place.trim()),
        None if text.contains("://") => (text.split('?').next().and_then(|it| it.rsplit(['/', '=']).next()), text),
        None => (Some(text), text),
    };
    let is_here = place.starts_with("file:") || !place.contains([':', '$']);
    let supply = if is_here && !is_named_as_archive(place) { Supply::Directory } else { Supply::Elsewhere };
    contents.leave_out(Ecosystem::PyPi, name.unwrap_or_default().trim(), supply);
}

fn without_comment(line: &str) -> &str {
    let starts_comment = |hash: &usize| *hash == 0 || line[..*hash].ends_with(char::is_whitespace);
    line[..line.match_indices('#').map(|(hash, _)| hash).find(starts_comment).unwrap_or(line.len())].trim_end()
}

/// Without a version unless it is pinned.
fn named(requirement: &str) -> Result<Package, &'static str> {
    let is_in_name = |it: char| it.is_ascii_alphanumeric() || "-_.".contains(it);
    let (name, rest) = requirement.split_at(requirement.find(|it| !is_in_name(it)).unwrap_or(requirement.len()));
    if name.is_empty() {
        return Err("expected the name of a package");
    }
    let rest = match rest.trim_start().strip_prefix('[') {
        Some(extras) => extras.split_once(']').ok_or("a `[` is not closed")?.1,
        None => rest,
    };
    let mut package = Package::new(Ecosystem::PyPi, name, "");
    for clause in rest.trim().trim_matches(['(', ')']).split(',').map(str::trim).filter(|it| !it.is_empty()) {
        let operator =
            OPERATORS.iter().find(|it| clause.starts_with(*it)).ok_or("expected `==` or another comparison")?;
        let version = clause[operator.len()..].trim_start().trim_start_matches(['v', 'V']);
        let is_valid = version.starts_with(|it: char| it.is_ascii_digit())
            && version.chars().all(|it| is_in_name(it) || "+!*".contains(it));
        if !is_valid && (*operator != "===" || version.is_empty()) {
            return Err("expected a version");
        }
        if operator.starts_with("==") && !version.ends_with('*') {
            package.version = version.to_owned();
        }
    }
    Ok(package)
}

//! npm's `package.json` and lock files.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Contents, Pin, Supply, joined};
use crate::model::{Checksum, Ecosystem, Package};

/// One that is not known to be a package counts only if it could have been published.
pub fn manifest(text: &str, is_package: bool, contents: &mut Contents) -> Result<()> {
    // In the wild, any field may be of any type, or stand twice.
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
    let field =
        |name: &str| fields.get(name).and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or(Value::Null);
    let (name, version) = (field("name"), field("version"));
    let version = version.as_str().unwrap_or_default().trim().trim_start_matches(['=', 'v']);
    if let Some(name) = name.as_str().filter(|name| !name.is_empty())
        && (is_package || (field("private") != true && !version.is_empty()))
    {
        let licence = licence(&field("license")).or_else(|| licence(&field("licenses")));
        contents.add(text, Package { licence, ..Package::new(Ecosystem::Npm, name, version) });
    }
    Ok(())
}

fn licence(declared: &Value) -> Option<String> {
    match declared {
        Value::Array(choices) => joined(choices.iter().filter_map(licence), "OR"),
        Value::Object(fields) => licence(fields.get("type")?),
        other => joined(other.as_str(), "OR"),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Lock<'a> {
    lockfile_version: Option<u64>,
    name: Option<&'a RawValue>,
    /// Since version 2, by the path that each is installed at.
    #[serde(borrow)]
    packages: Option<BTreeMap<String, Locked<'a>>>,
    /// In version 1, a tree by name.
    dependencies: Option<BTreeMap<String, Branch<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Locked<'a> {
    /// Of the real package, where it is installed under an alias.
    name: Option<String>,
    #[serde(borrow)]
    version: Option<&'a RawValue>,
    license: Value,
    dev: bool,
    resolved: Value,
    integrity: Value,
    link: Value,
    #[serde(rename = "inBundle")]
    in_bundle: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Branch<'a> {
    #[serde(borrow)]
    version: Option<&'a RawValue>,
    dev: bool,
    resolved: Value,
    integrity: Value,
    bundled: Value,
    dependencies: BTreeMap<String, Branch<'a>>,
}

pub fn lock(text: &str, contents: &mut Contents) -> Result<()> {
    match serde_json::from_str(text)? {
        Lock { packages: Some(packages), .. } => {
            // The first is the project, and a link's target has an entry of its own.
            let packages = packages.iter().filter(|(path, locked)| !path.is_empty() && locked.link != true);
            packages.for_each(|(path, locked)| add_locked(path, locked, contents));
        }
        Lock { dependencies: Some(tree), .. } => add_tree(tree, contents),
        Lock { lockfile_version: None, name: None, .. } => bail!("it has no `lockfileVersion`"),
        Lock { lockfile_version: Some(version @ 4..), .. } => bail!("version {version} is not known"),
        Lock { .. } => {}
    }
    Ok(())
}

fn version_in(raw: &RawValue, contents: &mut Contents) -> String {
    serde_json::from_str(raw.get())
        .inspect_err(|_| contents.fault(raw.get(), "a version is no string"))
        .unwrap_or_default()
}

fn add_locked(path: &str, locked: &Locked<'_>, contents: &mut Contents) {
    let (parent, alias) = path.rsplit_once("node_modules/").unzip();
    let name = locked.name.as_deref().or(alias).unwrap_or(path);
    match (parent, locked.version) {
        (None, _) => contents.leave_out(Ecosystem::Npm, name, Supply::Directory),
        (_, None) => contents.leave_out(Ecosystem::Npm, name, Supply::Unpinned),
        (Some(parent), Some(raw)) => {
            let package = Package::new(Ecosystem::Npm, name, &version_in(raw, contents));
            let package = Package { licence: licence(&locked.license), ..package };
            let mut pin = pin(&package, locked.resolved.as_str(), locked.integrity.as_str());
            mark_bundled(&mut pin, locked.in_bundle == true && !parent.is_empty());
            let entry = contents.add(raw.get(), package);
            (entry.is_for_development, entry.pin) = (locked.dev, pin);
        }
    }
}

fn add_tree(tree: BTreeMap<String, Branch<'_>>, contents: &mut Contents) {
    for (alias, branch) in tree {
        if let Some(raw) = branch.version {
            let stated = version_in(raw, contents);
            let (aliased, at_address) = (stated.strip_prefix("npm:").and_then(split_name), named_by_address(&stated));
            let (name, version) = aliased.or(at_address).unwrap_or((&alias, &stated));
            let address = at_address.map(|_| stated.as_str()).or(branch.resolved.as_str());
            if is_version(version) {
                let package = Package::new(Ecosystem::Npm, name, version);
                let mut pin = pin(&package, address, branch.integrity.as_str());
                mark_bundled(&mut pin, branch.bundled == true);
                let entry = contents.add(raw.get(), package);
                (entry.is_for_development, entry.pin) = (branch.dev, pin);
            } else {
                let supply = if is_directory(version) { Supply::Directory } else { Supply::Elsewhere };
                contents.leave_out(Ecosystem::Npm, name, supply);
            }
        }
        add_tree(branch.dependencies, contents);
    }
}

/// One that says where to fetch it may be fetched, whatever else it claims.
fn mark_bundled(pin: &mut Pin, is_bundled: bool) {
    if is_bundled && *pin == Pin::default() {
        pin.supply = Supply::Bundled;
    }
}

/// An address counts as a registry's if it is named as one would name it. Only a hash can confirm that.
pub fn pin(package: &Package, address: Option<&str>, integrity: Option<&str>) -> Pin {
    let (address, fragment) = address.map(|it| it.split_once('#').unwrap_or((it, ""))).unzip();
    let mut checksums: Vec<_> = integrity.unwrap_or_default().split_whitespace().filter_map(Checksum::parse).collect();
    checksums.extend(fragment.and_then(|digits| Checksum::from_hex("sha1", digits)));
    let (name, version) = (package.name.rsplit('/').next().unwrap_or_default(), &package.version);
    let is_of_a_registry = |address: &str| {
        let is_named_so = address.ends_with(&format!("/{name}-{version}.tgz"))
            || (!checksums.is_empty() && address.contains(name) && address.contains(version));
        address.starts_with("http") && is_named_so
    };
    let supply = match address {
        Some(address) if is_directory(address) => Supply::Directory,
        Some(address) if !is_of_a_registry(address) => Supply::Elsewhere,
        _ => Supply::Registry,
    };
    Pin { supply, address: address.map(str::to_owned), checksums }
}

/// The package whose archive a registry keeps at `…/NAME/-/NAME-VERSION.tgz`, whatever it is installed as.
pub fn named_by_address(address: &str) -> Option<(&str, &str)> {
    let (folder, file) = address.split('#').next()?.strip_suffix(".tgz")?.rsplit_once("/-/")?;
    let (above, unscoped) = folder.rsplit_once('/')?;
    let scope = above.rsplit('/').next().filter(|scope| scope.starts_with('@'));
    let name = &folder[scope.map_or(above.len() + 1, |scope| above.len() - scope.len())..];
    let version = file.strip_prefix(unscoped)?.strip_prefix('-')?;
    (address.starts_with("http") && is_version(version)).then_some((name, version))
}

pub fn is_directory(specifier: &str) -> bool {
    ["workspace:", "link:", "portal:", "file:"].iter().any(|protocol| specifier.starts_with(protocol))
        && ![".tgz", ".tar"].iter().any(|ending| specifier.contains(ending))
}

/// Splits `NAME@REST`, where the name may start with `@` too.
pub fn split_name(specifier: &str) -> Option<(&str, &str)> {
    let (at, _) = specifier.match_indices('@').find(|(at, _)| *at > 0)?;
    Some((&specifier[..at], &specifier[at + 1..]))
}

/// As opposed to a path or an address.
pub fn is_version(text: &str) -> bool {
    text.starts_with(|it: char| it.is_ascii_digit()) && text.contains('.') && !text.contains([':', '/'])
}

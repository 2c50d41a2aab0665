//! Cargo's lock file, the manifest of a `.crate`, and what cargo-auditable puts into a binary.

use anyhow::{Result, ensure};
use serde::Deserialize;
use toml::Spanned;

use super::{Contents, Pin, Supply, from_toml};
use crate::model::{Checksum, Ecosystem, FilePath, Package};

#[derive(Deserialize)]
struct Lock {
    version: Option<u32>,
    #[serde(default)]
    package: Vec<Locked>,
}

#[derive(Deserialize)]
struct Locked {
    name: Spanned<String>,
    version: Option<String>,
    /// The workspace's own members have none.
    source: Option<String>,
    checksum: Option<String>,
}

pub fn lock(text: &str, contents: &mut Contents) -> Result<()> {
    let lock: Lock = from_toml(text)?;
    ensure!(lock.version.is_some() || !lock.package.is_empty(), "it has no packages and no version");
    // In a file that names no source at all, the lack of one says nothing.
    let tells_sources = lock.package.iter().any(|locked| locked.source.is_some());
    for Locked { name, version, source, checksum } in lock.package {
        let supply = match source.as_deref().map(|source| source.split('+').next()) {
            Some(Some("registry" | "sparse")) => Supply::Registry,
            Some(_) => Supply::Elsewhere,
            None => Supply::Directory,
        };
        let checksums = checksum.and_then(|digits| Checksum::from_hex("sha256", &digits)).into_iter().collect();
        let (at, pin) = (&text[name.span()], Pin { supply, address: source, checksums });
        match version.map(|version| Package::new(Ecosystem::Cargo, name.get_ref(), &version)) {
            None => contents.fault(at, "a package has no version"),
            Some(package) if tells_sources && supply == Supply::Directory => contents.unlisted.push((package, pin)),
            Some(package) => contents.add(at, package).pin = pin,
        }
    }
    Ok(())
}

#[derive(Deserialize)]
struct Manifest {
    package: Described,
}

#[derive(Deserialize)]
struct Described {
    name: String,
    version: String,
    license: Option<String>,
}

/// Any other archive of Rust sources has a manifest too, but not under a directory `NAME-VERSION`.
pub fn manifest(text: &str, path: &FilePath, contents: &mut Contents) {
    if let Ok(Manifest { package: Described { name, version, license } }) = from_toml(text)
        && path.innermost() == Some(&format!("{name}-{version}/Cargo.toml"))
    {
        contents.add(text, Package { licence: license, ..Package::new(Ecosystem::Cargo, &name, &version) });
    }
}

#[derive(Deserialize)]
struct Audit {
    packages: Vec<Audited>,
}

#[derive(Deserialize)]
struct Audited {
    name: String,
    version: String,
    kind: Option<String>,
}

/// Crates that only ran during the build are not in the binary.
pub fn audit_data(json: &[u8], contents: &mut Contents) -> Result<()> {
    let Audit { packages } = serde_json::from_slice(json)?;
    for audited in packages.iter().filter(|audited| audited.kind.as_deref() != Some("build")) {
        contents.add("", Package::new(Ecosystem::Cargo, &audited.name, &audited.version));
    }
    Ok(())
}

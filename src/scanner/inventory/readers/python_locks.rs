//! The lock files of Pipenv, Poetry, uv and PDM, and `pylock.toml`.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use toml::{Spanned, Value};

use super::{Contents, Pin, Supply, from_toml};
use crate::model::{Checksum, Ecosystem, Package};
use crate::unpack::is_named_as_archive;

#[derive(Deserialize)]
struct Pinned<'a> {
    #[serde(borrow)]
    version: Option<&'a RawValue>,
    #[serde(default)]
    hashes: Vec<String>,
    path: Option<String>,
    #[serde(alias = "git", alias = "hg", alias = "svn", alias = "bzr")]
    file: Option<IgnoredAny>,
}

fn supply_of_path(path: &str) -> Supply {
    if is_named_as_archive(path) { Supply::Elsewhere } else { Supply::Directory }
}

/// Besides `default` and `develop`, a project may have groups of its own.
pub fn pipfile_lock(text: &str, contents: &mut Contents) -> Result<()> {
    let groups: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
    ensure!(groups.contains_key("default"), "it has no `default`");
    for (group, packages) in groups.iter().filter(|(group, _)| *group != "_meta") {
        for (name, pinned) in serde_json::from_str::<BTreeMap<String, Pinned<'_>>>(packages.get())? {
            let elsewhere = pinned.file.map(|_| Supply::Elsewhere).or(pinned.path.as_deref().map(supply_of_path));
            let specifier = pinned.version.map(|raw| serde_json::from_str::<String>(raw.get())).transpose()?;
            match pinned.version.zip(specifier.as_deref().and_then(|specifier| specifier.strip_prefix("=="))) {
                Some((at, version)) => {
                    let checksums = pinned.hashes.iter().filter_map(|hash| Checksum::parse(hash)).collect();
                    let entry =
                        contents.add(at.get(), Package::new(Ecosystem::PyPi, &name, version.trim_start_matches('=')));
                    entry.pin = Pin { supply: elsewhere.unwrap_or_default(), address: None, checksums };
                    entry.is_for_development = group != "default";
                }
                None => contents.leave_out(Ecosystem::PyPi, &name, elsewhere.unwrap_or(Supply::Unpinned)),
            }
        }
    }
    Ok(())
}

#[derive(Deserialize)]
struct TomlLock {
    #[serde(default, alias = "packages", alias = "distribution")]
    package: Vec<Locked>,
    /// Each tool writes one of these even when it locks nothing.
    #[serde(alias = "lock-version")]
    version: Option<IgnoredAny>,
    metadata: Option<Value>,
}

#[derive(Deserialize)]
struct Locked {
    name: Spanned<String>,
    version: Option<String>,
    /// Poetry and uv say here where it comes from. PDM and `pylock.toml` use the next four.
    source: Option<Value>,
    index: Option<String>,
    path: Option<String>,
    directory: Option<IgnoredAny>,
    #[serde(alias = "vcs", alias = "archive", alias = "git")]
    url: Option<IgnoredAny>,
    #[serde(default, alias = "wheels")]
    files: Vec<Value>,
    sdist: Option<Value>,
}

impl Locked {
    fn supply(&self) -> Supply {
        let is =
            |kind: &&str| self.in_source("type") == Some(kind) || self.source.iter().any(|it| it.get(kind).is_some());
        match &self.path {
            Some(path) => supply_of_path(path),
            _ if self.directory.is_some() || ["editable", "virtual", "directory"].iter().any(is) => Supply::Directory,
            _ if self.url.is_some() => Supply::Elsewhere,
            _ if self.source.is_none() || ["registry", "legacy"].iter().any(is) => Supply::Registry,
            _ => Supply::Elsewhere,
        }
    }

    fn in_source(&self, key: &str) -> Option<&str> {
        self.source.as_ref()?.get(key)?.as_str()
    }

    /// Older versions of Poetry keep the files apart, under `metadata`.
    fn pin(&self, metadata: Option<&Value>) -> Pin {
        let apart = metadata.and_then(|metadata| metadata.get("files")?.get(self.name.get_ref())?.as_array());
        let files = self.files.iter().chain(&self.sdist).chain(apart.into_iter().flatten());
        let checksums = files.filter_map(|file| match file.get("hash") {
            Some(hash) => Checksum::parse(hash.as_str()?),
            None => Checksum::from_hex("sha256", file.get("hashes")?.get("sha256")?.as_str()?),
        });
        let address = self.index.as_deref().or(self.in_source("registry")).or(self.in_source("url"));
        Pin { supply: self.supply(), address: address.map(str::to_owned), checksums: checksums.collect() }
    }
}

pub fn toml_lock(text: &str, contents: &mut Contents) -> Result<()> {
    let TomlLock { package, version, metadata } = from_toml(text)?;
    ensure!(!package.is_empty() || version.is_some() || metadata.is_some(), "it has no packages and no version");
    for locked in &package {
        let (at, pin) = (&text[locked.name.span()], locked.pin(metadata.as_ref()));
        let package =
            Package::new(Ecosystem::PyPi, locked.name.get_ref(), locked.version.as_deref().unwrap_or_default());
        match (pin.supply, &locked.version) {
            (Supply::Directory, _) | (Supply::Elsewhere, None) => contents.unlisted.push((package, pin)),
            (_, Some(_)) => contents.add(at, package).pin = pin,
            (_, None) => contents.fault(at, "a package has no version"),
        }
    }
    Ok(())
}

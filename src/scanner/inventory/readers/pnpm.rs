//! `pnpm-lock.yaml`, versions 5 to 9.

use anyhow::{Result, ensure};

use super::npm::{self, is_version, split_name};
use super::{Contents, Supply, yaml};
use crate::model::{Ecosystem, Package};

#[derive(Default)]
struct Locked<'a> {
    line: &'a str,
    name: String,
    version: String,
    is_for_development: bool,
    is_own_code: bool,
    address: Option<String>,
    integrity: Option<String>,
}

pub fn lock(text: &str, contents: &mut Contents) -> Result<()> {
    let (mut all, mut has_version) = (Vec::<Locked<'_>>::new(), false);
    let outcome = yaml::walk(text, |keys, value, line| match (keys, value, all.last_mut()) {
        (["lockfileVersion"], ..) => has_version = true,
        (["packages", key], None, _) => {
            let (name, version) = name_and_version(key).unwrap_or((key, ""));
            all.push(Locked { line, name: name.to_owned(), version: version.to_owned(), ..Locked::default() });
        }
        (["packages", _, field @ ..], Some(value), Some(locked)) => locked.read_field(field, value),
        ([.., name, "version"] | [.., "dependencies" | "devDependencies", name], Some(value), _)
            if value.starts_with("link:") =>
        {
            contents.leave_out(Ecosystem::Npm, name, Supply::Directory);
        }
        _ => {}
    });
    all.into_iter().for_each(|locked| locked.add_to(contents));
    outcome?;
    ensure!(has_version, "it has no `lockfileVersion`");
    Ok(())
}

impl Locked<'_> {
    fn read_field(&mut self, field: &[&str], value: &str) {
        match field {
            // One from an address states these two, since its key does not.
            ["name"] => self.name = value.to_owned(),
            ["version"] => self.version = value.to_owned(),
            ["dev"] => self.is_for_development = value == "true",
            ["resolution", "directory"] => self.is_own_code = true,
            ["resolution", "tarball" | "repo"] => self.address = Some(value.to_owned()),
            ["resolution", "integrity"] => self.integrity = Some(value.to_owned()),
            _ => {}
        }
    }

    fn add_to(self, contents: &mut Contents) {
        if self.is_own_code {
            contents.leave_out(Ecosystem::Npm, &self.name, Supply::Directory);
        } else if is_version(&self.version) {
            let package = Package::new(Ecosystem::Npm, &self.name, &self.version);
            let pin = npm::pin(&package, self.address.as_deref(), self.integrity.as_deref());
            let entry = contents.add(self.line, package);
            (entry.is_for_development, entry.pin) = (self.is_for_development, pin);
        } else if self.version.contains(':') {
            contents.leave_out(Ecosystem::Npm, &self.name, Supply::Elsewhere);
        } else {
            contents.fault(self.line, "a package has no version");
        }
    }
}

/// Version 5 writes `/NAME/VERSION_PEERS`, 6 `/NAME@VERSION(PEERS)`, and 9 `NAME@VERSION`.
fn name_and_version(key: &str) -> Option<(&str, &str)> {
    let key = key.trim_start_matches('/').split('(').next()?;
    let old_form = key.rsplit_once('/').and_then(|(name, rest)| Some((name, rest.split('_').next()?)));
    old_form
        .filter(|(name, version)| is_version(version) && !version.contains('@') && split_name(name).is_none())
        .or_else(|| split_name(key))
}

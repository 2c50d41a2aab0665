//! `pnpm-lock.yaml`, versions 5 to 9.

use anyhow::{Result, ensure};

use super::npm::{self, is_version, split_name};
use super::{Contents, Pin, Supply, yaml};
use crate::model::{Ecosystem, Package};

struct Locked<'a> {
    line: &'a str,
    package: Package,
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
            let package = Package::new(Ecosystem::Npm, name, version);
            all.push(Locked {
                line,
                package,
                is_for_development: false,
                is_own_code: false,
                address: None,
                integrity: None,
            });
        }
        // One from an address states these, since its key does not.
        (["packages", _, "name"], Some(name), Some(locked)) => locked.package.name = name.to_owned(),
        (["packages", _, "version"], Some(version), Some(locked)) => locked.package.version = version.to_owned(),
        (["packages", _, "dev"], Some("true"), Some(locked)) => locked.is_for_development = true,
        (["packages", _, "resolution", "directory"], _, Some(locked)) => locked.is_own_code = true,
        (["packages", _, "resolution", "tarball" | "repo"], Some(it), Some(locked)) => locked.address = Some(it.into()),
        (["packages", _, "resolution", "integrity"], Some(it), Some(locked)) => locked.integrity = Some(it.into()),
        ([.., name, "version"] | [.., "dependencies" | "devDependencies", name], Some(it), _)
            if it.starts_with("link:") =>
        {
            contents.unlisted.push((Package::new(Ecosystem::Npm, name, ""), Pin::of(Supply::Directory)));
        }
        _ => {}
    });
    for locked in all {
        let unlisted = |supply| (Package::new(Ecosystem::Npm, &locked.package.name, ""), Pin::of(supply));
        if locked.is_own_code {
            contents.unlisted.push(unlisted(Supply::Directory));
        } else if is_version(&locked.package.version) {
            let pin = npm::pin(&locked.package, locked.address.as_deref(), locked.integrity.as_deref());
            let entry = contents.add(locked.line, locked.package);
            (entry.is_for_development, entry.pin) = (locked.is_for_development, pin);
        } else if locked.package.version.contains(':') {
            contents.unlisted.push(unlisted(Supply::Elsewhere));
        } else {
            contents.fault(locked.line, "a package has no version");
        }
    }
    outcome?;
    ensure!(has_version, "it has no `lockfileVersion`");
    Ok(())
}

/// Version 5 writes `/NAME/VERSION_PEERS`, 6 `/NAME@VERSION(PEERS)`, and 9 `NAME@VERSION`.
fn name_and_version(key: &str) -> Option<(&str, &str)> {
    let key = key.trim_start_matches('/').split('(').next()?;
    let old_form = key.rsplit_once('/').and_then(|(name, rest)| Some((name, rest.split('_').next()?)));
    old_form
        .filter(|(name, version)| is_version(version) && !version.contains('@') && split_name(name).is_none())
        .or_else(|| split_name(key))
}

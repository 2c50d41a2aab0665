//! One reader for each format. They know nothing of where a file lies, or of the files around it.

mod apk;
pub mod binary;
mod cargo;
mod dpkg;
mod go;
mod java;
mod npm;
pub mod os_release;
mod pnpm;
mod python;
mod python_locks;
mod requirements;
pub mod rpm;
mod ruby;
pub mod sbom;
mod yaml;
mod yarn;

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;

use super::contents::Contents;
use super::dependencies::{Pin, Supply};
use super::kind::Kind;
use crate::model::FilePath;
use crate::unpack::Cursor;

pub fn read_text(kind: Kind, text: &str, path: &FilePath, contents: &mut Contents) -> Result<()> {
    match kind {
        Kind::OsRelease => contents.distribution = os_release::distribution_in(text),
        Kind::DpkgStatus | Kind::DebControl => dpkg::status(text, contents),
        Kind::DebCopyright => dpkg::copyright(text, contents),
        Kind::ApkDatabase => apk::database(text, contents),
        Kind::NpmInstalled | Kind::NpmTarball => npm::manifest(text, true, contents)?,
        Kind::NpmLoose => npm::manifest(text, false, contents)?,
        Kind::NodeModulesStamp => {}
        Kind::NpmLock | Kind::NpmShrinkwrap => npm::lock(text, contents)?,
        Kind::YarnLock => yarn::lock(text, contents),
        Kind::PnpmLock => pnpm::lock(text, contents)?,
        Kind::PythonInstalled | Kind::PythonArchive => python::metadata(text, contents)?,
        Kind::Requirements | Kind::MaybeRequirements => requirements::read(text, contents),
        Kind::PipfileLock => python_locks::pipfile_lock(text, contents)?,
        Kind::PythonLock => python_locks::toml_lock(text, contents)?,
        Kind::Gemspec => ruby::gemspec(text, contents)?,
        Kind::Gem => ruby::gem(text, contents)?,
        Kind::GemfileLock => ruby::lock(text, contents),
        Kind::PomProperties => java::pom_properties(text, contents)?,
        Kind::Pom => java::pom(text, contents),
        Kind::JarManifest => java::manifest(text, path, contents),
        Kind::Crate => cargo::manifest(text, path, contents),
        Kind::CargoLock => cargo::lock(text, contents)?,
        Kind::GoMod => go::module(text, contents),
        Kind::GoSum => go::sums(text, contents),
        Kind::Sbom => sbom::read(text, contents)?,
        Kind::RpmDatabase | Kind::RpmLog | Kind::Binary => unreachable!("these are not text"),
    }
    Ok(())
}

/// The library's own message would quote the line.
fn from_toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.as_bytes().get(..span.start)).unwrap_or_default();
        anyhow!("line {}: {}", Cursor::START.after(before).line, error.message())
    })
}

fn unquoted(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}

/// Makes one expression of several, each once. None if there are none.
fn joined<T: AsRef<str>>(licences: impl IntoIterator<Item = T>, operator: &str) -> Option<String> {
    const MOST: usize = 50;
    let mut distinct: Vec<String> = Vec::new();
    for licence in licences.into_iter().take(MOST) {
        let licence = licence.as_ref().trim();
        if !licence.is_empty() && !distinct.iter().any(|known| known == licence) {
            distinct.push(licence.to_owned());
        }
    }
    if distinct.len() < 2 {
        return distinct.pop();
    }
    let grouped = |it: String| if it.to_lowercase().contains(" or ") { format!("({it})") } else { it };
    Some(distinct.into_iter().map(grouped).collect::<Vec<_>>().join(&format!(" {operator} ")))
}

//! The kinds of file that tell of packages, and how each is recognised.

use anyhow::{Result, ensure};

use super::readers::{binary, sbom};
use crate::model::MIB;
use crate::unpack::Place;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    OsRelease,
    DpkgStatus,
    DebControl,
    DebCopyright,
    ApkDatabase,
    RpmDatabase,
    /// The write-ahead log of an rpm database in SQLite.
    RpmLog,
    NpmInstalled,
    NpmTarball,
    /// A `package.json` anywhere else: an unpacked package, or someone's own project.
    NpmLoose,
    /// What a package manager leaves at the top of a `node_modules`.
    NodeModulesStamp,
    NpmLock,
    NpmShrinkwrap,
    YarnLock,
    PnpmLock,
    PythonInstalled,
    /// The metadata of a wheel or an sdist.
    PythonArchive,
    Requirements,
    /// Named so loosely that it may be prose.
    MaybeRequirements,
    PipfileLock,
    /// Of poetry, uv or pdm, or a `pylock.toml`.
    PythonLock,
    Gemspec,
    Gem,
    GemfileLock,
    PomProperties,
    Pom,
    JarManifest,
    Crate,
    CargoLock,
    GoMod,
    GoSum,
    Binary,
    Sbom,
}

pub const LARGEST_TEXT: u64 = 64 * MIB;
/// These are parsed into a tree that is many times their size.
const LARGEST_TOML: u64 = 16 * MIB;
const LARGEST_DATABASE: u64 = 256 * MIB;

const LOCK_FILES: [(&str, Kind); 13] = [
    ("package-lock.json", Kind::NpmLock),
    ("npm-shrinkwrap.json", Kind::NpmShrinkwrap),
    ("yarn.lock", Kind::YarnLock),
    ("pnpm-lock.yaml", Kind::PnpmLock),
    ("pipfile.lock", Kind::PipfileLock),
    ("poetry.lock", Kind::PythonLock),
    ("uv.lock", Kind::PythonLock),
    ("pdm.lock", Kind::PythonLock),
    ("gemfile.lock", Kind::GemfileLock),
    ("gems.locked", Kind::GemfileLock),
    ("cargo.lock", Kind::CargoLock),
    ("go.mod", Kind::GoMod),
    ("go.sum", Kind::GoSum),
];

/// What a file's word is worth.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nature {
    /// A package manager's record of a whole system.
    Database,
    /// What a project would install. It says nothing of what is there.
    Lock,
    /// It names the package archive that it is in.
    Label,
    /// It lies with the code that it describes.
    Metadata,
}

impl Kind {
    /// `name` is the file's path in its innermost archive.
    pub fn of(place: &Place, name: &str, is_in_archive: bool, head: &[u8]) -> Option<Self> {
        let mut components = name.rsplit('/');
        let nearest: [&str; 4] = std::array::from_fn(|_| components.next().unwrap_or_default());
        let is_the_input = place.path.is_input_itself();
        let may_be_sbom = is_the_input || name.ends_with(".json") || name.ends_with(".spdx");
        let is_of_helm = nearest[0] == "requirements.lock" && head.starts_with(b"dependencies:");
        (is_in_archive.then(|| Self::of_label(nearest, place, head)).flatten())
            .or_else(|| Self::of_system_file(nearest, is_the_input, head))
            .or_else(|| Self::of_metadata(nearest))
            .or_else(|| Self::of_lock(nearest, is_the_input).filter(|_| !is_of_helm))
            .or_else(|| binary::may_list_modules(head).then_some(Self::Binary))
            .or_else(|| (may_be_sbom && sbom::is_hinted_at(head)).then_some(Self::Sbom))
            .or_else(|| (is_the_input && sbom::is_in_another_syntax(head)).then_some(Self::Sbom))
    }

    /// Here and below, a pattern reads from the file's own name up through its directories.
    fn of_label(nearest: [&str; 4], place: &Place, head: &[u8]) -> Option<Self> {
        let archive = place.path.0.iter().nth_back(1);
        Some(match nearest {
            ["control", "", ..] if archive?.starts_with("control.tar") => Self::DebControl,
            ["package.json", "package", "", _] => Self::NpmTarball,
            ["METADATA", parent, "", _] if parent.ends_with(".dist-info") => Self::PythonArchive,
            ["PKG-INFO", parent, "", _] if !parent.ends_with(".egg-info") && parent != "EGG-INFO" => {
                Self::PythonArchive
            }
            ["metadata.gz", "", ..] if head.starts_with(b"--- !ruby/object:Gem::Specification") => Self::Gem,
            ["Cargo.toml", parent, "", _] if parent.contains('-') && parent.contains('.') => Self::Crate,
            _ => return None,
        })
    }

    fn of_system_file(nearest: [&str; 4], is_the_input: bool, head: &[u8]) -> Option<Self> {
        Some(match nearest {
            ["os-release", "etc", ..] | ["os-release", "lib", "usr", _] => Self::OsRelease,
            ["status", "dpkg", "lib", _] => Self::DpkgStatus,
            ["status", ..] if is_the_input && head.starts_with(b"Package:") => Self::DpkgStatus,
            [name, "status.d", "dpkg", _] if !name.ends_with(".md5sums") => Self::DpkgStatus,
            ["copyright", _, "doc", "share"] => Self::DebCopyright,
            ["installed", "db", "apk", _] => Self::ApkDatabase,
            ["installed", ..] if is_the_input && matches!(head, [b'C' | b'P', b':', ..]) => Self::ApkDatabase,
            ["rpmdb.sqlite", ..] | ["Packages" | "Packages.db", "rpm", "lib" | "sysimage" | "share", _] => {
                Self::RpmDatabase
            }
            ["rpmdb.sqlite-wal", ..] => Self::RpmLog,
            _ => return None,
        })
    }

    fn of_metadata(nearest: [&str; 4]) -> Option<Self> {
        Some(match nearest {
            ["package.json", _, "node_modules", _] => Self::NpmInstalled,
            ["package.json", _, scope, "node_modules"] if scope.starts_with('@') => Self::NpmInstalled,
            ["package.json", ..] => Self::NpmLoose,
            [".package-lock.json" | ".yarn-integrity" | ".modules.yaml", "", ..] => Self::NodeModulesStamp,
            ["METADATA", parent, ..] if parent.ends_with(".dist-info") => Self::PythonInstalled,
            ["PKG-INFO", parent, ..] if parent.ends_with(".egg-info") || parent == "EGG-INFO" => Self::PythonInstalled,
            [name, ..] if name.ends_with(".egg-info") => Self::PythonInstalled,
            [name, "specifications", ..] | [name, "default", "specifications", _] if name.ends_with(".gemspec") => {
                Self::Gemspec
            }
            ["pom.properties", _, _, "maven"] => Self::PomProperties,
            ["pom.xml", _, _, "maven"] => Self::Pom,
            ["MANIFEST.MF", "META-INF", "", _] => Self::JarManifest,
            _ => return None,
        })
    }

    /// A file that is scanned by itself may have something before its usual name.
    fn of_lock([name, parent, ..]: [&str; 4], is_the_input: bool) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let usual = LOCK_FILES.iter().find(|(usual, _)| name == *usual || (is_the_input && name.ends_with(usual)));
        match name.rsplit_once('.')? {
            (stem, "toml") if stem.split('.').next() == Some("pylock") => Some(Self::PythonLock),
            (stem, "txt" | "lock") if stem.starts_with("requirements") => Some(Self::Requirements),
            (stem, "txt") if stem.contains("requirements") || parent == "requirements" => Some(Self::MaybeRequirements),
            _ => usual.map(|(_, kind)| *kind),
        }
    }

    /// Of a file that someone has said lists dependencies.
    pub fn of_dependencies(name: &str, bytes: &[u8]) -> Option<Self> {
        let is_text = [".txt", ".in"].iter().any(|ending| name.to_ascii_lowercase().ends_with(ending));
        Self::of_lock([name, "", "", ""], true)
            .or(is_text.then_some(Self::Requirements))
            .or_else(|| sbom::is_hinted_at(bytes).then_some(Self::Sbom))
    }

    pub fn check_size(self, length: u64) -> Result<()> {
        let largest = match self {
            Self::RpmDatabase | Self::RpmLog => LARGEST_DATABASE,
            Self::PythonLock | Self::CargoLock | Self::Crate => LARGEST_TOML,
            _ => LARGEST_TEXT,
        };
        ensure!(length <= largest, "it is larger than {} MiB", largest / MIB);
        Ok(())
    }

    pub fn nature(self) -> Nature {
        use Kind::*;
        match self {
            DpkgStatus | ApkDatabase | RpmDatabase | RpmLog => Nature::Database,
            NpmLock | NpmShrinkwrap | YarnLock | PnpmLock | Requirements | MaybeRequirements | PipfileLock
            | PythonLock | GemfileLock | CargoLock | GoMod | GoSum | Sbom => Nature::Lock,
            DebControl | NpmTarball | PythonArchive | Gem | Crate => Nature::Label,
            OsRelease | DebCopyright | NpmInstalled | NpmLoose | NodeModulesStamp | PythonInstalled | Gemspec
            | PomProperties | Pom | JarManifest | Binary => Nature::Metadata,
        }
    }

    pub fn noun(self) -> &'static str {
        match (self, self.nature()) {
            (Self::Sbom, _) => "SBOM",
            (_, Nature::Database) => "package database",
            (_, Nature::Lock) => "lock file",
            (_, Nature::Label | Nature::Metadata) => "package metadata",
        }
    }
}

//! What a registry says about one version of a package.

use serde::{Deserialize, Serialize};
use url::Url;

use super::{Algorithm, Checksum, FilePath, Installed, Location, Moment, Order, Package, PackageKind, ScanError};

/// It may hold credentials, so it can be neither stored nor printed. [`Publication`] is the part that is kept.
#[derive(Clone)]
pub struct Release {
    pub kind: PackageKind,
    /// With the exact version, and the name as the registry spells it.
    pub package: Package,
    /// That of its newest file, since one can be added to an old release.
    pub published_at: Option<Moment>,
    /// It is yanked or deprecated, for this reason, which may be empty.
    pub withdrawn: Option<String>,
    /// In the order of the subject's parts.
    pub files: Vec<ReleaseFile>,
    /// It may take more requests, so it is read only where [`History::is_wanted_by`] the order.
    pub history: Result<History, ScanError>,
}

#[derive(Clone)]
pub struct ReleaseFile {
    pub name: String,
    pub link: Link,
    /// As stated, until the release is opened. From then on they are those of the bytes that are scanned.
    pub checksums: Vec<Checksum>,
    /// npm's `dist.attestations.url`, or PyPI's `provenance`.
    pub attestations: Option<Link>,
}

#[derive(Clone)]
pub struct Link {
    /// Without a user or password.
    pub url: Url,
    /// The `Authorization` header that the user has set up for this very address.
    pub authorization: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct History {
    pub own: Edition,
    /// The one that it succeeds: the highest version below it that was published before it.
    pub previous: Option<Edition>,
    /// All the versions that were published before it.
    pub earlier: Vec<Edition>,
}

/// The facts of one version. None means that the registry does not say.
#[derive(Clone, Debug, Default)]
pub struct Edition {
    pub version: String,
    pub published_at: Option<Moment>,
    pub publisher: Option<String>,
    /// As declared, such as `git+https://host/owner/name.git` or `github:owner/name`.
    pub repository: Option<String>,
    pub has_install_hook: Option<bool>,
    pub has_provenance: bool,
}

/// What a verdict needs to know of a release.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Publication {
    pub package: Package,
    pub published_at: Option<Moment>,
    /// Of all its files.
    pub checksums: Vec<Checksum>,
}

impl Release {
    pub fn repository(&self) -> Result<Option<&str>, ScanError> {
        Ok(self.history.as_ref().map_err(ScanError::clone)?.own.repository.as_deref())
    }

    pub fn publication(&self) -> Publication {
        let checksums = self.files.iter().flat_map(|file| file.checksums.clone()).collect();
        Publication { package: self.package.clone(), published_at: self.published_at, checksums }
    }
}

impl ReleaseFile {
    pub fn checksum(&self, algorithm: Algorithm) -> Option<&Checksum> {
        self.checksums.iter().find(|checksum| checksum.algorithm == algorithm)
    }
}

impl Publication {
    /// All that a list may call it, whichever version or tag was asked for.
    pub fn names(&self) -> Vec<String> {
        let Package { ecosystem, name, version, .. } = &self.package;
        let bare = format!("{}:{}", ecosystem.purl_type(), name.to_lowercase());
        vec![format!("{bare}@{version}"), bare, self.package.purl()]
    }

    /// An archive need not name itself, or may name another, but it is installed under the registry's name.
    pub fn add_to(&self, installed: &mut Vec<Installed>) {
        let name = |package: &Package| Some(PackageKind::of(&package.ecosystem)?.canonical_name(&package.name));
        let is_it = |other: &Package| {
            (&other.ecosystem, &other.version) == (&self.package.ecosystem, &self.package.version)
                && name(other) == name(&self.package)
        };
        if !installed.iter().any(|it| is_it(&it.package)) {
            let archive = Location { path: FilePath::default(), entry: 0, line: 1, column: 1, within: Vec::new() };
            let place = installed.partition_point(|it| it.package < self.package);
            installed.insert(place, Installed { package: self.package.clone(), places: vec![(0, archive)] });
        }
    }
}

impl History {
    /// `provenance` uses it for npm alone, where it takes no further request.
    pub fn is_wanted_by(order: &Order, kind: PackageKind) -> bool {
        let asks = |name: &str| order.scanners.iter().any(|scanner| scanner == name);
        asks("timeline") || asks("forge") || (asks("provenance") && kind == PackageKind::Npm)
    }
}

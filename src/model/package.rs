use serde::{Deserialize, Serialize};

use super::Location;

/// What the inventory scanner saw in one input.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inventory {
    pub packages: Vec<(Package, Location)>,
    pub distributions: Vec<(Distribution, Location)>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Ecosystem {
    Deb,
    Apk,
    Rpm,
    Npm,
    PyPi,
    Gem,
    Maven,
    Go,
    Cargo,
    /// Any other package URL type that an SBOM names.
    Other(String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Package {
    pub ecosystem: Ecosystem,
    /// As its ecosystem spells it: `@scope/name`, `group:artifact`, a Go module's path, or `stdlib`.
    pub name: String,
    /// With its epoch, and in Go with its `v`. Empty if it is not known.
    pub version: String,
    /// The name and version of the source package that a distribution built it from.
    pub source: Option<(String, String)>,
    pub architecture: Option<String>,
    /// As declared, which is often an SPDX expression.
    pub licence: Option<String>,
    /// A scanner knows this only from an SBOM. Stacking the layers fills in the rest.
    pub distribution: Option<Distribution>,
}

/// The `ID` and `VERSION_ID` of `os-release`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Distribution {
    pub id: String,
    pub version: String,
}

/// A package of the whole target, with each place that lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Installed {
    pub package: Package,
    /// With the index of the subject's part that brought it in.
    pub places: Vec<(usize, Location)>,
}

/// How a finding names its package.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PackageName {
    pub purl: String,
    pub name: String,
    pub version: String,
}

impl Ecosystem {
    pub fn of_purl_type(kind: &str) -> Self {
        [Self::Deb, Self::Apk, Self::Rpm, Self::Npm, Self::PyPi, Self::Gem, Self::Maven, Self::Go, Self::Cargo]
            .into_iter()
            .find(|known| known.purl_type().eq_ignore_ascii_case(kind))
            .unwrap_or_else(|| Self::Other(kind.to_ascii_lowercase()))
    }

    /// Whether its names and versions mean something only within one distribution.
    pub fn is_of_a_distribution(&self) -> bool {
        matches!(self, Self::Deb | Self::Apk | Self::Rpm)
    }

    pub fn purl_type(&self) -> &str {
        match self {
            Self::Deb => "deb",
            Self::Apk => "apk",
            Self::Rpm => "rpm",
            Self::Npm => "npm",
            Self::PyPi => "pypi",
            Self::Gem => "gem",
            Self::Maven => "maven",
            Self::Go => "golang",
            Self::Cargo => "cargo",
            Self::Other(kind) => kind,
        }
    }
}

impl Package {
    pub fn new(ecosystem: Ecosystem, name: &str, version: &str) -> Self {
        let (name, version) = (name.to_owned(), version.to_owned());
        Self { ecosystem, name, version, source: None, architecture: None, licence: None, distribution: None }
    }

    pub fn named(&self) -> PackageName {
        PackageName { purl: self.purl(), name: self.name.clone(), version: self.version.clone() }
    }

    /// All the text in it that came from the input.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let source = self.source.iter_mut().flat_map(|(name, version)| [name, version]);
        let distribution = self.distribution.iter_mut().flat_map(|it| [&mut it.id, &mut it.version]);
        let kind = if let Ecosystem::Other(kind) = &mut self.ecosystem { Some(kind) } else { None };
        [&mut self.name, &mut self.version]
            .into_iter()
            .chain(source)
            .chain(&mut self.architecture)
            .chain(&mut self.licence)
            .chain(distribution)
            .chain(kind)
    }
}

impl Inventory {
    pub fn is_empty(&self) -> bool {
        self.packages.is_empty() && self.distributions.is_empty()
    }

    pub fn extend(&mut self, more: Self) {
        self.packages.extend(more.packages);
        self.distributions.extend(more.distributions);
    }

    /// Into an order that does not depend on how threads ran.
    pub fn sort(&mut self) {
        self.packages.sort_unstable_by(|a, b| (&a.1, &a.0).cmp(&(&b.1, &b.0)));
        self.packages.dedup();
        self.distributions.sort();
    }
}

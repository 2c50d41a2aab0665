//! The configured registries, and which of them a target belongs to.

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use url::Url;
use wildmatch::WildMatch;

use super::Config;
use crate::model::{Coordinate, ImageReference, PackageKind, Policy, Target};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Registry {
    pub name: String,
    #[serde(default, alias = "type")]
    pub kind: RegistryKind,
    /// For images, a path narrows it to the repositories under that path.
    pub url: Url,
    /// Patterns that narrow it to these packages.
    #[serde(default)]
    pub packages: Vec<String>,
    #[serde(default)]
    pub security: Policy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RegistryKind {
    #[default]
    #[serde(alias = "docker")]
    Oci,
    Npm,
    #[serde(alias = "pip")]
    PyPi,
    Cargo,
}

impl RegistryKind {
    pub fn of_packages(self) -> Option<PackageKind> {
        match self {
            Self::Oci => None,
            Self::Npm => Some(PackageKind::Npm),
            Self::PyPi => Some(PackageKind::PyPi),
            Self::Cargo => Some(PackageKind::Cargo),
        }
    }
}

impl Registry {
    /// As image references spell it.
    pub fn host(&self) -> String {
        ImageReference::canonical_host(&self.url[url::Position::BeforeHost..url::Position::AfterPort])
    }

    fn namespace(&self) -> &str {
        self.url.path().trim_matches('/')
    }

    pub fn holds(&self, image: &ImageReference) -> bool {
        let with_usual_port = format!("{}:{}", self.host(), self.url.port_or_known_default().unwrap_or_default());
        let is_inside = |rest: &str| rest.is_empty() || rest.starts_with('/');
        self.kind == RegistryKind::Oci
            && (image.host == self.host() || image.host == with_usual_port)
            && (self.namespace().is_empty() || image.repository.strip_prefix(self.namespace()).is_some_and(is_inside))
    }
}

impl Config {
    /// The name that targets of no registry take their turn under.
    pub const LOCAL: &str = "local";

    /// The narrowest configured registry that holds the image.
    pub fn registry_of(&self, image: &ImageReference) -> Option<&Registry> {
        self.registries
            .iter()
            .filter(|registry| registry.holds(image))
            .max_by_key(|registry| registry.namespace().len())
    }

    /// The one that it names, else the first whose patterns match, else the first without patterns.
    pub fn package_registry_of(&self, package: &Coordinate) -> Option<&Registry> {
        let of_kind = || self.registries.iter().filter(|registry| registry.kind.of_packages() == Some(package.kind));
        let matches = |pattern: &String| WildMatch::new(&package.kind.canonical_name(pattern)).matches(&package.name);
        match &package.registry {
            Some(name) => of_kind().find(|registry| registry.name == *name),
            None => (of_kind().find(|registry| registry.packages.iter().any(matches)))
                .or_else(|| of_kind().find(|registry| registry.packages.is_empty())),
        }
    }

    fn registry_of_target(&self, target: &Target) -> Option<&Registry> {
        match target {
            Target::Image(image) => self.registry_of(image),
            Target::Package(package) => self.package_registry_of(package),
            _ => None,
        }
    }

    pub fn registry_name(&self, target: &Target) -> String {
        match (self.registry_of_target(target), target) {
            (Some(registry), _) => registry.name.clone(),
            (None, Target::Image(image)) => image.host.clone(),
            (None, Target::Package(package)) => package.kind.to_string(),
            (None, _) => Self::LOCAL.to_owned(),
        }
    }

    /// None if the target belongs to no configured registry.
    pub fn registry_policy(&self, target: &Target) -> Option<&Policy> {
        Some(&self.registry_of_target(target)?.security)
    }

    pub fn policy(&self, target: &Target) -> &Policy {
        self.registry_policy(target).unwrap_or(&self.security)
    }
}

pub(super) fn check_registry(registry: &Registry, earlier: &[Registry]) -> Result<()> {
    let Registry { name, url, .. } = registry;
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
    ensure!(
        !name.is_empty() && name.chars().all(is_plain),
        "registry `{name}`: its name must be ASCII letters, digits, `-`, `_` and `.`"
    );
    ensure!(name != Config::LOCAL, "a registry cannot be named `{name}`, which stands for files and uploads");
    let scheme = url.scheme().trim_start_matches(if registry.kind == RegistryKind::Cargo { "sparse+" } else { "" });
    ensure!(matches!(scheme, "https" | "http"), "registry `{name}`: its url must start with https:// or http://");
    let home_of_logins = match registry.kind {
        RegistryKind::Oci => "`docker login`",
        RegistryKind::Npm => ".npmrc",
        RegistryKind::PyPi => "netrc or pip's index-url",
        RegistryKind::Cargo => "`cargo login --registry`",
    };
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "registry `{name}`: its url must not hold credentials; use {home_of_logins}"
    );
    ensure!(earlier.iter().all(|other| other.name != *name), "two registries are named `{name}`");
    let mut of_its_kind = earlier.iter().filter(|other| other.kind == registry.kind);
    match registry.kind {
        RegistryKind::Oci => check_image_registry(registry, of_its_kind),
        // A target can name one of these.
        RegistryKind::Cargo => Ok(()),
        RegistryKind::Npm | RegistryKind::PyPi => match of_its_kind.find(|other| other.packages == registry.packages) {
            Some(other) => {
                bail!("registries `{}` and `{name}` are for the same packages; narrow one with `packages`", other.name)
            }
            None => Ok(()),
        },
    }
}

fn check_image_registry<'a>(registry: &Registry, earlier: impl Iterator<Item = &'a Registry>) -> Result<()> {
    let name = &registry.name;
    ensure!(registry.packages.is_empty(), "registry `{name}`: `packages` needs kind = \"npm\", \"pypi\" or \"cargo\"");
    // Its policy would silently apply to nothing.
    let example = format!("{}/{}/app", registry.host(), registry.namespace()).replace("//", "/");
    ensure!(
        example.parse().is_ok_and(|image| registry.holds(&image)) && !matches!(registry.namespace(), "v1" | "v2"),
        "registry `{name}`: its url must be how its images' names begin, like https://registry.example.com/team, \
         in lower case, with a dot or a port in the host, and without /v2"
    );
    for other in earlier {
        let is_same_place = (other.host(), other.namespace()) == (registry.host(), registry.namespace());
        ensure!(!is_same_place, "registries `{}` and `{name}` have the same url", other.name);
    }
    Ok(())
}

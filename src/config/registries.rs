//! The configured registries, and which of them a target belongs to.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use url::Url;

use super::Config;
use crate::model::{ImageReference, Policy, Target};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Registry {
    pub name: String,
    /// A path narrows it to the repositories under that path.
    pub url: Url,
    #[serde(default)]
    pub security: Policy,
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
        (image.host == self.host() || image.host == with_usual_port)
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

    pub fn registry_name(&self, target: &Target) -> String {
        match target {
            Target::Image(image) => self.registry_of(image).map_or(&image.host, |registry| &registry.name).clone(),
            _ => Self::LOCAL.to_owned(),
        }
    }

    /// None if the target belongs to no configured registry.
    pub fn registry_policy(&self, target: &Target) -> Option<&Policy> {
        let Target::Image(image) = target else { return None };
        Some(&self.registry_of(image)?.security)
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
    ensure!(matches!(url.scheme(), "https" | "http"), "registry `{name}`: its url must start with https:// or http://");
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "registry `{name}`: its url must not hold credentials; use `docker login`"
    );
    // Its policy would silently apply to nothing.
    let example = format!("{}/{}/app", registry.host(), registry.namespace()).replace("//", "/");
    ensure!(
        example.parse().is_ok_and(|image| registry.holds(&image)) && !matches!(registry.namespace(), "v1" | "v2"),
        "registry `{name}`: its url must be how its images' names begin, like https://registry.example.com/team, \
         in lower case, with a dot or a port in the host, and without /v2"
    );
    for other in earlier {
        ensure!(other.name != *name, "two registries are named `{name}`");
        let is_same_place = (other.host(), other.namespace()) == (registry.host(), registry.namespace());
        ensure!(!is_same_place, "registries `{}` and `{name}` have the same url", other.name);
    }
    Ok(())
}

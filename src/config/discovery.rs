//! Where images are looked for.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use url::Url;

use super::validate::YEAR;
use crate::http;
use crate::model::{ImageReference, Platform, Repository, Target, Version};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DockerHub {
    /// The API that searches, and lists tags with their dates.
    pub url: Url,
    /// The registry that it speaks of, as image references spell it. Its login is used for both.
    pub registry: String,
}

impl Default for DockerHub {
    fn default() -> Self {
        let url = Url::parse("https://hub.docker.com").expect("this is a URL");
        Self { url, registry: ImageReference::DOCKER_HUB.to_owned() }
    }
}

impl DockerHub {
    pub fn describes(&self, host: &str) -> bool {
        ImageReference::canonical_host(&self.registry) == ImageReference::canonical_host(host)
    }

    pub(super) fn validate(&self) -> Result<()> {
        let is_private = self.url.scheme() == "https" || (self.url.scheme() == "http" && http::is_loopback(&self.url));
        ensure!(is_private, "docker_hub.url must start with https://, since a login is sent there");
        ensure!(
            self.url.username().is_empty() && self.url.password().is_none(),
            "docker_hub.url must not hold a login"
        );
        let repository = Repository::on_host(&self.registry, "a");
        ensure!(
            repository.as_ref().and_then(Repository::host).is_some_and(|host| self.describes(host)),
            "docker_hub.registry must be a host name, with an optional port"
        );
        ensure!(
            self.describes(ImageReference::DOCKER_HUB) || self.url.host() != Self::default().url.host(),
            "docker_hub.registry names another registry, whose login must not go to Docker Hub; set docker_hub.url too"
        );
        Ok(())
    }
}

/// A repository whose new and moved tags the service scans.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Watch {
    pub repository: String,
    #[serde(default = "Watch::usual_interval")]
    pub interval_secs: u64,
    /// Patterns with `*` and `?`. None stands for all tags.
    pub tags: Option<Vec<String>>,
    pub platform: Option<String>,
}

impl Watch {
    fn usual_interval() -> u64 {
        300
    }

    pub fn interval(&self) -> Duration {
        Duration::from_secs(self.interval_secs)
    }

    pub fn repository(&self) -> Result<Repository, String> {
        if let Some(path) = self.repository.strip_prefix("oci:") {
            return Ok(Repository::Layout(path.into()));
        }
        let image: ImageReference = self.repository.trim().parse()?;
        if image.version != Version::Tag("latest".to_owned()) || self.repository.ends_with(":latest") {
            return Err("name the repository alone, and its tags under `tags`".to_owned());
        }
        Ok(Repository::of(&Target::Image(image)).expect("an image has a repository"))
    }

    /// A layout's path counts from the configuration file's folder.
    pub(super) fn anchor(&mut self, folder: &Path) {
        if let Some(path) = self.repository.strip_prefix("oci:") {
            self.repository = format!("oci:{}", folder.join(path).display());
        }
    }

    pub fn platform(&self) -> Result<Option<Platform>, String> {
        self.platform.as_deref().map(str::parse).transpose()
    }

    pub(super) fn validate(&self) -> Result<()> {
        let refusal = |cause: String| anyhow::anyhow!("the watch on `{}`: {cause}", self.repository);
        self.repository().and(self.platform()).map_err(refusal)?;
        ensure!((1..=YEAR).contains(&self.interval_secs), refusal(format!("interval_secs must be from 1 to {YEAR}")));
        ensure!(self.tags != Some(Vec::new()), refusal("tags is empty; leave it out to watch all".to_owned()));
        Ok(())
    }
}

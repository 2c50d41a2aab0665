//! Which targets are the operator's own, so that the keys in them may be tried.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use url::Url;
use wildmatch::WildMatch;

use super::Registry;
use crate::http::is_loopback;
use crate::model::{ImageReference, Target};

/// Anyone can publish on these and their subdomains, even if `[[registries]]` names them.
const PUBLIC_REGISTRIES: [&str; 13] = [
    ImageReference::DOCKER_HUB,
    "ghcr.io",
    "quay.io",
    "gcr.io",
    "pkg.dev",
    "public.ecr.aws",
    "gitlab.com",
    "mcr.microsoft.com",
    "k8s.io",
    "nvcr.io",
    "cgr.dev",
    "redhat.io",
    "codeberg.org",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KeyChecks {
    /// Each covers all under it. Only the parts after the namespace may have wildcards.
    pub repositories: Vec<String>,
    /// Each covers all under it.
    pub paths: Vec<PathBuf>,
    /// For each provider, among all processes on the data directory.
    pub per_minute: u32,
    /// The registry that issued the operator's npm tokens.
    pub npm_registry: Option<Url>,
    /// A mock on loopback that gets every request, in place of the providers.
    pub stand_in: Option<Url>,
}

impl Default for KeyChecks {
    fn default() -> Self {
        Self { repositories: Vec::new(), paths: Vec::new(), per_minute: 30, npm_registry: None, stand_in: None }
    }
}

impl KeyChecks {
    pub(super) fn validate(&self, registries: &[Registry]) -> Result<()> {
        ensure!((1..=6000).contains(&self.per_minute), "keycheck.per_minute must be from 1 to 6000");
        ensure!(self.stand_in.iter().all(is_loopback), "keycheck.stand_in must be an address on loopback");
        ensure!(
            self.npm_registry.iter().all(|url| url.scheme() == "https" || is_loopback(url)),
            "keycheck.npm_registry must start with https://"
        );
        for path in &self.paths {
            let (shown, is_root) = (path.display(), resolved(path).parent().is_none());
            ensure!(!is_root, "keycheck.paths: `{shown}` covers every file; name your own directories");
            ensure!(!shown.to_string().contains('*'), "keycheck.paths: `{shown}` has a wildcard; name the directory");
        }
        self.repositories.iter().try_for_each(|entry| {
            check_repositories(entry, registries).with_context(|| format!("keycheck.repositories: `{entry}`"))
        })
    }

    /// Uploads and standard input have no name to go by, and anyone can publish a package, so they never are.
    pub fn is_own(&self, target: &Target) -> bool {
        match target {
            Target::Path(path) | Target::Layout { path, .. } => {
                let path = resolved(path.as_ref());
                self.paths.iter().any(|own| path.starts_with(resolved(own)))
            }
            Target::Image(image) => self.has_repository(image),
            Target::Engine(name) => name.parse().is_ok_and(|image| self.has_repository(&image)),
            _ => false,
        }
    }

    fn has_repository(&self, image: &ImageReference) -> bool {
        self.repositories.iter().map(|entry| split(entry)).any(|(host, patterns)| {
            let mut names = image.repository.split('/');
            let mut matches = |pattern: &String| names.next().is_some_and(|name| WildMatch::new(pattern).matches(name));
            host == image.host && patterns.iter().all(&mut matches)
        })
    }
}

/// A link inside an own directory may lead out of it.
fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Into the host and the parts of the repository's name.
fn split(entry: &str) -> (String, Vec<String>) {
    let mut parts = entry.trim().trim_end_matches('/').split('/').map(str::to_lowercase);
    (ImageReference::canonical_host(&parts.next().unwrap_or_default()), parts.collect())
}

fn check_repositories(entry: &str, registries: &[Registry]) -> Result<()> {
    let (host, patterns) = split(entry);
    let has_host = format!("{host}/x").parse::<ImageReference>().is_ok_and(|image| image.host == host);
    ensure!(has_host, "it must start with a registry's host, without wildcards, like docker.io/acme");
    ensure!(patterns.iter().all(|part| !part.contains([':', '@'])), "it must name repositories, without a tag");
    let name = host.split(':').next().unwrap_or_default();
    let is_public = PUBLIC_REGISTRIES.iter().any(|public| name == *public || name.ends_with(&format!(".{public}")));
    let has_namespace = patterns.first().is_some_and(|first| !first.contains(['*', '?']) && first != "library");
    ensure!(has_namespace || !is_public, "on a public registry it must name your own namespace, without wildcards");
    ensure!(
        has_namespace || registries.iter().any(|registry| registry.host() == host),
        "it must name a namespace without wildcards, unless the whole registry is yours and is under [[registries]]"
    );
    Ok(())
}

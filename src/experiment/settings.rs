//! The experiment's file: what it may say, and the hashes that pin it.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use super::MOST_HOLDS;
use crate::config::{check_scanners, explain, within};
use crate::model::{Digest, ImageReference, Platform, Repository};
use crate::policy::selector;

pub const TEMPLATE: &str = include_str!("template.toml");
/// For resolving one repository, and for scanning one image.
pub const MOST_ATTEMPTS: u32 = 3;
/// Raise it when searching changes so that old and new passes must not be mixed.
const COLLECTION_GENERATION: u32 = 1;
const LONGEST_BACKOFF: Duration = Duration::from_secs(3600);
const LONGEST_NAME: usize = 64;
const LONGEST_QUERY: usize = 200;

#[derive(Clone, Debug)]
pub struct Settings {
    pub design: Design,
    pub operation: Operation,
}

/// All that can change the answer. It is frozen at the start.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Design {
    pub name: String,
    pub registry: String,
    pub queries: Vec<String>,
    pub generation: u32,
    pub pages: u32,
    pub page_size: u32,
    pub repositories_per_query: u32,
    pub depth: u32,
    pub candidates: u32,
    pub breadth_candidates: u32,
    pub ceiling: u64,
    pub platform: Platform,
    pub scanners: Vec<String>,
}

/// What may change at any time.
#[derive(Clone, Copy, Debug)]
pub struct Operation {
    pub enabled: bool,
    pub scans_at_once: usize,
    pub backoff: Duration,
    pub max_quarantined: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hashes {
    pub config: Digest,
    pub queries: Digest,
    pub selector: Digest,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    name: String,
    registry: String,
    queries: Vec<String>,
    pages: Option<u32>,
    page_size: Option<u32>,
    repositories_per_query: Option<u32>,
    depth: Option<u32>,
    candidates: Option<u32>,
    breadth_candidates: Option<u32>,
    ceiling: Option<u64>,
    platform: Option<String>,
    scanners: Option<Vec<String>>,
    enabled: Option<bool>,
    scans_at_once: Option<usize>,
    backoff_secs: Option<u64>,
    max_quarantined: Option<u64>,
}

impl Settings {
    pub fn parse(text: &str, known_scanners: &[String]) -> Result<Self> {
        let file: File = toml::from_str(text).map_err(|error| explain(&error, text))?;
        let tidy = |text: &str| text.trim().to_lowercase();
        let platform = file.platform.as_deref().unwrap_or("linux/amd64");
        let mut scanners: Vec<_> =
            file.scanners.unwrap_or(vec!["secrets".to_owned()]).iter().map(|it| tidy(it)).collect();
        scanners.sort();
        scanners.dedup();
        let candidates = file.candidates.unwrap_or(20);
        let design = Design {
            name: tidy(&file.name),
            registry: host_of(&tidy(&file.registry))?,
            queries: file.queries.iter().map(|query| tidy(query)).collect(),
            generation: COLLECTION_GENERATION,
            pages: file.pages.unwrap_or(30),
            page_size: file.page_size.unwrap_or(100),
            repositories_per_query: file.repositories_per_query.unwrap_or(10),
            depth: file.depth.unwrap_or(10),
            candidates,
            breadth_candidates: file.breadth_candidates.unwrap_or(candidates),
            ceiling: file.ceiling.unwrap_or(1200),
            platform: platform.parse().map_err(|cause| anyhow!("platform: {cause}"))?,
            scanners,
        };
        let operation = Operation {
            enabled: file.enabled.unwrap_or(true),
            scans_at_once: file.scans_at_once.unwrap_or(64),
            backoff: Duration::from_secs(file.backoff_secs.unwrap_or(300)),
            max_quarantined: file.max_quarantined.unwrap_or(100),
        };
        check_scanners(&design.scanners, known_scanners)?;
        design.check_words()?;
        design.check_sizes()?;
        operation.check()?;
        Ok(Self { design, operation })
    }
}

/// People paste a registry's address as well as its name.
fn host_of(registry: &str) -> Result<String> {
    let host = registry.trim_start_matches("https://").trim_start_matches("http://").trim_end_matches('/');
    let host = if host == "hub.docker.com" {
        ImageReference::DOCKER_HUB.to_owned()
    } else {
        ImageReference::canonical_host(host)
    };
    // The value stays out of the message, since it may hold a password.
    ensure!(
        Repository::on_host(&host, "any/name").is_some_and(|repository| repository.host() == Some(&host)),
        "registry must be a host with no path and no credentials, like docker.io or registry.example.com:5000"
    );
    Ok(host)
}

impl Design {
    pub fn hashes(&self) -> Hashes {
        Hashes {
            config: Digest::of_value(self),
            queries: Digest::of_value(&self.queries),
            selector: selector::version(),
        }
    }

    pub fn most_repositories(&self) -> u64 {
        self.queries.len() as u64 * u64::from(self.repositories_per_query)
    }

    pub fn candidates_for(&self, is_deep_probe: bool) -> u32 {
        if is_deep_probe { self.candidates } else { self.breadth_candidates }
    }

    fn check_words(&self) -> Result<()> {
        let is_plain = |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
        let name = &self.name;
        ensure!(
            name.starts_with(char::is_alphanumeric) && name.len() <= LONGEST_NAME && name.chars().all(is_plain),
            "name must be up to {LONGEST_NAME} ASCII letters, digits, `-`, `_` and `.`, and start with a letter or digit"
        );
        within("the number of queries", self.queries.len() as u64, 1, 1000)?;
        let mut seen = HashSet::new();
        for (query, number) in self.queries.iter().zip(1..) {
            ensure!(!query.is_empty(), "query {number} is empty");
            ensure!(query.len() <= LONGEST_QUERY, "query {number} is longer than {LONGEST_QUERY} bytes");
            ensure!(!query.contains(char::is_control), "query {number} holds a control character");
            ensure!(seen.insert(query), "query {number}, `{query}`, is listed twice");
        }
        Ok(())
    }

    fn check_sizes(&self) -> Result<()> {
        within("pages", self.pages.into(), 1, 10_000)?;
        within("page_size", self.page_size.into(), 1, 100)?;
        within("repositories_per_query", self.repositories_per_query.into(), 1, 10_000)?;
        within("depth", self.depth.into(), 4, 100)?;
        within("candidates", self.candidates.into(), self.depth.into(), 1000)?;
        within("breadth_candidates", self.breadth_candidates.into(), 1, self.candidates.into())?;
        within("ceiling", self.ceiling, 1, 100_000)?;
        let queries = self.queries.len() as u64;
        let most_images = self.most_repositories() + queries * u64::from(self.depth - 1);
        if most_images > self.ceiling {
            bail!(
                "{queries} queries may select {most_images} images, and ceiling = {}; \
                 raise it, or lower repositories_per_query or depth",
                self.ceiling
            );
        }
        let most_found = queries * u64::from(self.pages * self.page_size);
        ensure!(
            most_found <= MOST_HOLDS as u64 + self.most_repositories(),
            "{queries} queries may find {most_found} repositories, and at most {MOST_HOLDS} can be put on hold; \
             lower pages"
        );
        Ok(())
    }

    /// The keys whose values differ, for telling the operator what to put back.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let [mine, theirs] = [self, other].map(|design| serde_json::to_value(design).expect("a design is plain data"));
        let changed = mine.as_object().into_iter().flatten().filter(|(key, value)| theirs[key] != **value);
        changed.map(|(key, _)| key.clone()).collect()
    }
}

impl Operation {
    fn check(&self) -> Result<()> {
        within("scans_at_once", self.scans_at_once as u64, 1, 1000)?;
        within("backoff_secs", self.backoff.as_secs(), 1, LONGEST_BACKOFF.as_secs())?;
        within("max_quarantined", self.max_quarantined, 1, u64::MAX)
    }

    /// The wait after so many failed attempts, or as long as the service asked if that is longer.
    pub fn wait_after(&self, attempts: u32, asked: Option<Duration>) -> Duration {
        let doubled = self.backoff.saturating_mul(2u32.saturating_pow(attempts.saturating_sub(1)));
        doubled.max(asked.unwrap_or_default()).min(LONGEST_BACKOFF)
    }
}

//! A repository, and the versions of its image.

use std::ffi::OsString;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Digest, ImageReference, Moment, Target, Version};

/// A place that holds images under tags.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Repository {
    Remote {
        host: String,
        name: String,
    },
    /// An OCI layout or a saved archive.
    Layout(OsString),
}

impl Repository {
    /// None for a target that is no image of a repository.
    pub fn of(target: &Target) -> Option<Self> {
        match target {
            Target::Image(image) => Some(Self::Remote { host: image.host.clone(), name: image.repository.clone() }),
            Target::Layout { path, .. } => Some(Self::Layout(path.clone())),
            _ => None,
        }
    }

    /// None if that is no valid name.
    pub fn on_host(host: &str, name: &str) -> Option<Self> {
        let image = format!("{host}/{name}").parse().ok().filter(|_| !name.contains([':', '@']))?;
        Self::of(&Target::Image(image))
    }

    pub fn target(&self, version: Version) -> Target {
        match self.clone() {
            Self::Remote { host, name } => Target::Image(ImageReference { host, repository: name, version }),
            Self::Layout(path) => Target::Layout { path, image: Some(version.to_string()) },
        }
    }

    pub fn host(&self) -> Option<&str> {
        match self {
            Self::Remote { host, .. } => Some(host),
            Self::Layout(_) => None,
        }
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Remote { host, name } => write!(formatter, "{host}/{name}"),
            Self::Layout(path) => write!(formatter, "oci:{}", path.display()),
        }
    }
}

/// One image of a repository, as far as its manifest tells.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Candidate {
    /// Of one platform's manifest, never of an index.
    pub digest: Digest,
    pub tags: Vec<String>,
    /// When it was pushed if the registry says so, else when it was built, else zero.
    pub time: Moment,
    /// Its layer graph, base first. One digest may stand at several positions.
    pub layers: Vec<Layer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layer {
    pub digest: Digest,
    pub size: u64,
}

impl Candidate {
    /// Equal for images of the same layers in the same order, whatever their configs.
    pub fn graph(&self) -> Digest {
        Digest::of_value(&self.layers.iter().map(|layer| layer.digest).collect::<Vec<_>>())
    }
}

/// Why the selector gave an image its rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SelectionReason {
    Newest,
    MostNovel,
    Oldest,
}

/// What a registry that counts pulls last said about them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullAllowance {
    pub limit: u64,
    pub remaining: u64,
    pub window: Duration,
}

impl PullAllowance {
    /// The longest that the limit can hold up so many pulls.
    pub fn time_for(&self, pulls: u64) -> Duration {
        let windows = pulls.saturating_sub(self.remaining).div_ceil(self.limit.max(1));
        self.window.saturating_mul(windows.try_into().unwrap_or(u32::MAX))
    }
}

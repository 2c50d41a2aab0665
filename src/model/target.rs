use std::ffi::OsString;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Coordinate, Digest, ImageReference, Version};

/// Where the bytes to scan come from. Paths are absolute.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    /// A file, directory, package, saved image or layout: its content tells which.
    Path(OsString),
    /// An image in a layout or saved archive, by tag or digest unless there is only one.
    Layout {
        path: OsString,
        image: Option<String>,
    },
    Image(ImageReference),
    /// An image that the local docker or podman holds.
    Engine(String),
    /// Standard input or a pipe, which only the process that was given it can read.
    Stream {
        path: Option<OsString>,
        process: u64,
    },
    Upload {
        digest: Digest,
        name: String,
    },
    Package(Coordinate),
}

impl Target {
    /// Whether the same name can stand for other bytes later.
    pub fn can_change(&self) -> bool {
        !matches!(self, Self::Upload { .. } | Self::Image(ImageReference { version: Version::Digest(_), .. }))
    }

    /// Whether the bytes can be had again once the job is over.
    pub fn can_be_read_again(&self) -> bool {
        !matches!(self, Self::Upload { .. } | Self::Stream { .. })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) | Self::Stream { path: Some(path), .. } => path.display().fmt(formatter),
            Self::Layout { path, image: None } => write!(formatter, "oci:{}", path.display()),
            Self::Layout { path, image: Some(image) } => write!(formatter, "oci:{}:{image}", path.display()),
            Self::Image(reference) => reference.fmt(formatter),
            Self::Engine(name) => write!(formatter, "docker:{name}"),
            Self::Stream { path: None, .. } => formatter.write_str("-"),
            Self::Upload { digest, name } => write!(formatter, "upload:{name}@{digest}"),
            Self::Package(coordinate) => coordinate.fmt(formatter),
        }
    }
}

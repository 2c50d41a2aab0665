use serde::{Deserialize, Serialize};

use super::{Digest, Publication};

/// What a target turned out to be: the inputs that it is made of.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subject {
    /// A directory has none.
    pub digest: Option<Digest>,
    /// An image's config, then its layers from the base up. A release's files, by name.
    pub parts: Vec<Part>,
    /// Of a package that came from a registry.
    pub publication: Option<Box<Publication>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    pub input: Input,
    pub size: u64,
    pub position: Option<Position>,
    /// What a report calls the input itself.
    pub name: String,
}

/// A layer's place in an image. The base layer is 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position(pub u32);

/// All that a content scanner gets to know, and so all that its answer depends on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Input {
    /// A directory has none, and so is never reused.
    pub digest: Option<Digest>,
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Role {
    Layer,
    Config,
    Archive,
    /// A lone file that is no archive, with its base name.
    File(String),
    Directory,
    /// All of an image's layers, stacked for an outside tool. It is no part of a subject.
    Stack,
    /// The packages of the whole target, listed for an outside tool. It is no part of a subject.
    Sbom,
}

impl Role {
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Layer => "layer",
            Self::Config => "config",
            Self::Archive => "archive",
            Self::File(_) => "file",
            Self::Directory => "directory",
            Self::Stack => "image",
            Self::Sbom => "sbom",
        }
    }
}

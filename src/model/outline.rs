use serde::{Deserialize, Serialize};

use super::{Digest, Moment};

/// What a blob says about the image around it, whichever scanners run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outline {
    /// One for each entry of a layer, sorted.
    pub marks: Vec<Mark>,
    pub links: Vec<HardLink>,
    /// From an image config: the masked build step of each layer, base first.
    pub steps: Vec<String>,
    /// From an image config: when it was built.
    pub created: Option<Moment>,
}

/// What a layer's entry does to what was at its path before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Effect {
    /// Anything but a directory replaces the path and all under it.
    Replaces,
    /// A directory replaces a file, but merges with a directory.
    MakesDirectory,
    /// A whiteout removes the path and all under it, from lower layers only.
    Removes,
    /// An opaque whiteout removes all under the path, from lower layers only.
    Empties,
}

/// A path, hashed: the listing stays small and holds no names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PathKey(u64, u32);

impl PathKey {
    pub fn of(path: &str) -> Self {
        let bits = u128::from_le_bytes(Digest::of(path.as_bytes()).prefix());
        Self(bits as u64, (bits >> 64) as u32)
    }
}

/// What one entry of a layer does to one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mark {
    path: PathKey,
    effect: Effect,
    entry: u32,
}

impl Mark {
    pub fn new(effect: Effect, path: &str, entry: u32) -> Self {
        Self { path: PathKey::of(path), effect, entry }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HardLink {
    pub path: String,
    pub target: String,
    pub entry: u32,
}

impl Outline {
    /// The first entry numbered `from` or later that has this effect on this path.
    pub fn next_entry(&self, effect: Effect, path: PathKey, from: u32) -> Option<u32> {
        let wanted = Mark { path, effect, entry: from };
        let mark = self.marks.get(self.marks.partition_point(|mark| *mark < wanted))?;
        (mark.path == path && mark.effect == effect).then_some(mark.entry)
    }

    pub fn extend(&mut self, more: Self) {
        self.marks.extend(more.marks);
        self.links.extend(more.links);
        self.steps.extend(more.steps);
        self.created = self.created.or(more.created);
    }
}

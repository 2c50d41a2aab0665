//! A repository's findings, version by version.

mod draft;
mod text;

use serde::Serialize;

pub use draft::Draft;

use super::scan::GapView;
use super::{FindingView, Rejection};
use crate::model::{Digest, Moment, Position, SelectionReason, State, Verdict};

#[derive(Serialize)]
pub struct Timeline {
    pub repository: String,
    /// Oldest first.
    pub versions: Vec<VersionView>,
    /// The gravest first, then by when they came in.
    pub findings: Vec<Thread>,
    /// The repository or the tags that could not be scanned at all.
    pub errors: Vec<Rejection>,
    /// How many tags nobody asked to have scanned. The timeline says nothing about them.
    pub tags_left_out: usize,
    pub work: Work,
}

/// One image, under all its tags.
#[derive(Serialize)]
pub struct VersionView {
    /// The one of its tags that it goes by.
    pub tag: String,
    pub tags: Vec<String>,
    pub digest: Option<Digest>,
    pub created: Option<Moment>,
    /// The worst among its tags. None if it could not be scanned at all.
    pub verdict: Option<Verdict>,
    /// Otherwise it may hold more than is known.
    pub complete: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selected: Option<Selection>,
    pub findings: usize,
    /// How many findings came in with it, and how many went.
    pub came: usize,
    pub went: usize,
    pub gaps: Vec<GapView>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Selection {
    pub rank: u32,
    pub reason: SelectionReason,
}

/// One finding, followed through all versions.
#[derive(Serialize)]
pub struct Thread {
    /// As the newest version that holds it has it.
    #[serde(flatten)]
    pub finding: FindingView,
    /// All that hold it, in any layer.
    pub tags: Vec<String>,
    /// Those that were not scanned well enough to tell.
    pub unknown_in: Vec<String>,
    pub introduced: Arrival,
    /// The first version after its last that is known to be free of it.
    pub removed: Option<Milestone>,
    /// One for each version.
    #[serde(skip)]
    pub presence: Vec<Presence>,
}

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Presence {
    Absent,
    Unknown,
    /// A later layer removes or overwrites it, but whoever pulls the image still gets it.
    Buried,
    Present,
}

#[derive(Serialize)]
pub struct Milestone {
    pub tag: String,
    pub digest: Option<Digest>,
    pub created: Option<Moment>,
    /// Otherwise it may have happened earlier, in a version that was left out or not scanned in full.
    pub exact: bool,
}

#[derive(Serialize)]
pub struct Arrival {
    #[serde(flatten)]
    pub version: Milestone,
    /// The lowest that holds it. None if no layer does, as for a secret in the config.
    pub layer: Option<StackedLayer>,
    pub path: Option<String>,
}

#[derive(Clone, Serialize)]
pub struct StackedLayer {
    pub digest: Digest,
    pub position: Position,
    pub position_from_top: Position,
    pub created_by: Option<String>,
    #[serde(skip)]
    pub step_in_short: Option<String>,
}

/// Each blob counts once for each version that has it.
#[derive(Default, Serialize)]
pub struct Work {
    pub blobs_read: usize,
    pub bytes_read: u64,
    pub blobs_reused: usize,
    pub bytes_reused: u64,
}

impl Presence {
    pub fn is_held(self) -> bool {
        self >= Self::Buried
    }
}

impl Timeline {
    /// For a repository whose tags could not be listed.
    pub fn of_failure(repository: &str, cause: &str) -> Self {
        Self { errors: vec![Rejection::new(repository, cause)], ..Draft::default().finish(repository, 0) }
    }

    pub fn has(&self, state: State) -> bool {
        self.versions.iter().filter_map(|version| version.verdict.as_ref()).any(|verdict| verdict.state == state)
    }
}

//! What lists are made from: a card for each current verdict, and each distinct finding with where it occurs.

use serde::{Deserialize, Serialize};

use super::{Code, Digest, Exploitation, Finding, JobId, Location, Moment, Order, Severity, Verdict};

/// An artifact's current verdict, in brief.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Card {
    pub order: Order,
    /// The job that gave it its first verdict, which numbers the artifact for good.
    pub first_job: JobId,
    pub job: JobId,
    /// Rises with every change to any card, so a reader can ask for all that is new to it.
    pub revision: u64,
    pub digest: Option<Digest>,
    pub verdict: Verdict,
    pub decided_at: Moment,
    /// The findings that nobody has waived.
    pub open: BySeverity,
    pub waived: u64,
    pub packages: u64,
    /// A hash of all that its findings follow from. While it stays the same, so do they.
    pub basis: Digest,
}

/// A count for each severity, from low to critical.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BySeverity(pub [u32; 4]);

impl BySeverity {
    pub const GRAVEST_FIRST: [Severity; 4] = [Severity::Critical, Severity::High, Severity::Medium, Severity::Low];

    pub fn of(self, severity: Severity) -> u32 {
        self.0[severity as usize]
    }

    pub fn add(&mut self, severity: Severity, amount: i32) {
        self.0[severity as usize] = self.of(severity).saturating_add_signed(amount);
    }

    pub fn total(self) -> u64 {
        self.0.into_iter().map(u64::from).sum()
    }

    pub fn gravest(self) -> Option<Severity> {
        Self::GRAVEST_FIRST.into_iter().find(|severity| self.of(*severity) > 0)
    }
}

/// One finding in one artifact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Occurrence {
    pub artifact: Digest,
    pub severity: Severity,
    pub is_waived: bool,
    /// The versions of its package that the artifact has.
    pub versions: Vec<AffectedVersion>,
    pub places: u64,
    /// The first few, each with the index of the subject's part that it is in.
    pub first_places: Vec<(usize, Location)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AffectedVersion {
    pub purl: String,
    pub version: String,
    pub fixed_in: Option<String>,
}

/// What a distinct finding is, in the words of one of its gravest occurrences. It has no locations.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    pub scanner: String,
    pub finding: Finding,
    pub exploitation: Exploitation,
}

/// How far a distinct finding has spread.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spread {
    pub id: String,
    pub code: Code,
    /// The artifacts that have it, by how severe it is in each.
    pub artifacts: BySeverity,
    pub waived_in: u64,
    pub first_seen: Moment,
}

/// The findings of one severity and kind.
pub type Shelf = (Severity, Code);

impl Spread {
    pub fn shelf(&self) -> Shelf {
        (self.artifacts.gravest().unwrap_or_default(), self.code)
    }
}

/// The work done up to one minute, since the data file was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Activity {
    pub at: Moment,
    pub verdicts: u64,
    pub runs: u64,
    pub reuses: u64,
    pub bytes_read: u64,
    pub bytes_saved: u64,
}

//! What a person approves by its SHA-256, and the record of all that was done.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{Found, Seat};
use crate::model::{Digest, ExperimentId, JobId, Moment};

/// A document to review. `sha256sum` gives the same hash for its text.
pub struct Manifest {
    pub text: String,
    pub sha256: Digest,
}

/// While it stands, a repository's backfill jobs wait.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    pub experiment: ExperimentId,
    pub repository: String,
    pub placed_by: Digest,
    pub released_by: Option<Digest>,
}

#[derive(Serialize)]
pub struct Release {
    pub action: &'static str,
    pub experiment: String,
    pub placed_by: Digest,
    pub evidence: Option<Digest>,
    pub holds: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Remedy {
    /// Gives back the attempts that a member, or a scan of one of its images, has used.
    Refund,
    /// Gives a member whose repository does not answer the next spare.
    Replace,
}

#[derive(Serialize)]
pub struct Recovery {
    pub action: Remedy,
    pub experiment: String,
    pub approval: Digest,
    /// It is frozen again once the members have ended.
    pub selection: Option<Digest>,
    /// So that no hash can be applied twice.
    pub earlier_recoveries: u64,
    pub steps: Vec<RecoveryStep>,
}

#[derive(Serialize)]
pub struct RecoveryStep {
    pub seat: Seat,
    pub query: String,
    pub repository: String,
    pub problem: String,
    /// The hash of the member or the scan, as it is now.
    pub evidence: Digest,
    /// The scan to refund. None for the member's own attempts.
    pub scan: Option<JobId>,
    /// None in a replacement means that no spare is left.
    pub spare: Option<Found>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub experiment: ExperimentId,
    pub number: u64,
    pub at: Moment,
    /// None for the service.
    pub by: Option<String>,
    pub text: String,
    /// The manifest that it carried out.
    pub manifest: Option<Digest>,
    /// The hash of the event before it.
    pub previous: Option<Digest>,
}

impl Manifest {
    pub fn of(document: &impl Serialize) -> Self {
        let text = serde_json::to_string_pretty(document).expect("a manifest is plain data") + "\n";
        Self { sha256: Digest::of(text.as_bytes()), text }
    }
}

impl FromStr for Remedy {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "refund" => Ok(Self::Refund),
            "replace" => Ok(Self::Replace),
            _ => Err("it must be refund or replace"),
        }
    }
}

impl fmt::Display for Remedy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

//! What one reserved scan found. It is a copy, made as the job ends, so nothing that happens later can change it:
//! not a rescan, a waiver, new advisories or the pruning of the job.

use serde::{Deserialize, Serialize};

use crate::model::{Code, Digest, JobId, KeyOutcome};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scan {
    pub job: JobId,
    /// The image's key.
    pub image: Digest,
    pub outcome: ScanOutcome,
    /// Why it is not whole.
    pub problem: Option<String>,
    /// The position of the top layer.
    pub layers: u32,
    /// The config and the layers that were answered for, each once.
    pub blobs: Vec<Blob>,
    pub findings: Vec<FoundInScan>,
}

/// Of several, the last counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ScanOutcome {
    Whole,
    Incomplete,
    /// A service failed, so another try may do better.
    Interrupted,
    /// It has too many findings to attribute, and none of them is kept.
    Quarantined,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    pub digest: Digest,
    pub size: u64,
    /// This scan's own job, or the one whose result it reused.
    pub read_by: JobId,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FoundInScan {
    pub id: String,
    pub code: Code,
    /// From the base. Empty if it is in no layer.
    pub positions: Vec<u32>,
    /// None for what is no secret.
    pub key_check: Option<KeyOutcome>,
}

impl Scan {
    pub fn new(job: JobId, image: Digest) -> Self {
        let (problem, layers, blobs, findings) = Default::default();
        Self { job, image, outcome: ScanOutcome::Whole, problem, layers, blobs, findings }
    }

    pub fn fall_short(&mut self, outcome: ScanOutcome, problem: &str) {
        if outcome > self.outcome {
            (self.outcome, self.problem) = (outcome, Some(problem.to_owned()));
        }
    }

    pub fn is_unfinished(&self) -> bool {
        matches!(self.outcome, ScanOutcome::Incomplete | ScanOutcome::Interrupted)
    }

    pub fn position_from_top(&self, from_base: u32) -> u32 {
        self.layers - from_base + 1
    }
}

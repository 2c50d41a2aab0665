use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Code, Digest, Finding, Gap, Input, Inventory, JobId, KeyCheck, Moment, Role};

/// Made by the worker without asking anyone. Sorts by age.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ResultId(pub u128);

impl ResultId {
    pub fn new(now: Moment, random: u64) -> Self {
        Self(u128::from(now.0) << 64 | u128::from(random))
    }

    pub fn made_at(self) -> Moment {
        Moment((self.0 >> 64) as u64)
    }
}

/// Two invocations with equal keys must give the same answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReuseKey {
    pub scanner: String,
    pub fingerprint: Digest,
    /// None for a scanner that asks about the target's name rather than its bytes.
    pub input: Option<Input>,
}

impl ReuseKey {
    /// Only an answer about digested bytes can be reused.
    pub fn content(&self) -> Option<Digest> {
        self.input.as_ref()?.digest
    }

    /// None for an answer about the whole target.
    pub fn part(&self) -> Option<&Input> {
        self.input.as_ref().filter(|input| !matches!(input.role, Role::Stack | Role::Sbom))
    }
}

/// One real run of one scanner.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub id: ResultId,
    pub key: ReuseKey,
    pub job: JobId,
    pub duration: Duration,
    pub input_bytes: u64,
    pub outline: Option<Digest>,
}

impl Run {
    /// A run from the future is one from before the clock was set right.
    pub fn is_fresh(&self, now: Moment, ttl: Duration) -> bool {
        (now - ttl..now + ttl).contains(&self.id.made_at())
    }
}

/// A run's answer. It holds nothing about the image, the position or the other layers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScanResult {
    pub run: Run,
    pub findings: Vec<Finding>,
    pub inventory: Inventory,
    /// By the finding's id.
    pub key_checks: BTreeMap<String, KeyCheck>,
    pub gaps: Vec<Gap>,
}

impl ScanResult {
    pub fn outcome(&self) -> Outcome {
        if self.gaps.iter().any(Gap::leaves_scan_unfinished) { Outcome::Exhausted } else { Outcome::Ok }
    }
}

/// A job's row for one scanner and one input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invocation {
    pub key: ReuseKey,
    pub source: Source,
    pub outcome: Outcome,
    /// None while it waits to be tried again.
    pub result: Option<ResultId>,
    pub attempts: u32,
    pub not_before: Moment,
    pub last_error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Ran,
    Reused,
    /// Taken over from the earlier verdict, because this job did not ask the scanner or the scanner failed.
    Carried,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Ok,
    Exhausted,
    /// An upstream error, which will be tried again.
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScanError {
    /// The target does not exist, or is not one that can be scanned.
    #[error("{0}")]
    Target(String),
    /// The bytes cannot be had, or are not the promised ones.
    #[error("{0}")]
    Input(String),
    /// A service did not answer, or asked us to wait. It is tried again while attempts are left.
    #[error("{message}")]
    Upstream { message: String, retry_after: Option<Duration> },
    /// A shared rate limit has no turn before then. Nothing was asked, so it costs no attempt.
    #[error("{message}")]
    Postponed { message: String, until: Moment },
    #[error("{0}")]
    Scanner(String),
}

impl ScanError {
    pub fn upstream(message: String) -> Self {
        Self::Upstream { message, retry_after: None }
    }

    pub fn costs_an_attempt(&self) -> bool {
        !matches!(self, Self::Postponed { .. })
    }

    /// How it counts when it kept a scanner from reading an input.
    pub fn code(&self) -> Code {
        if matches!(self, Self::Scanner(_)) { Code::ScannerError } else { Code::ScanIncomplete }
    }
}

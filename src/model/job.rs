use serde::{Deserialize, Serialize};

use super::{Digest, Gap, Moment, Platform, Subject, Target, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId(pub u64);

impl std::fmt::Display for JobId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ExperimentId(pub u64);

/// A process that works on the data directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OwnerId(pub u64);

/// The right to write for one job. Every new lease voids the tokens before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LeaseToken {
    pub job: JobId,
    pub generation: u32,
}

/// Ordered from most to least urgent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    FirstSeen,
    Webhook,
    Rescan,
    Backfill,
}

impl Lane {
    pub const ALL: [Self; 4] = [Self::FirstSeen, Self::Webhook, Self::Rescan, Self::Backfill];

    /// Someone has said that there is something new to see, as opposed to a routine second look.
    pub fn is_for_news(self) -> bool {
        self <= Self::Webhook
    }
}

impl std::str::FromStr for Lane {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_ascii_lowercase().replace('-', "_");
        let lane = Self::ALL.into_iter().find(|lane| lane.to_string() == name);
        lane.ok_or_else(|| "the lanes are first_seen, webhook, rescan and backfill".to_owned())
    }
}

/// Where an invocation runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pool {
    Sandbox,
    Network,
}

/// What someone asked to have scanned.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    pub target: Target,
    pub platform: Option<Platform>,
    /// The configured registry's name, else the image's host, else `local`.
    pub registry: String,
    /// Sorted.
    pub scanners: Vec<String>,
    pub lane: Lane,
}

impl Order {
    /// What the verdict is stored under.
    pub fn artifact(&self) -> Digest {
        Self::artifact_of(&self.target, self.platform.as_ref())
    }

    pub fn artifact_of(target: &Target, platform: Option<&Platform>) -> Digest {
        // `--platform` applies to all of a command's targets, and means nothing to a package.
        Digest::of_value(&(target, platform.filter(|_| !matches!(target, Target::Package(_)))))
    }

    /// At most one job is open for each of these.
    pub fn identity(&self) -> (Digest, Digest) {
        (self.artifact(), Digest::of_value(&self.scanners))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    pub id: JobId,
    pub order: Order,
    pub state: JobState,
    pub submitted_at: Moment,
    /// The `scan` command that runs this job itself. No other worker takes it while that one lives.
    pub reserved_by: Option<OwnerId>,
    /// How often it was leased.
    pub generation: u32,
    /// Leases that ran out while their owner lived.
    pub expired_leases: u32,
    /// Owners that died with it since its last new result.
    pub deaths: u32,
    /// Upstream errors while finding out what the target is.
    pub failed_resolves: u32,
    /// It was submitted again while it ran, so the target may have changed under it.
    pub resubmitted: bool,
    /// The experiment that reserved it, and that keeps a copy of what it finds.
    pub experiment: Option<ExperimentId>,
    /// The experiment whose hold on its repository keeps it waiting.
    pub held_by: Option<ExperimentId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JobState {
    Queued,
    Deferred { until: Moment, reason: String },
    Running { owner: OwnerId, since: Moment, until: Moment },
    Decided(Box<Decision>),
    Rejected { at: Moment, reason: String },
    Cancelled { at: Moment },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    pub at: Moment,
    pub subject: Subject,
    /// Its place among the decisions about the same bytes, which no clock can upset.
    pub ordinal: u64,
    /// Why the job as a whole got no answer.
    pub failure: Option<Gap>,
    /// The hash that its assessment is stored under.
    pub assessment: Digest,
    /// From the scanners that the job asked for.
    pub own_verdict: Verdict,
    /// From every scanner's latest answer about these bytes.
    pub verdict: Verdict,
}

impl Job {
    pub fn new(id: JobId, order: Order, reserved_by: Option<OwnerId>, now: Moment) -> Self {
        Self {
            id,
            order,
            state: JobState::Queued,
            submitted_at: now,
            reserved_by,
            generation: 0,
            expired_leases: 0,
            deaths: 0,
            failed_resolves: 0,
            resubmitted: false,
            experiment: None,
            held_by: None,
        }
    }

    pub fn token(&self) -> LeaseToken {
        LeaseToken { job: self.id, generation: self.generation }
    }

    pub fn ended_at(&self) -> Option<Moment> {
        match &self.state {
            JobState::Queued | JobState::Deferred { .. } | JobState::Running { .. } => None,
            JobState::Decided(decision) => Some(decision.at),
            JobState::Rejected { at, .. } | JobState::Cancelled { at } => Some(*at),
        }
    }

    pub fn is_open(&self) -> bool {
        self.ended_at().is_none()
    }

    /// Nobody has ever begun it.
    pub fn is_untouched(&self) -> bool {
        self.state == JobState::Queued && self.generation == 0 && self.reserved_by.is_none()
    }

    pub fn is_running(&self) -> bool {
        matches!(self.state, JobState::Running { .. })
    }

    pub fn decision(&self) -> Option<&Decision> {
        match &self.state {
            JobState::Decided(decision) => Some(decision),
            _ => None,
        }
    }
}

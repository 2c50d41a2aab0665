//! An experiment, its phases, and the reasons that hold it.

use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

use super::{Design, Hashes, Operation, Seat, Settings, Waves};
use crate::model::{Digest, ExperimentId, JobId, Moment, OwnerId, PullAllowance, Repository};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Experiment {
    pub id: ExperimentId,
    /// Read again for every claim.
    pub file: String,
    pub design: Design,
    pub hashes: Hashes,
    pub started_at: Moment,
    pub phase: Phase,
    /// Nothing new is claimed while this is set. The phase stays, so that it can go on from there.
    pub held: Option<Held>,
    pub approval: Option<Approval>,
    /// The hash of the members as they ended up, with their skips and deep probes.
    pub selection: Option<Digest>,
    /// The hash of all scans, once it is completed.
    pub evidence: Option<Digest>,
    /// The manifest that released its holds.
    pub release: Option<Digest>,
    pub waves: Waves,
    pub quarantined: u64,
    pub reservations: Vec<Reservation>,
    pub fences: Vec<Fence>,
    /// How many resolver leases were ever granted.
    pub leases: u64,
    pub recoveries: u64,
    pub cooldown: Option<Cooldown>,
    /// None if the registry does not count pulls.
    pub pull_allowance: Option<PullAllowance>,
    pub events: u64,
    /// The hash of its last event, which covers all before it.
    pub last_event: Option<Digest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Collecting,
    Planned,
    Holding,
    Resolving,
    Active,
    Draining,
    Completed,
    Released,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Held {
    pub fault: Fault,
    pub since: Moment,
}

/// Something that holds the experiment, as opposed to an error of the machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{detail}")]
pub struct Fault {
    pub reason: Reason,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    ConfigDrift,
    QueryDrift,
    SelectorDrift,
    Disabled,
    IncompleteCoverage,
    StaleResolverFence,
    EvidenceChanged,
    CeilingReached,
    NoCapacity,
    QuarantineFull,
}

/// What the operator approved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    pub manifest: Digest,
    pub cohort: Digest,
    pub holds: u64,
    /// Of the held repositories' names, sorted.
    pub holds_hash: Digest,
}

/// A job that scans an image, and whose end has not been counted yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reservation {
    pub job: JobId,
    pub image: Digest,
}

/// The right to resolve one member. No two leases ever have the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResolverToken {
    pub experiment: ExperimentId,
    pub owner: OwnerId,
    pub generation: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fence {
    pub token: ResolverToken,
    pub seat: Seat,
    pub repository: Repository,
    pub until: Moment,
}

/// The registry must be left alone, whichever process would ask.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cooldown {
    pub until: Moment,
    pub reason: String,
}

impl Phase {
    pub fn may_become(self, next: Self) -> bool {
        let is_the_next = next as u8 == self as u8 + 1;
        // A refund reopens work, but nothing undoes an approval or a release.
        let reopens = Self::Resolving <= next && next < self && self != Self::Released;
        is_the_next || reopens
    }
}

impl Reason {
    pub fn because(self, detail: impl Into<String>) -> Fault {
        Fault { reason: self, detail: detail.into() }
    }
}

impl Experiment {
    pub fn new(id: ExperimentId, file: String, design: Design, now: Moment) -> Self {
        Self {
            id,
            file,
            hashes: design.hashes(),
            design,
            started_at: now,
            phase: Phase::Collecting,
            held: None,
            approval: None,
            selection: None,
            evidence: None,
            release: None,
            waves: Waves::default(),
            quarantined: 0,
            reservations: Vec::new(),
            fences: Vec::new(),
            leases: 0,
            recoveries: 0,
            cooldown: None,
            pull_allowance: None,
            events: 0,
            last_event: None,
        }
    }

    pub fn state(&self) -> String {
        if self.held.is_some() { "held".to_owned() } else { self.phase.to_string() }
    }

    pub fn is_held_for(&self, reason: Reason) -> bool {
        self.held.as_ref().is_some_and(|held| held.fault.reason == reason)
    }

    /// Whether a service has work to do on it, as opposed to waiting for a person.
    pub fn is_under_way(&self) -> bool {
        let may_go_on = self.held.is_none() || self.is_held_for(Reason::StaleResolverFence);
        may_go_on && self.phase != Phase::Planned && self.phase < Phase::Completed
    }

    pub fn cooldown_at(&self, now: Moment) -> Option<&Cooldown> {
        self.cooldown.as_ref().filter(|cooldown| cooldown.until > now)
    }

    /// Checks what its file says now, or why that cannot be read, against the hashes from the start.
    pub fn authorise(&self, settings: &Result<Settings, String>) -> Result<Operation, Fault> {
        let Settings { design, operation } = settings.as_ref().map_err(|cause| Reason::ConfigDrift.because(cause))?;
        let (file, hashes) = (&self.file, design.hashes());
        if Digest::of_value(&self.design) != self.hashes.config {
            return Err(Reason::EvidenceChanged.because("the stored configuration does not match its hash"));
        }
        if hashes.queries != self.hashes.queries {
            return Err(Reason::QueryDrift.because(format!("the queries in {file}, or their order, have changed")));
        }
        if hashes.config != self.hashes.config {
            let keys = self.design.differences(design).join(", ");
            return Err(Reason::ConfigDrift.because(format!("{file} has changed in: {keys}")));
        }
        if hashes.selector != self.hashes.selector {
            return Err(Reason::SelectorDrift.because("this release selects images by other rules"));
        }
        if !operation.enabled && self.approval.is_some() {
            return Err(Reason::Disabled.because(format!("{file} says enabled = false")));
        }
        Ok(*operation)
    }
}

impl Display for Phase {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Display for Reason {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

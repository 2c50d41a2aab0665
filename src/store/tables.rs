//! Every table. Changing one, or a type that one holds, changes the file's format.

mod catalogue;
pub mod experiments;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub use catalogue::*;

use super::table::{AnyTable, Table, tables};
use super::{Key, outbox};
use crate::model::{
    Assessment, Change, Digest, Invocation, Job, JobId, KeyCheck, Lane, Moment, Outline, OwnerId, ResultId, Run,
    ScanResult, State, Waiver, WaiverEvent,
};
use crate::policy::fleet::kind_of;

tables! {
    FORMAT: Table<(), u32> = "format";
    /// Noted only for the mirror.
    IDENTITY_KEY_ID: Table<(), Digest> = "identity_key_id";
    COUNTERS: Table<Counter, u64> = "counters";

    JOBS: Table<JobId, Job> = "jobs";
    /// By the order's identity.
    OPEN_JOBS: Table<(Digest, Digest), JobId> = "open_jobs";
    /// When each open job was submitted.
    OPEN_SINCE: Table<(Lane, JobId), Moment> = "open_since";
    ARTIFACT_JOBS: Table<(Digest, JobId), JobId> = "artifact_jobs";
    /// Ended jobs that hold no current verdict, by when they ended.
    HISTORY: Table<(Moment, JobId), JobId> = "history";
    /// Queued jobs that no `scan` command has reserved, by lane, registry and which machines may run them.
    READY: Table<((Lane, String, Digest), JobId), Ready> = "ready";
    /// Deferred jobs, and those that a `scan` command has reserved, by when they are due.
    PARKED: Table<(Option<OwnerId>, Moment, JobId), Parked> = "parked";
    RUNNING: Table<JobId, Running> = "running";
    /// The number of the last lease that went to each registry.
    TURNS: Table<String, u64> = "turns";

    /// By job, then by a hash of the scanner and the input, then by whether the row was carried over.
    INVOCATIONS: Table<(JobId, Digest, bool), Invocation> = "invocations";
    RESULTS: Table<ResultId, ScanResult> = "results";
    /// The latest whole answer, by the blob's digest and a hash of the reuse key.
    REUSABLE: Table<(Digest, Digest), Run> = "reusable";
    /// The jobs that have a row for each result.
    RESULT_USES: Table<(ResultId, JobId), JobId> = "result_uses";
    /// Results that have lost their last row. They may have found a new one since.
    UNUSED_RESULTS: Table<ResultId, ResultId> = "unused_results";
    /// By their own hash.
    OUTLINES: Table<Digest, Outline> = "outlines";
    OUTLINE_USES: Table<(Digest, ResultId), ResultId> = "outline_uses";

    ARTIFACTS: Table<Digest, Artifact> = "artifacts";
    /// The artifacts that can be scanned again, by registry and by when that was last done or asked for.
    RESCANS: Table<(String, Moment, Digest), Artifact> = "rescans";
    /// The decided jobs for each subject digest, under whichever name, by their decision's ordinal.
    SUBJECTS: Table<(Digest, u64), JobId> = "subjects";

    /// What each watched artifact stood for when it was last queued. A watch that has had its first look has a row too.
    WATCHED: Table<Digest, Option<Digest>> = "watched";

    /// By their own hash.
    ASSESSMENTS: Table<Digest, Assessment> = "assessments";
    ASSESSMENT_USES: Table<(Digest, JobId), JobId> = "assessment_uses";
    REVIEW: Table<(), Review> = "review";
    /// The jobs that are held for their package's age, by when that ends.
    HOLDS: Table<(Moment, JobId), (Moment, JobId)> = "holds";
    WANTED_FEEDS: Table<String, String> = "wanted_feeds";
    /// By finding and target pattern.
    WAIVERS: Table<(String, Option<String>), Waiver> = "waivers";
    WAIVER_EVENTS: Table<u64, WaiverEvent> = "waiver_events";

    /// What artifacts with one basis have in common: their findings, packages and gaps. It lists the waived findings.
    REPORTS: Table<Digest, BTreeSet<String>> = "reports";
    /// The artifacts that have each basis.
    REPORT_USES: Table<(Digest, Digest), Digest> = "report_uses";

    /// The latest check of each key that was ever tried, by its finding.
    KEY_CHECKS: Table<String, KeyCheck> = "key_checks";

    /// By their number.
    CHANGES: Table<u64, Change> = "changes";
    /// By a hash of the webhook's address, which may hold a secret.
    WEBHOOKS: Table<Digest, Subscription> = "webhooks";
    WORKERS: Table<OwnerId, WorkerCard> = "workers";
    /// A fleet's workers, as of the last look at PostgreSQL.
    FLEET: Table<(), Vec<crate::model::Member>> = "fleet";
    /// The jobs of the intake table's latest rows, by a hash of the row, in case that their answer is lost.
    INTAKE: Table<(), Vec<(Digest, JobId)>> = "intake";
    /// Roughly the latest time at which a job ran or waited, which shows when the clock is set back.
    CLOCK: Table<(), Moment> = "clock";
}

/// Every table that a data file may have.
pub fn all() -> impl Iterator<Item = &'static AnyTable> {
    [LISTED, catalogue::LISTED, experiments::LISTED, outbox::LISTED].into_iter().flatten()
}

#[derive(Clone, Copy)]
pub enum Counter {
    Jobs,
    Leases,
    Changes,
    WaiverEvents,
    Open(Lane),
    Artifacts(State),
    Runs,
    Reuses,
    BytesRead,
    BytesSaved,
}

impl Key for Counter {
    fn write(&self, bytes: &mut Vec<u8>) {
        let name = match self {
            Self::Jobs => "jobs",
            Self::Leases => "leases",
            Self::WaiverEvents => "waiver events",
            Self::Changes => "changes",
            Self::Open(lane) => &format!("open {lane}"),
            Self::Artifacts(state) => &format!("artifacts {state}"),
            Self::Runs => "runs",
            Self::Reuses => "reuses",
            Self::BytesRead => "bytes read",
            Self::BytesSaved => "bytes saved",
        };
        bytes.extend(name.bytes());
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Ready {
    pub lane: Lane,
    pub registry: String,
    kind: Digest,
    pub job: JobId,
}

impl Ready {
    pub fn of(job: &Job) -> Self {
        Self { lane: job.order.lane, registry: job.order.registry.clone(), kind: kind_of(&job.order), job: job.id }
    }

    pub fn key(&self) -> ((Lane, String, Digest), JobId) {
        ((self.lane, self.registry.clone(), self.kind), self.job)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Parked {
    pub owner: Option<OwnerId>,
    pub due: Moment,
    pub job: JobId,
}

#[derive(Serialize, Deserialize)]
pub struct Running {
    pub owner: OwnerId,
    pub until: Moment,
    pub job: JobId,
}

/// A target that has a verdict.
#[derive(Clone, Serialize, Deserialize)]
pub struct Artifact {
    /// The one that holds its current verdict.
    pub job: JobId,
    pub registry: String,
    pub looked_at: Moment,
}

/// How far the current verdicts have been brought up to date.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Review {
    /// Of the advisories.
    pub edition: Digest,
    pub waiver_events: u64,
    /// The verdicts of this job and older ones may not reflect the two yet. None once all do.
    pub awaited: Option<JobId>,
}

#[derive(Serialize, Deserialize)]
pub struct Subscription {
    pub webhook: Digest,
    /// The number of the last change that it has acknowledged.
    pub delivered: u64,
    /// When a service first started without it in its configuration.
    pub missing_since: Option<Moment>,
}

/// What a service's worker tells `status` about itself.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct WorkerCard {
    pub owner: OwnerId,
    pub since: Moment,
    pub sandboxes: usize,
    pub network: usize,
}

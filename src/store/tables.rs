//! Every table. Changing one, or a type that one holds, changes the file's format.

pub mod experiments;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Key, Table};
use crate::model::{Activity, Card, Description, Occurrence, Shelf, Spread};
use crate::model::{
    Assessment, Change, Digest, Invocation, Job, JobId, KeyCheck, Lane, Moment, Outline, OwnerId, ResultId, Run,
    ScanResult, State, Waiver, WaiverEvent,
};
use crate::policy::fleet::kind_of;

pub const FORMAT: Table<(), u32> = Table::new("format");
/// Noted only for the mirror.
pub const IDENTITY_KEY_ID: Table<(), Digest> = Table::new("identity_key_id");
pub const COUNTERS: Table<Counter, u64> = Table::new("counters");

pub const JOBS: Table<JobId, Job> = Table::new("jobs");
/// By the order's identity.
pub const OPEN_JOBS: Table<(Digest, Digest), JobId> = Table::new("open_jobs");
/// When each open job was submitted.
pub const OPEN_SINCE: Table<(Lane, JobId), Moment> = Table::new("open_since");
pub const ARTIFACT_JOBS: Table<(Digest, JobId), JobId> = Table::new("artifact_jobs");
/// Ended jobs that hold no current verdict, by when they ended.
pub const HISTORY: Table<(Moment, JobId), JobId> = Table::new("history");
/// Queued jobs that no `scan` command has reserved, by lane, registry and which machines may run them.
pub const READY: Table<((Lane, String, Digest), JobId), Ready> = Table::new("ready");
/// Deferred jobs, and those that a `scan` command has reserved, by when they are due.
pub const PARKED: Table<(Option<OwnerId>, Moment, JobId), Parked> = Table::new("parked");
pub const RUNNING: Table<JobId, Running> = Table::new("running");
/// The number of the last lease that went to each registry.
pub const TURNS: Table<String, u64> = Table::new("turns");

/// By job, then by a hash of the scanner and the input, then by whether the row was carried over.
pub const INVOCATIONS: Table<(JobId, Digest, bool), Invocation> = Table::new("invocations");
pub const RESULTS: Table<ResultId, ScanResult> = Table::new("results");
/// The latest whole answer, by the blob's digest and a hash of the reuse key.
pub const REUSABLE: Table<(Digest, Digest), Run> = Table::new("reusable");
/// The jobs that have a row for each result.
pub const RESULT_USES: Table<(ResultId, JobId), JobId> = Table::new("result_uses");
/// Results that have lost their last row. They may have found a new one since.
pub const UNUSED_RESULTS: Table<ResultId, ResultId> = Table::new("unused_results");
/// By their own hash.
pub const OUTLINES: Table<Digest, Outline> = Table::new("outlines");
pub const OUTLINE_USES: Table<(Digest, ResultId), ResultId> = Table::new("outline_uses");

pub const ARTIFACTS: Table<Digest, Artifact> = Table::new("artifacts");
/// The artifacts that can be scanned again, by registry and by when that was last done or asked for.
pub const RESCANS: Table<(String, Moment, Digest), Artifact> = Table::new("rescans");
/// The decided jobs for each subject digest, under whichever name, by when they were decided.
pub const SUBJECTS: Table<(Digest, Moment, JobId), JobId> = Table::new("subjects");

/// What each watched artifact stood for when it was last queued. A watch that has had its first look has a row too.
pub const WATCHED: Table<Digest, Option<Digest>> = Table::new("watched");

/// By their own hash.
pub const ASSESSMENTS: Table<Digest, Assessment> = Table::new("assessments");
pub const ASSESSMENT_USES: Table<(Digest, JobId), JobId> = Table::new("assessment_uses");
/// The advisories' edition and the number of waiver events that all current verdicts reflect.
pub const REVIEWED: Table<(), (Digest, u64)> = Table::new("reviewed");
/// The jobs that are held for their package's age, by when that ends.
pub const HOLDS: Table<(Moment, JobId), (Moment, JobId)> = Table::new("holds");
pub const WANTED_FEEDS: Table<String, String> = Table::new("wanted_feeds");
/// By finding and target pattern.
pub const WAIVERS: Table<(String, Option<String>), Waiver> = Table::new("waivers");
pub const WAIVER_EVENTS: Table<u64, WaiverEvent> = Table::new("waiver_events");

/// The catalogue. Cards go by artifact, and distinct findings by their id.
pub const CARDS: Table<Digest, Card> = Table::new("cards");
pub const CARD_REVISIONS: Table<u64, Digest> = Table::new("card_revisions");
/// Sorted.
pub const CARD_FINDINGS: Table<Digest, Vec<String>> = Table::new("card_findings");
/// The numbers of each artifact's latest changes, newest first. Retention may have removed the changes themselves.
pub const CARD_CHANGES: Table<Digest, Vec<u64>> = Table::new("card_changes");
/// The artifacts whose findings have changed since they were indexed.
pub const UNINDEXED: Table<Digest, Digest> = Table::new("unindexed");
/// What artifacts with one basis have in common: their findings, packages and gaps. It lists the waived findings.
pub const REPORTS: Table<Digest, BTreeSet<String>> = Table::new("reports");
/// The artifacts that have each basis.
pub const REPORT_USES: Table<(Digest, Digest), Digest> = Table::new("report_uses");
/// By finding, then by the artifact's first job.
pub const OCCURRENCES: Table<(String, JobId), Occurrence> = Table::new("occurrences");
pub const DESCRIPTIONS: Table<String, Description> = Table::new("descriptions");
pub const SPREADS: Table<String, Spread> = Table::new("spreads");
/// The gravest and most widespread first.
pub const RANKING: Table<(Shelf, u64, String), Spread> = Table::new("ranking");
pub const SHELVES: Table<Shelf, (Shelf, u64)> = Table::new("shelves");
/// The findings that each word of a search leads to.
pub const TERMS: Table<(String, Shelf, String), (String, Shelf, String)> = Table::new("terms");
/// For each minute that had a verdict.
pub const ACTIVITY: Table<Moment, Activity> = Table::new("activity");

/// The latest check of each key that was ever tried, by its finding.
pub const KEY_CHECKS: Table<String, KeyCheck> = Table::new("key_checks");

/// By their number.
pub const CHANGES: Table<u64, Change> = Table::new("changes");
/// By a hash of the webhook's address, which may hold a secret.
pub const WEBHOOKS: Table<Digest, Subscription> = Table::new("webhooks");
pub const WORKERS: Table<OwnerId, WorkerCard> = Table::new("workers");
/// A fleet's workers, as of the last look at PostgreSQL.
pub const FLEET: Table<(), Vec<crate::model::Member>> = Table::new("fleet");
/// The jobs of the intake table's latest rows, by a hash of the row, in case that their answer is lost.
pub const INTAKE: Table<(), Vec<(Digest, JobId)>> = Table::new("intake");
/// Roughly the latest time at which a job ran or waited, which shows when the clock is set back.
pub const CLOCK: Table<(), Moment> = Table::new("clock");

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

//! Jobs, and changes of verdict, as callers see them.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use super::{Plain, Rejection, masked};
use crate::ledger::Submitted;
use crate::model::{Change, Digest, Job, JobId, JobState, Lane, Moment, Verdict};

const HELD: &str = "an experiment holds its repository";

#[derive(Serialize)]
pub struct JobView {
    pub id: JobId,
    #[serde(skip)]
    pub artifact: Digest,
    pub target: String,
    pub platform: Option<String>,
    pub registry: String,
    pub lane: Lane,
    pub scanners: Vec<String>,
    pub state: &'static str,
    /// Why it is held or deferred, or was rejected.
    pub reason: Option<String>,
    pub submitted_at: Moment,
    pub running_since: Option<Moment>,
    pub not_before: Option<Moment>,
    pub ended_at: Option<Moment>,
    pub verdict: Option<Verdict>,
    /// Only in the answer to a submission: false if the job was open already.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_new: Option<bool>,
}

/// What `submit` and `cancel` print.
#[derive(Default, Serialize)]
pub struct Jobs {
    pub jobs: Vec<JobView>,
    pub errors: Vec<Rejection>,
}

/// A webhook's body.
#[derive(Serialize)]
pub struct ChangeView {
    event: &'static str,
    id: u64,
    at: Moment,
    job: JobId,
    target: String,
    platform: Option<String>,
    registry: String,
    digest: Option<Digest>,
    previous: Option<Verdict>,
    verdict: Verdict,
}

impl JobView {
    pub fn of(job: &Job) -> Self {
        let (state, reason, running_since, not_before) = match &job.state {
            JobState::Queued => ("queued", None, None, None),
            JobState::Deferred { until, reason } => ("deferred", Some(reason), None, Some(*until)),
            JobState::Running { since, .. } => ("running", None, Some(*since), None),
            JobState::Decided(_) => ("decided", None, None, None),
            JobState::Rejected { reason, .. } => ("rejected", Some(reason), None, None),
            JobState::Cancelled { .. } => ("cancelled", None, None, None),
        };
        Self {
            id: job.id,
            artifact: job.order.artifact(),
            target: masked(&job.order.target.to_string()),
            platform: job.order.platform.as_ref().map(ToString::to_string),
            registry: job.order.registry.clone(),
            lane: job.order.lane,
            scanners: job.order.scanners.clone(),
            state,
            reason: reason.cloned().or_else(|| job.held_by.filter(|_| job.is_open()).map(|_| HELD.to_owned())),
            submitted_at: job.submitted_at,
            running_since,
            not_before,
            ended_at: job.ended_at(),
            verdict: job.decision().map(|decision| decision.own_verdict.clone()),
            is_new: None,
        }
    }

    pub fn of_submission(submitted: &Submitted) -> Self {
        Self { is_new: Some(submitted.is_new), ..Self::of(&submitted.job) }
    }

    pub(super) fn progress(&self) -> String {
        let reason = self.reason.as_ref().map(|reason| format!(": {}", Plain(reason))).unwrap_or_default();
        let verb = if self.ended_at.is_some() { "was" } else { "is" };
        format!("Job {} in lane {} {verb} {}{reason}", self.id, self.lane, self.state)
    }
}

impl Display for Jobs {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        self.jobs.iter().try_for_each(|job| {
            let already = if job.is_new == Some(false) { "already " } else { "" };
            writeln!(formatter, "job {} {already}{} ({}): {}", job.id, job.state, job.lane, Plain(&job.target))
        })
    }
}

impl ChangeView {
    pub fn of(Change { number, at, job, order, digest, previous, verdict }: Change) -> Self {
        let (target, platform) = (masked(&order.target.to_string()), order.platform.as_ref().map(ToString::to_string));
        Self {
            event: "verdict.changed",
            id: number,
            at,
            job,
            target,
            platform,
            registry: order.registry,
            digest,
            previous,
            verdict,
        }
    }
}

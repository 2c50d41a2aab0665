//! Writes a job, and keeps every index in step with its state.

use anyhow::Result;

use super::Books;
use crate::model::{Job, JobState, LeaseToken, Moment};
use crate::store::Reader;
use crate::store::tables::experiments::HELD_JOBS;
use crate::store::tables::{
    ARTIFACT_JOBS, COUNTERS, Counter, HISTORY, JOBS, OPEN_JOBS, OPEN_SINCE, PARKED, Parked, READY, RUNNING, Ready,
    Running,
};

impl Books<'_> {
    pub fn save(&self, job: &Job) -> Result<()> {
        let held_by = self.holder_of(job)?;
        if held_by != job.held_by {
            return self.save(&Job { held_by, ..job.clone() });
        }
        let before = self.data.get(JOBS, &job.id)?;
        if let Some(before) = &before {
            self.index(before, false)?;
        }
        self.index(job, true)?;
        let open_lane = |job: &Job| job.is_open().then_some(job.order.lane);
        let (left, joined) = (before.as_ref().and_then(open_lane), open_lane(job));
        if left != joined {
            self.data.set(OPEN_JOBS, &job.order.identity(), joined.and(Some(&job.id)))?;
            for (lane, change) in [(left, -1), (joined, 1)] {
                if let Some(lane) = lane {
                    self.data.add(COUNTERS, &Counter::Open(lane), change)?;
                    self.data.set(OPEN_SINCE, &(lane, job.id), (change > 0).then_some(&job.submitted_at))?;
                }
            }
        }
        if before.is_none() {
            self.data.put(ARTIFACT_JOBS, &(job.order.artifact(), job.id), &job.id)?;
        }
        self.data.put(JOBS, &job.id, job)?;
        match job.experiment {
            Some(experiment) if left.is_some() && joined.is_none() => self.keep_evidence(experiment, job),
            _ => Ok(()),
        }
    }

    fn index(&self, job: &Job, is_present: bool) -> Result<()> {
        let (id, owner) = (job.id, job.reserved_by);
        let park =
            |due| self.data.set(PARKED, &(owner, due, id), is_present.then_some(&Parked { owner, due, job: id }));
        match job.state {
            JobState::Queued if owner.is_some() => park(Moment(0)),
            JobState::Queued if job.held_by.is_some() => self.data.set(HELD_JOBS, &id, is_present.then_some(&id)),
            JobState::Deferred { until, .. } => park(until),
            JobState::Queued => {
                let ready = Ready::of(job);
                self.data.set(READY, &ready.key(), is_present.then_some(&ready))
            }
            JobState::Running { owner, until, .. } => {
                self.data.set(RUNNING, &id, is_present.then_some(&Running { owner, until, job: id }))
            }
            JobState::Rejected { at, .. } | JobState::Cancelled { at } => self.data.put(HISTORY, &(at, id), &id),
            JobState::Decided(_) => Ok(()),
        }
    }
}

/// The job, if the token still gives the right to write for it.
pub fn held_under(data: &impl Reader, token: LeaseToken) -> Result<Option<Job>> {
    Ok(data.get(JOBS, &token.job)?.filter(|job| job.is_running() && job.token() == token))
}

//! Each target's current verdict.

use anyhow::Result;

use super::Books;
use crate::model::{Change, Decision, Digest, Job, Moment, Target};
use crate::store::tables::{ARTIFACTS, Artifact, CHANGES, COUNTERS, Counter, HISTORY, JOBS, RESCANS, SUBJECTS};
use crate::store::{Reader, Span};

pub fn current_job(data: &impl Reader, artifact: Digest) -> Result<Option<Job>> {
    data.get(ARTIFACTS, &artifact)?.map(|artifact| data.require(JOBS, &artifact.job)).transpose()
}

/// The job that was decided last about these bytes, under whichever name.
pub fn latest_job_about(data: &impl Reader, digest: Option<Digest>) -> Result<Option<Job>> {
    let Some(digest) = digest else { return Ok(None) };
    data.first(SUBJECTS, &Span::under(&digest).backwards())?.map(|id| data.require(JOBS, &id)).transpose()
}

pub fn subject_key(job: &Job) -> Option<(Digest, u64)> {
    job.decision().and_then(|decision| Some((decision.subject.digest?, decision.ordinal)))
}

pub fn is_current(data: &impl Reader, job: &Job) -> Result<bool> {
    Ok(data.get(ARTIFACTS, &job.order.artifact())?.is_some_and(|artifact| artifact.job == job.id))
}

impl Books<'_> {
    /// Makes this the artifact's current verdict. The job that held it before becomes history.
    pub fn publish(&self, job: &Job, before: Option<&Job>) -> Result<()> {
        self.note_verdict()?;
        if let Some(key) = subject_key(job) {
            self.data.put(SUBJECTS, &key, &job.id)?;
        }
        if matches!(job.order.target, Target::Stream { .. }) {
            // It has no name that anyone could ask for again.
            return self.data.put(HISTORY, &(self.now, job.id), &job.id);
        }
        before.map_or(Ok(()), |before| self.data.put(HISTORY, &(self.now, before.id), &before.id))?;
        self.file(job, self.now)?;
        self.announce(job, before.and_then(Job::decision)).map(drop)
    }

    /// Counts the job's verdict in place of the earlier one, and records the change. False if there is none.
    pub fn announce(&self, job: &Job, earlier: Option<&Decision>) -> Result<bool> {
        let previous = earlier.map(|earlier| earlier.verdict.clone());
        let Some(decision) = job.decision().filter(|decision| previous.as_ref() != Some(&decision.verdict)) else {
            return Ok(false);
        };
        previous
            .as_ref()
            .map(|previous| self.data.add(COUNTERS, &Counter::Artifacts(previous.state), -1))
            .transpose()?;
        self.data.add(COUNTERS, &Counter::Artifacts(decision.verdict.state), 1)?;
        let number = self.data.add(COUNTERS, &Counter::Changes, 1)?;
        self.note_change(job.order.artifact(), number)?;
        let (order, digest, verdict) = (job.order.clone(), decision.subject.digest, decision.verdict.clone());
        self.data.put(
            CHANGES,
            &number,
            &Change { number, at: self.now, job: job.id, order, digest, previous, verdict },
        )?;
        Ok(true)
    }

    /// Files the artifact under its registry, with its rescan interval counting from `looked_at`.
    pub fn file(&self, current: &Job, looked_at: Moment) -> Result<()> {
        let key = current.order.artifact();
        if let Some(earlier) = self.data.get(ARTIFACTS, &key)? {
            self.data.remove(RESCANS, &(earlier.registry, earlier.looked_at, key))?;
        }
        let artifact =
            Artifact { job: current.id, registry: self.config.registry_name(&current.order.target), looked_at };
        if current.order.target.can_be_read_again() {
            self.data.put(RESCANS, &(artifact.registry.clone(), looked_at, key), &artifact)?;
        }
        self.data.put(ARTIFACTS, &key, &artifact)
    }
}

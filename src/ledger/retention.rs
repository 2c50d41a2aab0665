//! Forgets what no current verdict needs.
//!
//! Only a job in the history is ever removed, and only a result that no job has a row for.

use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::artifacts::subject_key;
use super::rows::reusable_key;
use super::{Books, Ledger, Status};
use crate::config::Config;
use crate::model::{JobId, Moment, ResultId};
use crate::store::tables::{
    ARTIFACT_JOBS, CHANGES, COUNTERS, Counter, HISTORY, JOBS, OUTLINE_USES, OUTLINES, RESULT_USES, RESULTS, REUSABLE,
    SUBJECTS, UNUSED_RESULTS, WEBHOOKS,
};
use crate::store::{Reader, Span};

const STEPS_PER_TRANSACTION: usize = 500;
/// Whatever the cap, a job that has just ended stays long enough for its submitter to read the answer.
const GRACE: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy)]
pub struct Keep {
    pub history: Duration,
    pub history_jobs: u64,
    pub unused_results: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Pruned {
    pub jobs: usize,
    pub results: usize,
    pub changes: usize,
    pub uploads: usize,
}

impl Keep {
    pub const NOTHING: Self = Self { history: Duration::ZERO, history_jobs: 0, unused_results: Duration::ZERO };

    pub fn as_configured(config: &Config) -> Self {
        Self {
            history: Duration::from_hours(config.retention.history_days * 24),
            history_jobs: config.retention.max_history_jobs,
            unused_results: config.worker.results.reuse_ttl(),
        }
    }
}

impl Ledger {
    pub async fn prune(&self, keep: Keep, now: Moment) -> Result<Pruned> {
        let mut total = Pruned { uploads: self.remove_spent_uploads(now).await?, ..Pruned::default() };
        loop {
            let (pruned, is_done) = self.change(now, move |books| books.prune(keep, STEPS_PER_TRANSACTION)).await?;
            total.jobs += pruned.jobs;
            total.results += pruned.results;
            total.changes += pruned.changes;
            if is_done {
                return Ok(total);
            }
        }
    }

    /// Gives the file's free pages back to the disk. Not beside a worker, which would have to wait, and will fill them.
    pub fn compact(&self, now: Moment) -> Result<()> {
        let workers = Status::read(&self.read()?, self.data_dir(), now)?.workers;
        if workers == 0 { self.store.compact() } else { Ok(()) }
    }
}

impl Books<'_> {
    /// Takes up to `most` steps of each kind, and says whether that was all.
    pub fn prune(&self, keep: Keep, most: usize) -> Result<(Pruned, bool)> {
        let mut pruned = Pruned::default();
        while pruned.jobs < most {
            let age =
                if self.data.count(HISTORY)? > keep.history_jobs { keep.history.min(GRACE) } else { keep.history };
            let Some(id) = self.data.pop_first(HISTORY, &Span::all().through(&(self.now - age)))? else { break };
            self.forget_job(id)?;
            pruned.jobs += 1;
        }
        let unused = self.data.list(UNUSED_RESULTS, &Span::all().through(&(self.now - keep.unused_results)), most)?;
        for id in &unused {
            self.data.remove(UNUSED_RESULTS, id)?;
            if self.data.first(RESULT_USES, &Span::under(id))?.is_none() {
                self.forget_result(*id)?;
                pruned.results += 1;
            }
        }
        pruned.changes = self.forget_changes(keep, most)?;
        Ok((pruned, pruned.jobs.max(unused.len()).max(pruned.changes) < most))
    }

    fn forget_job(&self, id: JobId) -> Result<()> {
        let job = self.data.require(JOBS, &id)?;
        self.remove_rows(id, |_| true)?;
        if let Some(key) = subject_key(&job) {
            self.data.remove(SUBJECTS, &key)?;
        }
        job.decision().map_or(Ok(()), |decision| self.drop_assessment(id, decision.assessment))?;
        self.data.remove(ARTIFACT_JOBS, &(job.order.artifact(), id))?;
        self.data.remove(JOBS, &id)
    }

    fn forget_result(&self, id: ResultId) -> Result<()> {
        let run = self.data.require(RESULTS, &id)?.run;
        if let Some(key) = reusable_key(&run.key)
            && self.data.get(REUSABLE, &key)?.is_some_and(|latest| latest.id == id)
        {
            self.data.remove(REUSABLE, &key)?;
        }
        if let Some(outline) = run.outline {
            self.data.remove(OUTLINE_USES, &(outline, id))?;
            if self.data.first(OUTLINE_USES, &Span::under(&outline))?.is_none() {
                self.data.remove(OUTLINES, &outline)?;
            }
        }
        self.data.remove(RESULTS, &id)
    }

    /// Never one that a webhook has yet to acknowledge.
    fn forget_changes(&self, keep: Keep, most: usize) -> Result<usize> {
        for subscription in self.data.all(WEBHOOKS, &Span::all())? {
            if subscription.missing_since.is_some_and(|since| since <= self.now - keep.history) {
                self.data.remove(WEBHOOKS, &subscription.webhook)?;
            }
        }
        let delivered = self.data.all(WEBHOOKS, &Span::all())?.iter().map(|webhook| webhook.delivered).min();
        let newest = self.data.get(COUNTERS, &Counter::Changes)?.unwrap_or(0);
        for count in 0..most {
            match self.data.first(CHANGES, &Span::all().through(&delivered.unwrap_or(newest)))? {
                Some(change) if change.at <= self.now - keep.history || newest - change.number >= keep.history_jobs => {
                    self.data.remove(CHANGES, &change.number)?;
                }
                _ => return Ok(count),
            }
        }
        Ok(most)
    }
}

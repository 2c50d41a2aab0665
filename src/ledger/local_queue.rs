//! The worker's queue, on this box's own data file.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::Ledger;
use super::lease::needs_renewing;
use super::rows::reusable_key;
use crate::model::{JobId, JobState, LeaseToken, Moment, ReuseKey, Run, ScanResult, Verdict};
use crate::queue::{Ending, Leases, Queue, Record};
use crate::store::tables::{INVOCATIONS, JOBS, RESULTS, REUSABLE};
use crate::store::{Reader, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    /// Those that this process has reserved, as `scan` does.
    OwnJobs,
    AnyJob,
}

pub struct LocalQueue {
    pub ledger: Arc<Ledger>,
    pub takes: Takes,
    pub clock: Box<dyn Fn() -> Moment + Send + Sync>,
}

impl LocalQueue {
    pub fn new(ledger: Arc<Ledger>, takes: Takes) -> Self {
        Self { ledger, takes, clock: Box::new(Moment::now) }
    }
}

impl Queue for LocalQueue {
    async fn lease(&self, most: usize) -> Result<Leases> {
        let takes = self.takes;
        self.ledger.change((self.clock)(), move |books| books.lease(takes, most)).await
    }

    async fn renew(&self, tokens: Vec<LeaseToken>) -> Result<Vec<LeaseToken>> {
        let (now, mut lost, mut due) = ((self.clock)(), Vec::new(), Vec::new());
        let (data, config) = (self.ledger.read()?, self.ledger.config());
        for token in tokens {
            match data.get(JOBS, &token.job)?.filter(|job| job.token() == token).map(|job| job.state) {
                Some(JobState::Running { until, .. }) if needs_renewing(until, now, config) => due.push(token),
                // The task of a job that has just been decided is about to end by itself.
                Some(JobState::Running { .. } | JobState::Decided(_)) => {}
                _ => lost.push(token),
            }
        }
        drop(data);
        if !due.is_empty() {
            self.ledger.change(now, |books| due.into_iter().try_for_each(|token| books.renew(token))).await?;
        }
        Ok(lost)
    }

    async fn look_up(&self, keys: &[ReuseKey]) -> Result<Vec<Option<Run>>> {
        let data = self.ledger.read()?;
        keys.iter().map(|key| reusable_key(key).map_or(Ok(None), |key| data.get(REUSABLE, &key))).collect()
    }

    async fn results(&self, job: JobId, scanner: &str) -> Result<Vec<ScanResult>> {
        let data = self.ledger.read()?;
        let rows = data.all(INVOCATIONS, &Span::under(&job))?.into_iter().filter(|row| row.key.scanner == scanner);
        rows.filter_map(|row| row.result).map(|id| data.require(RESULTS, &id)).collect()
    }

    async fn record(&self, token: LeaseToken, record: Record) -> Result<bool> {
        self.ledger.change((self.clock)(), move |books| books.record(token, &record)).await
    }

    async fn finish(&self, token: LeaseToken, ending: Ending) -> Result<Option<Verdict>> {
        let verdict = self.ledger.change((self.clock)(), move |books| books.finish(token, ending)).await?;
        if verdict.is_some() {
            // Most jobs have none, and housekeeping sweeps up after a crash at this point.
            let _ = std::fs::remove_file(self.ledger.data_dir().upload(token.job));
        }
        Ok(verdict)
    }

    async fn wait(&self, timeout: Duration) {
        let _ = tokio::time::timeout(timeout, self.ledger.bell.rung()).await;
    }
}

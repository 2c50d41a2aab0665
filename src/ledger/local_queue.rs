//! The worker's queue, on this box's own data file.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;

use super::lease::needs_renewing;
use super::rows::{job_to_take, reusable_key};
use super::{Books, Ledger};
use crate::model::{JobId, JobState, LeaseToken, Moment, ReuseKey, Run, ScanResult, Source, Verdict};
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

/// Records that only reuse results. Losing one loses no work, so each waits for the commit that ends its lease.
#[derive(Default)]
pub(super) struct Postponed(Mutex<HashMap<LeaseToken, Vec<Record>>>);

type RecordsOfLeases = Vec<(LeaseToken, Vec<Record>)>;

impl Postponed {
    fn add(&self, token: LeaseToken, record: Record) {
        self.0.lock().unwrap().entry(token).or_default().push(record);
    }

    fn take(&self, is_wanted: impl Fn(&LeaseToken) -> bool) -> RecordsOfLeases {
        self.0.lock().unwrap().extract_if(|token, _| is_wanted(token)).collect()
    }
}

impl Books<'_> {
    /// If a result has been pruned meanwhile, the job goes back to the queue, and so is not folded without it.
    fn record_postponed(&self, leases: RecordsOfLeases) -> Result<()> {
        for (token, records) in leases {
            for record in records {
                if !self.record(token, &record)? {
                    self.finish(token, Ending::Released)?;
                }
            }
        }
        Ok(())
    }
}

impl LocalQueue {
    pub fn new(ledger: Arc<Ledger>, takes: Takes) -> Self {
        Self { ledger, takes, clock: Box::new(Moment::now) }
    }
}

impl Queue for LocalQueue {
    async fn lease(&self, most: usize) -> Result<Leases> {
        let takes = self.takes;
        let mut leases = self.ledger.change((self.clock)(), move |books| books.lease(takes, most)).await?;
        leases.granted.iter_mut().for_each(|lease| self.ledger.secret_names.reveal(&mut lease.job.order));
        Ok(leases)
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
        self.ledger.postponed.take(|token| lost.contains(token));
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
        let postponed = self.ledger.postponed.take(|token| token.job == job);
        if !postponed.is_empty() {
            self.ledger.change((self.clock)(), |books| books.record_postponed(postponed)).await?;
        }
        let data = self.ledger.read()?;
        let rows = data.all(INVOCATIONS, &Span::under(&job))?.into_iter().filter(|row| row.key.scanner == scanner);
        rows.filter_map(|row| row.result).map(|id| data.require(RESULTS, &id)).collect()
    }

    async fn record(&self, token: LeaseToken, record: Record) -> Result<bool> {
        if record.rows.iter().any(|row| row.source != Source::Reused) {
            return self.ledger.change((self.clock)(), move |books| books.record(token, &record)).await;
        }
        let is_taken = job_to_take(&self.ledger.read()?, token, &record)?.is_some();
        if is_taken {
            self.ledger.postponed.add(token, record);
        }
        Ok(is_taken)
    }

    async fn finish(&self, token: LeaseToken, ending: Ending) -> Result<Option<Verdict>> {
        let postponed = self.ledger.postponed.take(|other| *other == token);
        let finish = move |books: &Books<'_>| {
            books.record_postponed(postponed)?;
            books.finish(token, ending)
        };
        let verdict = self.ledger.change((self.clock)(), finish).await?;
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

//! The worker's queue, in PostgreSQL.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::cache::Cache;
use super::membership::Membership;
use super::shared::{SharedResults, entry_for};
use crate::config::Config;
use crate::host::DataDir;
use crate::model::{Invocation, JobId, LeaseToken, ReuseKey, Run, ScanResult, Verdict};
use crate::postgres::Fault;
use crate::postgres::fleet::{Seat, Signal};
use crate::queue::{Ending, Leases, Queue, Record};

const WHILE_ANOTHER_READS_IT: Duration = Duration::from_millis(50);
const PAUSE_AFTER_A_FAULT: Duration = Duration::from_millis(250);

pub struct FleetQueue {
    membership: Arc<Membership>,
    signal: Signal,
    cache: Cache,
    reuse_ttl: Duration,
    /// The rows of each job in hand.
    held: Mutex<HashMap<LeaseToken, Vec<Invocation>>>,
}

impl FleetQueue {
    pub fn new(membership: Arc<Membership>, data_dir: &DataDir, config: &Config) -> Result<Self> {
        Ok(Self {
            signal: Signal::for_workers(&membership.seat.database),
            membership,
            cache: Cache::open(data_dir)?,
            reuse_ttl: config.worker.results.reuse_ttl(),
            held: Mutex::default(),
        })
    }

    fn seat(&self) -> &Seat {
        &self.membership.seat
    }

    fn shared(&self) -> SharedResults<'_> {
        SharedResults { seat: self.seat(), cache: &self.cache, reuse_ttl: self.reuse_ttl }
    }

    /// Waits out a restart of the server, so that work in hand is not thrown away. Doing any of it twice is harmless.
    async fn persist<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn() -> F) -> Result<T> {
        let started = Instant::now();
        loop {
            match attempt().await {
                Err(error) if is_passing(&error) && started.elapsed() < self.seat().card.lease_time => {}
                outcome => return outcome,
            }
            tokio::time::sleep(PAUSE_AFTER_A_FAULT).await;
        }
    }
}

fn is_passing(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Fault>().is_some_and(|fault| fault.is_passing)
}

impl Queue for FleetQueue {
    /// Deferred jobs wait on the home box, and only that knows when all work is done.
    async fn lease(&self, most: usize) -> Result<Leases> {
        self.membership.offer_places(self.held.lock().unwrap().len() + most);
        let mut granted = Vec::new();
        while granted.len() < most {
            match self.seat().lease().await {
                Ok(Some(lease)) => granted.push(lease),
                Err(fault) if granted.is_empty() => return Err(fault.into()),
                Ok(None) | Err(_) => break,
            }
        }
        self.held.lock().unwrap().extend(granted.iter().map(|lease| (lease.job.token(), lease.rows.clone())));
        Ok(Leases { granted, next_due: None, is_drained: false })
    }

    async fn renew(&self, mut tokens: Vec<LeaseToken>) -> Result<Vec<LeaseToken>> {
        let still_held = self.seat().renew(&tokens).await?;
        tokens.retain(|token| !still_held.contains(token));
        self.held.lock().unwrap().retain(|token, _| !tokens.contains(token));
        Ok(tokens)
    }

    async fn look_up(&self, keys: &[ReuseKey]) -> Result<Vec<Option<Run>>> {
        let shared = self.shared();
        self.persist(|| shared.runs(keys)).await
    }

    async fn claim(&self, token: LeaseToken, keys: &[ReuseKey]) -> Result<()> {
        let Some(key) = keys.first() else { return Ok(()) };
        let is_answer = |run: &Option<Run>| run.as_ref().is_some_and(|run| self.shared().is_fresh(run));
        while !self.persist(|| async { Ok(self.seat().try_to_claim(token, key).await?) }).await?
            && !self.look_up(keys).await?.iter().all(is_answer)
        {
            tokio::time::sleep(WHILE_ANOTHER_READS_IT).await;
        }
        Ok(())
    }

    async fn results(&self, job: JobId, scanner: &str) -> Result<Vec<ScanResult>> {
        let ids: Vec<_> = {
            let held = self.held.lock().unwrap();
            let latest = held.iter().filter(|(token, _)| token.job == job).max_by_key(|(token, _)| token.generation);
            let (_, rows) = latest.context("the job's lease is lost")?;
            rows.iter().filter(|row| row.key.scanner == scanner).filter_map(|row| row.result).collect()
        };
        let shared = self.shared();
        self.persist(|| shared.results(&ids)).await
    }

    async fn record(&self, token: LeaseToken, record: Record) -> Result<bool> {
        let entry = entry_for(&record);
        if !self.persist(|| async { Ok(self.seat().record(token, &entry).await?) }).await? {
            // The cache may have offered what the home box has pruned.
            self.cache.forget_runs(record.rows.into_iter().map(|row| row.key).collect()).await;
            return Ok(false);
        }
        if let Some(rows) = self.held.lock().unwrap().get_mut(&token) {
            rows.retain(|old| {
                !record.rows.iter().any(|new| new.key.scanner == old.key.scanner && new.key.part() == old.key.part())
            });
            rows.extend(record.rows);
        }
        if !record.results.is_empty() {
            self.cache.keep_results(record.results).await;
        }
        Ok(true)
    }

    /// The verdict comes later, on the home box.
    async fn finish(&self, token: LeaseToken, ending: Ending) -> Result<Option<Verdict>> {
        let finish = || async { Ok(self.seat().finish(token, &ending).await?) };
        // A lease that is not given back runs out, which is no reason for a worker that is told to stop to stay.
        if matches!(ending, Ending::Released) {
            finish().await?
        } else {
            self.persist(finish).await?
        }
        self.held.lock().unwrap().remove(&token);
        Ok(None)
    }

    async fn wait(&self, timeout: Duration) {
        let _ = tokio::time::timeout(timeout, self.signal.raised()).await;
    }
}

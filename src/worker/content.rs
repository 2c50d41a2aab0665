//! The invocations that read a blob. Those that no earlier run answers share one pass in the sandbox pool.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::{join_all, try_join_all};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use tracing::Instrument;

use super::Event;
use super::job::{Answer, Setback, Turn};
use crate::host::{Lock, Slot};
use crate::model::{Digest, Invocation, Moment, Outcome, Pool, ReuseKey, Role, Run, ScanError, Source};
use crate::queue::{Queue, Record};
use crate::sandbox::Confinement;
use crate::scanner::outside::Workspaces;
use crate::scanner::{Pass, PassOutput};
use crate::source::Blob;

/// Each one that waits for the pool holds a lock, and so a descriptor.
const MOST_BLOBS_AT_ONCE: usize = 16;

/// One thread unpacks a blob, so the largest sets a job's time, and the others should not slow it down.
const NICENESS_BESIDE_THE_LARGEST: i32 = 5;

/// How much of one blob the observer has been told about.
struct Progress {
    observer: super::Observer,
    left: AtomicU64,
}

impl Progress {
    fn advance(&self, bytes: u64) {
        self.left.fetch_sub(bytes, Relaxed);
        (self.observer)(Event::Advanced(bytes));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.advance(self.left.load(Relaxed));
    }
}

/// What is left to do about one input.
pub(super) struct Needs<'a> {
    /// It starts with the rows that reuse an earlier run.
    pub record: Record,
    pub missing: Vec<ReuseKey>,
    /// Until the answer is recorded, so that equal bytes wait for it.
    _held: Option<(SemaphorePermit<'a>, Option<Lock>)>,
}

pub(super) fn timed_out(time: Duration) -> String {
    format!("not finished after {} s (worker.job_timeout_secs)", time.as_secs())
}

impl<Q: Queue> Turn<'_, Q> {
    pub(super) fn few_at_once(&self) -> Semaphore {
        Semaphore::new(MOST_BLOBS_AT_ONCE.max(self.worker.sandboxes.size()))
    }

    /// They start in the order given, which is largest first.
    pub(super) async fn scan_all(&self, blobs: &[&Blob], scanners: &[&str]) -> Result<Vec<Option<Setback>>> {
        (self.worker.observer)(Event::Planned(blobs.iter().fold(0, |sum, blob| blob.part.size.saturating_add(sum))));
        let at_once = self.few_at_once();
        try_join_all(blobs.iter().enumerate().map(|(rank, blob)| {
            let niceness = if rank == 0 { 0 } else { NICENESS_BESIDE_THE_LARGEST };
            let input = blob.part.input.digest.map(tracing::field::display);
            self.scan(blob, scanners, niceness, &at_once)
                .instrument(tracing::info_span!("invocation", pool = %Pool::Sandbox, input, bytes = blob.part.size))
        }))
        .await
    }

    async fn scan(
        &self,
        blob: &Blob,
        scanners: &[&str],
        niceness: i32,
        at_once: &Semaphore,
    ) -> Result<Option<Setback>> {
        let progress = Arc::new(Progress { observer: self.worker.observer.clone(), left: blob.part.size.into() });
        let input = &blob.part.input;
        let key = |name: &&str| ReuseKey {
            scanner: (*name).to_owned(),
            fingerprint: self.worker.fingerprint,
            input: Some(input.clone()),
        };
        let all: Vec<_> = scanners.iter().map(key).collect();
        if let Some(setback) = all.iter().find_map(|key| self.wait_for(key)) {
            return Ok(Some(setback));
        }
        let mut needs = self.needs(all, &[blob], at_once).await?;
        let duration = match std::mem::take(&mut needs.missing) {
            missing if missing.is_empty() => Duration::ZERO,
            missing => self.run_pass(blob, missing, niceness, progress, &mut needs.record).await?,
        };
        self.settle(needs, duration, blob.part.size).await
    }

    /// The keys share their fingerprint and their input, which is made of these blobs.
    pub(super) async fn needs<'a>(
        &self,
        all: Vec<ReuseKey>,
        blobs: &[&Blob],
        at_once: &'a Semaphore,
    ) -> Result<Needs<'a>> {
        // A directory has no digest to show that it is still what an earlier lease saw.
        let stands = |key: &&ReuseKey| key.content().is_some() && self.row(key).is_some_and(|row| row.result.is_some());
        let unanswered: Vec<_> = all.iter().filter(|key| !stands(key)).cloned().collect();
        let (mut reused, mut missing) = self.look_up(&unanswered).await?;
        let mut held = None;
        if let Some(key) = missing.first() {
            let turn = at_once.acquire().await?;
            let flight = match key.content().filter(|_| self.worker.config.worker.results.reuse_by_content) {
                Some(digest) => {
                    let number = u64::from_le_bytes(Digest::of_value(&(key.fingerprint, digest)).prefix());
                    let flight = self.worker.flights.any_of([number].into_iter()).await?;
                    self.worker.queue.claim(self.job.token(), &missing).await?;
                    Some(flight)
                }
                None => None,
            };
            (reused, missing) = self.look_up(&unanswered).await?;
            held = Some((turn, flight)).filter(|_| !missing.is_empty());
        }
        // A pass checks the digest anyway, but not for the answers that come from elsewhere.
        for blob in blobs {
            if missing.len() < all.len() && !blob.is_what_it_claims().await {
                (reused, missing) = (Vec::new(), all.clone());
            }
        }
        let record = Record { rows: reused.into_iter().map(reuse).collect(), ..Record::default() };
        Ok(Needs { record, missing, _held: held })
    }

    pub(super) async fn settle(&self, needs: Needs<'_>, duration: Duration, bytes: u64) -> Result<Option<Setback>> {
        if needs.record.rows.is_empty() { Ok(None) } else { self.record(needs.record, duration, bytes).await }
    }

    /// Splits them into those that a recent run answers and those that must run.
    async fn look_up(&self, keys: &[ReuseKey]) -> Result<(Vec<Run>, Vec<ReuseKey>)> {
        let results = &self.worker.config.worker.results;
        let (now, mut reused, mut missing) = (Moment::now(), Vec::new(), Vec::new());
        let may_serve = |run: &Run| results.reuse_by_content || run.job == self.job.id;
        for (key, latest) in keys.iter().zip(self.worker.queue.look_up(keys).await?) {
            match latest {
                Some(run) if run.is_fresh(now, results.reuse_ttl()) && may_serve(&run) => reused.push(run),
                _ => missing.push(key.clone()),
            }
        }
        Ok((reused, missing))
    }

    async fn run_pass(
        &self,
        blob: &Blob,
        keys: Vec<ReuseKey>,
        niceness: i32,
        progress: Arc<Progress>,
        record: &mut Record,
    ) -> Result<Duration> {
        let (worker, part) = (self.worker, &blob.part);
        let sandbox = self.take_a_sandbox(&[blob]).await?;
        let scanners = keys.iter().map(|key| key.scanner.clone()).collect();
        let pass = worker.passes.plan(scanners, part.input.role.clone(), part.size, blob.directory_path());
        let pass = pass.leaving_out(&Workspaces::folder(&worker.data_dir));
        let (started, time, mut output) =
            (Instant::now(), worker.config.worker.time_for(part.size), PassOutput::new(&pass));
        let confinement = Confinement { niceness, ..pass.confinement(time) };
        let running = self.feed_a_child(blob, &pass, confinement, progress, &mut output);
        let outcome = tokio::time::timeout(time, running).await;
        let (error, duration) =
            (outcome.unwrap_or_else(|_| Err(ScanError::Input(timed_out(time)))).err(), started.elapsed());
        drop(sandbox);

        // One wrong byte in a config can keep a build step's secret from being recognised, and so from being masked.
        let may_be_garbled = error.is_some() && part.input.role == Role::Config;
        record.outline = output.take_outline().filter(|_| !may_be_garbled);
        let outline = record.outline.as_ref().map(Digest::of_value);
        for key in keys {
            let answer = Answer { found: output.take(&key.scanner), duration, input_bytes: part.size, outline };
            self.add_run(record, key, answer, error.as_ref().map(|error| (error, error.code())));
        }
        Ok(duration)
    }

    /// A place in the pool, for reading these blobs.
    pub(super) async fn take_a_sandbox(&self, blobs: &[&Blob]) -> Result<(Slot, OwnedSemaphorePermit)> {
        join_all(blobs.iter().map(|blob| blob.prepare())).await;
        let place = self.worker.lines.reach_the_front(&self.job.order).await;
        Ok((self.worker.sandboxes.take().await?, place))
    }

    pub(super) fn scratch_file(&self) -> Result<std::fs::File, ScanError> {
        let file = self.worker.data_dir.scratch_file();
        file.map_err(|error| ScanError::Input(format!("no room in the data directory: {error}")))
    }

    async fn feed_a_child(
        &self,
        blob: &Blob,
        pass: &Pass,
        confinement: Confinement,
        progress: Arc<Progress>,
        output: &mut PassOutput,
    ) -> Result<(), ScanError> {
        let worker = self.worker;
        let (spill, feed) = (self.scratch_file()?, blob.open().await?);
        let feed = move |pipe: &mut std::io::PipeWriter| feed.pour(pipe, &|bytes| progress.advance(bytes));
        worker.passes.run(&worker.sandbox, pass, confinement, spill, feed, output).await
    }
}

fn reuse(run: Run) -> Invocation {
    let (source, outcome, result) = (Source::Reused, Outcome::Ok, Some(run.id));
    Invocation { key: run.key, source, outcome, result, attempts: 0, not_before: Moment(0), last_error: None }
}

//! One lease of one job: plan its invocations, run those that have no row yet, and end the lease.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use tracing::Instrument;

use super::clock::LeaseClock;
use super::{Event, Worker};
use crate::host;
use crate::model::{
    Code, Digest, Gap, Invocation, Job, Moment, Order, Outcome, ResultId, ReuseKey, Role, Run, ScanError, ScanResult,
    Source,
};
use crate::queue::{Ending, Lease, Queue, Record};
use crate::scanner::{self, KEYCHECK, Yield, secrets};
use crate::source::Opened;

const LONGEST_ERROR: usize = 1000;

/// The job as this lease sees it.
pub(super) struct Turn<'a, Q> {
    pub worker: &'a Worker<Q>,
    pub job: &'a Job,
    rows: &'a [Invocation],
    clock: LeaseClock,
}

/// Why a job cannot be folded yet.
pub(super) enum Setback {
    Retry {
        until: Moment,
        reason: String,
    },
    /// The queue refused a record: the lease is lost, or a result to reuse has just been pruned.
    Refused,
}

/// What a scanner came back with.
pub(super) struct Answer {
    pub found: Yield,
    pub duration: Duration,
    pub input_bytes: u64,
    pub outline: Option<Digest>,
}

/// An error's text may quote a name, an address or a manifest.
pub(super) fn masked(error: &ScanError) -> String {
    secrets::matcher().quote(&error.to_string(), LONGEST_ERROR)
}

/// Says so where it might seem that a service will be asked again.
fn last_word(error: &ScanError, attempts: u32) -> String {
    match error {
        ScanError::Upstream { .. } => {
            format!("{}; not tried again after attempt {attempts} (worker.max_attempts)", masked(error))
        }
        ScanError::Postponed { until, .. } => format!("{}; not waited for, so scan again after {until}", masked(error)),
        _ => masked(error),
    }
}

impl<Q: Queue> Worker<Q> {
    pub(super) async fn run_job(&self, Lease { job, rows, earlier_subject }: Lease) -> Result<()> {
        let Order { target, lane, registry, .. } = &job.order;
        let name = || secrets::matcher().mask(&target.to_string());
        // At this level, so that a warning names its job even where nothing else is logged.
        let span = tracing::warn_span!("job", id = job.id.0, target = name(), %lane, registry);
        let work = async {
            let started = Instant::now();
            if let Some(subject) = &earlier_subject {
                self.sources.packages.learn_from(subject);
            }
            let ending = Turn { worker: self, job: &job, rows: &rows, clock: LeaseClock::start(&job) }.run().await?;
            match &ending {
                Ending::Deferred { until, reason, .. } => {
                    tracing::warn!(%until, reason, "will try again");
                    (self.observer)(Event::Deferred { until: *until, reason });
                }
                Ending::Rejected(reason) => tracing::warn!(reason, "rejected"),
                _ => {}
            }
            if let Some(verdict) = self.queue.finish(job.token(), ending).await? {
                let duration = started.elapsed();
                tracing::info!(state = %verdict.state, seconds = duration.as_secs_f64(), "decided");
                (self.observer)(Event::Finished { order: &job.order, duration });
            }
            Ok(())
        };
        work.instrument(span).await
    }

    fn has_scanner(&self, name: &str) -> bool {
        let needs_no_equipment = scanner::runs_at_the_fold(name) || name == KEYCHECK;
        needs_no_equipment
            || scanner::built_in_names().any(|built_in| built_in == name)
            || self.lookups.iter().any(|lookup| lookup.name() == name)
            || self.tools.iter().any(|tool| tool.name == name)
    }
}

impl<Q: Queue> Turn<'_, Q> {
    async fn run(&self) -> Result<Ending> {
        let scanners = &self.job.order.scanners;
        if let Some(missing) = scanners.iter().find(|name| !self.worker.has_scanner(name)) {
            let reason = format!("this worker does not have the scanner `{missing}`");
            return Ok(Ending::Failed(Gap::of_whole_input(Code::ScanIncomplete, reason)));
        }
        let opened = match self.open().await {
            Ok(opened) => opened,
            Err(error) => return Ok(self.ending_without_parts(&error)),
        };
        let (subject, mut seen) = (opened.subject(), HashSet::new());
        let mut blobs: Vec<_> = opened.blobs.iter().filter(|blob| seen.insert(&blob.part.input)).collect();
        blobs.sort_by_key(|blob| Reverse(blob.part.size));
        let built_ins: Vec<_> =
            scanner::built_in_names().filter(|name| scanners.iter().any(|asked| asked == name)).collect();
        let reading = async {
            let mut setbacks = self.scan_all(&blobs, &built_ins).await?;
            if scanners.iter().any(|name| name == KEYCHECK) && setbacks.iter().all(Option::is_none) {
                setbacks.push(self.check_keys(&blobs, &subject).await?);
            }
            Ok(setbacks)
        };
        let reading = self.run_tools_beside(reading, &opened.blobs, &subject);
        let setbacks = self.ask_beside(reading, &subject, opened.release()).await?;
        let due = |setback: &Setback| match setback {
            Setback::Retry { until, .. } => *until,
            Setback::Refused => Moment(0),
        };
        Ok(match setbacks.into_iter().flatten().min_by_key(due) {
            None => Ending::Scanned(subject),
            Some(Setback::Refused) => Ending::Released,
            Some(Setback::Retry { until, reason }) => Ending::Deferred { until, reason, while_resolving: false },
        })
    }

    async fn open(&self) -> Result<Opened, ScanError> {
        let mut opened = self.worker.sources.open(self.job).await?;
        for part in
            opened.blobs.iter_mut().map(|blob| &mut blob.part).filter(|part| part.name != part.input.role.noun())
        {
            part.name = secrets::matcher().quote(&part.name, LONGEST_ERROR);
            if let Role::File(name) = &mut part.input.role {
                *name = secrets::matcher().quote(name, LONGEST_ERROR);
            }
        }
        Ok(opened)
    }

    fn ending_without_parts(&self, error: &ScanError) -> Ending {
        let attempt = self.job.failed_resolves + 1;
        match (error, self.next_try(error, attempt)) {
            (ScanError::Target(_), _) => Ending::Rejected(masked(error)),
            (_, Some(until)) => {
                Ending::Deferred { until, reason: masked(error), while_resolving: error.costs_an_attempt() }
            }
            (_, None) => Ending::Failed(Gap::of_whole_input(Code::ScanIncomplete, last_word(error, attempt))),
        }
    }

    fn next_try(&self, error: &ScanError, attempt: u32) -> Option<Moment> {
        let (retries, now) = (self.worker.config.worker.retries(), self.clock.now());
        if let ScanError::Postponed { until, .. } = *error {
            let (until, is_a_commands) = (self.clock.translate(until), self.job.reserved_by.is_some());
            return (!is_a_commands || retries.may_wait(self.job.submitted_at, until, now)).then_some(until);
        }
        Some(now + retries.wait_after(error, attempt, fastrand::f64())?)
    }

    /// What an earlier lease recorded for this same input and fingerprint.
    pub(super) fn row(&self, key: &ReuseKey) -> Option<&Invocation> {
        self.rows.iter().find(|row| row.key == *key)
    }

    /// An earlier attempt was told to wait, and its time has not come.
    pub(super) fn wait_for(&self, key: &ReuseKey) -> Option<Setback> {
        let row = self.row(key).filter(|row| row.result.is_none() && row.not_before > self.clock.now())?;
        Some(Setback::Retry { until: row.not_before, reason: row.last_error.clone().unwrap_or_default() })
    }

    /// Adds one run to the record: its result, or a note to try again if its error allows that.
    pub(super) fn add_run(
        &self,
        record: &mut Record,
        key: ReuseKey,
        mut answer: Answer,
        error: Option<(&ScanError, Code)>,
    ) {
        let is_an_attempt = error.is_none_or(|(error, _)| error.costs_an_attempt());
        let attempts = self.row(&key).map_or(0, |row| row.attempts) + u32::from(is_an_attempt);
        let last_error = error.map(|(error, _)| masked(error));
        let mut row = Invocation {
            key,
            source: Source::Ran,
            outcome: Outcome::Error,
            result: None,
            attempts,
            not_before: Moment(0),
            last_error,
        };
        if let Some(not_before) = error.and_then(|(error, _)| self.next_try(error, attempts)) {
            row.not_before = not_before;
        } else {
            answer.found.gaps.extend(error.map(|(error, code)| Gap::of_whole_input(code, last_word(error, attempts))));
            let Answer { found: Yield { findings, inventory, key_checks, gaps }, duration, input_bytes, outline } =
                answer;
            let id = ResultId::new(Moment::now(), u64::from_le_bytes(host::random()));
            let result = ScanResult {
                run: Run { id, key: row.key.clone(), job: self.job.id, duration, input_bytes, outline },
                findings,
                inventory,
                key_checks,
                gaps,
            };
            (row.outcome, row.result) = (result.outcome(), Some(id));
            record.results.push(result);
        }
        record.rows.push(row);
    }

    pub(super) async fn record(&self, record: Record, duration: Duration, input_bytes: u64) -> Result<Option<Setback>> {
        let rows = record.rows.clone();
        if !self.worker.queue.record(self.job.token(), record).await? {
            return Ok(Some(Setback::Refused));
        }
        for row in &rows {
            let Invocation { key: ReuseKey { scanner, .. }, source, outcome, last_error: error, .. } = row;
            tracing::info!(scanner, %source, %outcome, seconds = duration.as_secs_f64(), error, "landed");
            (self.worker.observer)(Event::Landed { order: &self.job.order, row, duration, input_bytes });
        }
        let waiting = rows.into_iter().find(|row| row.result.is_none());
        Ok(waiting.map(|row| Setback::Retry { until: row.not_before, reason: row.last_error.unwrap_or_default() }))
    }
}

//! Leases jobs and runs them. `scan`, `serve` and `serve --drain` are this one loop.
//!
//! It knows a [`Queue`], and nothing of what stands behind it.

mod aside;
mod clock;
mod content;
mod in_flight;
mod job;
mod keycheck;
mod lines;
mod lookup;
mod tools;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::{join_all, try_join_all};
use tokio::time::{Instant, sleep_until};

use crate::config::Config;
use crate::host::{self, Budgets, DataDir, Locks, Slots};
use crate::model::{Digest, Invocation, Moment, Order, Pool};
use crate::queue::{Ending, Queue};
use crate::sandbox::Sandbox;
use crate::scanner::outside::{self, Outsider};
use crate::scanner::{Lookups, Passes};
use crate::source::Sources;
use aside::Aside;
use in_flight::InFlight;
use lines::Lines;

/// Renewing only reads unless a lease is running low, and it is how a worker learns of a cancellation.
const LONGEST_HEARTBEAT: Duration = Duration::from_secs(1);
const PAUSE_AFTER_A_FAULT: Duration = Duration::from_secs(2);

/// What progress bars and metrics are made from.
pub enum Event<'a> {
    /// This many more bytes are to be dealt with.
    Planned(u64),
    /// This many were read, or turned out not to need it.
    Advanced(u64),
    Landed {
        order: &'a Order,
        row: &'a Invocation,
        duration: Duration,
        input_bytes: u64,
    },
    Deferred {
        until: Moment,
        reason: &'a str,
    },
    Finished {
        order: &'a Order,
        duration: Duration,
    },
}

pub type Observer = Arc<dyn Fn(Event<'_>) + Send + Sync>;

pub struct Equipment {
    pub config: Arc<Config>,
    pub data_dir: DataDir,
    pub sandbox: Sandbox,
    pub sandboxes: usize,
    pub identity_key: String,
    pub lookups: Lookups,
    pub budgets: Arc<dyn Budgets>,
    pub observer: Observer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// No job is left. A fault of the queue is an error.
    Drained,
    /// It is told to stop. It outlasts faults of the queue.
    Stopped,
}

pub struct Worker<Q> {
    queue: Q,
    config: Arc<Config>,
    data_dir: DataDir,
    sources: Sources,
    sandbox: Arc<Sandbox>,
    passes: Passes,
    fingerprint: Digest,
    lookups: Lookups,
    tools: Vec<Outsider>,
    sandboxes: Arc<Slots>,
    lines: Lines,
    network: Slots,
    network_lines: Lines,
    budgets: Arc<dyn Budgets>,
    aside: Aside,
    /// Held for a blob while it is scanned, so that equal bytes wait for the answer.
    flights: Locks,
    observer: Observer,
}

impl<Q: Queue> Worker<Q> {
    pub fn new(queue: Q, equipment: Equipment) -> Arc<Self> {
        let Equipment { config, data_dir, sandbox, sandboxes, identity_key, lookups, budgets, observer } = equipment;
        let (sandbox, sandboxes) = (Arc::new(sandbox), Arc::new(Slots::new(&data_dir, Pool::Sandbox, sandboxes)));
        let passes = Passes::new(config.limits, host::cores(), &identity_key);
        Arc::new(Self {
            queue,
            sources: Sources::new(config.clone(), data_dir.clone(), sandbox.clone(), sandboxes.clone()),
            sandbox,
            fingerprint: passes.fingerprint(),
            passes,
            lookups,
            tools: outside::start_all(&config, &data_dir),
            lines: Lines::new(sandboxes.size()),
            sandboxes,
            network: Slots::new(&data_dir, Pool::Network, config.worker.pools.network),
            network_lines: Lines::new(config.worker.pools.network),
            budgets,
            aside: Aside::default(),
            flights: Locks::new(&data_dir, "blobs.lock"),
            observer,
            config,
            data_dir,
        })
    }

    /// When `stop` comes, children are killed and unfinished jobs go back to the queue with the rows they have.
    pub async fn run(self: &Arc<Self>, until: Until, stop: impl Future<Output = ()>) -> Result<()> {
        let mut jobs = InFlight::default();
        let outcome = tokio::select! {
            outcome = self.work(&mut jobs, until) => outcome,
            () = stop => Ok(()),
        };
        jobs.tasks.shutdown().await;
        let held = jobs.running.into_keys().chain(jobs.stranded);
        let released = join_all(held.map(|token| self.queue.finish(token, Ending::Released))).await;
        outcome.and(released.into_iter().try_for_each(|ending| ending.map(drop)))
    }

    async fn work(self: &Arc<Self>, jobs: &mut InFlight, until: Until) -> Result<()> {
        let heartbeat = (self.config.worker.job_timeout() / 8).min(LONGEST_HEARTBEAT);
        let mut next_beat = Instant::now() + heartbeat;
        loop {
            if Instant::now() >= next_beat {
                next_beat = Instant::now() + heartbeat;
                outlast(self.drop_lost_leases(jobs).await, until).await?;
            }
            if outlast(self.take_a_turn(jobs, until, next_beat).await, until).await? == Some(true) {
                return Ok(());
            }
        }
    }

    /// Fills the free places, then waits for anything to change. True when the work is over.
    async fn take_a_turn(self: &Arc<Self>, jobs: &mut InFlight, until: Until, next_beat: Instant) -> Result<bool> {
        try_join_all(jobs.stranded.iter().map(|token| self.queue.finish(*token, Ending::Released))).await?;
        jobs.stranded.clear();
        let free = self.places().saturating_sub(jobs.running.len());
        let leases = self.queue.lease(free).await?;
        // Without a free place, a job that is due is no reason to wake.
        let next_due = leases.next_due.filter(|_| leases.granted.len() < free);
        for lease in leases.granted {
            let worker = self.clone();
            jobs.start(lease.job.token(), async move { worker.run_job(lease).await });
        }
        if until == Until::Drained && leases.is_drained && jobs.running.is_empty() {
            return Ok(true);
        }
        let poll = Duration::from_secs(self.config.worker.idle_poll_secs);
        let ended = tokio::select! {
            Some(ended) = jobs.tasks.join_next() => Some(ended),
            () = self.queue.wait(next_due.map_or(poll, |due| due.since(Moment::now()).min(poll))) => None,
            () = self.aside.grown() => None,
            () = sleep_until(next_beat), if !jobs.running.is_empty() => None,
        };
        jobs.collect(ended).map(|()| false)
    }

    /// A number that the operator has set is never exceeded.
    fn places(&self) -> usize {
        let settings = &self.config.worker;
        let freed = if settings.max_concurrent.is_none() { self.aside.places_freed() } else { 0 };
        settings.jobs_in_flight(self.sandboxes.size()) + freed
    }

    async fn drop_lost_leases(&self, jobs: &mut InFlight) -> Result<()> {
        if !jobs.running.is_empty() {
            let lost = self.queue.renew(jobs.running.keys().copied().collect()).await?;
            lost.iter().filter_map(|token| jobs.running.remove(token)).for_each(|task| task.abort());
        }
        Ok(())
    }
}

/// A service logs a fault, such as a full disk, and tries again. None stands for that.
async fn outlast<T>(outcome: Result<T>, until: Until) -> Result<Option<T>> {
    match outcome {
        Err(error) if until == Until::Stopped => {
            tracing::error!("{error:#}");
            tokio::time::sleep(PAUSE_AFTER_A_FAULT).await;
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

//! The service's own path, in the foreground, for one command's jobs only.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use indicatif::{MultiProgress, ProgressBar};

use super::output::{progress_bar, remark};
use super::setup::stop_signal;
use super::{Exit, Setup, advisories};
use crate::advisory::Advisories;
use crate::ledger::{Ledger, LocalQueue, Takes, is_named_with_a_secret};
use crate::model::{Digest, JobId, Moment, Order};
use crate::store::tables::JOBS;
use crate::store::{Reader, Snapshot};
use crate::worker::{Event, Observer, Until, Worker};

const WHILE_ANOTHER_IS_ON_IT: Duration = Duration::from_millis(50);

pub struct Finished {
    pub ledger: Arc<Ledger>,
    /// One for each order.
    pub jobs: Vec<JobId>,
}

/// Runs the orders to their end, or gives the signal that cut the work short.
pub async fn run(setup: &Setup, orders: Vec<Order>) -> Result<Result<Finished, Exit>> {
    let (pool, identity_key) = (setup.sandbox_pool(false)?, setup.identity_key()?);
    let (mut stop, ledger) = (std::pin::pin!(stop_signal()?), setup.ledger()?);
    if orders.iter().any(|order| is_named_with_a_secret(&order.target)) {
        remark("a target's name holds a secret, so it is not stored, and `why` will not know the target");
    }
    let bar = progress_bar(&MultiProgress::new()).with_message("Scanning");
    let equipment = setup.equipment(pool.size, identity_key, observer(bar.clone()))?;
    let worker = Worker::new(LocalQueue::new(ledger.clone(), Takes::OwnJobs), equipment);
    let edition = Advisories::open(&setup.data_dir).edition();
    let outcome = run_jobs(&ledger, &worker, orders, &mut stop).await;
    bar.finish_and_clear();
    let jobs = match outcome? {
        Ok(jobs) => jobs,
        Err(signal) => return Ok(Err(signal)),
    };
    tokio::select! {
        outcome = bring_up_to_date(setup, &ledger, &jobs, Some(edition)) => outcome?,
        signal = stop => return Ok(Err(signal)),
    }
    Ok(Ok(Finished { ledger, jobs }))
}

/// Fetches the advisories that these jobs lack, and judges them again unless they were `judged_under` those at hand.
///
/// The first verdict in an ecosystem lands before its advisories do, and is not the answer that was asked for.
pub async fn bring_up_to_date(
    setup: &Setup,
    ledger: &Ledger,
    jobs: &[JobId],
    judged_under: Option<Digest>,
) -> Result<()> {
    advisories::fetch_for_scan(setup, &ledger.feeds_of(jobs)?).await;
    if judged_under != Some(Advisories::open(&setup.data_dir).edition()) {
        ledger.review(jobs.to_vec(), Moment::now()).await?;
    }
    // Where only `scan` ever runs, nothing else would review the other verdicts.
    ledger.review_a_step(Moment::now()).await.map(drop)
}

/// An order that another process is on waits for that one, and then mostly reuses its results.
async fn run_jobs(
    ledger: &Ledger,
    worker: &Arc<Worker<LocalQueue>>,
    orders: Vec<Order>,
    stop: impl Future<Output = Exit>,
) -> Result<Result<Vec<JobId>, Exit>> {
    let (mut jobs, mut stop, mut signal) = (vec![None; orders.len()], std::pin::pin!(stop), None);
    loop {
        let waiting: Vec<_> = (0..orders.len()).filter(|index| jobs[*index].is_none()).collect();
        let reserving = ledger.reserve(waiting.iter().map(|index| orders[*index].clone()).collect(), Moment::now());
        let working = worker.run(Until::Drained, async { signal = Some(stop.as_mut().await) });
        // The store takes changes in the order that they come, so the first leases share the reservation's commit.
        let (reserved, worked) = tokio::join!(biased; reserving, working);
        waiting.into_iter().zip(reserved?).for_each(|(index, job)| jobs[index] = job);
        worked?;
        if let Some(signal) = signal {
            return Ok(Err(signal));
        }
        // After a jump of the clock, a service may have taken one over.
        forget_open_jobs(&ledger.read()?, &mut jobs)?;
        if let Some(jobs) = jobs.iter().copied().collect() {
            return Ok(Ok(jobs));
        }
        tokio::time::sleep(WHILE_ANOTHER_IS_ON_IT).await;
    }
}

fn forget_open_jobs(data: &Snapshot, jobs: &mut [Option<JobId>]) -> Result<()> {
    for job in jobs {
        if let Some(id) = job
            && data.require(JOBS, id)?.is_open()
        {
            *job = None;
        }
    }
    Ok(())
}

fn observer(bar: ProgressBar) -> Observer {
    let announced = Mutex::new(HashMap::new());
    Arc::new(move |event| match event {
        Event::Planned(bytes) => bar.inc_length(bytes),
        Event::Advanced(bytes) => bar.inc(bytes),
        // A registry may ask for minutes, which must not look like a hang.
        Event::Deferred { until, reason } => {
            // Many jobs may wait for one reason, which is told once for each wait.
            let (mut announced, now) = (announced.lock().unwrap(), Moment::now());
            if announced.get(reason).is_none_or(|end| *end <= now) {
                announced.insert(reason.to_owned(), until);
                let seconds = until.since(now).as_secs_f64().ceil();
                bar.suspend(|| remark(&format!("{reason}; trying again in {seconds} s")));
            }
        }
        Event::Landed { .. } | Event::Finished { .. } => {}
    })
}

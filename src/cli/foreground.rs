//! The service's own path, in the foreground, for one command's jobs only.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use indicatif::{MultiProgress, ProgressBar};

use super::output::{progress_bar, remark};
use super::setup::stop_signal;
use super::{Exit, Setup, advisories};
use crate::ledger::{Ledger, LocalQueue, Takes};
use crate::model::{JobId, Moment, Order};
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
    let bar = progress_bar(&MultiProgress::new()).with_message("Scanning");
    let equipment = setup.equipment(pool.size, identity_key, observer(bar.clone()))?;
    let worker = Worker::new(LocalQueue::new(ledger.clone(), Takes::OwnJobs), equipment);
    let outcome = run_jobs(&ledger, &worker, orders, &mut stop).await;
    bar.finish_and_clear();
    let jobs = match outcome? {
        Ok(jobs) => jobs,
        Err(signal) => return Ok(Err(signal)),
    };
    tokio::select! {
        outcome = bring_up_to_date(setup, &ledger, &jobs) => outcome?,
        signal = stop => return Ok(Err(signal)),
    }
    Ok(Ok(Finished { ledger, jobs }))
}

/// Fetches the advisories that these jobs lack, and judges them again.
///
/// The first verdict in an ecosystem lands before its advisories do, and is not the answer that was asked for.
pub async fn bring_up_to_date(setup: &Setup, ledger: &Ledger, jobs: &[JobId]) -> Result<()> {
    let (feeds, lack_any) = ledger.feeds_of(jobs)?;
    if advisories::fetch_for_scan(setup, &feeds).await || lack_any {
        ledger.review(jobs.to_vec(), Moment::now()).await?;
    }
    ledger.review_if_stale(Moment::now()).await.map(drop)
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
        let reserved =
            ledger.reserve(waiting.iter().map(|index| orders[*index].clone()).collect(), Moment::now()).await?;
        waiting.into_iter().zip(reserved).for_each(|(index, job)| jobs[index] = job);
        worker.run(Until::Drained, async { signal = Some(stop.as_mut().await) }).await?;
        if let Some(signal) = signal {
            return Ok(Err(signal));
        }
        if let Some(jobs) = jobs.iter().copied().collect() {
            return Ok(Ok(jobs));
        }
        tokio::time::sleep(WHILE_ANOTHER_IS_ON_IT).await;
    }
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

//! Taking orders in, and taking them back. At most one job is open for each target and set of scanners.

use anyhow::{Context, Result};

use super::retention::Keep;
use super::{Books, Ledger};
use crate::config::Config;
use crate::model::{Job, JobId, JobState, MIB, Moment, Order};
use crate::store::Reader;
use crate::store::tables::{COUNTERS, Counter, JOBS, OPEN_JOBS};

/// Keeps a long list from holding up the worker's writes.
const ORDERS_PER_TRANSACTION: usize = 1000;

#[derive(Clone, Debug)]
pub struct Submitted {
    pub job: Job,
    /// Otherwise it was open already.
    pub is_new: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the queue is full: {0} jobs are open (queue.max_open_jobs)")]
    QueueFull(u64),
    #[error("the disk is full: {free_mb} MiB are free for the data directory, and queue.min_free_disk_mb = {least_mb}")]
    DiskFull { free_mb: u64, least_mb: u64 },
}

pub enum Cancellation {
    Cancelled(Box<Job>),
    AlreadyEnded,
    NoSuchJob,
}

impl Ledger {
    /// An order that comes back as submitted is on the disk.
    pub async fn submit(&self, orders: &[Order], now: Moment) -> Result<Vec<Result<Submitted, Refusal>>> {
        let mut answers = Vec::with_capacity(orders.len());
        for batch in orders.chunks(ORDERS_PER_TRANSACTION).map(<[Order]>::to_vec) {
            answers.extend(match self.check_room()? {
                Ok(()) => {
                    self.change(now, |books| batch.into_iter().map(|order| books.submit(order)).collect()).await?
                }
                Err(refusal) => vec![Err(refusal); batch.len()],
            });
            self.bell.ring();
        }
        Ok(answers)
    }

    /// Whether a new job would be taken in, for a caller that is about to spend much on it.
    pub fn check_intake(&self) -> Result<Result<(), Refusal>> {
        Ok(check_length(&self.read()?, self.config())?.and(self.check_room()?))
    }

    pub(super) fn check_room(&self) -> Result<Result<(), Refusal>> {
        let free_mb = self.data_dir().free_bytes().context("cannot tell how full the disk is")? / MIB;
        let least_mb = self.config().queue.min_free_disk_mb;
        Ok(if free_mb < least_mb { Err(Refusal::DiskFull { free_mb, least_mb }) } else { Ok(()) })
    }

    /// Opens or adopts jobs for this process alone to run. None for an order that another live process is on.
    pub async fn reserve(&self, orders: Vec<Order>, now: Moment) -> Result<Vec<Option<JobId>>> {
        let orders: Vec<_> = orders.into_iter().map(|order| self.secret_names.conceal(order)).collect();
        self.change(now, |books| {
            books.skip_review_if_empty()?;
            books.take_back_lost_jobs()?;
            // Where only `scan` ever runs, nothing else would.
            books.prune(Keep::as_configured(books.config), 2 * orders.len() + 16)?;
            orders.into_iter().map(|order| books.reserve(order)).collect()
        })
        .await
    }

    /// Its worker stops at its next heartbeat, and can write nothing before then.
    pub async fn cancel(&self, id: JobId, now: Moment) -> Result<Cancellation> {
        let cancel = move |books: &Books<'_>| match books.data.get(JOBS, &id)? {
            None => Ok(Cancellation::NoSuchJob),
            Some(job) if !job.is_open() => Ok(Cancellation::AlreadyEnded),
            Some(job) => {
                let job = Job { state: JobState::Cancelled { at: books.now }, ..job };
                books.save(&job).map(|()| Cancellation::Cancelled(job.into()))
            }
        };
        self.change(now, cancel).await
    }
}

fn check_length(data: &impl Reader, config: &Config) -> Result<Result<(), Refusal>> {
    let open = data.count(OPEN_JOBS)?;
    Ok(if open < config.queue.max_open_jobs { Ok(()) } else { Err(Refusal::QueueFull(open)) })
}

impl Books<'_> {
    pub fn open_job(&self, order: &Order) -> Result<Option<Job>> {
        self.data.get(OPEN_JOBS, &order.identity())?.map(|id| self.data.require(JOBS, &id)).transpose()
    }

    fn new_job(&self, order: Order) -> Result<Job> {
        Ok(Job::new(JobId(self.data.add(COUNTERS, &Counter::Jobs, 1)?), order, None, self.now))
    }

    pub fn submit(&self, order: Order) -> Result<Result<Submitted, Refusal>> {
        if let Some(open) = self.open_job(&order)? {
            let mut job = open.clone();
            job.order.lane = job.order.lane.min(order.lane);
            job.resubmitted |= job.is_running() && order.lane.is_for_news() && order.target.can_change();
            job.held_by = self.holder_of(&job)?;
            if job != open {
                self.save(&job)?;
            }
            return Ok(Ok(Submitted { job, is_new: false }));
        }
        if let Err(refusal) = check_length(self.data, self.config)? {
            return Ok(Err(refusal));
        }
        let mut job = self.new_job(order)?;
        job.held_by = self.holder_of(&job)?;
        self.save(&job)?;
        Ok(Ok(Submitted { job, is_new: true }))
    }

    fn reserve(&self, order: Order) -> Result<Option<JobId>> {
        let me = self.presence.id;
        let job = match self.open_job(&order)? {
            Some(job) if job.reserved_by == Some(me) => return Ok(Some(job.id)),
            Some(job) if job.is_running() || job.reserved_by.is_some() => return Ok(None),
            Some(job) => {
                // Whole answers come back from the cache, and the failures deserve a new try.
                self.remove_rows(job.id, |_| true)?;
                let Job { generation, experiment, .. } = job;
                Job { generation, experiment, ..Job::new(job.id, order, None, job.submitted_at) }
            }
            None => self.new_job(order)?,
        };
        self.save(&Job { reserved_by: Some(me), state: JobState::Queued, ..job })?;
        Ok(Some(job.id))
    }
}

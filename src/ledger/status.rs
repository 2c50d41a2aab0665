//! Whether the box is keeping up. It reads counters and the heads of indexes, so its cost does not grow with the queue.

use std::time::Duration;

use anyhow::Result;

use super::Ledger;
use crate::host::{DataDir, Presence, Slots};
use crate::model::{Job, Lane, Member, Moment, Pool, State};
use crate::store::outbox::{self, LINK, Link};
use crate::store::tables::experiments::HELD_JOBS;
use crate::store::tables::{COUNTERS, Counter, JOBS, OPEN_SINCE, RUNNING, WEBHOOKS, WORKERS, WorkerCard};
use crate::store::{Reader, Span};

pub struct Status {
    /// How many are open, and the age of the oldest.
    pub lanes: Vec<(Lane, u64, Duration)>,
    /// Of the open ones, those that wait on an experiment's holds.
    pub held: u64,
    pub running: Vec<Job>,
    pub workers: usize,
    pub fleet: Vec<Member>,
    /// In use, and size.
    pub pools: [(Pool, usize, usize); 2],
    pub verdicts: Vec<(State, u64)>,
    pub undelivered_changes: u64,
    /// None unless the file is mirrored.
    pub mirror: Option<Link>,
    /// How many commits the mirror lacks, and the age of the oldest.
    pub outbox: (u64, Duration),
    pub now: Moment,
}

impl Status {
    pub fn read(data: &impl Reader, data_dir: &DataDir, now: Moment) -> Result<Self> {
        let count = |counter| anyhow::Ok(data.get(COUNTERS, &counter)?.unwrap_or(0));
        let lane = |lane| {
            let oldest = data.first(OPEN_SINCE, &Span::under(&lane))?;
            Ok((lane, count(Counter::Open(lane))?, oldest.map(|since| now.since(since)).unwrap_or_default()))
        };
        let is_alive = |owner| Presence::is_anyone_there_as(data_dir, owner);
        let mut workers = data.all(WORKERS, &Span::all())?;
        workers.retain(|worker| is_alive(worker.owner));
        let pool = |pool, size_of: fn(&WorkerCard) -> usize| {
            let size = workers.iter().map(size_of).max().unwrap_or(0);
            (pool, Slots::new(data_dir, pool, size).in_use(), size)
        };
        let running = data.all(RUNNING, &Span::all())?.into_iter().filter(|running| is_alive(running.owner));
        let changes = count(Counter::Changes)?;
        Ok(Self {
            lanes: Lane::ALL.into_iter().map(lane).collect::<Result<_>>()?,
            running: running.map(|running| data.require(JOBS, &running.job)).collect::<Result<_>>()?,
            held: data.count(HELD_JOBS)?,
            workers: workers.len(),
            fleet: super::fleet::live_members(data, data_dir)?,
            pools: [pool(Pool::Sandbox, |worker| worker.sandboxes), pool(Pool::Network, |worker| worker.network)],
            verdicts: State::ALL
                .into_iter()
                .map(|state| Ok((state, count(Counter::Artifacts(state))?)))
                .collect::<Result<_>>()?,
            undelivered_changes: data
                .all(WEBHOOKS, &Span::all())?
                .iter()
                .filter(|webhook| webhook.missing_since.is_none())
                .map(|webhook| changes - webhook.delivered)
                .sum(),
            mirror: data.get(LINK, &())?.filter(|link| link.is_on),
            outbox: outbox::waiting(data)?.map(|(commits, since)| (commits, now.since(since))).unwrap_or_default(),
            now,
        })
    }
}

impl Ledger {
    /// Lets `status` see this process's worker for as long as it lives.
    pub async fn register_worker(&self, sandboxes: usize, now: Moment) -> Result<()> {
        self.change(now, move |books| {
            for dead in
                books.data.all(WORKERS, &Span::all())?.iter().filter(|worker| !books.presence.is_alive(worker.owner))
            {
                books.data.remove(WORKERS, &dead.owner)?;
            }
            let (owner, network) = (books.presence.id, books.config.worker.pools.network);
            books.data.put(WORKERS, &owner, &WorkerCard { owner, since: books.now, sandboxes, network })
        })
        .await
    }
}

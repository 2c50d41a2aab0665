//! Handing jobs out, and taking them back from owners that are gone.

mod clock;

use anyhow::Result;

use super::artifacts::current_job;
use super::fleet::live_members;
use super::jobs::held_under;
use super::{Books, Takes};
use crate::config::Config;
use crate::model::{Code, Gap, Job, JobState, LeaseToken, Moment, Order, OwnerId, Target};
use crate::policy::fleet;
use crate::policy::schedule::{self, Head};
use crate::queue::{Lease, Leases};
use crate::store::tables::experiments::HELD_JOBS;
use crate::store::tables::{COUNTERS, Counter, INVOCATIONS, JOBS, OPEN_JOBS, PARKED, READY, RUNNING, Ready, TURNS};
use crate::store::{Reader, Span};

/// The oldest queued job of each kind, registry and lane, found without looking at the jobs behind it.
pub fn oldest_ready(data: &impl Reader) -> Result<Vec<Ready>> {
    let (mut oldest, mut rest) = (Vec::new(), Span::all());
    while let Some(ready) = data.first(READY, &rest)? {
        rest = rest.after(&ready.key().0);
        oldest.push(ready);
    }
    Ok(oldest)
}

/// A lease is extended only once a quarter of it has passed, so most heartbeats write nothing.
pub fn needs_renewing(until: Moment, now: Moment, config: &Config) -> bool {
    until < now + config.worker.job_timeout() * 3 / 4
}

impl Books<'_> {
    pub fn lease(&self, takes: Takes, most: usize) -> Result<Leases> {
        self.follow_the_clock_while_busy()?;
        let (me, mut granted) = (self.presence.id, Vec::new());
        let owner = (takes == Takes::OwnJobs).then_some(me);
        if owner.is_some() {
            for parked in self.data.list(PARKED, &self.due_for(owner), most)? {
                granted.push(self.grant(self.data.require(JOBS, &parked.job)?, me)?);
            }
        } else {
            self.queue_what_is_due()?;
            let members = live_members(self.data, self.data_dir)?;
            while granted.len() < most
                && let Some(job) = self.next_in_turn(|order| !fleet::any_may_run(&members, order))?
            {
                granted.push(self.grant(job, me)?);
            }
        }
        let next_due = self.data.first(PARKED, &Span::under(&owner))?.map(|parked| parked.due);
        let is_drained = match owner {
            Some(_) => next_due.is_none(),
            None => self.is_drained()?,
        };
        Ok(Leases { granted, next_due, is_drained })
    }

    pub fn is_drained(&self) -> Result<bool> {
        Ok(self.data.count(OPEN_JOBS)? == self.data.count(HELD_JOBS)?)
    }

    fn due_for(&self, owner: Option<OwnerId>) -> Span {
        Span::under(&owner).through(&(owner, self.now))
    }

    pub fn queue_what_is_due(&self) -> Result<()> {
        self.take_back_lost_jobs()?;
        for parked in self.data.all(PARKED, &self.due_for(None))? {
            self.save(&Job { state: JobState::Queued, ..self.data.require(JOBS, &parked.job)? })?;
        }
        Ok(())
    }

    /// Uses up the turn, so the job must be granted.
    pub fn next_in_turn(&self, may_take: impl Fn(&Order) -> bool) -> Result<Option<Job>> {
        let (mut jobs, mut heads) = (Vec::new(), Vec::new());
        for ready in oldest_ready(self.data)? {
            let job = self.data.require(JOBS, &ready.job)?;
            if may_take(&job.order) {
                let last_turn = self.data.get(TURNS, &ready.registry)?.unwrap_or(0);
                heads.push(Head { lane: ready.lane, job: ready.job, last_turn });
                jobs.push(job);
            }
        }
        let number = self.data.get(COUNTERS, &Counter::Leases)?.unwrap_or(0) + 1;
        let Some(job) = schedule::next(&heads, number).map(|chosen| jobs.swap_remove(chosen)) else { return Ok(None) };
        self.data.put(COUNTERS, &Counter::Leases, &number)?;
        self.data.put(TURNS, &job.order.registry, &number)?;
        Ok(Some(job))
    }

    fn lease_end(&self) -> Moment {
        self.now + self.config.worker.job_timeout()
    }

    pub fn grant(&self, mut job: Job, owner: OwnerId) -> Result<Lease> {
        job.state = JobState::Running { owner, since: self.now, until: self.lease_end() };
        (job.generation, job.resubmitted) = (job.generation + 1, false);
        self.save(&job)?;
        self.lease_of(job)
    }

    pub fn lease_of(&self, job: Job) -> Result<Lease> {
        let is_for_the_fleet = matches!(job.state, JobState::Running { owner: OwnerId::FLEET, .. });
        let earlier = match job.order.target {
            Target::Package(_) if is_for_the_fleet => current_job(self.data, job.order.artifact())?,
            _ => None,
        };
        let earlier_subject = earlier.as_ref().and_then(Job::decision).map(|decision| decision.subject.clone());
        Ok(Lease { rows: self.data.all(INVOCATIONS, &Span::under(&job.id))?, job, earlier_subject })
    }

    pub fn renew(&self, token: LeaseToken) -> Result<()> {
        let Some(mut job) = held_under(self.data, token)? else { return Ok(()) };
        if let JobState::Running { until, .. } = &mut job.state {
            *until = self.lease_end();
        }
        self.save(&job)
    }

    /// A dead owner's jobs come back at once. A live one's come back when their lease runs out.
    pub fn take_back_lost_jobs(&self) -> Result<()> {
        for running in self.data.all(RUNNING, &Span::all())? {
            let is_alive = self.presence.is_alive(running.owner);
            // This process renews its own leases, however far the clock has jumped.
            if is_alive && (running.until > self.now || running.owner == self.presence.id) {
                continue;
            }
            let mut job = self.data.require(JOBS, &running.job)?;
            *if is_alive { &mut job.expired_leases } else { &mut job.deaths } += 1;
            self.try_again_or_give_up(job)?;
        }
        let mut rest = Span::all().after(&None::<OwnerId>);
        while let Some(owner) = self.data.first(PARKED, &rest)?.and_then(|parked| parked.owner) {
            if !self.presence.is_alive(owner) {
                for parked in self.data.all(PARKED, &Span::under(&Some(owner)))? {
                    self.give_to_anyone(self.data.require(JOBS, &parked.job)?)?;
                }
            }
            rest = rest.after(&Some(owner));
        }
        Ok(())
    }

    pub fn try_again_or_give_up(&self, job: Job) -> Result<()> {
        match self.config.worker.retries().reason_to_give_up(&job) {
            Some(reason) => self.fold(job, Err(Gap::of_whole_input(Code::ScanIncomplete, reason))).map(drop),
            None => self.give_to_anyone(job),
        }
    }

    fn give_to_anyone(&self, job: Job) -> Result<()> {
        let state = match job.state {
            _ if matches!(job.order.target, Target::Stream { .. }) => JobState::Cancelled { at: self.now },
            JobState::Deferred { .. } => job.state,
            _ => JobState::Queued,
        };
        self.save(&Job { state, reserved_by: None, ..job })
    }
}

//! The home box's half of a fleet: one transaction takes in what workers have sent, and leases them more.
//!
//! It goes by what is, not by what it last did, so a crash anywhere around it only makes it happen again.

mod intake;

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;

use super::jobs::held_under;
use super::lease::needs_renewing;
use super::{Books, Ledger, vetting};
use crate::host::{DataDir, Presence};
use crate::model::{Code, Gap, Job, JobState, LeaseToken, Member, Moment, Order, OwnerId, Verdict};
use crate::policy::fleet::Room;
use crate::queue::{Ending, Fate, Lease, News, Record};
use crate::store::tables::{FLEET, JOBS, RUNNING};
use crate::store::{Reader, Span};

/// Keeps one transaction from holding up all others.
const MOST_LEASES_AT_ONCE: usize = 1000;
/// Time for the mirror to stop offering a result that was pruned here.
const AFTER_A_PRUNED_RESULT: Duration = Duration::from_secs(2);
const LONGEST_RATE_LIMIT: Duration = Duration::from_hours(1);

/// What follows from the news.
#[derive(Default)]
pub struct Dispatch {
    /// Leases that are out, and no longer give any right.
    pub void: Vec<LeaseToken>,
    /// Leases that are the fleet's, and not yet out.
    pub new: Vec<Lease>,
    pub decided: Vec<Decided>,
    /// This box's own worker may have something to do now, or be done.
    wakes_own_worker: bool,
}

pub struct Decided {
    pub token: LeaseToken,
    pub order: Order,
    pub verdict: Verdict,
    pub duration: Duration,
}

/// There are none unless some process is dealing with them.
pub fn live_members(data: &impl Reader, data_dir: &DataDir) -> Result<Vec<Member>> {
    let members = data.get(FLEET, &())?.unwrap_or_default();
    let is_current = !members.is_empty() && Presence::is_anyone_there_as(data_dir, OwnerId::FLEET);
    Ok(if is_current { members } else { Vec::new() })
}

impl Ledger {
    pub async fn exchange_with_fleet(&self, news: News, now: Moment) -> Result<Dispatch> {
        let dispatch = self.change(now, |books| books.exchange(news)).await?;
        if dispatch.wakes_own_worker {
            self.bell.ring();
        }
        Ok(dispatch)
    }

    /// While there is no news, this box does the work itself. With `recall`, that includes the jobs that are out.
    pub async fn do_without_fleet(&self, recall: bool, now: Moment) -> Result<()> {
        let change = move |books: &Books<'_>| {
            let jobs = books.keep_fleet_jobs()?;
            for job in jobs.iter().filter(|_| recall) {
                books.finish(job.token(), Ending::Released)?;
            }
            Ok(books.enrol(Vec::new())? || (recall && !jobs.is_empty()))
        };
        if self.change(now, change).await? {
            self.bell.ring();
        }
        Ok(())
    }
}

impl Books<'_> {
    fn exchange(&self, News { members, records, leases }: News) -> Result<Dispatch> {
        let mut dispatch = Dispatch { wakes_own_worker: self.enrol(members.clone())?, ..Dispatch::default() };
        for (token, record) in records {
            self.take_in_record(token, record)?;
        }
        self.follow_the_clock_while_busy()?;
        let (mut out, mut running) = (HashSet::new(), HashSet::new());
        for (token, fate) in leases {
            running.extend(matches!(fate, Fate::Running).then_some(token));
            dispatch.decided.extend(self.take_in_fate(token, fate)?);
            if self.held_by_fleet(token)?.is_some() {
                out.insert(token);
            } else {
                dispatch.void.push(token);
            }
        }
        let mut room = Room(members);
        for job in self.keep_fleet_jobs()?.into_iter().filter(|job| !running.contains(&job.token())) {
            room.fill_place_for(&job.order);
            if !out.contains(&job.token()) {
                dispatch.new.push(self.lease_of(job)?);
            }
        }
        if !room.0.is_empty() {
            dispatch.new.extend(self.fill(room)?);
        }
        let has_any_come_back = dispatch.void.len() > dispatch.decided.len();
        dispatch.wakes_own_worker |= has_any_come_back || (!dispatch.void.is_empty() && self.is_drained()?);
        Ok(dispatch)
    }

    fn fill(&self, mut room: Room) -> Result<Vec<Lease>> {
        self.queue_what_is_due()?;
        let mut leases = Vec::new();
        while leases.len() < MOST_LEASES_AT_ONCE
            && let Some(job) = self.next_in_turn(|order| room.has_place_for(order))?
        {
            room.fill_place_for(&job.order);
            leases.push(self.grant(job, OwnerId::FLEET)?);
        }
        Ok(leases)
    }

    /// Gives whether that changes which jobs the fleet may run.
    fn enrol(&self, members: Vec<Member>) -> Result<bool> {
        let before = self.data.get(FLEET, &())?.unwrap_or_default();
        if members != before {
            self.data.put(FLEET, &(), &members)?;
        }
        Ok(members.iter().map(|member| &member.differs_in).ne(before.iter().map(|member| &member.differs_in)))
    }

    /// Renews their leases here. Whether their workers still live is for PostgreSQL's clock to tell.
    fn keep_fleet_jobs(&self) -> Result<Vec<Job>> {
        let mut jobs = Vec::new();
        for running in self.data.all(RUNNING, &Span::all())?.iter().filter(|running| running.owner == OwnerId::FLEET) {
            let job = self.data.require(JOBS, &running.job)?;
            if needs_renewing(running.until, self.now, self.config) {
                self.renew(job.token())?;
            }
            jobs.push(job);
        }
        Ok(jobs)
    }

    /// The job, and since when.
    fn held_by_fleet(&self, token: LeaseToken) -> Result<Option<(Job, Moment)>> {
        Ok(held_under(self.data, token)?.and_then(|job| match job.state {
            JobState::Running { owner: OwnerId::FLEET, since, .. } => Some((job, since)),
            _ => None,
        }))
    }

    /// No worker may put a job off for good.
    fn latest_retry(&self) -> Moment {
        self.now + self.config.worker.job_timeout().max(LONGEST_RATE_LIMIT)
    }

    fn take_in_record(&self, token: LeaseToken, record: Option<Record>) -> Result<()> {
        let mut record = record.filter(|record| vetting::is_coherent(record, token.job));
        for row in record.iter_mut().flat_map(|record| &mut record.rows) {
            row.not_before = row.not_before.min(self.latest_retry());
        }
        let Some((job, _)) = self.held_by_fleet(token)? else {
            return record.map_or(Ok(()), |record| self.keep_for_reuse(&record));
        };
        let ending = match record {
            Some(record) if vetting::answers(self.data, &record, &job.order)? => {
                if self.has_recorded(job.id, &record)? || self.record(token, &record)? {
                    return Ok(());
                }
                self.keep_for_reuse(&record)?;
                let reason = "a result to reuse has just been pruned".to_owned();
                Ending::Deferred { until: self.now + AFTER_A_PRUNED_RESULT, reason, while_resolving: false }
            }
            _ => nonsense(),
        };
        self.finish(token, ending).map(drop)
    }

    fn take_in_fate(&self, token: LeaseToken, fate: Fate) -> Result<Option<Decided>> {
        if matches!(fate, Fate::Waiting | Fate::Running) {
            return Ok(None);
        }
        let Some((job, since)) = self.held_by_fleet(token)? else { return Ok(None) };
        let ending = match fate {
            // A frozen worker cannot be told from a dead one, and an outage must not condemn what was running.
            Fate::Abandoned => return self.try_again_or_give_up(Job { deaths: job.deaths + 1, ..job }).map(|()| None),
            Fate::Ended(Some(Ending::Deferred { until, reason, while_resolving })) => {
                Ending::Deferred { until: until.min(self.latest_retry()), reason, while_resolving }
            }
            Fate::Ended(ending) => ending.filter(vetting::is_plausible).unwrap_or_else(nonsense),
            _ => Ending::Released,
        };
        let verdict = self.finish(token, ending)?;
        Ok(verdict.map(|verdict| Decided { token, order: job.order, verdict, duration: self.now.since(since) }))
    }
}

fn nonsense() -> Ending {
    Ending::Failed(Gap::of_whole_input(Code::ScanIncomplete, "a worker's answer made no sense".to_owned()))
}

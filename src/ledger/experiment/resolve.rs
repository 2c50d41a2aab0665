//! The resolver's lane: leases on members while their repositories are read. It never waits for the queue of jobs.

use std::time::Duration;

use anyhow::Result;

use super::{Room, Trial, Work};
use crate::experiment::{
    Cooldown, Fence, MOST_ATTEMPTS, Member, MemberState, Operation, Reason, ResolverToken, Seat, Shortage, Survey,
};
use crate::ledger::Ledger;
use crate::model::{Moment, Platform, PullAllowance, Repository};
use crate::store::tables::experiments::MEMBER_QUEUE;
use crate::store::{Reader, Span};

pub const LEASE: Duration = Duration::from_secs(120);
/// Members whose repository has been read need no lease. So many of them keep a step short.
const MOST_SEATS_IN_A_STEP: usize = 256;

pub struct Claim {
    pub token: ResolverToken,
    pub repository: Repository,
    pub platform: Platform,
    pub most_candidates: usize,
    pub are_pulls_counted: bool,
    pub operation: Operation,
}

/// How a lease ends.
pub enum Resolving {
    Read(Survey),
    Failed {
        error: String,
        asked_to_wait: Option<Duration>,
    },
    /// A rate limit says nothing about the repository, so it costs no attempt.
    Cooldown(Cooldown),
}

impl Ledger {
    /// False, with nothing written, if the lease is lost or has run out.
    pub async fn renew_claim(&self, token: ResolverToken, now: Moment) -> Result<bool> {
        let renew = move |trial: &mut Trial<'_>| {
            let place = trial.fence_of(token);
            place.inspect(|place| trial.experiment.fences[*place].until = now + LEASE);
            Ok(place.is_some())
        };
        self.on_experiment(token.experiment, now, renew).await
    }

    /// False, with nothing written, if the lease is lost or has run out.
    pub async fn end_claim(
        &self,
        claim: Claim,
        ending: Resolving,
        allowance: Option<PullAllowance>,
        now: Moment,
    ) -> Result<bool> {
        let Claim { token, operation, .. } = claim;
        let end = move |trial: &mut Trial<'_>| {
            let Some(place) = trial.fence_of(token) else { return Ok(false) };
            trial.experiment.pull_allowance = allowance.or(trial.experiment.pull_allowance);
            let member = trial.lift_fence(place)?;
            match ending {
                Resolving::Read(survey) => trial.take_survey(member, survey)?,
                Resolving::Failed { error, asked_to_wait } => {
                    trial.count_failure(member, error, asked_to_wait, operation)?
                }
                Resolving::Cooldown(cooldown) => trial.experiment.cooldown = Some(cooldown),
            }
            Ok(true)
        };
        self.on_experiment(token.experiment, now, end).await
    }
}

impl Trial<'_> {
    pub fn resolve(&mut self, operation: Operation, room: &Room, work: &mut Work) -> Result<()> {
        let (data, id, now) = (self.books.data, self.experiment.id, self.books.now);
        if self.experiment.fences.is_empty() && data.first(MEMBER_QUEUE, &Span::under(&id))?.is_none() {
            work.has_moved = true;
            return self.end_round();
        }
        let (requests, mut leases) =
            (if self.experiment.cooldown_at(now).is_some() { 0 } else { room.requests }, Vec::new());
        for seat in data.list(MEMBER_QUEUE, &Span::under(&id).through(&(id, now)), MOST_SEATS_IN_A_STEP)? {
            let member = self.pending_member(seat)?;
            let survey = self.find::<Survey>(member.found.repository.to_string())?;
            if survey.is_some_and(|survey| survey.covers(self.most_candidates(&member))) {
                self.pick_images(member)?;
                work.has_moved = true;
            } else if leases.len() == requests {
                break;
            } else if !self.is_being_read(&member, &leases) {
                leases.push(member);
            }
        }
        // Last, because a fault above would leave leases that nobody has been told of.
        work.claims = leases.into_iter().map(|member| self.lease(member, operation)).collect::<Result<_>>()?;
        Ok(())
    }

    fn pending_member(&self, seat: Seat) -> Result<Member> {
        match self.get::<Member>(seat)? {
            member @ Member { state: MemberState::Pending { .. }, .. } => Ok(member),
            _ => Err(Reason::EvidenceChanged.because("the resolver's queue lists a member that is not pending").into()),
        }
    }

    fn is_being_read(&self, member: &Member, about_to_be: &[Member]) -> bool {
        let fenced = self.experiment.fences.iter().map(|fence| &fence.repository);
        fenced.chain(about_to_be.iter().map(|other| &other.found.repository)).any(|it| *it == member.found.repository)
    }

    fn most_candidates(&self, member: &Member) -> usize {
        self.experiment.design.candidates_for(member.is_deep) as usize
    }

    fn lease(&mut self, member: Member, operation: Operation) -> Result<Claim> {
        self.experiment.leases += 1;
        let (experiment, owner, generation) = (self.experiment.id, self.books.presence.id, self.experiment.leases);
        let (token, repository) = (ResolverToken { experiment, owner, generation }, member.found.repository.clone());
        let fence = Fence { token, seat: member.seat, repository: repository.clone(), until: self.books.now + LEASE };
        self.experiment.fences.push(fence);
        let (platform, most_candidates) = (self.experiment.design.platform.clone(), self.most_candidates(&member));
        self.save_member(Member { state: MemberState::Resolving, ..member })?;
        let are_pulls_counted = self.experiment.pull_allowance.is_some();
        Ok(Claim { token, repository, platform, most_candidates, are_pulls_counted, operation })
    }

    fn fence_of(&self, token: ResolverToken) -> Option<usize> {
        self.experiment.fences.iter().position(|fence| fence.token == token && fence.until > self.books.now)
    }

    /// Gives the member, which is pending again.
    fn lift_fence(&mut self, place: usize) -> Result<Member> {
        let member: Member = self.get(self.experiment.fences[place].seat)?;
        let member = Member { state: MemberState::Pending { due: Moment(0) }, ..member };
        self.experiment.fences.remove(place);
        self.save_member(member.clone()).map(|()| member)
    }

    /// What was read is kept even while the experiment is held, but nothing is selected from it then.
    fn take_survey(&mut self, member: Member, mut survey: Survey) -> Result<()> {
        if let Some(earlier) = self.find(survey.repository.to_string())? {
            survey.absorb(earlier);
        }
        self.put(survey)?;
        if self.experiment.held.is_none() { self.pick_images(member) } else { Ok(()) }
    }

    fn count_failure(
        &mut self,
        mut member: Member,
        error: String,
        asked: Option<Duration>,
        operation: Operation,
    ) -> Result<()> {
        (member.attempts, member.last_error) = (member.attempts + 1, Some(error));
        if member.attempts < MOST_ATTEMPTS {
            member.state = MemberState::Pending { due: self.books.now + operation.wait_after(member.attempts, asked) };
        } else if member.is_deep {
            // It closes at the depth that the manifests read so far allow.
            return self.pick_images(member);
        } else {
            member.pass_over(Shortage::RemoteUnavailableAfterAttemptLimit, Default::default());
        }
        self.save_member(member)
    }

    /// A dead owner costs its member no attempt. A live one whose lease ran out does.
    pub fn take_back_stale_fences(&mut self, operation: Operation) -> Result<()> {
        let (books, fences) = (self.books, self.experiment.fences.len());
        let is_stale = |fence: &Fence| fence.until <= books.now || !books.presence.is_alive(fence.token.owner);
        while let Some(place) = self.experiment.fences.iter().position(is_stale) {
            let is_alive = books.presence.is_alive(self.experiment.fences[place].token.owner);
            let member = self.lift_fence(place)?;
            if is_alive {
                self.count_failure(member, "its lease ran out".to_owned(), None, operation)?;
            }
        }
        if self.experiment.fences.len() < fences {
            return Err(Reason::StaleResolverFence.because("a resolver stopped while it held a lease").into());
        }
        Ok(())
    }
}

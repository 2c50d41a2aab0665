//! The minimum age of a registry's package. A report works the hold out afresh; stored verdicts need it lifted.

use std::time::Duration;

use anyhow::Result;

use super::{Books, Dossier, Ledger, Scope};
use crate::model::{Code, Job, JobId, Moment, Policy, State, Verdict};
use crate::store::tables::HOLDS;
use crate::store::{Reader, Span};

const HOLDS_PER_STEP: usize = 256;

/// None unless it is still to come.
fn end_of_hold(job: &Job, policy: &Policy, now: Moment) -> Option<Moment> {
    let published_at = job.decision()?.subject.publication.as_ref()?.published_at?;
    Some(published_at + Duration::from_secs(policy.min_age_secs)).filter(|end| policy.min_age_secs > 0 && *end > now)
}

impl Dossier {
    pub fn held_until(&self) -> Option<Moment> {
        end_of_hold(&self.job, &self.assessment.policy, self.read_at)
    }

    pub(super) fn weigh_age(&self, mut verdict: Verdict) -> Verdict {
        let publication = self.job.decision().and_then(|decision| decision.subject.publication.as_ref());
        if self.held_until().is_some() {
            verdict.hold_for(Code::MinAgeNotMet);
        } else if self.assessment.policy.min_age_secs > 0 && publication.is_some_and(|it| it.published_at.is_none()) {
            verdict.worsen_to(State::Warned, Code::AgeUnknown);
        }
        verdict
    }
}

impl Books<'_> {
    pub(super) fn note_hold(&self, job: &Job, policy: &Policy) -> Result<()> {
        end_of_hold(job, policy, self.now).map_or(Ok(()), |end| self.data.put(HOLDS, &(end, job.id), &(end, job.id)))
    }
}

impl Ledger {
    /// Judges again the jobs whose hold has ended.
    pub(super) async fn lift_holds(&self, now: Moment) -> Result<()> {
        loop {
            let ended = self.read()?.list(HOLDS, &Span::all().through(&now), HOLDS_PER_STEP)?;
            if ended.is_empty() {
                return Ok(());
            }
            self.review(ended.iter().map(|(_, job)| *job).collect(), now).await?;
            self.change(now, move |books| ended.iter().try_for_each(|hold| books.data.remove(HOLDS, hold))).await?;
        }
    }

    /// Sleeps through those of these jobs' holds that end in time, unless the package is denied anyway.
    pub async fn outwait_holds(&self, jobs: &[JobId], deadline: Moment) -> Result<()> {
        for job in jobs {
            let dossier = Dossier::of_job(&self.read()?, *job, Scope::Stored, Moment::now())?;
            let dossier = dossier.filter(|it| it.verdict().is_some_and(|verdict| verdict.state != State::Denied));
            if let Some(end) = dossier.and_then(|dossier| dossier.held_until()).filter(|end| *end < deadline) {
                tokio::time::sleep(end.since(Moment::now())).await;
            }
        }
        self.lift_holds(Moment::now()).await
    }
}

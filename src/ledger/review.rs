//! Brings the current verdicts up to date once the advisories or the waivers have changed.
//!
//! It goes from the newest job to the oldest in short steps, and notes how far it has got. So any process can take the
//! next step, and a `scan` need take no more than one.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use anyhow::Result;

use super::artifacts::is_current;
use super::judging::SecondLook;
use super::{Books, Ledger};
use crate::advisory::Advisories;
use crate::model::{Digest, JobId, Moment};
use crate::store::tables::{ARTIFACTS, COUNTERS, Counter, JOBS, OCCURRENCES, REVIEW, Review, UNINDEXED, WAIVER_EVENTS};
use crate::store::{Reader, Snapshot, Span};

/// Work is counted in packages to match. A step takes some tens of milliseconds.
const WORK_IN_A_STEP: usize = 4000;
const WORK_OF_A_JOB: usize = 8;
/// If waivers may bear on more artifacts than this, all are reviewed.
const MOST_PICKED_OUT: usize = 1000;

struct Step {
    /// Where the review stands once the step is taken.
    review: Review,
    jobs: Vec<JobId>,
}

fn waiver_events(data: &impl Reader) -> Result<u64> {
    Ok(data.get(COUNTERS, &Counter::WaiverEvents)?.unwrap_or(0))
}

/// Of a data file in which nothing is left to review.
fn finished(data: &impl Reader, edition: Digest) -> Result<Review> {
    Ok(Review { edition, waiver_events: waiver_events(data)?, awaited: None })
}

/// Whether a review has begun, and has not reached this job.
pub(super) fn awaits(data: &impl Reader, job: JobId) -> Result<bool> {
    Ok(data.get(REVIEW, &())?.is_some_and(|review| review.awaited >= Some(job)))
}

/// The jobs whose verdicts the waiver events after this one may bear on. None if they are too many.
fn touched_by_waivers(data: &Snapshot, last_event: u64) -> Result<Option<Vec<JobId>>> {
    let mut artifacts = BTreeSet::new();
    let events = data.all(WAIVER_EVENTS, &Span::all().after(&last_event))?;
    if !events.is_empty() {
        artifacts.extend(data.list(UNINDEXED, &Span::all(), MOST_PICKED_OUT + 1)?);
    }
    for event in events {
        let occurrences = data.list(OCCURRENCES, &Span::under(&event.waiver.finding), MOST_PICKED_OUT + 1)?;
        artifacts.extend(occurrences.iter().map(|occurrence| occurrence.artifact));
        if artifacts.len() > MOST_PICKED_OUT {
            return Ok(None);
        }
    }
    artifacts.iter().map(|artifact| Ok(Some(data.require(ARTIFACTS, artifact)?.job))).collect()
}

impl Step {
    /// Most verdicts stay as they are, and finding that out in a snapshot holds up no writer.
    fn plan(data: &Snapshot, advisories: &Advisories, edition: Digest, now: Moment) -> Result<Self> {
        let so_far = data.get(REVIEW, &())?.filter(|review| review.edition == edition);
        let picked_out = so_far.map(|review| touched_by_waivers(data, review.waiver_events)).transpose()?.flatten();
        let (awaited, picked_out) = match so_far.zip(picked_out) {
            Some((review, picked_out)) => (review.awaited, picked_out),
            None => (Some(JobId(u64::MAX)), Vec::new()),
        };
        let (mut step, mut work) = (Self { review: finished(data, edition)?, jobs: Vec::new() }, 0);
        let mut look_at = |job| {
            let look = if is_current(data, &job)? { SecondLook::at(data, job, advisories, now)? } else { None };
            step.jobs.extend(look.iter().filter(|look| look.differs).map(|look| look.dossier.job.id));
            anyhow::Ok(look.map_or(1, |look| WORK_OF_A_JOB + look.dossier.installed.len()))
        };
        for id in picked_out {
            work += look_at(data.require(JOBS, &id)?)?;
        }
        if let Some(newest) = awaited {
            data.each(JOBS, &Span::all().through(&newest).backwards(), |job| {
                if work >= WORK_IN_A_STEP {
                    step.review.awaited = Some(job.id);
                    return Ok(ControlFlow::Break(()));
                }
                work += look_at(job)?;
                Ok(ControlFlow::Continue(()))
            })?;
        }
        Ok(step)
    }
}

impl Ledger {
    /// Takes all steps that are left, and gives how many verdicts changed.
    pub async fn review_if_stale(&self, now: Moment) -> Result<usize> {
        let mut changed = 0;
        while let Some(count) = self.review_a_step(now).await? {
            changed += count;
        }
        Ok(changed)
    }

    /// Gives how many verdicts changed, or None if no step was left.
    pub async fn review_a_step(&self, now: Moment) -> Result<Option<usize>> {
        self.expire_waivers(now).await?;
        self.lift_holds(now).await?;
        let advisories = Advisories::open(self.data_dir());
        let edition = advisories.edition();
        if self.reviewed_edition()? == Some(edition) {
            return Ok(None);
        }
        // A fold that read the old advisories must be in before the jobs are listed.
        let so_far = self.change(now, |books| books.data.get(REVIEW, &())).await?;
        let step = Step::plan(&self.read()?, &advisories, edition, now)?;
        let take = move |books: &Books<'_>| {
            // Otherwise another process has taken a step meanwhile, and may know of newer changes.
            if books.data.get(REVIEW, &())? == so_far {
                books.data.put(REVIEW, &(), &step.review)?;
            }
            books.judge_again(&step.jobs).map(Some)
        };
        self.change(now, take).await
    }

    /// The edition of the advisories that all current verdicts reflect. None while a review is due or under way.
    pub fn reviewed_edition(&self) -> Result<Option<Digest>> {
        let data = self.read()?;
        let Some(review) = data.get(REVIEW, &())? else { return Ok(None) };
        Ok((review == finished(&data, review.edition)?).then_some(review.edition))
    }
}

impl Books<'_> {
    /// Spares a new data file's first scan a review, and its commit.
    pub fn skip_review_if_empty(&self) -> Result<()> {
        if self.data.count(JOBS)? > 0 {
            return Ok(());
        }
        self.data.put(REVIEW, &(), &finished(self.data, Advisories::open(self.data_dir).edition())?)
    }
}

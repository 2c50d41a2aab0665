//! Where one target stands: its verdict, and any later job that has not given one.

use anyhow::Result;

use super::judging::SecondLook;
use super::{Dossier, Scope, review};
use crate::advisory::Advisories;
use crate::model::{Digest, Job, Moment};
use crate::store::tables::{ARTIFACT_JOBS, ARTIFACTS, JOBS, OPEN_JOBS};
use crate::store::{Reader, Span};

pub struct Standing {
    pub decided: Option<Dossier>,
    /// Still open, or rejected or cancelled after the verdict was given.
    pub later: Option<Job>,
}

impl Standing {
    /// None if nobody has ever asked about it.
    pub fn of(data: &impl Reader, artifact: Digest, now: Moment) -> Result<Option<Self>> {
        let current = data.get(ARTIFACTS, &artifact)?;
        let decided =
            current.map(|current| Dossier::of_job(data, current.job, Scope::Stored, now)).transpose()?.flatten();
        let most_urgent = Self::open_jobs(data, artifact)?.into_iter().min_by_key(|job| job.order.lane);
        let newest = data
            .first(ARTIFACT_JOBS, &Span::under(&artifact).backwards())?
            .map(|id| data.require(JOBS, &id))
            .transpose()?;
        let later = most_urgent.or(newest.filter(|job| job.decision().is_none()));
        Ok((decided.is_some() || later.is_some()).then_some(Self { decided, later }))
    }

    /// Gives it the verdict that a review will, if one has begun and has not got this far.
    pub fn ahead_of_review(mut self, data: &impl Reader, advisories: &Advisories, now: Moment) -> Result<Self> {
        if let Some(Dossier { job, .. }) = &self.decided
            && review::awaits(data, job.id)?
        {
            self.decided = SecondLook::at(data, job.clone(), advisories, now)?.map(|look| look.dossier);
        }
        Ok(self)
    }

    pub fn open_jobs(data: &impl Reader, artifact: Digest) -> Result<Vec<Job>> {
        data.all(OPEN_JOBS, &Span::under(&artifact))?.iter().map(|id| data.require(JOBS, id)).collect()
    }
}

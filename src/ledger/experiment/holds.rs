//! Holds keep backfill work on the repositories outside the cohort from competing for the registry's pulls.
//!
//! A job that someone is waiting for is in a more urgent lane, and is never held.

use std::ops::ControlFlow;

use anyhow::Result;

use super::{Trial, check_approved, refuse};
use crate::experiment::{Experiment, Hold, Manifest, Phase, Release};
use crate::ledger::{Books, Ledger};
use crate::model::{Digest, ExperimentId, Job, JobId, JobState, Lane, Moment, Repository};
use crate::store::tables::experiments::{HELD_JOBS, HOLDS};
use crate::store::tables::{JOBS, READY};
use crate::store::{Reader, Span};

/// Released ones too, sorted by repository.
pub fn placed_by(data: &impl Reader, id: ExperimentId) -> Result<Vec<Hold>> {
    let mut holds = Vec::new();
    data.each(HOLDS, &Span::all(), |hold| {
        holds.extend((hold.experiment == id).then_some(hold));
        Ok(ControlFlow::Continue(()))
    })?;
    holds.sort_by(|a, b| a.repository.cmp(&b.repository));
    Ok(holds)
}

pub fn release_of(data: &impl Reader, experiment: &Experiment) -> Result<Release> {
    let (Phase::Completed, None, Some(approval)) = (experiment.phase, &experiment.held, experiment.approval) else {
        return refuse(format!(
            "it is {}, and only a completed experiment's holds can be released",
            experiment.state()
        ));
    };
    Ok(Release {
        action: "release",
        experiment: experiment.design.name.clone(),
        placed_by: approval.manifest,
        evidence: experiment.evidence,
        holds: placed_by(data, experiment.id)?.into_iter().map(|hold| hold.repository).collect(),
    })
}

impl Ledger {
    pub async fn release_experiment(&self, id: ExperimentId, approved: Digest, by: String, now: Moment) -> Result<()> {
        let release = move |trial: &mut Trial<'_>| {
            let (books, release) = (trial.books, release_of(trial.books.data, &trial.experiment)?);
            trial.audit()?;
            check_approved(Manifest::of(&release).sha256, approved, "tidewaiter experiment release")?;
            trial.note(Some(by), format!("released {} holds", release.holds.len()), Some(approved))?;
            for repository in release.holds {
                books.save_hold(Hold {
                    experiment: id,
                    repository,
                    placed_by: release.placed_by,
                    released_by: Some(approved),
                })?;
            }
            books.place_again(books.data.all(HELD_JOBS, &Span::all())?)?;
            trial.experiment.release = Some(approved);
            trial.enter(Phase::Released)
        };
        self.on_experiment(id, now, release).await.inspect(|()| self.bell.ring())
    }
}

impl Trial<'_> {
    pub fn place_holds(&self, repositories: Vec<String>, placed_by: Digest) -> Result<()> {
        for repository in repositories {
            self.books.save_hold(Hold { experiment: self.experiment.id, repository, placed_by, released_by: None })?;
        }
        let ready = self.books.data.all(READY, &Span::under(&Lane::Backfill))?;
        self.books.place_again(ready.into_iter().map(|ready| ready.job).collect())
    }
}

impl Books<'_> {
    /// The experiment that keeps this job waiting. Every save asks, so no job can slip past a hold or outlast one.
    pub fn holder_of(&self, job: &Job) -> Result<Option<ExperimentId>> {
        let is_backfill = job.order.lane == Lane::Backfill && job.experiment.is_none() && job.reserved_by.is_none();
        if !is_backfill || job.state != JobState::Queued {
            return Ok(None);
        }
        let Some(repository) = Repository::of(&job.order.target) else { return Ok(None) };
        let holds = self.data.all(HOLDS, &Span::under(&repository.to_string()))?;
        Ok(holds.iter().find(|hold| hold.released_by.is_none()).map(|hold| hold.experiment))
    }

    fn save_hold(&self, hold: Hold) -> Result<()> {
        self.data.put(HOLDS, &(hold.repository.clone(), hold.experiment), &hold)
    }

    fn place_again(&self, jobs: Vec<JobId>) -> Result<()> {
        for id in jobs {
            let job = self.data.require(JOBS, &id)?;
            if self.holder_of(&job)? != job.held_by {
                self.save(&job)?;
            }
        }
        Ok(())
    }
}

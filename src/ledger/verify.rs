//! Checks that every row can be read, and that all that one row refers to is there.

use std::ops::ControlFlow;

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;

use super::artifacts::current_job;
use super::catalogue::{check_card, check_sizes, check_spread};
use crate::model::{Digest, JobState, Outcome};
use crate::store::tables::experiments::{EXPERIMENTS, HELD_JOBS};
use crate::store::tables::*;
use crate::store::{Reader, Snapshot, Span, Table};

const MOST_PROBLEMS: usize = 100;

#[derive(Default, serde::Serialize)]
pub struct Verification {
    pub rows: u64,
    pub problems: Vec<String>,
}

impl Verification {
    fn table<K, V: DeserializeOwned>(&mut self, data: &Snapshot, table: Table<K, V>, check: impl Fn(V) -> Result<()>) {
        let mut problems = Vec::new();
        let read = data.each(table, &Span::all(), |row| {
            self.rows += 1;
            problems.extend(check(row).err());
            Ok(if problems.len() < MOST_PROBLEMS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        });
        self.problems
            .extend(problems.into_iter().chain(read.err()).map(|problem| format!("{}: {problem:#}", table.name)));
    }
}

pub fn verify(data: &Snapshot) -> Verification {
    let mut report = Verification::default();
    let job = |id| data.require(JOBS, &id);
    let is_open = |id| job(id).and_then(|job| require(job.is_open(), "lists an ended job"));
    report.table(data, JOBS, |job| {
        let (id, order) = (job.id, &job.order);
        let is_scheduled = match job.state {
            JobState::Queued if job.held_by.is_some() && job.reserved_by.is_none() => data.contains(HELD_JOBS, &id)?,
            JobState::Queued if job.reserved_by.is_none() => data.contains(READY, &Ready::of(&job).key())?,
            JobState::Queued => data.contains(PARKED, &(job.reserved_by, Default::default(), id))?,
            JobState::Deferred { until, .. } => data.contains(PARKED, &(job.reserved_by, until, id))?,
            JobState::Running { .. } => data.contains(RUNNING, &id)?,
            _ => true,
        };
        ensure!(is_scheduled, "job {id} is open, but no worker would find it");
        ensure!(
            job.is_open() == (data.get(OPEN_JOBS, &order.identity())? == Some(id)),
            "job {id} disagrees with the open jobs"
        );
        for result in data.all(INVOCATIONS, &Span::under(&id))?.iter().filter_map(|row| row.result) {
            ensure!(data.contains(RESULT_USES, &(result, id))?, "job {id} has a row whose result could be pruned");
        }
        job.decision().map_or(Ok(()), |decision| data.require(ASSESSMENTS, &decision.assessment).map(drop))
    });
    report.table(data, OPEN_JOBS, is_open);
    report.table(data, HELD_JOBS, is_open);
    report.table(data, READY, |ready| is_open(ready.job));
    report.table(data, PARKED, |parked| is_open(parked.job));
    report.table(data, RUNNING, |running| is_open(running.job));
    report.table(data, INVOCATIONS, |row| {
        row.result.map_or(Ok(()), |id| require(data.contains(RESULTS, &id)?, "a result is missing"))
    });
    report.table(data, RESULTS, |result| {
        result.run.outline.map_or(Ok(()), |it| require(data.contains(OUTLINES, &it)?, "an outline is missing"))
    });
    report.table(data, OUTLINES, |outline| {
        require(data.contains(OUTLINES, &Digest::of_value(&outline))?, "one does not match its hash")
    });
    report.table(data, REUSABLE, |run| {
        let result = data.require(RESULTS, &run.id)?;
        require(result.run == run && result.outcome() == Outcome::Ok, "offers a result that is not whole")
    });
    report.table(data, ARTIFACTS, |artifact| {
        require(job(artifact.job)?.decision().is_some(), "names a job without a verdict")
    });
    report.table(data, HISTORY, |id| {
        let current = current_job(data, job(id)?.order.artifact())?;
        require(current.is_none_or(|current| current.id != id), "would prune a current verdict")
    });
    report.table(data, RESCANS, |artifact| job(artifact.job).map(drop));
    report.table(data, SUBJECTS, |id| job(id).map(drop));
    report.table(data, ARTIFACT_JOBS, |id| job(id).map(drop));
    report.table(data, RESULT_USES, |id| job(id).map(drop));
    report.table(data, WAIVERS, |_| Ok(()));
    report.table(data, WAIVER_EVENTS, |_| Ok(()));
    report.table(data, CHANGES, |_| Ok(()));
    report.table(data, EXPERIMENTS, |experiment| super::experiment::audit(data, &experiment).map(drop));
    report.table(data, CARDS, |card| check_card(data, &card));
    report.table(data, SPREADS, |spread| check_spread(data, &spread));
    report.problems.extend(check_sizes(data).err().map(|problem| format!("catalogue: {problem:#}")));
    report
}

fn require(holds: bool, problem: &'static str) -> Result<()> {
    ensure!(holds, problem);
    Ok(())
}

//! Checks that every row can be read, and that all that one row refers to is there.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;

use super::artifacts::current_job;
use super::catalogue::{check_card, check_sizes, check_spread};
use crate::model::{Card, Digest, Job, JobId, JobState, Outcome, Run, ScanResult};
use crate::store::tables::experiments::{EXPERIMENTS, HELD_JOBS};
use crate::store::tables::{self, *};
use crate::store::{Key, Reader, Snapshot, Span, Table};

const MOST_PROBLEMS_IN_A_TABLE: usize = 100;

#[derive(Default, serde::Serialize)]
pub struct Verification {
    pub rows: u64,
    /// How many rows each table has, if all of them can be read.
    pub tables: BTreeMap<&'static str, u64>,
    pub problems: Vec<String>,
}

pub fn verify(data: &Snapshot) -> Verification {
    let (mut report, of_references) = std::thread::scope(|scope| {
        let references = scope.spawn(|| [check_queue(data), check_verdicts(data)].concat());
        let mut report = decode_every_table(data);
        report.problems.extend(check_results(data));
        (report, references.join().expect("a check only reads"))
    });
    report.problems.extend(of_references);
    report.problems.sort();
    report.problems.dedup();
    report
}

fn describe(subject: &str, problem: &anyhow::Error) -> String {
    format!("{subject}: {problem:#}")
}

fn decode_every_table(data: &Snapshot) -> Verification {
    let mut report = Verification::default();
    for table in tables::all() {
        match data.decode_every_row(table) {
            Ok(rows) => _ = report.tables.insert(table.name, rows),
            Err(problem) => report.problems.push(describe(table.name, &problem)),
        }
    }
    report.rows = report.tables.values().sum();
    report.problems.extend(check_names(data).err().map(|problem| describe("tables", &problem)));
    report
}

fn check_names(data: &Snapshot) -> Result<()> {
    for name in data.table_names()? {
        ensure!(tables::all().any(|table| table.name == name), "`{name}` is none of Tidewaiter's");
    }
    Ok(())
}

fn check_each<K, V: DeserializeOwned>(
    data: &Snapshot,
    table: Table<K, V>,
    check: impl Fn(V) -> Result<()>,
) -> Vec<String> {
    let mut problems = Vec::new();
    let read = data.each(table, &Span::all(), |row| {
        problems.extend(check(row).err());
        Ok(if problems.len() < MOST_PROBLEMS_IN_A_TABLE { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    });
    problems.into_iter().chain(read.err()).map(|problem| describe(table.name, &problem)).collect()
}

fn has<K: Key, V>(data: &Snapshot, table: Table<K, V>, key: &K) -> Result<()> {
    ensure!(data.contains(table, key)?, "a row that it needs in `{}` is missing", table.name);
    Ok(())
}

fn check_queue(data: &Snapshot) -> Vec<String> {
    let is_open = |id| {
        ensure!(data.require(JOBS, &id)?.is_open(), "lists an ended job");
        Ok(())
    };
    [
        check_each(data, JOBS, |job| check_job(data, &job)),
        check_each(data, OPEN_JOBS, is_open),
        check_each(data, HELD_JOBS, is_open),
        check_each(data, READY, |ready| is_open(ready.job)),
        check_each(data, PARKED, |parked| is_open(parked.job)),
        check_each(data, RUNNING, |running| is_open(running.job)),
        check_each(data, ARTIFACT_JOBS, |id| has(data, JOBS, &id)),
    ]
    .concat()
}

fn check_job(data: &Snapshot, job: &Job) -> Result<()> {
    let id = job.id;
    let is_scheduled = match job.state {
        JobState::Queued if job.reserved_by.is_some() => {
            data.contains(PARKED, &(job.reserved_by, Default::default(), id))?
        }
        JobState::Queued if job.held_by.is_some() => data.contains(HELD_JOBS, &id)?,
        JobState::Queued => data.contains(READY, &Ready::of(job).key())?,
        JobState::Deferred { until, .. } => data.contains(PARKED, &(job.reserved_by, until, id))?,
        JobState::Running { .. } => data.contains(RUNNING, &id)?,
        _ => true,
    };
    ensure!(is_scheduled, "job {id} is open, but no worker would find it");
    let is_listed_as_open = data.get(OPEN_JOBS, &job.order.identity())? == Some(id);
    ensure!(job.is_open() == is_listed_as_open, "job {id} disagrees with the open jobs");
    for result in data.all(INVOCATIONS, &Span::under(&id))?.iter().filter_map(|row| row.result) {
        ensure!(data.contains(RESULTS, &result)?, "job {id} has a row whose result is missing");
        ensure!(data.contains(RESULT_USES, &(result, id))?, "job {id} has a row whose result could be pruned");
    }
    let Some(decision) = job.decision() else { return Ok(()) };
    has(data, ASSESSMENTS, &decision.assessment)?;
    has(data, ASSESSMENT_USES, &(decision.assessment, id))
}

fn check_results(data: &Snapshot) -> Vec<String> {
    let has_its_outline = |ScanResult { run, .. }: ScanResult| {
        let Some(outline) = run.outline else { return Ok(()) };
        has(data, OUTLINES, &outline).and(has(data, OUTLINE_USES, &(outline, run.id)))
    };
    let is_whole = |run: Run| {
        let result = data.require(RESULTS, &run.id)?;
        ensure!(result.run == run && result.outcome() == Outcome::Ok, "offers a result that is not whole");
        Ok(())
    };
    [
        check_each(data, RESULTS, has_its_outline),
        check_each(data, REUSABLE, is_whole),
        check_each(data, RESULT_USES, |id| has(data, JOBS, &id)),
        check_each(data, OUTLINES, |outline| {
            ensure!(data.contains(OUTLINES, &Digest::of_value(&outline))?, "one does not match its hash");
            Ok(())
        }),
    ]
    .concat()
}

fn check_verdicts(data: &Snapshot) -> Vec<String> {
    let has_a_verdict = |artifact: Artifact| {
        ensure!(data.require(JOBS, &artifact.job)?.decision().is_some(), "names a job without a verdict");
        Ok(())
    };
    let is_replaced = |id: JobId| {
        let current = current_job(data, data.require(JOBS, &id)?.order.artifact())?;
        ensure!(current.is_none_or(|current| current.id != id), "would prune a current verdict");
        Ok(())
    };
    let has_its_report =
        |card: &Card| has(data, REPORTS, &card.basis).and(has(data, REPORT_USES, &(card.basis, card.order.artifact())));
    [
        check_each(data, ARTIFACTS, has_a_verdict),
        check_each(data, HISTORY, is_replaced),
        check_each(data, RESCANS, |artifact| has(data, JOBS, &artifact.job)),
        check_each(data, SUBJECTS, |id| has(data, JOBS, &id)),
        check_each(data, EXPERIMENTS, |experiment| super::experiment::audit(data, &experiment).map(drop)),
        check_each(data, CARDS, |card| check_card(data, &card).and(has_its_report(&card))),
        check_each(data, SPREADS, |spread| check_spread(data, &spread)),
        check_sizes(data).err().iter().map(|problem| describe("catalogue", problem)).collect(),
    ]
    .concat()
}

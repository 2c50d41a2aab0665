//! Lists of jobs, a page at a time. Each comes with the length of the whole list.

use std::ops::Range;

use anyhow::Result;

use super::slice;
use crate::model::{Digest, Job, JobId};
use crate::store::tables::experiments::HELD_JOBS;
use crate::store::tables::{ARTIFACT_JOBS, JOBS, PARKED, READY, RUNNING};
use crate::store::{Reader, Span};

/// Newest first.
pub fn all(data: &impl Reader, rows: Range<usize>) -> Result<(Vec<Job>, usize)> {
    Ok((slice(data, JOBS, &Span::all().backwards(), rows)?, data.count(JOBS)? as usize))
}

/// The running ones, then the queued ones by lane, then those that wait for a later time or for an experiment.
pub fn open(data: &impl Reader, rows: Range<usize>) -> Result<(Vec<Job>, usize)> {
    let (mut ids, mut total) = (Vec::new(), 0);
    let mut rows_among = |count: u64| {
        let here = rows.start.saturating_sub(total)..rows.end.saturating_sub(total);
        total += count as usize;
        here
    };
    ids.extend(slice(data, RUNNING, &Span::all(), rows_among(data.count(RUNNING)?))?.iter().map(|it| it.job));
    ids.extend(slice(data, READY, &Span::all(), rows_among(data.count(READY)?))?.iter().map(|it| it.job));
    ids.extend(slice(data, PARKED, &Span::all(), rows_among(data.count(PARKED)?))?.iter().map(|it| it.job));
    ids.extend(slice(data, HELD_JOBS, &Span::all(), rows_among(data.count(HELD_JOBS)?))?);
    Ok((with_ids(data, &ids)?, total))
}

/// Newest first.
pub fn of_artifact(data: &impl Reader, artifact: Digest, most: usize) -> Result<Vec<Job>> {
    with_ids(data, &data.list(ARTIFACT_JOBS, &Span::under(&artifact).backwards(), most)?)
}

fn with_ids(data: &impl Reader, ids: &[JobId]) -> Result<Vec<Job>> {
    ids.iter().map(|id| data.require(JOBS, id)).collect()
}

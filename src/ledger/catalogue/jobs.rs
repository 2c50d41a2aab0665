//! Lists of jobs, a page at a time. Each comes with the length of the whole list.

use std::ops::Range;

use anyhow::Result;

use super::slice;
use crate::model::{Digest, Job, JobId};
use crate::store::tables::{ARTIFACT_JOBS, JOBS, PARKED, READY, RUNNING};
use crate::store::{Reader, Span};

/// Newest first.
pub fn all(data: &impl Reader, rows: Range<usize>) -> Result<(Vec<Job>, usize)> {
    Ok((slice(data, JOBS, &Span::all().backwards(), rows)?, data.count(JOBS)? as usize))
}

/// The running ones, then the queued ones by lane, then those that wait for a later time.
pub fn open(data: &impl Reader, rows: Range<usize>) -> Result<(Vec<Job>, usize)> {
    let (running, ready) = (data.count(RUNNING)? as usize, data.count(READY)? as usize);
    let after = |earlier: usize| rows.start.saturating_sub(earlier)..rows.end.saturating_sub(earlier);
    let mut ids: Vec<_> = slice(data, RUNNING, &Span::all(), after(0))?.iter().map(|it| it.job).collect();
    ids.extend(slice(data, READY, &Span::all(), after(running))?.iter().map(|it| it.job));
    ids.extend(slice(data, PARKED, &Span::all(), after(running + ready))?.iter().map(|it| it.job));
    Ok((with_ids(data, &ids)?, running + ready + data.count(PARKED)? as usize))
}

/// Newest first.
pub fn of_artifact(data: &impl Reader, artifact: Digest, most: usize) -> Result<Vec<Job>> {
    with_ids(data, &data.list(ARTIFACT_JOBS, &Span::under(&artifact).backwards(), most)?)
}

fn with_ids(data: &impl Reader, ids: &[JobId]) -> Result<Vec<Job>> {
    ids.iter().map(|id| data.require(JOBS, id)).collect()
}

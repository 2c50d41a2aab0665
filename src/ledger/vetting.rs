//! Checks what a fleet's worker has sent, so that it cannot leave the data file at odds with itself.
//!
//! Whether a finding is true, or missing, only the worker knows.

use anyhow::Result;

use super::rows::reusable_key;
use crate::model::{Digest, Invocation, JobId, Order, Outcome, ScanResult, Source};
use crate::queue::{Ending, Record};
use crate::store::Reader;
use crate::store::tables::{RESULTS, REUSABLE};

/// Each row that ran cites a result that came with it, each result is cited, and its outline came too.
pub fn is_coherent(record: &Record, job: JobId) -> bool {
    let outline = record.outline.as_ref().map(Digest::of_value);
    let cites = |row: &Invocation, result: &ScanResult| {
        (row.source, row.result, &row.key, row.outcome)
            == (Source::Ran, Some(result.run.id), &result.run.key, result.outcome())
    };
    let is_backed = |row: &Invocation| match (row.source, row.result) {
        (Source::Ran, Some(_)) => record.results.iter().any(|result| cites(row, result)),
        (Source::Ran, None) => row.outcome == Outcome::Error,
        (Source::Reused, Some(_)) => row.outcome == Outcome::Ok,
        _ => false,
    };
    record.rows.iter().all(is_backed)
        && record.results.iter().all(|result| {
            result.run.job == job
                && (result.run.outline.is_none() || result.run.outline == outline)
                && record.rows.iter().any(|row| cites(row, result))
        })
}

/// Each row is from a scanner that was asked, and what it reuses answers the same question.
pub fn answers(data: &impl Reader, record: &Record, order: &Order) -> Result<bool> {
    for row in &record.rows {
        if !order.scanners.contains(&row.key.scanner) || (row.source == Source::Reused && !may_reuse(data, row)?) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A result that has been pruned is not the worker's fault, and is found out when the row is recorded.
fn may_reuse(data: &impl Reader, row: &Invocation) -> Result<bool> {
    let (Some(key), Some(id)) = (reusable_key(&row.key), row.result) else { return Ok(false) };
    let is_the_latest = data.get(REUSABLE, &key)?.is_some_and(|run| run.id == id);
    Ok(is_the_latest || data.get(RESULTS, &id)?.is_none_or(|it| it.run.key == row.key && it.outcome() == Outcome::Ok))
}

/// A subject without parts would count as scanned by every scanner.
pub fn is_plausible(ending: &Ending) -> bool {
    !matches!(ending, Ending::Scanned(subject) if subject.parts.is_empty())
}

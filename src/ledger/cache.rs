//! What is cached, from which run, for which names, and what it has saved.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use anyhow::{Result, ensure};

use crate::model::{Digest, Moment, Run, ScanResult};
use crate::store::tables::{ARTIFACTS, COUNTERS, Counter, HISTORY, JOBS, RESULT_USES, RESULTS, REUSABLE, SUBJECTS};
use crate::store::{Key, Reader, Span};

/// A base layer may be in any number of jobs; its newest ones name it well enough.
pub const MOST_USES_LOOKED_AT: usize = 1000;
const FEWEST_DIGITS: usize = 8;

#[derive(serde::Serialize)]
pub struct Totals {
    pub results: u64,
    pub reusable_results: u64,
    pub oldest_result: Option<Moment>,
    pub newest_result: Option<Moment>,
    pub artifacts: u64,
    pub history_jobs: u64,
    pub runs: u64,
    pub reuses: u64,
    pub bytes_read: u64,
    pub bytes_saved: u64,
}

pub struct Entry {
    pub result: ScanResult,
    pub names: BTreeSet<String>,
}

pub fn totals(data: &impl Reader) -> Result<Totals> {
    let count = |counter| anyhow::Ok(data.get(COUNTERS, &counter)?.unwrap_or(0));
    // A result may be huge, and its key begins with its time.
    let made_at = |span: Span| {
        let key = data.first_key(RESULTS, &span)?;
        anyhow::Ok(key.and_then(|key| key.first_chunk().copied()).map(|time| Moment(u64::from_be_bytes(time))))
    };
    Ok(Totals {
        results: data.count(RESULTS)?,
        reusable_results: data.count(REUSABLE)?,
        oldest_result: made_at(Span::all())?,
        newest_result: made_at(Span::all().backwards())?,
        artifacts: data.count(ARTIFACTS)?,
        history_jobs: data.count(HISTORY)?,
        runs: count(Counter::Runs)?,
        reuses: count(Counter::Reuses)?,
        bytes_read: count(Counter::BytesRead)?,
        bytes_saved: count(Counter::BytesSaved)?,
    })
}

fn entry(data: &impl Reader, result: ScanResult, most_uses: usize) -> Result<Entry> {
    let jobs = data.list(RESULT_USES, &Span::under(&result.run.id).backwards(), most_uses)?;
    let names = jobs.iter().map(|job| Ok(data.require(JOBS, job)?.order.target.to_string())).collect::<Result<_>>()?;
    Ok(Entry { result, names })
}

/// The reusable results, newest first.
pub fn newest(data: &impl Reader, most: usize, most_uses: usize) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    data.each(RESULTS, &Span::all().backwards(), |result| {
        let latest =
            super::rows::reusable_key(&result.run.key).map(|key| data.get(REUSABLE, &key)).transpose()?.flatten();
        if entries.len() < most && latest.is_some_and(|latest| latest.id == result.run.id) {
            entries.push(entry(data, result, most_uses)?);
        }
        Ok(if entries.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    })?;
    Ok(entries)
}

/// The first bytes of a digest.
pub struct Prefix(pub Vec<u8>);

impl Key for Prefix {
    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.extend(&self.0);
    }
}

impl std::str::FromStr for Prefix {
    type Err = anyhow::Error;

    fn from_str(typed: &str) -> Result<Self> {
        let typed = typed.trim().to_ascii_lowercase();
        let digits = typed.trim_start_matches("sha256:").as_bytes();
        ensure!(
            (FEWEST_DIGITS..=64).contains(&digits.len()) && digits.iter().all(u8::is_ascii_hexdigit),
            "a digest is {FEWEST_DIGITS} to 64 hexadecimal digits, with or without `sha256:`"
        );
        Ok(Self(hex::decode(&digits[..digits.len() / 2 * 2])?))
    }
}

pub fn with_digest(data: &impl Reader, prefix: &Prefix, most_uses: usize) -> Result<Vec<Entry>> {
    results_for(data, prefix)?.into_iter().map(|result| entry(data, result, most_uses)).collect()
}

/// The reusable results for a blob, or for all the blobs of an image.
pub fn results_for(data: &impl Reader, prefix: &Prefix) -> Result<Vec<ScanResult>> {
    let mut runs: Vec<Run> = data.all(REUSABLE, &Span::under(prefix))?;
    if runs.is_empty()
        && let Some(id) = data.first(SUBJECTS, &Span::under(prefix).backwards())?
    {
        let job = data.require(JOBS, &id)?;
        let blobs: BTreeSet<Digest> =
            job.decision().iter().flat_map(|it| &it.subject.parts).filter_map(|part| part.input.digest).collect();
        for blob in blobs {
            runs.extend(data.all(REUSABLE, &Span::under(&blob))?);
        }
    }
    runs.iter().map(|run| data.require(RESULTS, &run.id)).collect()
}

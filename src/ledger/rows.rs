//! A job's rows and the results behind them.

use std::borrow::Cow;

use anyhow::Result;

use super::Books;
use super::jobs::held_under;
use crate::model::{
    Digest, Invocation, Job, JobId, KeyCheck, KeyOutcome, LeaseToken, Outcome, ResultId, ReuseKey, ScanResult, Source,
};
use crate::queue::Record;
use crate::store::tables::{
    COUNTERS, Counter, INVOCATIONS, KEY_CHECKS, OUTLINE_USES, OUTLINES, RESULT_USES, RESULTS, REUSABLE, UNUSED_RESULTS,
};
use crate::store::{Reader, Span};

/// None for what is never reused.
pub fn reusable_key(key: &ReuseKey) -> Option<(Digest, Digest)> {
    Some((key.content()?, Digest::of_value(key)))
}

/// Only a whole answer is offered for reuse.
pub fn offered_under(result: &ScanResult) -> Option<(Digest, Digest)> {
    reusable_key(&result.run.key).filter(|_| result.outcome() == Outcome::Ok)
}

/// The fingerprint is no part of it, so a row from before an upgrade is replaced, not kept beside the new one.
fn row_key(job: JobId, row: &Invocation) -> (JobId, Digest, bool) {
    (job, Digest::of_value(&(&row.key.scanner, row.key.part())), row.source == Source::Carried)
}

fn reused(record: &Record) -> impl Iterator<Item = &Invocation> {
    record.rows.iter().filter(|row| row.source == Source::Reused)
}

/// The job that the record goes to. None if the lease is lost, or a result that it reuses is gone.
pub fn job_to_take(data: &impl Reader, token: LeaseToken, record: &Record) -> Result<Option<Job>> {
    for result in reused(record).filter_map(|row| row.result) {
        if !data.contains(RESULTS, &result)? {
            return Ok(None);
        }
    }
    held_under(data, token)
}

impl Books<'_> {
    pub fn record(&self, token: LeaseToken, record: &Record) -> Result<bool> {
        let Some(job) = job_to_take(self.data, token, record)? else { return Ok(false) };
        self.count_work(record)?;
        record.results.iter().try_for_each(|result| self.put_result(result, record))?;
        record.rows.iter().try_for_each(|row| self.put_row(job.id, row))?;
        if job.deaths > 0 && record.rows.iter().any(|row| row.result.is_some()) {
            self.save(&Job { deaths: 0, ..job })?;
        }
        Ok(true)
    }

    /// For a record that may come twice. One lease writes no row twice with the same content.
    pub fn has_recorded(&self, job: JobId, record: &Record) -> Result<bool> {
        if let Some(result) = record.results.first() {
            return self.data.contains(RESULTS, &result.run.id);
        }
        for row in &record.rows {
            if self.data.get(INVOCATIONS, &row_key(job, row))?.as_ref() != Some(row) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The record is too late for its job, but its whole answers need not be found again.
    pub fn keep_for_reuse(&self, record: &Record) -> Result<()> {
        for result in record.results.iter().filter(|result| offered_under(result).is_some()) {
            if !self.data.contains(RESULTS, &result.run.id)? {
                self.put_result(result, record)?;
                self.data.put(UNUSED_RESULTS, &result.run.id, &result.run.id)?;
            }
        }
        Ok(())
    }

    /// The rows of a record are about one input, which is read once for all of them or not at all.
    fn count_work(&self, record: &Record) -> Result<()> {
        let add = |counter, amount: u64| self.data.add(COUNTERS, &counter, amount.cast_signed()).map(drop);
        add(Counter::Runs, record.results.len() as u64)?;
        add(Counter::Reuses, reused(record).count() as u64)?;
        match (record.results.first(), reused(record).find_map(|row| reusable_key(&row.key))) {
            (Some(result), _) => add(Counter::BytesRead, result.run.input_bytes),
            (None, Some(key)) => {
                add(Counter::BytesSaved, self.data.get(REUSABLE, &key)?.map_or(0, |run| run.input_bytes))
            }
            (None, None) => Ok(()),
        }
    }

    fn put_result(&self, result: &ScanResult, record: &Record) -> Result<()> {
        let run = &result.run;
        self.data.put(RESULTS, &run.id, &*self.with_earlier_key_checks(result)?)?;
        if let (Some(digest), Some(outline)) = (run.outline, &record.outline) {
            self.data.put(OUTLINE_USES, &(digest, run.id), &run.id)?;
            if !self.data.contains(OUTLINES, &digest)? {
                self.data.put(OUTLINES, &digest, outline)?;
            }
        }
        offered_under(result).map_or(Ok(()), |key| self.data.put(REUSABLE, &key, run))
    }

    /// A result is stored with what was known of its keys before, so that its verdict rests on it alone.
    fn with_earlier_key_checks<'a>(&self, result: &'a ScanResult) -> Result<Cow<'a, ScanResult>> {
        let mut whole = Cow::Borrowed(result);
        for (finding, check) in result.key_checks.iter().filter(|(_, it)| it.current.outcome != KeyOutcome::NotChecked)
        {
            let check = self.data.get(KEY_CHECKS, finding)?.into_iter().fold(check.clone(), KeyCheck::following);
            self.data.put(KEY_CHECKS, finding, &check)?;
            whole.to_mut().key_checks.insert(finding.clone(), check);
        }
        Ok(whole)
    }

    pub fn put_row(&self, job: JobId, row: &Invocation) -> Result<()> {
        let key = row_key(job, row);
        if let Some(replaced) = self.data.get(INVOCATIONS, &key)?.and_then(|replaced| replaced.result) {
            self.stop_using(replaced, job)?;
        }
        row.result.map_or(Ok(()), |result| self.data.put(RESULT_USES, &(result, job), &job))?;
        self.data.put(INVOCATIONS, &key, row)
    }

    fn stop_using(&self, result: ResultId, job: JobId) -> Result<()> {
        self.data.remove(RESULT_USES, &(result, job))?;
        if self.data.first(RESULT_USES, &Span::under(&result))?.is_none() {
            self.data.put(UNUSED_RESULTS, &result, &result)?;
        }
        Ok(())
    }

    /// Gives the rows that are left.
    pub fn remove_rows(&self, job: JobId, is_unwanted: impl Fn(&Invocation) -> bool) -> Result<Vec<Invocation>> {
        let (unwanted, kept): (Vec<_>, _) =
            self.data.all(INVOCATIONS, &Span::under(&job))?.into_iter().partition(is_unwanted);
        for row in unwanted {
            row.result.map_or(Ok(()), |result| self.stop_using(result, job))?;
            self.data.remove(INVOCATIONS, &row_key(job, &row))?;
        }
        Ok(kept)
    }
}

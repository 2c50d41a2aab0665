//! Ends a lease. For a finished job, folds its rows into a verdict in the same transaction.

use anyhow::Result;

use super::Books;
use super::artifacts::{current_job, latest_job_about};
use super::jobs::held_under;
use crate::model::{
    Assessment, Code, Decision, Digest, Gap, Invocation, Job, JobState, LeaseToken, Matches, Outcome, Source, State,
    Subject, Verdict,
};
use crate::queue::Ending;
use crate::store::tables::{ASSESSMENTS, INVOCATIONS};
use crate::store::{Reader, Span};

impl Books<'_> {
    pub fn finish(&self, token: LeaseToken, ending: Ending) -> Result<Option<Verdict>> {
        let Some(mut job) = held_under(self.data, token)? else { return Ok(None) };
        job.state = match ending {
            // Whoever submitted it again may mean newer bytes. If they are the same, every row stands.
            _ if job.resubmitted && !matches!(ending, Ending::Deferred { .. }) => JobState::Queued,
            Ending::Scanned(subject) => return self.fold(job, Ok(subject)).map(Some),
            Ending::Failed(gap) => return self.fold(job, Err(gap)).map(Some),
            Ending::Rejected(reason) => JobState::Rejected { at: self.now, reason },
            Ending::Released => JobState::Queued,
            Ending::Deferred { until, reason, while_resolving } => {
                job.failed_resolves += u32::from(while_resolving);
                JobState::Deferred { until, reason }
            }
        };
        self.save(&job).map(|()| None)
    }

    pub fn fold(&self, mut job: Job, outcome: Result<Subject, Gap>) -> Result<Verdict> {
        let before = current_job(self.data, job.order.artifact())?;
        let earlier = before.as_ref().and_then(Job::decision);
        let (subject, failure) = match outcome {
            Ok(subject) => (subject, None),
            // With no word on what the target is now, what was known about it stands.
            Err(gap) => (earlier.map(|decision| decision.subject.clone()).unwrap_or_default(), Some(gap)),
        };
        let own = self.remove_rows(job.id, |row| row.result.is_none() || !is_about(row, &subject))?;
        let same_bytes = latest_job_about(self.data, subject.digest)?;
        self.carry_over(&job, &subject, &own, same_bytes.as_ref(), before.as_ref())?;
        let earlier_matches = self.earlier_matches(&subject, [&before, &same_bytes])?;

        // Judging fills in the assessment and the verdicts.
        let pending = Verdict { state: State::Quarantined, reasons: vec![Code::ScanPending] };
        job.state = JobState::Decided(Box::new(Decision {
            at: self.now,
            subject,
            ordinal: same_bytes.as_ref().and_then(Job::decision).map_or(0, |latest| latest.ordinal + 1),
            failure,
            assessment: Digest([0; 32]),
            own_verdict: pending.clone(),
            verdict: pending,
        }));
        let job = self.judge(job, earlier_matches)?;
        self.publish(&job, before.as_ref())?;
        self.save(&job)?;
        Ok(job.decision().expect("decided above").verdict.clone())
    }

    /// Bytes that were matched against the advisories once always are, so a narrow scan erases no vulnerability.
    fn earlier_matches(&self, subject: &Subject, jobs: [&Option<Job>; 2]) -> Result<Assessment> {
        let mut merged = Assessment::default();
        for decision in jobs
            .into_iter()
            .flatten()
            .filter_map(Job::decision)
            .filter(|decision| decision.subject.digest == subject.digest)
        {
            let earlier = self.data.require(ASSESSMENTS, &decision.assessment)?;
            // A directory may no longer have the packages that they were about.
            let standing = |matches| if subject.digest.is_some() { matches } else { Matches::default() };
            merged.vulnerabilities = merged.vulnerabilities.or(earlier.vulnerabilities.map(standing));
            merged.enrichments.extend(earlier.enrichments);
        }
        Ok(merged)
    }

    /// Takes over earlier answers about the same bytes where this job has no whole answer of its own.
    ///
    /// So neither a narrow scan nor a failing scanner erases a finding.
    fn carry_over(
        &self,
        job: &Job,
        subject: &Subject,
        own: &[Invocation],
        same_bytes: Option<&Job>,
        same_name: Option<&Job>,
    ) -> Result<()> {
        let rows_of = |id| self.data.all(INVOCATIONS, &Span::under(&id));
        let mut earlier = Vec::new();
        if let Some(same_bytes) = same_bytes {
            // What a service said about another name does not hold for this one.
            earlier.extend(rows_of(same_bytes.id)?.into_iter().filter(|row| row.key.input.is_some()));
        }
        if let Some(before) = same_name {
            let is_unchanged = before.decision().is_some_and(|decision| decision.subject.digest == subject.digest);
            earlier.extend(rows_of(before.id)?.into_iter().filter(|row| row.key.part().is_some() || is_unchanged));
        }
        // Of several answers to one question, the last one written stays: a whole one, and the newest.
        earlier.sort_by_key(|row| (row.outcome == Outcome::Ok, row.result));
        for row in earlier.into_iter().filter(|row| is_about(row, subject)) {
            let mine =
                own.iter().find(|mine| (&mine.key.scanner, mine.key.part()) == (&row.key.scanner, row.key.part()));
            // An outside tool may have been switched between single layers and the whole image.
            let supersedes = |other: &Invocation| {
                (&other.key.scanner, other.outcome) == (&row.key.scanner, Outcome::Ok)
                    && other.key.part().is_some() != row.key.part().is_some()
            };
            if mine.is_none() && own.iter().any(supersedes) {
                continue;
            }
            // A directory may have changed since, and has no digest to tell.
            let is_wanted = mine.is_none_or(|mine| {
                mine.outcome != Outcome::Ok && row.outcome == Outcome::Ok && subject.digest.is_some()
            });
            if is_wanted {
                self.put_row(job.id, &Invocation { source: Source::Carried, ..row })?;
            }
        }
        Ok(())
    }
}

fn is_about(row: &Invocation, subject: &Subject) -> bool {
    row.key.part().is_none_or(|input| subject.parts.iter().any(|part| part.input == *input))
}

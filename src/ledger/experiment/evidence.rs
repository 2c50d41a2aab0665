//! Copies what a reserved job found, in the transaction that ends the job.

use std::collections::BTreeMap;

use anyhow::Result;

use super::records;
use crate::experiment::{Blob, FoundInScan, Image, Scan, ScanOutcome};
use crate::ledger::{Books, Dossier, Row, Scope};
use crate::model::{
    Code, Decision, ExperimentId, ImageReference, Job, JobState, KeyOutcome, Repository, Source, Target, Version,
};
use crate::policy::attribution::{TooManyRows, attribute, placements};
use crate::store::Reader;
use crate::store::tables::experiments::EXPERIMENTS;

impl Books<'_> {
    /// It writes the one row and checks nothing, so no trouble of the experiment's can keep a job from ending.
    pub fn keep_evidence(&self, id: ExperimentId, job: &Job) -> Result<()> {
        let target = &job.order.target;
        let (Some(repository), Target::Image(ImageReference { version: Version::Digest(digest), .. })) =
            (Repository::of(target), target)
        else {
            return Ok(());
        };
        let mut scan = Scan::new(job.id, Image::key_of(&repository, *digest));
        match (&job.state, Dossier::of_job(self.data, job.id, Scope::Asked, self.now)?) {
            (JobState::Decided(decision), Some(dossier)) => copy(&dossier, decision, &mut scan),
            (JobState::Rejected { reason, .. }, _) => scan.fall_short(ScanOutcome::Incomplete, reason),
            _ => scan.fall_short(ScanOutcome::Incomplete, "its job was cancelled"),
        }
        match self.data.get(EXPERIMENTS, &id)? {
            Some(experiment) => records::put(self.data, &experiment, scan),
            None => Ok(()),
        }
    }
}

fn copy(dossier: &Dossier, decision: &Decision, scan: &mut Scan) {
    let subject = &decision.subject;
    if let Some(failure) = &decision.failure {
        // The subject is then an earlier job's, and so is every finding.
        let outcome = if dossier.job.failed_resolves > 0 { ScanOutcome::Interrupted } else { ScanOutcome::Incomplete };
        return scan.fall_short(outcome, &failure.reason);
    }
    scan.layers = placements(subject).map(|placement| placement.from_base.0).max().unwrap_or(0);
    let inputs: BTreeMap<_, _> = subject.parts.iter().map(|part| (Some(&part.input), part.size)).collect();
    for (input, size) in inputs.into_iter().chain([(None, 0)]) {
        let rows: Vec<_> = dossier.rows_about(input).filter(|row| row.invocation.source != Source::Carried).collect();
        rows.iter().for_each(|row| note_gaps(row, scan));
        // Scanners share one reading, so a blob was read here if any of them ran here.
        let answered = rows.iter().filter(|row| row.result.run.input_bytes > 0);
        let read_by = answered.max_by_key(|row| row.invocation.source == Source::Ran).map(|row| row.result.run.job);
        let digest = input.and_then(|input| input.digest);
        scan.blobs.extend(digest.zip(read_by).map(|(digest, read_by)| Blob { digest, size, read_by }));
    }
    if let Some(gap) = dossier.matching_gaps().find(|gap| gap.leaves_scan_unfinished()) {
        // The service fetches the advisories that a verdict has lacked.
        scan.fall_short(ScanOutcome::Interrupted, &gap.reason);
    }
    match findings(dossier, decision) {
        Ok(findings) => scan.findings = findings,
        Err(too_many) => scan.fall_short(ScanOutcome::Quarantined, &too_many.to_string()),
    }
}

fn note_gaps(row: &Row, scan: &mut Scan) {
    if let Some(gap) = row.result.gaps.iter().find(|gap| gap.leaves_scan_unfinished()) {
        // Only a service's errors are tried more than once.
        let outcome = if row.invocation.attempts > 1 { ScanOutcome::Interrupted } else { ScanOutcome::Incomplete };
        scan.fall_short(outcome, &gap.reason);
    }
}

fn findings(dossier: &Dossier, decision: &Decision) -> Result<Vec<FoundInScan>, TooManyRows> {
    let sightings = dossier.sightings().into_iter().filter(|sighting| !sighting.is_carried);
    let attribution = attribute(&decision.subject, sightings.map(|it| ((it.finding.id(), it.finding.code), it.layer)))?;
    let copied = attribution.into_iter().map(|((id, code), placements)| {
        let outcome = dossier.key_checks.get(&id).map_or(KeyOutcome::NotChecked, |check| check.current.outcome);
        let positions = placements.iter().map(|placement| placement.from_base.0).collect();
        FoundInScan { id, code, positions, key_check: (code == Code::SecretExposed).then_some(outcome) }
    });
    Ok(copied.collect())
}

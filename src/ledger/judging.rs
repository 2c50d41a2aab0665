//! Judges a decided job, at the fold and again at a review. It opens no artifact.

use std::collections::BTreeSet;

use anyhow::Result;

use super::artifacts::is_current;
use super::enrich::{feeds_in, with_places_for};
use super::{Books, Dossier, Ledger, Scope, catalogue};
use crate::advisory::Advisories;
use crate::model::{Assessment, Decision, Digest, Job, JobId, JobState, Moment};
use crate::store::tables::{ASSESSMENT_USES, ASSESSMENTS, JOBS, WANTED_FEEDS};
use crate::store::{Reader, Span};

/// Matches the packages if `assessment` has a place for that, and fills in the job's verdicts.
fn assess(
    data: &impl Reader,
    job: Job,
    assessment: Assessment,
    advisories: &Advisories,
    now: Moment,
) -> Result<Dossier> {
    let mut dossier = Dossier::assemble(data, job, Scope::Stored, assessment, now)?;
    if let Some(matches) = &mut dossier.assessment.vulnerabilities {
        let packages = dossier.installed.iter().map(|installed| &installed.package);
        *matches = advisories.matches(packages, &matches.findings);
    }
    dossier.enrich(advisories);
    dossier.read_waivers(data)?;
    let [own, stored] = [Scope::Asked, Scope::Stored].map(|scope| {
        dossier.scope = scope;
        dossier.weigh_findings();
        dossier.verdict()
    });
    let verdicts = own.zip(stored);
    if let (JobState::Decided(decision), Some(verdicts)) = (&mut dossier.job.state, verdicts) {
        (decision.own_verdict, decision.verdict) = verdicts;
        decision.assessment = Digest::of_value(&dossier.assessment);
    }
    Ok(dossier)
}

/// A decided job as it would be judged now.
pub(super) struct SecondLook {
    pub dossier: Dossier,
    earlier: Decision,
    pub differs: bool,
}

impl SecondLook {
    /// None if the job is not decided.
    pub fn at(data: &impl Reader, job: Job, advisories: &Advisories, now: Moment) -> Result<Option<Self>> {
        let Some(earlier) = job.decision().cloned() else { return Ok(None) };
        let dossier = assess(data, job, data.require(ASSESSMENTS, &earlier.assessment)?, advisories, now)?;
        let differs = dossier.job.decision() != Some(&earlier) || catalogue::is_behind(data, &dossier)?;
        Ok(Some(Self { dossier, earlier, differs }))
    }
}

impl Ledger {
    /// Gives how many of their verdicts changed.
    pub async fn review(&self, jobs: Vec<JobId>, now: Moment) -> Result<usize> {
        self.change(now, move |books| books.judge_again(&jobs)).await
    }

    /// Every feed that a verdict has ever lacked.
    pub fn wanted_feeds(&self) -> Result<BTreeSet<String>> {
        Ok(self.read()?.all(WANTED_FEEDS, &Span::all())?.into_iter().collect())
    }

    /// The feeds that these jobs' packages need.
    pub fn feeds_of(&self, jobs: &[JobId]) -> Result<BTreeSet<String>> {
        let (data, mut needed) = (self.read()?, BTreeSet::new());
        for id in jobs {
            let job = data.require(JOBS, id)?;
            let Some(decision) = job.decision() else { continue };
            for (scanner, feed, _) in feeds_in(&data.require(ASSESSMENTS, &decision.assessment)?) {
                if job.order.scanners.iter().any(|name| name == scanner) {
                    needed.insert(feed);
                }
            }
        }
        Ok(needed)
    }
}

impl Books<'_> {
    /// Gives the newly decided job its verdicts. What `earlier` had a place for is asked again.
    pub fn judge(&self, job: Job, earlier: Assessment) -> Result<Job> {
        let target = &job.order.target;
        let required = self.config.registry_policy(target).map(crate::scanner::named_by).unwrap_or_default();
        let assessment =
            with_places_for(&job.order, Assessment { policy: self.config.policy(target).clone(), required, ..earlier });
        let dossier = assess(self.data, job, assessment, &Advisories::open(self.data_dir), self.now)?;
        self.keep_assessment(&dossier.job, &dossier.assessment)?;
        self.catalogue(&dossier)?;
        Ok(dossier.job)
    }

    /// Gives how many current verdicts changed.
    pub fn judge_again(&self, jobs: &[JobId]) -> Result<usize> {
        let (advisories, mut changed) = (Advisories::open(self.data_dir), 0);
        for id in jobs {
            let Some(job) = self.data.get(JOBS, id)? else { continue };
            let look = SecondLook::at(self.data, job, &advisories, self.now)?;
            let Some(SecondLook { dossier, earlier, differs: true }) = look else { continue };
            self.drop_assessment(*id, earlier.assessment)?;
            self.keep_assessment(&dossier.job, &dossier.assessment)?;
            if is_current(self.data, &dossier.job)? {
                self.catalogue(&dossier)?;
                changed += usize::from(self.announce(&dossier.job, Some(&earlier))?);
            }
            self.save(&dossier.job)?;
        }
        Ok(changed)
    }

    fn keep_assessment(&self, job: &Job, assessment: &Assessment) -> Result<()> {
        let digest = job.decision().expect("only decided jobs are assessed").assessment;
        if !self.data.contains(ASSESSMENTS, &digest)? {
            self.data.put(ASSESSMENTS, &digest, assessment)?;
        }
        for (_, feed, _) in feeds_in(assessment).filter(|(_, _, is_missing)| *is_missing) {
            self.data.put(WANTED_FEEDS, &feed, &feed)?;
        }
        self.note_hold(job, &assessment.policy)?;
        self.data.put(ASSESSMENT_USES, &(digest, job.id), &job.id)
    }

    pub fn drop_assessment(&self, job: JobId, digest: Digest) -> Result<()> {
        self.data.remove(ASSESSMENT_USES, &(digest, job))?;
        if self.data.first(ASSESSMENT_USES, &Span::under(&digest))?.is_none() {
            self.data.remove(ASSESSMENTS, &digest)?;
        }
        Ok(())
    }
}

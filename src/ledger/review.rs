//! Judges decided jobs, at the fold and again whenever the advisories or the waivers change. It opens no artifact.

use std::collections::BTreeSet;

use anyhow::Result;

use super::enrich::{feeds_in, with_places_for};
use super::{Books, Dossier, Ledger, Scope, catalogue};
use crate::advisory::Advisories;
use crate::model::{Assessment, Decision, Digest, Job, JobId, JobState, Moment};
use crate::store::tables::{ARTIFACTS, ASSESSMENT_USES, ASSESSMENTS, COUNTERS, Counter, JOBS, REVIEWED, WANTED_FEEDS};
use crate::store::{Reader, Span};

const ARTIFACTS_PER_STEP: usize = 32;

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

/// None if nothing about it would change.
fn assess_again(
    data: &impl Reader,
    id: JobId,
    advisories: &Advisories,
    now: Moment,
) -> Result<Option<(Decision, Dossier)>> {
    let Some(before) = data.get(JOBS, &id)? else { return Ok(None) };
    let Some(decision) = before.decision().cloned() else { return Ok(None) };
    let dossier = assess(data, before, data.require(ASSESSMENTS, &decision.assessment)?, advisories, now)?;
    let has_changed = dossier.job.decision() != Some(&decision) || catalogue::is_behind(data, &dossier)?;
    Ok(has_changed.then_some((decision, dossier)))
}

impl Ledger {
    /// Brings every current verdict up to date, if the advisories or waivers have changed since that was last done.
    ///
    /// Gives how many verdicts changed. Cut short, it starts over next time.
    pub async fn review_if_stale(&self, now: Moment) -> Result<usize> {
        self.expire_waivers(now).await?;
        self.lift_holds(now).await?;
        let advisories = Advisories::open(self.data_dir());
        let edition = (advisories.edition(), self.read()?.get(COUNTERS, &Counter::WaiverEvents)?.unwrap_or(0));
        if self.read()?.get(REVIEWED, &())? == Some(edition) {
            return Ok(0);
        }
        // A fold that read the old advisories must be in before the verdicts are listed.
        self.change(now, |_| Ok(())).await?;
        let (mut rest, mut changed) = (Span::all(), 0);
        loop {
            // Most verdicts stay as they are, and finding that out holds up no writer.
            let (mut stale, data) = (Vec::new(), self.read()?);
            let artifacts = data.list(ARTIFACTS, &rest, ARTIFACTS_PER_STEP)?;
            let Some(last) = artifacts.last() else { break };
            rest = rest.after(&data.require(JOBS, &last.job)?.order.artifact());
            for artifact in artifacts {
                stale.extend(assess_again(&data, artifact.job, &advisories, now)?.map(|_| artifact.job));
            }
            drop(data);
            changed += self.review(stale, now).await?;
        }
        self.change(now, move |books| books.data.put(REVIEWED, &(), &edition)).await?;
        Ok(changed)
    }

    /// Gives how many of their verdicts changed.
    pub async fn review(&self, jobs: Vec<JobId>, now: Moment) -> Result<usize> {
        let review = |books: &Books<'_>| {
            let (advisories, mut changed) = (Advisories::open(books.data_dir), 0);
            for id in jobs {
                if let Some((earlier, dossier)) = assess_again(books.data, id, &advisories, books.now)? {
                    books.drop_assessment(id, earlier.assessment)?;
                    books.keep_assessment(&dossier.job, &dossier.assessment)?;
                    if books.is_current(&dossier.job)? {
                        books.catalogue(&dossier)?;
                        changed += usize::from(books.announce(&dossier.job, Some(&earlier))?);
                    }
                    books.save(&dossier.job)?;
                }
            }
            Ok(changed)
        };
        self.change(now, review).await
    }

    /// Every feed that a verdict has ever lacked.
    pub fn wanted_feeds(&self) -> Result<BTreeSet<String>> {
        Ok(self.read()?.all(WANTED_FEEDS, &Span::all())?.into_iter().collect())
    }

    /// The feeds that these jobs' packages need, and whether their verdicts lack any.
    pub fn feeds_of(&self, jobs: &[JobId]) -> Result<(BTreeSet<String>, bool)> {
        let (data, mut needed, mut lack_any) = (self.read()?, BTreeSet::new(), false);
        for id in jobs {
            let job = data.require(JOBS, id)?;
            let Some(decision) = job.decision() else { continue };
            for (scanner, feed, is_missing) in feeds_in(&data.require(ASSESSMENTS, &decision.assessment)?) {
                if job.order.scanners.iter().any(|name| name == scanner) {
                    needed.insert(feed);
                    lack_any |= is_missing;
                }
            }
        }
        Ok((needed, lack_any))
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

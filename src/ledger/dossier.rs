//! All that is known about one job, read from one snapshot, and the verdict that follows from it.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use crate::model::{
    Assessment, Finding, Gap, Input, Installed, Invocation, Job, JobId, KeyCheck, Moment, Outline, Part, Role,
    ScanResult, Severity, Subject, Verdict,
};
use crate::policy::excuses::Excuses;
use crate::policy::installed::{Listing, installed};
use crate::policy::licence;
use crate::policy::verdict::{self, Evidence};
use crate::scanner::{INVENTORY, KEYCHECK, VULNS};
use crate::store::tables::{ASSESSMENTS, INVOCATIONS, JOBS, OUTLINES, RESULTS, WAIVERS};
use crate::store::{Reader, Span};

/// Whose answers count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The scanners that the job asked for.
    Asked,
    /// Every scanner that has answered about these bytes.
    Stored,
}

pub struct Row {
    pub invocation: Invocation,
    pub result: ScanResult,
}

/// All but the job is empty until it is decided: a finding is never shown without the verdict that judged it.
pub struct Dossier {
    pub job: Job,
    pub scope: Scope,
    pub(super) read_at: Moment,
    /// Sorted by input.
    pub(super) rows: Vec<Row>,
    /// The config's, and those of the layers from the lowest one that holds anything of interest.
    pub outlines: HashMap<Input, Outline>,
    pub installed: Vec<Installed>,
    pub assessment: Assessment,
    licence_findings: Vec<Finding>,
    /// Stands in for the assessment's vulnerabilities, where weighing them raised any.
    pub(super) raised: Option<Vec<Finding>>,
    /// By the finding's id.
    pub key_checks: HashMap<String, KeyCheck>,
    pub excuses: Excuses,
}

impl Dossier {
    pub fn of_job(data: &impl Reader, id: JobId, scope: Scope, now: Moment) -> Result<Option<Self>> {
        let Some(job) = data.get(JOBS, &id)? else { return Ok(None) };
        let assessment = job.decision().map(|decision| data.require(ASSESSMENTS, &decision.assessment)).transpose()?;
        let mut dossier = Self::assemble(data, job, scope, assessment.unwrap_or_default(), now)?;
        dossier.weigh_findings();
        dossier.read_waivers(data)?;
        Ok(Some(dossier))
    }

    /// Its findings are still to be weighed, and its waivers to be read.
    pub(super) fn assemble(
        data: &impl Reader,
        job: Job,
        scope: Scope,
        assessment: Assessment,
        now: Moment,
    ) -> Result<Self> {
        let (rows, outlines, installed, licence_findings, key_checks, excuses) = Default::default();
        let mut dossier = Self {
            job,
            scope,
            read_at: now,
            rows,
            outlines,
            installed,
            assessment,
            licence_findings,
            raised: None,
            key_checks,
            excuses,
        };
        let Some(subject) = dossier.job.decision().map(|decision| decision.subject.clone()) else { return Ok(dossier) };
        for invocation in data.all(INVOCATIONS, &Span::under(&dossier.job.id))? {
            let scanner = &invocation.key.scanner;
            if let Some(id) = invocation.result.filter(|_| dossier.covers(scanner) || scanner == KEYCHECK) {
                dossier.rows.push(Row { invocation, result: data.require(RESULTS, &id)? });
            }
        }
        dossier.rows.sort_by_cached_key(|row| (row.invocation.key.part().cloned(), row.invocation.key.scanner.clone()));
        dossier.raise_live_keys();
        dossier.outlines = dossier.read_outlines(data, &subject)?;
        dossier.installed = dossier.stack_inventories(&subject);
        if let Some(publication) = subject.publication.as_ref().filter(|_| dossier.has_answer_from(INVENTORY)) {
            publication.add_to(&mut dossier.installed);
        }
        let packages = dossier.installed.iter().map(|installed| &installed.package);
        dossier.licence_findings = licence::findings(packages, &dossier.assessment.policy.licenses);
        dossier.drop_findings_of_deleted_packages(&subject);
        Ok(dossier)
    }

    /// Once the findings are known. It goes through them or through the waivers, whichever are fewer.
    pub(super) fn read_waivers(&mut self, data: &impl Reader) -> Result<()> {
        let spans = match self.findings().nth(data.count(WAIVERS)? as usize) {
            Some(_) => vec![Span::all()],
            None => self.findings().map(|(_, finding, _)| Span::under(&finding.id())).collect(),
        };
        let waivers = spans.iter().map(|span| data.all(WAIVERS, span)).collect::<Result<Vec<_>>>()?;
        self.excuses.add_waivers(waivers.into_iter().flatten(), &self.job.order.target, self.read_at);
        Ok(())
    }

    /// A key that is known to be live is critical, whichever scanners were asked.
    fn raise_live_keys(&mut self) {
        self.key_checks = self.rows.iter_mut().flat_map(|row| std::mem::take(&mut row.result.key_checks)).collect();
        if self.key_checks.is_empty() {
            return;
        }
        for finding in self.rows.iter_mut().flat_map(|row| &mut row.result.findings) {
            if self.key_checks.get(&finding.id()).is_some_and(|check| check.counts_as_live) {
                finding.severity = Severity::Critical;
            }
        }
    }

    fn read_outlines(&self, data: &impl Reader, subject: &Subject) -> Result<HashMap<Input, Outline>> {
        let (mut outlines, mut is_needed) = (HashMap::new(), false);
        for input in subject.parts.iter().map(|part| &part.input) {
            let results = || self.rows_about(Some(input)).map(|row| &row.result);
            is_needed |= input.role == Role::Layer
                && results().any(|result| !result.findings.is_empty() || !result.inventory.is_empty());
            let fullest =
                results().filter(|result| result.run.outline.is_some()).min_by_key(|result| result.gaps.len());
            if let Some(digest) = fullest.and_then(|result| result.run.outline)
                && (is_needed || input.role == Role::Config)
            {
                outlines.insert(input.clone(), data.require(OUTLINES, &digest)?);
            }
        }
        Ok(outlines)
    }

    fn stack_inventories(&self, subject: &Subject) -> Vec<Installed> {
        let listings = subject.parts.iter().map(|part| {
            let rows = self.rows_about(Some(&part.input)).filter(|row| row.invocation.key.scanner == INVENTORY);
            Listing {
                part,
                inventories: rows.map(|row| &row.result.inventory).collect(),
                outline: self.outlines.get(&part.input),
            }
        });
        installed(&listings.collect::<Vec<_>>())
    }

    pub fn covers(&self, scanner: &str) -> bool {
        self.scope == Scope::Stored || self.job.order.scanners.iter().any(|asked| asked == scanner)
    }

    /// None stands for the target's name, which network scanners ask about.
    pub fn rows_about<'a>(&'a self, input: Option<&'a Input>) -> impl Iterator<Item = &'a Row> {
        let first = self.rows.partition_point(|row| row.invocation.key.part() < input);
        let about = self.rows[first..].iter().take_while(move |row| row.invocation.key.part() == input);
        about.filter(|row| self.covers(&row.invocation.key.scanner))
    }

    /// Empty until it is decided.
    pub fn parts(&self) -> &[Part] {
        self.job.decision().map_or(&[], |decision| &decision.subject.parts)
    }

    /// What each scanner found, with the index of the part that it was reading, if any.
    pub fn findings(&self) -> impl Iterator<Item = (&str, &Finding, Option<usize>)> {
        let parts = self.parts().iter().enumerate().map(|(index, part)| (Some(index), Some(&part.input)));
        let of_rows = parts.chain([(None, None)]).flat_map(move |(part, input)| {
            self.rows_about(input).flat_map(move |row| {
                row.result.findings.iter().map(move |finding| (row.invocation.key.scanner.as_str(), finding, part))
            })
        });
        of_rows.chain(self.package_findings().map(|(scanner, finding)| (scanner as &str, finding, None)))
    }

    /// The findings about installed packages, each with its scanner.
    pub fn package_findings(&self) -> impl Iterator<Item = (&'static str, &Finding)> {
        let matched = self.assessment.vulnerabilities.as_ref().map(|matches| &matches.findings);
        let vulnerabilities = self.raised.as_ref().or(matched).into_iter().flatten().map(|finding| (VULNS, finding));
        let licences = self.licence_findings.iter().map(|finding| (INVENTORY, finding));
        vulnerabilities.chain(licences).filter(|(scanner, _)| self.covers(scanner))
    }

    pub fn matching_gaps(&self) -> impl Iterator<Item = &Gap> {
        let matches = self.assessment.vulnerabilities.iter().filter(|_| self.covers(VULNS));
        matches.flat_map(|matches| &matches.gaps).chain(self.enrichments().flat_map(|(_, list)| &list.gap))
    }

    pub fn has_answer_from(&self, scanner: &str) -> bool {
        let Some(decision) = self.job.decision() else { return false };
        if scanner == VULNS {
            return self.covers(VULNS) && self.assessment.vulnerabilities.is_some();
        }
        let has_row_for = |input| self.rows_about(input).any(|row| row.invocation.key.scanner == scanner);
        has_row_for(None)
            || self.enrichments().any(|(list, _)| list == scanner)
            || decision.subject.parts.iter().all(|part| has_row_for(Some(&part.input)))
    }

    /// Under the policy that it was decided with, and the excuses that hold now. None until it is decided.
    pub fn verdict(&self) -> Option<Verdict> {
        let (decision, policy) = (self.job.decision()?, &self.assessment.policy);
        let required: HashSet<_> = self
            .job
            .order
            .scanners
            .iter()
            .chain(self.assessment.required.iter().filter(|it| self.covers(it)))
            .collect();
        let results = || self.rows.iter().filter(|row| self.covers(&row.invocation.key.scanner)).map(|row| &row.result);
        let evidence = Evidence {
            findings: self.findings().map(|(_, finding, _)| finding).collect(),
            gaps: results()
                .flat_map(|result| &result.gaps)
                .chain(self.matching_gaps())
                .chain(&decision.failure)
                .collect(),
            is_pending: decision.failure.is_none() && !required.iter().all(|scanner| self.has_answer_from(scanner)),
            is_block_listed: verdict::is_block_listed(&self.job.order, &decision.subject, policy),
        };
        Some(self.weigh_age(verdict::judge(&evidence, policy, |finding| self.excuses.code_for(finding))))
    }
}

//! One target's report.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use serde::Serialize;

use super::findings::{FindingView, LayerName, path_in};
use super::job::JobView;
use super::packages::{self, PackageView};
use super::{Haystack, masked};
use crate::ledger::{Dossier, Row, Standing};
use crate::model::{
    Code, Digest, Gap, Job, JobId, JobState, Moment, Outcome, Part, Role, Source, State, Subject, Target, Verdict,
};
use crate::scanner::VULNS;

/// What `scan`, `why` and `wait` print.
#[derive(Default, Serialize)]
pub struct Reports {
    pub reports: Vec<Report>,
    pub errors: Vec<Rejection>,
    /// Of `scan --deps`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<Summary>,
}

#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub states: BTreeMap<State, usize>,
    pub errors: usize,
    /// Entries that are directories on this machine, and so were not scanned.
    pub directories: Vec<String>,
    /// Entries that were scanned inside the archive of another.
    pub bundled: Vec<String>,
}

/// A target that could not be scanned at all.
#[derive(Debug, Serialize)]
pub struct Rejection {
    pub target: String,
    pub error: String,
}

#[derive(Serialize)]
pub struct Report {
    pub target: String,
    /// Where it lies on this machine, if it does.
    #[serde(skip)]
    pub path: Option<PathBuf>,
    pub digest: Option<Digest>,
    pub verdict: Verdict,
    /// Of a package that came from a registry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<ReleaseView>,
    pub job: Option<JobId>,
    pub decided_at: Option<Moment>,
    /// A job that has been submitted since, and has given no verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub later_job: Option<JobView>,
    pub invocations: Vec<InvocationView>,
    pub findings: Vec<FindingView>,
    pub gaps: Vec<GapView>,
    pub layers: Vec<LayerView>,
    pub packages: Vec<PackageView>,
    #[serde(skip)]
    pub words_of_findings: Haystack,
    #[serde(skip)]
    pub words_of_packages: Haystack,
}

#[derive(Serialize)]
pub struct ReleaseView {
    pub purl: String,
    pub version: String,
    pub published_at: Option<Moment>,
    /// When its minimum age is met, if that is still to come.
    pub held_until: Option<Moment>,
}

#[derive(Serialize)]
pub struct InvocationView {
    pub scanner: String,
    pub input: Option<Digest>,
    pub role: Option<&'static str>,
    pub bytes: u64,
    pub source: Source,
    pub outcome: Outcome,
    pub attempts: u32,
    pub ran_in_job: JobId,
    pub ran_at: Moment,
    pub seconds: f64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct GapView {
    pub layer: Option<LayerName>,
    pub input: Option<Digest>,
    pub path: String,
    pub code: Code,
    pub reason: String,
    pub scanners: Vec<String>,
}

#[derive(Serialize)]
pub struct LayerView {
    #[serde(flatten)]
    pub name: LayerName,
    pub bytes: u64,
    pub created_by: Option<String>,
}

impl Rejection {
    pub fn new(target: &str, error: &str) -> Self {
        Self { target: masked(target), error: masked(error) }
    }
}

impl Reports {
    pub fn add(&mut self, outcome: Result<Report, Rejection>) {
        match outcome {
            Ok(report) => self.reports.push(report),
            Err(rejection) => self.errors.push(rejection),
        }
    }

    pub fn sum_up(&mut self, directories: BTreeSet<String>, bundled: BTreeSet<String>) {
        let states = State::ALL.into_iter().map(|state| (state, self.count(state))).collect();
        let [directories, bundled] = [directories, bundled].map(|names| names.iter().map(|it| masked(it)).collect());
        self.summary = Some(Summary { states, errors: self.errors.len(), directories, bundled });
    }

    pub fn count(&self, state: State) -> usize {
        self.reports.iter().filter(|report| report.verdict.state == state).count()
    }
}

impl Report {
    /// `target` is the name to show it under.
    pub fn of_job(target: &str, dossier: &Dossier) -> Result<Self, Rejection> {
        Ok(Self::brief_of_job(target, dossier)?.filled_from(dossier))
    }

    pub fn of_standing(target: &str, standing: &Standing) -> Result<Self, Rejection> {
        Ok(standing.decided.iter().fold(Self::brief_of_standing(target, standing)?, Self::filled_from))
    }

    fn filled_from(self, dossier: &Dossier) -> Self {
        Self { findings: FindingView::all(dossier), packages: packages::of(dossier), ..self }
    }

    /// Without the findings and packages, which take nearly all the time.
    fn brief_of_job(target: &str, dossier: &Dossier) -> Result<Self, Rejection> {
        let Some((decision, verdict)) = dossier.job.decision().zip(dossier.verdict()) else {
            return Self::empty(target).doubted_by(&dossier.job);
        };
        let subject = &decision.subject;
        let mut seen = HashSet::new();
        let parts = subject.parts.iter().filter(|part| seen.insert(&part.input)).map(Some).chain([None]);
        let rows: Vec<_> =
            parts.flat_map(|part| dossier.rows_about(part.map(|it| &it.input)).map(move |row| (part, row))).collect();
        Ok(Self {
            path: if let Target::Path(path) = &dossier.job.order.target { Some(path.into()) } else { None },
            digest: subject.digest,
            verdict,
            release: subject.publication.as_ref().map(|publication| ReleaseView {
                purl: publication.package.purl(),
                version: publication.package.version.clone(),
                published_at: publication.published_at,
                held_until: dossier.held_until(),
            }),
            job: Some(dossier.job.id),
            decided_at: Some(decision.at),
            invocations: rows.iter().map(|(_, row)| InvocationView::of(row)).collect(),
            gaps: gaps(dossier, subject, &rows, decision.failure.as_ref()),
            layers: layers(dossier, subject),
            ..Self::empty(target)
        })
    }

    /// A routine rescan leaves the verdict standing. News that the name may have moved on does not.
    pub(super) fn brief_of_standing(target: &str, standing: &Standing) -> Result<Self, Rejection> {
        let report = match &standing.decided {
            Some(dossier) => Self::brief_of_job(target, dossier)?,
            None => Self::empty(target),
        };
        match &standing.later {
            Some(job)
                if standing.decided.is_none() || (job.order.lane.is_for_news() && job.order.target.can_change()) =>
            {
                report.doubted_by(job)
            }
            later => Ok(Self { later_job: later.as_ref().map(JobView::of), ..report }),
        }
    }

    /// Of something that got no job.
    pub fn unread(target: &str, reason: &str) -> Self {
        Self::empty(target).with_gap(Gap::of_whole_input(Code::ScanIncomplete, masked(reason)))
    }

    /// For a gap that only this command knows of, and that is in no stored verdict.
    pub fn with_gap(mut self, gap: Gap) -> Self {
        self.verdict.worsen_to(if gap.leaves_scan_unfinished() { State::Quarantined } else { State::Warned }, gap.code);
        let Gap { code, reason, .. } = gap;
        self.gaps.push(GapView { layer: None, input: None, path: String::new(), code, reason, scanners: Vec::new() });
        self
    }

    pub(super) fn has_input(&self, role: &str) -> bool {
        self.invocations.iter().any(|invocation| invocation.role == Some(role))
    }

    fn empty(target: &str) -> Self {
        Self {
            target: masked(target),
            path: None,
            digest: None,
            verdict: Verdict { state: State::Quarantined, reasons: Vec::new() },
            release: None,
            job: None,
            decided_at: None,
            later_job: None,
            invocations: Vec::new(),
            findings: Vec::new(),
            gaps: Vec::new(),
            layers: Vec::new(),
            packages: Vec::new(),
            words_of_findings: Haystack::default(),
            words_of_packages: Haystack::default(),
        }
    }

    fn doubted_by(mut self, job: &Job) -> Result<Self, Rejection> {
        let code = match &job.state {
            JobState::Rejected { reason, .. } => return Err(Rejection { target: self.target, error: reason.clone() }),
            JobState::Cancelled { .. } => Code::ScanIncomplete,
            _ => Code::ScanPending,
        };
        self.verdict.hold_for(code);
        Ok(Self { later_job: Some(JobView::of(job)), ..self })
    }
}

impl InvocationView {
    fn of(Row { invocation, result }: &Row) -> Self {
        Self {
            scanner: invocation.key.scanner.clone(),
            input: invocation.key.content(),
            role: invocation.key.input.as_ref().map(|input| input.role.noun()),
            bytes: result.run.input_bytes,
            source: invocation.source,
            outcome: invocation.outcome,
            attempts: invocation.attempts,
            ran_in_job: result.run.job,
            ran_at: result.run.id.made_at(),
            seconds: result.run.duration.as_secs_f64(),
        }
    }
}

/// Scanners that share a pass share its gaps, and each is listed once.
fn gaps(dossier: &Dossier, subject: &Subject, rows: &[(Option<&Part>, &Row)], failure: Option<&Gap>) -> Vec<GapView> {
    let view = |part: Option<&Part>, gap: &Gap, scanners| GapView {
        layer: part.and_then(LayerName::of),
        input: part.and_then(|part| part.input.digest),
        path: part.map(|part| path_in(&subject.parts, part, &gap.path)).unwrap_or_default(),
        code: gap.code,
        reason: gap.reason.clone(),
        scanners,
    };
    let of_rows = rows.iter().flat_map(|(part, row)| {
        row.result.gaps.iter().map(|gap| view(*part, gap, vec![row.invocation.key.scanner.clone()]))
    });
    let of_matching = dossier.matching_gaps().map(|gap| {
        let enricher = dossier.enrichments().find(|(_, list)| list.gap.as_ref() == Some(gap));
        view(None, gap, vec![enricher.map_or(VULNS, |(scanner, _)| scanner).to_owned()])
    });
    let mut gaps: Vec<_> = of_rows.chain(of_matching).chain(failure.map(|gap| view(None, gap, Vec::new()))).collect();
    gaps.sort();
    gaps.dedup_by(|later, first| {
        let is_same = (later.input, &later.path, &later.reason) == (first.input, &first.path, &first.reason);
        if is_same {
            first.scanners.append(&mut later.scanners);
            first.scanners.dedup();
        }
        is_same
    });
    gaps
}

fn layers(dossier: &Dossier, subject: &Subject) -> Vec<LayerView> {
    let config = subject
        .parts
        .iter()
        .find(|part| part.input.role == Role::Config)
        .and_then(|part| dossier.outlines.get(&part.input));
    let layers: Vec<_> = subject.parts.iter().filter_map(|part| Some((LayerName::of(part)?, part.size))).collect();
    // With a history that does not match the layers, any pairing would be a guess.
    let steps =
        config.map(|outline| outline.steps.as_slice()).filter(|steps| steps.len() == layers.len()).unwrap_or_default();
    let view = |(index, (name, bytes))| LayerView {
        name,
        bytes,
        created_by: steps.get::<usize>(index).filter(|step| !step.is_empty()).cloned(),
    };
    layers.into_iter().enumerate().map(view).collect()
}

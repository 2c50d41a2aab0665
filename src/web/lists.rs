//! The lists, as the API gives them. The console's pages show these same answers.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use serde::{Deserialize, Serialize};

use super::{Answer, ApiError, Service, Visit};
use crate::config::waivers::parse_finding;
use crate::ledger::catalogue::findings::Search;
use crate::ledger::{Standing, activity, catalogue};
use crate::model::{Activity, Code, Digest, Moment, Waiver};
use crate::report::experiment::StatusView;
use crate::report::job::JobView;
use crate::report::lists::{Artifacts, DistinctView, Filter, OccurrenceView, Page};
use crate::report::{Rejection, Report};
use crate::store::tables::WAIVERS;
use crate::store::{Reader, Snapshot, Span};

#[derive(Serialize)]
pub struct FindingWithOccurrences {
    #[serde(flatten)]
    pub finding: DistinctView,
    pub waivers: Vec<Waiver>,
    pub occurrences: Page<OccurrenceView>,
}

#[derive(Serialize)]
pub struct Series {
    pub step_seconds: u64,
    pub steps: Vec<Activity>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Period {
    Hour,
    #[default]
    Day,
    Week,
    Month,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Which {
    #[default]
    All,
    Open,
}

pub fn artifacts(service: &Service, visit: &Visit) -> Answer<Json<Artifacts>> {
    visit.takes(&["q", "state", "reason", "registry", "sort", "page", "per_page"])?;
    let filter = Filter {
        text: visit.text("q"),
        state: visit.choice("state")?,
        reason: visit.choice("reason")?,
        registry: visit.get("registry"),
        sort: visit.choice("sort")?.unwrap_or_default(),
    };
    Ok(Json(service.memory.directory.list(&service.ledger, &filter, visit.paging()?)?))
}

pub fn artifact(service: &Service, visit: &Visit) -> Answer<Json<Arc<Report>>> {
    visit.takes(&[])?;
    Ok(Json(service.report(&service.ledger.read()?, visit.digest_in("artifacts")?)?))
}

pub fn findings(service: &Service, visit: &Visit) -> Answer<Json<Page<DistinctView>>> {
    visit.takes(&["q", "severity", "code", "page", "per_page"])?;
    let search = Search { text: visit.text("q"), severity: visit.choice("severity")?, code: visit.choice("code")? };
    Ok(Json(DistinctView::search(&service.read_findings()?, &search, visit.paging()?)?))
}

pub fn finding(service: &Service, visit: &Visit) -> Answer<Json<FindingWithOccurrences>> {
    visit.takes(&["page", "per_page"])?;
    let (id, now) = (parse_finding(visit.id_in("findings")).map_err(ApiError::bad_request)?, Moment::now());
    let data = service.read_findings()?;
    let finding = DistinctView::with_id(&data, &id)?;
    let finding = finding.ok_or_else(|| ApiError::not_found("no artifact has this finding in its current verdict"))?;
    let waivers = data.all(WAIVERS, &Span::under(&id))?.into_iter().filter(|it| it.expires_at > now).collect();
    Ok(Json(FindingWithOccurrences { occurrences: finding.occurrences(&data, visit.paging()?)?, finding, waivers }))
}

pub fn jobs(service: &Service, visit: &Visit) -> Answer<Json<Page<JobView>>> {
    visit.takes(&["show", "page", "per_page"])?;
    let (data, paging) = (service.ledger.read()?, visit.paging()?);
    let (jobs, total) = match visit.choice("show")?.unwrap_or_default() {
        Which::All => catalogue::jobs::all(&data, paging.rows())?,
        Which::Open => catalogue::jobs::open(&data, paging.rows())?,
    };
    Ok(Json(paging.holding(jobs.iter().map(JobView::of).collect(), total)))
}

pub fn experiments(service: &Service, visit: &Visit) -> Answer<Json<Page<StatusView>>> {
    visit.takes(&["page", "per_page"])?;
    let all = StatusView::all(&service.ledger.read()?, service.ledger.data_dir(), Moment::now())?;
    Ok(Json(visit.paging()?.cut_from(all)))
}

pub fn activity(service: &Service, visit: &Visit) -> Answer<Json<Series>> {
    visit.takes(&["period"])?;
    let (step, count) = match visit.choice("period")?.unwrap_or_default() {
        Period::Hour => (Duration::from_mins(2), 30),
        Period::Day => (Duration::from_hours(1), 24),
        Period::Week => (Duration::from_hours(6), 28),
        Period::Month => (Duration::from_hours(24), 30),
    };
    let steps = activity::series(&service.ledger.read()?, step, count, Moment::now())?;
    Ok(Json(Series { step_seconds: step.as_secs(), steps }))
}

impl Service {
    /// With all that `scan` commands have found so far in the index. It blocks.
    pub(super) fn read_findings(&self) -> Answer<Snapshot> {
        tokio::runtime::Handle::current().block_on(self.ledger.index_backlog(Moment::now()))?;
        Ok(self.ledger.read()?)
    }

    /// What `why` says about it.
    pub(super) fn report(&self, data: &Snapshot, artifact: Digest) -> Answer<Arc<Report>> {
        let later = (Standing::open_jobs(data, artifact)?, catalogue::jobs::of_artifact(data, artifact, 1)?);
        let basis = (catalogue::card(data, artifact)?, later);
        self.memory.report.get(data, &basis, || assemble_report(data, artifact))
    }
}

pub fn assemble_report(data: &Snapshot, artifact: Digest) -> Answer<Report> {
    let standing = Standing::of(data, artifact, Moment::now())?.ok_or_else(ApiError::no_such_artifact)?;
    let decided = standing.decided.as_ref().ok_or_else(ApiError::no_such_artifact)?;
    let name = decided.job.order.target.to_string();
    // If the name has since been rejected, what was found stays readable, but vouches for nothing.
    Ok(Report::of_standing(&name, &standing).or_else(|_| {
        let mut report = Report::of_job(&name, decided)?;
        report.verdict.hold_for(Code::ScanIncomplete);
        Ok::<_, Rejection>(Report { later_job: standing.later.as_ref().map(JobView::of), ..report })
    })?)
}

//! The depth experiments: where each stands, and its report.

use askama::Template;
use axum::response::Response;
use serde::Deserialize;

use super::chart::Chart;
use super::downloads::{attachment, json};
use super::words::{Amount, Label, When};
use super::{Shown, export, show};
use crate::experiment::Phase;
use crate::model::Moment;
use crate::report::experiment::{PositionCount, RankYield, ReportView, StatusView};
use crate::report::lists::Page;
use crate::web::{Answer, ApiError, Service, Visit, lists};

const PHASES: [Phase; 8] = [
    Phase::Collecting,
    Phase::Planned,
    Phase::Holding,
    Phase::Resolving,
    Phase::Active,
    Phase::Draining,
    Phase::Completed,
    Phase::Released,
];

#[derive(Template)]
#[template(path = "experiments/list.html")]
struct List<'a> {
    visit: &'a Visit,
    experiments: Page<StatusView>,
}

#[derive(Template)]
#[template(path = "experiments/status.html")]
struct Status<'a> {
    visit: &'a Visit,
    experiment: StatusView,
}

#[derive(Template)]
#[template(path = "experiments/report.html")]
struct ReportPage<'a> {
    visit: &'a Visit,
    outcome: Outcome<'a>,
}

/// The report itself, for a page or a file.
#[derive(Template)]
#[template(path = "experiments/outcome.html")]
pub struct Outcome<'a> {
    pub report: &'a ReportView,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Json,
    Csv,
    Html,
}

pub fn list(service: &Service, visit: &Visit) -> Shown {
    show(&List { visit, experiments: lists::experiments(service, visit)?.0 })
}

pub fn one(service: &Service, visit: &Visit) -> Shown {
    visit.takes(&[])?;
    show(&Status { visit, experiment: status_of(service, visit)? })
}

pub fn report(service: &Service, visit: &Visit) -> Shown {
    visit.takes(&[])?;
    // A later key check changes the report and leaves the status as it is, so none is kept for over a minute.
    let basis = (json(&status_of(service, visit)?)?, Moment::now().absolute());
    let report = service.memory.experiment.get(&service.ledger.read()?, &basis, || report_of(service, visit))?;
    show(&ReportPage { visit, outcome: Outcome { report: &report } })
}

pub fn download(service: &Service, visit: &Visit) -> Answer<Response> {
    visit.takes(&["format"])?;
    let report = report_of(service, visit)?;
    let (ending, content) = match visit.choice("format")?.unwrap_or_default() {
        Format::Json => ("json", json(&report)),
        Format::Csv => ("csv", report.csv()),
        Format::Html => ("html", export::experiment(&report)),
    };
    Ok(attachment(&format!("{}.{ending}", report.name), content?))
}

fn unknown() -> ApiError {
    ApiError::not_found("there is no experiment of this name")
}

fn status_of(service: &Service, visit: &Visit) -> Answer<StatusView> {
    let (data, name) = (service.ledger.read()?, visit.id_in("experiments"));
    StatusView::named(&data, service.ledger.data_dir(), name, Moment::now())?.ok_or_else(unknown)
}

fn report_of(service: &Service, visit: &Visit) -> Answer<ReportView> {
    ReportView::named(&service.ledger.read()?, visit.id_in("experiments"))?.ok_or_else(unknown)
}

/// Each phase, and whether it is `done`, the `present` one or still `ahead`.
fn phases(experiment: &StatusView) -> impl Iterator<Item = (Phase, &'static str)> {
    let present = PHASES.iter().position(|phase| phase.to_string() == experiment.phase);
    PHASES.into_iter().enumerate().map(move |(index, phase)| match Some(index).cmp(&present) {
        std::cmp::Ordering::Less => (phase, "done"),
        std::cmp::Ordering::Equal => (phase, "present"),
        std::cmp::Ordering::Greater => (phase, "ahead"),
    })
}

fn new_per_image(rank: &RankYield) -> f64 {
    rank.counts.new_findings as f64 / rank.counts.images.max(1) as f64
}

impl Outcome<'_> {
    fn by_rank(&self) -> [Chart; 2] {
        let new = |rank: &RankYield| (rank.ranks.clone(), [rank.counts.new_findings]);
        let split = |RankYield { ranks, counts }: &RankYield| {
            (format!("Ranks {ranks}"), [counts.new_findings, counts.findings - counts.new_findings])
        };
        [
            Chart::new("New findings by image rank", "Rank", ["New findings"], self.report.ranks.iter().map(new))
                .noting("Each finding counts at the lowest rank that has it"),
            Chart::new("Shallow against deep", "Ranks", ["New", "Seen before"], self.report.buckets.iter().map(split))
                .noting("What the deeper images add to the first three"),
        ]
    }

    fn by_layer(&self) -> [Chart; 2] {
        let chart = |title, note: &str, counts: &[PositionCount]| {
            let columns = counts.iter().map(|count| (count.position.to_string(), [count.findings]));
            Chart::new(title, "Position", ["Findings"], columns).noting(note)
        };
        [
            chart("Findings by layer, from the base", "1 is the base layer", &self.report.layers.from_base),
            chart("Findings by layer, from the top", "1 is the last layer", &self.report.layers.from_top),
        ]
    }

    fn by_query(&self) -> Chart {
        let mut queries: Vec<_> = self.report.queries.iter().collect();
        queries.sort_by_key(|query| std::cmp::Reverse(query.findings));
        let bars = queries.iter().map(|query| (query.query.clone(), [query.new_in_shallow, query.new_in_deep]));
        Chart::new("Yield of each query", "Query", ["New in ranks 1-3", "New in deeper ranks"], bars)
            .noting("An image that several queries chose counts for each")
            .lying_down()
    }
}

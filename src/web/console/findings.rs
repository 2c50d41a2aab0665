//! The distinct findings, each one's page, and the waivers.

use std::collections::BTreeSet;

use askama::Template;

use super::words::{Amount, Label, When};
use super::{Shown, show};
use crate::ledger::catalogue::findings::shelves;
use crate::ledger::waivers::in_force;
use crate::model::{BySeverity, Code, Moment, Severity, Shelf, Waiver, WaiverEvent};
use crate::report::DetailView;
use crate::report::lists::{DistinctView, OccurrenceView, Page};
use crate::store::tables::WAIVER_EVENTS;
use crate::store::{Reader, Span};
use crate::web::lists::{self, FindingWithOccurrences};
use crate::web::{Service, Visit};

const LATEST_EVENTS: usize = 50;

#[derive(Template)]
#[template(path = "findings.html")]
struct List<'a> {
    visit: &'a Visit,
    findings: Page<DistinctView>,
    shelves: Vec<(Shelf, u64)>,
}

#[derive(Template)]
#[template(path = "finding.html")]
struct One<'a> {
    visit: &'a Visit,
    finding: DistinctView,
    waivers: Vec<Waiver>,
    occurrences: Page<OccurrenceView>,
}

#[derive(Template)]
#[template(path = "waivers.html")]
struct Waivers<'a> {
    visit: &'a Visit,
    /// Each with its finding, while any artifact has that.
    waivers: Page<(Waiver, Option<DistinctView>)>,
    events: Vec<WaiverEvent>,
}

pub fn list(service: &Service, visit: &Visit) -> Shown {
    show(&List { visit, findings: lists::findings(service, visit)?.0, shelves: shelves(&service.ledger.read()?)? })
}

pub fn one(service: &Service, visit: &Visit) -> Shown {
    let FindingWithOccurrences { finding, waivers, occurrences } = lists::finding(service, visit)?.0;
    show(&One { visit, finding, waivers, occurrences })
}

pub fn waivers(service: &Service, visit: &Visit) -> Shown {
    visit.takes(&["page", "per_page"])?;
    let data = service.read_findings()?;
    let mut all = in_force(&data, Moment::now())?;
    all.sort_by_key(|waiver| waiver.expires_at);
    let Page { items, paging, total, .. } = visit.paging()?.cut_from(all);
    let described =
        items.into_iter().map(|waiver| DistinctView::with_id(&data, &waiver.finding).map(|it| (waiver, it)));
    let waivers = paging.holding(described.collect::<anyhow::Result<_>>()?, total);
    show(&Waivers { visit, waivers, events: data.list(WAIVER_EVENTS, &Span::all().backwards(), LATEST_EVENTS)? })
}

impl List<'_> {
    fn kinds(&self) -> BTreeSet<Code> {
        self.shelves.iter().map(|((_, code), _)| *code).collect()
    }

    /// With how many there are of the chosen kind. A search has no such counts.
    fn severities(&self) -> [(Severity, Option<u64>); 4] {
        let is_chosen = |code: &Code| self.visit.get("code").is_none() || self.visit.has("code", code);
        BySeverity::GRAVEST_FIRST.map(|wanted| {
            let shelves = self.shelves.iter().filter(|((severity, code), _)| *severity == wanted && is_chosen(code));
            (wanted, self.visit.get("q").is_none().then(|| shelves.map(|(_, count)| count).sum()))
        })
    }
}

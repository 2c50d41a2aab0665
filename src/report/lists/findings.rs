//! Each distinct finding once, and the artifacts that have it.

use anyhow::{Context, Result};
use serde::Serialize;

use super::{ArtifactView, Page, Paging};
use crate::ledger::catalogue::findings::{self, Search};
use crate::ledger::{catalogue, current_job};
use crate::model::{AffectedVersion, Code, Description, Location, Moment, Occurrence, Position, Severity, Spread};
use crate::report::DetailView;
use crate::report::findings::path_in;
use crate::store::Reader;

#[derive(Serialize)]
pub struct DistinctView {
    pub id: String,
    pub scanner: String,
    pub code: Code,
    pub rule: String,
    pub title: String,
    /// The gravest that it has anywhere.
    pub severity: Severity,
    /// The name alone: the versions are the occurrences'.
    pub package: Option<String>,
    #[serde(flatten)]
    pub detail: DetailView,
    pub advice: String,
    pub artifacts: u64,
    pub waived_in: u64,
    pub first_seen: Moment,
}

#[derive(Serialize)]
pub struct OccurrenceView {
    pub artifact: ArtifactView,
    pub severity: Severity,
    pub is_waived: bool,
    pub versions: Vec<AffectedVersion>,
    pub places: u64,
    /// The artifact's report has them all.
    pub first_places: Vec<PlaceView>,
}

#[derive(Serialize)]
pub struct PlaceView {
    pub path: String,
    pub line: u64,
    pub layer: Option<Position>,
}

impl DistinctView {
    pub fn search(data: &impl Reader, search: &Search<'_>, paging: Paging) -> Result<Page<Self>> {
        let found = search.run(data, paging.rows())?;
        let page = paging.holding(found.findings.into_iter().map(Self::of).collect(), found.total);
        Ok(Page { is_total_exact: found.is_total_exact, ..page })
    }

    pub fn with_id(data: &impl Reader, id: &String) -> Result<Option<Self>> {
        Ok(findings::with_id(data, id)?.map(Self::of))
    }

    pub fn occurrences(&self, data: &impl Reader, paging: Paging) -> Result<Page<OccurrenceView>> {
        let occurrences = findings::occurrences(data, &self.id, paging.rows())?.into_iter();
        let views = occurrences.map(|occurrence| OccurrenceView::of(data, occurrence)).collect::<Result<_>>()?;
        Ok(paging.holding(views, self.artifacts as usize))
    }

    fn of((spread, Description { scanner, finding, exploitation }): (Spread, Description)) -> Self {
        Self {
            severity: spread.shelf().0,
            id: spread.id,
            scanner,
            code: spread.code,
            rule: finding.rule,
            title: finding.title,
            package: finding.package.map(|package| package.name),
            detail: DetailView::of(&finding.detail).with(exploitation),
            advice: finding.advice,
            artifacts: spread.artifacts.total(),
            waived_in: spread.waived_in,
            first_seen: spread.first_seen,
        }
    }
}

impl OccurrenceView {
    fn of(data: &impl Reader, occurrence: Occurrence) -> Result<Self> {
        let (card, job) = (catalogue::card(data, occurrence.artifact)?, current_job(data, occurrence.artifact)?);
        let (card, decision) = card.zip(job.as_ref().and_then(|job| job.decision())).context("a card is missing")?;
        let place = |(part, location): &(usize, Location)| {
            let part = decision.subject.parts.get(*part)?;
            let path = path_in(&decision.subject.parts, part, &location.path);
            Some(PlaceView { path, line: location.line, layer: part.position })
        };
        Ok(Self {
            artifact: ArtifactView::of(card),
            severity: occurrence.severity,
            is_waived: occurrence.is_waived,
            places: occurrence.places,
            first_places: occurrence.first_places.iter().filter_map(place).collect(),
            versions: occurrence.versions,
        })
    }
}

//! An artifact's report as a file, in the formats of `why`, and its findings as a spreadsheet.

use std::path::Path;

use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};

use super::export;
use crate::report::lists::csv;
use crate::report::{Report, Reports, sarif, sbom};
use crate::web::lists::assemble_report;
use crate::web::{Answer, Service, Visit};

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Json,
    Html,
    Csv,
    Sarif,
    Cyclonedx,
    Spdx,
}

pub fn of_artifact(service: &Service, visit: &Visit) -> Answer<Response> {
    visit.takes(&["format"])?;
    let (artifact, format) = (visit.digest_in("artifacts")?, visit.choice("format")?.unwrap_or_default());
    let reports = Reports { reports: vec![assemble_report(&service.ledger.read()?, artifact)?], ..Reports::default() };
    let (ending, content) = match format {
        Format::Json => ("json", json(&reports)),
        Format::Html => ("html", export::reports(&reports)),
        Format::Csv => ("csv", spreadsheet(&reports.reports[0])),
        Format::Sarif => ("sarif.json", json(&sarif(&reports, Path::new("/")))),
        Format::Cyclonedx => ("cdx.json", json(&sbom::cyclonedx(&reports))),
        Format::Spdx => ("spdx.json", json(&sbom::spdx(&reports))),
    };
    Ok(attachment(&format!("tidewaiter-{}.{ending}", artifact.short()), content?))
}

pub fn json(view: &impl Serialize) -> anyhow::Result<String> {
    Ok(serde_json::to_string_pretty(view)? + "\n")
}

/// `name` goes into a header as it is, so it must hold nothing from an artifact.
pub fn attachment(name: &str, content: String) -> Response {
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("csv") => "text/csv; charset=utf-8",
        _ => "application/json",
    };
    let disposition = format!("attachment; filename=\"{name}\"");
    ([(header::CONTENT_TYPE, kind), (header::CONTENT_DISPOSITION, &disposition)], content).into_response()
}

/// A row for each place of each finding.
fn spreadsheet(report: &Report) -> anyhow::Result<String> {
    let header =
        ["id", "severity", "code", "rule", "title", "package", "waived", "path", "line", "layer", "in_final_image"];
    let rows = report.findings.iter().flat_map(|finding| {
        let about = [
            finding.id.clone(),
            finding.severity.to_string(),
            finding.code.to_string(),
            finding.rule.clone(),
            finding.title.clone(),
            finding.package.as_ref().map(|package| package.purl.clone()).unwrap_or_default(),
            finding.waiver.is_some().to_string(),
        ];
        let places = finding.locations.iter().map(|place| {
            let layer = place.layer.map(|layer| layer.position.0.to_string()).unwrap_or_default();
            [place.path.clone(), place.line.to_string(), layer, place.in_final_image.to_string()]
        });
        let nowhere = finding.locations.is_empty().then(Default::default);
        places.chain(nowhere).map(move |place| about.clone().into_iter().chain(place))
    });
    csv(&header, rows)
}

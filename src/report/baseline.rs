//! The findings that a scan takes for granted: those of another target, or of a report that was saved earlier.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::Report;
use crate::host::read_text;
use crate::model::Severity;

/// The greatest severity of each finding, by its id.
pub type Baseline = HashMap<String, Severity>;

#[derive(Deserialize)]
struct Saved {
    reports: Vec<SavedReport>,
}

#[derive(Deserialize)]
struct SavedReport {
    findings: Vec<SavedFinding>,
}

#[derive(Deserialize)]
struct SavedFinding {
    id: String,
    severity: Severity,
}

pub fn of_report(report: Report) -> Baseline {
    gravest(report.findings.into_iter().map(|finding| (finding.id, finding.severity)))
}

/// None for a target to scan, which sound JSON without any findings, such as a lock file, is too.
pub fn of_saved_report(path: &Path) -> Result<Option<Baseline>> {
    if !path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json")) || !path.is_file() {
        return Ok(None);
    }
    let text = read_text(path)?;
    match serde_json::from_str::<Saved>(&text) {
        Err(error) if error.is_data() && !text.contains("\"findings\"") => Ok(None),
        saved => {
            let saved = saved.with_context(|| format!("{} is no report of `--format json`", path.display()))?;
            let findings = saved.reports.into_iter().flat_map(|report| report.findings);
            Ok(Some(gravest(findings.map(|finding| (finding.id, finding.severity)))))
        }
    }
}

fn gravest(findings: impl Iterator<Item = (String, Severity)>) -> Baseline {
    let mut baseline = Baseline::new();
    for (id, severity) in findings {
        baseline.entry(id).and_modify(|known| *known = severity.max(*known)).or_insert(severity);
    }
    baseline
}

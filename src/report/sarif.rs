//! Reports as SARIF 2.1.0, in the subset that GitHub code scanning reads.
//!
//! GitHub takes one run for each tool and one location for each result. It ignores `suppressions`, so accepted
//! findings are left out. It drops a run that is marked unsuccessful, so a gap is a result of its own.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::text::meaning;
use super::{DetailView, FindingView, LocationView, Report, Reports, masked};
use crate::model::{Code, Digest, Severity, State};

/// GitHub refuses a run with more.
const MOST_RESULTS: usize = 25_000;
const LONGEST_DESCRIPTION: usize = 1000;
const OUTSIDE_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'@');

struct Alert {
    rule: Rule,
    effect: State,
    message: String,
    /// Equal for the same alert in the next scan.
    identity: Digest,
    path: String,
    line: u64,
    properties: Value,
}

#[derive(Clone)]
struct Rule {
    id: String,
    title: String,
    help: String,
    code: Code,
    score: f64,
}

/// Paths are relative to `root` where they are under it.
pub fn sarif(reports: &Reports, root: &Path) -> Value {
    let rejections = reports.errors.iter().map(|it| Alert::of_cause(Code::ScanIncomplete, &it.target, &it.error));
    let mut alerts: Vec<_> = reports.reports.iter().flat_map(|report| alerts(report, root)).chain(rejections).collect();
    alerts.sort_by_key(|alert| Reverse(alert.effect));
    if alerts.len() > MOST_RESULTS {
        let cause = format!("{} results did not fit into SARIF; see --format json", alerts.len() - MOST_RESULTS + 1);
        alerts.truncate(MOST_RESULTS - 1);
        alerts.push(Alert::of_cause(Code::ScanIncomplete, "tidewaiter", &cause));
    }
    // Of the alerts under one rule, the gravest is the last one in, and describes it.
    let rules: BTreeMap<_, _> = alerts.iter().rev().map(|alert| (&alert.rule.id, &alert.rule)).collect();
    let verdict =
        |report: &Report| json!({"target": report.target, "digest": report.digest, "verdict": report.verdict});
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "Tidewaiter",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": rules.into_values().map(Rule::to_json).collect::<Value>(),
            }},
            "results": alerts.iter().map(Alert::to_json).collect::<Value>(),
            "properties": {"verdicts": reports.reports.iter().map(verdict).collect::<Value>()},
        }],
    })
}

fn alerts(report: &Report, root: &Path) -> Vec<Alert> {
    let on_disk = report.path.as_deref().map(|path| masked(&path.strip_prefix(root).unwrap_or(path).to_string_lossy()));
    let whole = on_disk.as_deref().filter(|path| !path.is_empty()).unwrap_or(&report.target);
    let mut alerts = Vec::new();
    for finding in report.findings.iter().filter(|finding| !finding.is_accepted()) {
        for location in finding.locations.iter().map(Some).chain(finding.locations.is_empty().then_some(None)) {
            let place = location.map(|location| place_of(location, report, on_disk.as_deref()));
            let (path, line) = place.unwrap_or((whole.to_owned(), 1));
            let (rule, message) = (Rule::of_finding(finding), message(report, finding, location));
            let identity = Digest::of_value(&(&finding.id, location.map(|location| &location.path)));
            let properties = match &finding.detail {
                DetailView::Vulnerability { kev, epss, .. } if kev.is_some() || epss.is_some() => {
                    json!({"kev": kev, "epss": epss})
                }
                _ => Value::Null,
            };
            alerts.push(Alert { rule, effect: finding.effect, message, identity, path, line, properties });
        }
    }
    alerts.extend(report.gaps.iter().map(|gap| Alert::of_cause(gap.code, whole, &gap.to_string())));
    let is_told = |code: Code| alerts.iter().any(|alert| alert.rule.code == code);
    let untold = report.verdict.reasons.iter().filter(|code| !matches!(code, Code::Waived | Code::InBaseline));
    let untold: Vec<_> = untold.filter(|code| !is_told(**code)).collect();
    alerts.extend(untold.into_iter().map(|code| Alert::of_cause(*code, whole, meaning(*code))));
    alerts
}

/// The file and line that a reader of the repository can open, or else the path inside the target.
fn place_of(location: &LocationView, report: &Report, on_disk: Option<&str>) -> (String, u64) {
    match on_disk {
        Some(path) if report.has_input("directory") => {
            let (file, line) = location.path.split_once('!').map_or((&*location.path, location.line), |it| (it.0, 1));
            (Path::new(path).join(file).display().to_string(), line)
        }
        Some(path) if report.layers.is_empty() && report.has_input("file") => (path.to_owned(), location.line),
        _ => (location.path.clone(), location.line),
    }
}

fn message(report: &Report, finding: &FindingView, location: Option<&LocationView>) -> String {
    let mut sentences = vec![finding.title.trim_end_matches('.').to_owned()];
    sentences.extend(finding.package.iter().map(|package| format!("Package: {} {}", package.name, package.version)));
    match &finding.detail {
        DetailView::Secret { preview, .. } => sentences.push(format!("Value: {preview}")),
        DetailView::Vulnerability { aliases, .. } if !aliases.is_empty() => {
            sentences.push(format!("Also known as {}", aliases.join(", ")));
        }
        _ => {}
    }
    sentences.extend(finding.detail.evidence().iter().map(|it| format!("{}:{} {}", it.path, it.line, it.shows)));
    sentences.extend(finding.threats().iter().map(|threat| format!("Threat: {threat}")));
    let layer = location.and_then(|location| location.layer).map(|layer| format!(", layer {}", layer.position.0));
    let path = location.map(|location| format!(", at {}", location.path));
    sentences.push(format!("In {}{}{}", report.target, layer.unwrap_or_default(), path.unwrap_or_default()));
    sentences.extend([finding.advice.trim_end_matches('.').to_owned(), format!("Finding {}.", finding.id)]);
    sentences.join(". ")
}

/// In a SARIF message, brackets make a link and braces a placeholder.
fn as_text(text: &str) -> String {
    text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]").replace('{', "{{").replace('}', "}}")
}

impl Alert {
    fn of_cause(code: Code, path: &str, cause: &str) -> Self {
        let (effect, score) = if code.is_a_finished_answer() { (State::Warned, 4.0) } else { (State::Denied, 7.0) };
        let title = format!("{code}: {}", meaning(code));
        Self {
            rule: Rule { id: code.to_string(), help: title.clone(), title, code, score },
            effect,
            message: cause.to_owned(),
            identity: Digest::of_value(&(code, cause)),
            path: path.to_owned(),
            line: 1,
            properties: Value::Null,
        }
    }

    fn to_json(&self) -> Value {
        let level = match self.effect {
            State::Allowed => "note",
            State::Warned => "warning",
            State::Quarantined | State::Denied => "error",
        };
        let uri = utf8_percent_encode(self.path.trim_start_matches('/'), OUTSIDE_A_PATH).to_string();
        let mut result = json!({
            "ruleId": self.rule.id,
            "level": level,
            "message": {"text": as_text(&self.message)},
            "locations": [{"physicalLocation": {
                "artifactLocation": {"uri": uri},
                "region": {"startLine": self.line.clamp(1, i32::MAX as u64)},
            }}],
            "partialFingerprints": {"primaryLocationLineHash": format!("{}:1", hex::encode(self.identity.prefix::<8>()))},
        });
        if !self.properties.is_null() {
            result["properties"] = self.properties.clone();
        }
        result
    }
}

impl Rule {
    fn of_finding(finding: &FindingView) -> Self {
        let score = match finding.severity {
            Severity::Low => 2.0,
            Severity::Medium => 5.5,
            Severity::High => 8.0,
            Severity::Critical => 9.5,
        };
        // GitHub rates an alert by its rule, so a test key must not share one with a real key.
        let is_lowered = finding.severity == Severity::Low && finding.code == Code::SecretExposed;
        Self {
            id: format!("{}{}", finding.rule, if is_lowered { "/low" } else { "" }),
            title: finding.title.clone(),
            help: finding.advice.clone(),
            code: finding.code,
            score,
        }
    }

    fn to_json(&self) -> Value {
        let title = as_text(&self.title[..self.title.floor_char_boundary(LONGEST_DESCRIPTION / 2)]);
        json!({
            "id": self.id,
            "shortDescription": {"text": title},
            "fullDescription": {"text": title},
            "help": {"text": as_text(&self.help)},
            "properties": {"tags": ["security", self.code], "security-severity": format!("{:.1}", self.score)},
        })
    }
}

//! Reports as SARIF 2.1.0, in the subset that both GitHub and GitLab read.
//!
//! GitHub takes one run for each tool and one location for each result. It ignores `suppressions`, so accepted
//! findings are left out. It drops a run that is marked unsuccessful, so a gap is a result of its own.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::text::meaning;
use super::{DetailView, FindingView, LocationView, Rejection, Report, Reports, masked};
use crate::model::{Code, Digest, Severity, State, cve_in};
use crate::scanner::secrets::shortened;

/// Both sites drop the rest without a result that says so.
const MOST_RESULTS: usize = 5000;
const MOST_CVE_TAGS: usize = 8;
/// Escaping may double them, and then they must be within 1,024 and 2,048 characters.
const LONGEST_DESCRIPTION: usize = 500;
const LONGEST_MESSAGE: usize = 1000;
const OUTSIDE_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'@');

struct Alert {
    rule: Rule,
    effect: State,
    message: String,
    /// Equal for the same alert in the next scan.
    identity: Digest,
    path: String,
    line: u64,
    properties: Option<Value>,
}

struct Rule {
    id: String,
    title: String,
    help: String,
    severity: Severity,
    tags: Vec<String>,
}

struct Scanned<'a> {
    report: &'a Report,
    /// From the repository's root.
    on_disk: Option<String>,
}

/// Paths are relative to `root` where they are under it.
pub fn sarif(reports: &Reports, root: &Path) -> Value {
    let alerts = gravest_alerts(reports, root);
    let mut rules: Vec<_> = alerts.iter().map(|alert| &alert.rule).collect();
    // Of the alerts under one rule, the most severe is the last one in, and describes it.
    rules.sort_by_key(|rule| rule.severity);
    let rules: BTreeMap<_, _> = rules.into_iter().map(|rule| (&rule.id, rule)).collect();
    let mut times_seen = HashMap::new();
    let result =
        |alert: &Alert| alert.to_json(*times_seen.entry(alert.identity).and_modify(|it| *it += 1).or_insert(1));
    let verdict =
        |report: &Report| json!({"target": report.target, "digest": report.digest, "verdict": report.verdict});
    let mut log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "Tidewaiter", "semanticVersion": env!("CARGO_PKG_VERSION")}},
            "properties": {"verdicts": reports.reports.iter().map(verdict).collect::<Value>()},
        }],
    });
    log["runs"][0]["tool"]["driver"]["rules"] = rules.into_values().map(Rule::to_json).collect();
    log["runs"][0]["results"] = alerts.iter().map(result).collect();
    log
}

/// Among equals, each finding's first place comes before any finding's second.
fn gravest_alerts(reports: &Reports, root: &Path) -> Vec<Alert> {
    let targets: Vec<_> = reports.reports.iter().map(|report| Scanned::new(report, root)).collect();
    let mut places = Vec::new();
    for target in &targets {
        for finding in target.report.findings.iter().filter(|finding| !finding.is_accepted()) {
            places.extend((0..finding.locations.len().max(1)).map(|place| (target, finding, place)));
        }
    }
    places.sort_by_key(|(_, finding, place)| (Reverse((finding.effect, finding.severity)), *place));
    let mut alerts: Vec<_> = targets.iter().flat_map(Scanned::other_causes).collect();
    alerts.extend(reports.errors.iter().map(Alert::of_rejection));
    let total = alerts.len() + places.len();
    let of_place = |(target, finding, place): (&Scanned<'_>, &FindingView, usize)| {
        target.alert(finding, finding.locations.get(place))
    };
    alerts.extend(places.into_iter().take(MOST_RESULTS).map(of_place));
    alerts.sort_by_key(|alert| Reverse((alert.effect, alert.rule.severity)));
    if total > MOST_RESULTS {
        alerts.truncate(MOST_RESULTS);
        let last = alerts.last_mut().expect("there are too many");
        *last = Alert::in_place_of(last, total - MOST_RESULTS + 1);
    }
    alerts
}

impl<'a> Scanned<'a> {
    fn new(report: &'a Report, root: &Path) -> Self {
        let from_root = |path: &Path| masked(&path.strip_prefix(root).unwrap_or(path).to_string_lossy());
        Self { report, on_disk: report.path.as_deref().map(from_root) }
    }

    fn whole(&self) -> &str {
        self.on_disk.as_deref().filter(|path| !path.is_empty()).unwrap_or(&self.report.target)
    }

    /// The gaps, and whatever else the verdict rests on that is no finding.
    fn other_causes(&self) -> Vec<Alert> {
        let Report { verdict, gaps, findings, .. } = self.report;
        let is_told = |code: &Code| {
            matches!(code, Code::Waived | Code::InBaseline)
                || gaps.iter().any(|gap| gap.code == *code)
                || findings.iter().any(|finding| finding.code == *code && !finding.is_accepted())
        };
        let untold = verdict.reasons.iter().filter(|code| !is_told(code)).map(|code| (*code, meaning(*code).into()));
        let alert = |(code, cause): (Code, String)| {
            let only_warns = code.is_a_finished_answer() || code == Code::AgeUnknown;
            let effect = verdict.state.min(if only_warns { State::Warned } else { State::Denied });
            Alert::of_cause(code, effect, self.whole(), &cause)
        };
        gaps.iter().map(|gap| (gap.code, gap.to_string())).chain(untold).map(alert).collect()
    }

    fn alert(&self, finding: &FindingView, location: Option<&LocationView>) -> Alert {
        let (path, line) = location.map_or_else(|| (self.whole().to_owned(), 1), |location| self.place_of(location));
        let properties = match &finding.detail {
            DetailView::Vulnerability { kev, epss, .. } if kev.is_some() || epss.is_some() => {
                Some(json!({"kev": kev, "epss": epss}))
            }
            _ => None,
        };
        Alert {
            rule: Rule::of_finding(finding),
            effect: finding.effect,
            message: message(self.report, finding, location),
            identity: Digest::of_value(&(&finding.id, location.map(|location| &location.path))),
            path,
            line,
            properties,
        }
    }

    /// The file and line that a reader of the repository can open, or else the path inside the target.
    fn place_of(&self, LocationView { path: inner, line, .. }: &LocationView) -> (String, u64) {
        match &self.on_disk {
            Some(path) if self.report.has_input("directory") => {
                let (file, line) = inner.split_once('!').map_or((inner.as_str(), *line), |(archive, _)| (archive, 1));
                (Path::new(path).join(file).display().to_string(), line)
            }
            Some(path) if self.report.layers.is_empty() && self.report.has_input("file") => (path.clone(), *line),
            _ => (inner.clone(), *line),
        }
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
    sentences.push(finding.advice.trim_end_matches('.').to_owned());
    format!("{}. Finding {}.", shortened(sentences.join(". "), LONGEST_MESSAGE), finding.id)
}

/// In a SARIF message, brackets make a link and braces a placeholder.
fn as_text(text: &str) -> String {
    text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]").replace('{', "{{").replace('}', "}}")
}

/// From 0 to 10.
fn score(severity: Severity) -> f64 {
    match severity {
        Severity::Low => 2.0,
        Severity::Medium => 5.5,
        Severity::High => 8.0,
        Severity::Critical => 9.5,
    }
}

impl Alert {
    fn of_rejection(Rejection { target, error }: &Rejection) -> Self {
        Self::of_cause(Code::ScanIncomplete, State::Denied, target, error)
    }

    fn of_cause(code: Code, effect: State, path: &str, cause: &str) -> Self {
        let title = format!("{code}: {}", meaning(code));
        let severity = if effect > State::Warned { Severity::High } else { Severity::Medium };
        Self {
            rule: Rule { id: code.to_string(), help: title.clone(), title, severity, tags: vec![code.to_string()] },
            effect,
            message: shortened(cause.to_owned(), LONGEST_MESSAGE),
            identity: Digest::of_value(&(code, cause)),
            path: path.to_owned(),
            line: 1,
            properties: None,
        }
    }

    /// It is as grave as the gravest of those that it stands for.
    fn in_place_of(gravest: &Self, count: usize) -> Self {
        let (id, title) = ("RESULTS_LEFT_OUT".to_owned(), "There are more results than SARIF can carry".to_owned());
        let help = "`--format json` lists them all.".to_owned();
        Self {
            message: format!("{count} more results are left out. {help}"),
            identity: Digest::of_value(&id),
            rule: Rule { id, title, help, severity: gravest.rule.severity, tags: Vec::new() },
            path: gravest.path.clone(),
            properties: None,
            ..*gravest
        }
    }

    /// `number` tells it from earlier alerts with the same identity.
    fn to_json(&self, number: u32) -> Value {
        let level = match self.effect {
            State::Allowed => "note",
            State::Warned => "warning",
            State::Quarantined | State::Denied => "error",
        };
        let uri = utf8_percent_encode(self.path.trim_start_matches('/'), OUTSIDE_A_PATH).to_string();
        let mut result = json!({
            "ruleId": self.rule.id,
            "level": level,
            "rank": 10.0 * score(self.rule.severity),
            "message": {"text": as_text(&self.message)},
            "locations": [{"physicalLocation": {
                "artifactLocation": {"uri": if uri.is_empty() { "." } else { &uri }},
                "region": {"startLine": self.line.clamp(1, i32::MAX as u64)},
            }}],
            "partialFingerprints": {"primaryLocationLineHash": format!("{}:{number}", self.identity.first_digits(16))},
        });
        if let Some(properties) = &self.properties {
            result["properties"] = properties.clone();
        }
        result
    }
}

impl Rule {
    fn of_finding(finding: &FindingView) -> Self {
        // GitHub rates an alert by its rule, so a test key must not share one with a real key.
        let is_lowered = finding.severity == Severity::Low && finding.code == Code::SecretExposed;
        // GitLab files a result by these: a CVE under dependencies, and this weakness under secrets.
        let kinds = match finding.code {
            Code::SecretExposed => BTreeSet::from(["cwe-798".to_owned()]),
            _ => finding.names().filter_map(|name| cve_in(name)).map(str::to_lowercase).collect(),
        };
        Self {
            id: format!("{}{}", finding.rule, if is_lowered { "/low" } else { "" }),
            title: finding.title.clone(),
            help: finding.advice.clone(),
            severity: finding.severity,
            tags: [finding.code.to_string()].into_iter().chain(kinds.into_iter().take(MOST_CVE_TAGS)).collect(),
        }
    }

    fn to_json(&self) -> Value {
        // GitHub takes no empty text, and an outside tool may give one.
        let [title, help] = [&self.title, &self.help].map(|text| if text.is_empty() { &self.id } else { text });
        let title = as_text(&shortened(title.clone(), LONGEST_DESCRIPTION));
        let tags: Vec<_> = ["security"].into_iter().chain(self.tags.iter().map(String::as_str)).collect();
        json!({
            "id": self.id,
            "shortDescription": {"text": title},
            "fullDescription": {"text": title},
            "help": {"text": as_text(help)},
            "properties": {"tags": tags, "security-severity": format!("{:.1}", score(self.severity))},
        })
    }
}

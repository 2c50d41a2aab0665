//! From Socket's alerts to findings.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::advisory::advice_for;
use crate::model::{Code, Detail, Finding, Package, Severity, Vulnerability};
use crate::scanner::network::{about, quoted};

pub const PENDING: &str = "pendingScan";
pub const NOT_FOUND: &str = "notFound";

#[derive(Clone, Deserialize)]
pub struct Alert {
    #[serde(rename = "type")]
    pub kind: String,
    severity: Option<String>,
    /// What the organization's policy at Socket says about it.
    action: Option<String>,
    /// Its shape depends on the kind.
    #[serde(default)]
    props: Value,
}

/// Socket repeats an alert for each file and each archive of a release.
pub fn findings(alerts: &[Alert], package: &Package) -> impl Iterator<Item = Finding> + use<> {
    let told = alerts.iter().filter(|alert| ![PENDING, NOT_FOUND].contains(&alert.kind.as_str()));
    let mut findings: Vec<_> = told.map(|alert| alert.finding(package)).collect();
    findings.sort_by_key(|finding| finding.severity);
    BTreeMap::from_iter(findings.into_iter().map(|finding| (finding.id(), finding))).into_values()
}

impl Alert {
    fn finding(&self, package: &Package) -> Finding {
        let (code, severity) = match self.kind.as_str() {
            "malware" => (Code::KnownMalicious, Severity::Critical),
            "gptMalware" => (Code::MalwareSignal, self.weight()),
            "installScripts" => (Code::InstallHook, self.weight()),
            "didYouMean" | "gptDidYouMean" => (Code::TyposquatSuspect, self.weight()),
            _ => (Code::SocketAlert, self.weight()),
        };
        let advice = match code {
            Code::KnownMalicious => advice_for(true, None),
            _ => "Read the alert on the package's page at Socket, whose security policy sets its weight.".to_owned(),
        };
        let title = format!("Socket raises the alert {}", self.kind);
        let finding = about(package, code, &format!("socket/{}", self.kind), severity, &title, &advice);
        let is_a_flaw = ["criticalCVE", "cve", "mediumCVE", "mildCVE"].contains(&self.kind.as_str());
        if is_a_flaw { self.as_vulnerability(finding) } else { finding }
    }

    /// Under its own ids, so that it is one finding with what other scanners say of it.
    fn as_vulnerability(&self, finding: Finding) -> Finding {
        let text =
            |pointer| self.props.pointer(pointer).and_then(Value::as_str).filter(|it| !it.is_empty()).map(quoted);
        let (mut ids, fixed_in) =
            (text("/ghsaId").into_iter().chain(text("/cveId")), text("/firstPatchedVersionIdentifier"));
        let Some(rule) = ids.next() else { return finding };
        let score = self.props.pointer("/cvss/score").and_then(Value::as_f64).filter(|score| *score > 0.0);
        Finding {
            code: Code::Vulnerability,
            rule,
            title: text("/title").unwrap_or(finding.title),
            advice: advice_for(false, fixed_in.as_deref()),
            severity: self.rating().unwrap_or_default(),
            detail: Detail::Vulnerability(Vulnerability {
                aliases: ids.collect(),
                fixed_in,
                cvss_vector: text("/cvss/vectorString"),
                cvss_score: score.map(|score| (score * 10.0).round() as u8),
                is_rated: self.rating().is_some(),
                ..Vulnerability::default()
            }),
            ..finding
        }
    }

    fn rating(&self) -> Option<Severity> {
        match self.severity.as_deref()? {
            "low" => Some(Severity::Low),
            "middle" => Some(Severity::Medium),
            "high" => Some(Severity::High),
            "critical" => Some(Severity::Critical),
            _ => None,
        }
    }

    /// Nearly every package has alerts, such as for using the network. The organization has said which matter.
    fn weight(&self) -> Severity {
        match self.action.as_deref() {
            Some("error") => self.rating().unwrap_or_default().max(Severity::High),
            Some("warn") => Severity::Medium,
            Some("monitor" | "ignore") => Severity::Low,
            _ => self.rating().unwrap_or_default(),
        }
    }
}

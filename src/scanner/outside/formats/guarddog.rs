//! GuardDog 3. Its raw matches are mostly harmless, so only the risks that it forms from them count.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;

use super::{Claim, Printed, What, documents, path_and_line, severity};
use crate::model::{Code, Severity};

#[derive(Deserialize)]
struct Report {
    errors: BTreeMap<String, String>,
    risk_score: Score,
    risks: Vec<Risk>,
}

#[derive(Deserialize)]
struct Score {
    label: String,
}

#[derive(Deserialize)]
struct Risk {
    name: String,
    severity: String,
    threat_rule: String,
    threat_description: String,
    threat_location: String,
    #[serde(default)]
    threat_match: String,
}

pub fn read(output: &[u8], printed: &mut Printed) -> Result<()> {
    for report in documents(output, "a report of GuardDog 3") {
        let Report { errors, risk_score, risks } = report?;
        printed.gaps.extend(errors.iter().map(|(rule, error)| (Code::ScannerError, format!("{rule}: {error}"))));
        let of_the_package = match risk_score.label.as_str() {
            "no_risks_detected" | "low" => Severity::Low,
            "suspicious" => Severity::Medium,
            _ => Severity::High,
        };
        let own = |risk: &Risk| severity(&risk.severity).unwrap_or_default();
        let gravest = risks.iter().map(own).max();
        for risk in risks {
            let (path, line) = path_and_line(&risk.threat_location);
            // The package's label is GuardDog's verdict, and its gravest risks carry it.
            let severity = if Some(own(&risk)) == gravest { of_the_package } else { own(&risk).min(of_the_package) };
            let what = What::Sighting { code: Code::MalwareSignal, message: risk.name, matched: risk.threat_match };
            printed.claims.push(Claim {
                rule: risk.threat_rule,
                title: risk.threat_description,
                severity,
                path,
                line,
                what,
            });
        }
    }
    Ok(())
}

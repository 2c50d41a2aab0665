//! TruffleHog 3: one result a line, and failures only in its log.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::{Claim, Printed, What, documents};
use crate::model::{Code, Severity};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Leak {
    detector_name: String,
    raw: String,
    /// With all parts of a credential that has several.
    #[serde(default, rename = "RawV2")]
    whole: String,
    source_metadata: Value,
}

#[derive(Deserialize)]
struct LogLine {
    level: String,
    msg: String,
    #[serde(default)]
    path: String,
    #[serde(default)]
    error: String,
}

pub fn read(output: &[u8], log: &str, printed: &mut Printed) -> Result<()> {
    let lines = log.lines().filter_map(|line| serde_json::from_str::<LogLine>(line).ok());
    for LogLine { msg, path, error, .. } in lines.filter(|line| line.level == "error") {
        // So it calls an inner archive that would not open.
        let code = if msg.starts_with("non-critical") { Code::ArchiveUnopened } else { Code::ScannerError };
        printed.gaps.push((code, format!("{msg} {path}: {error}")));
    }
    for leak in documents(output, "TruffleHog's JSON") {
        let Leak { detector_name, raw, whole, source_metadata } = leak?;
        let place = &source_metadata["Data"]["Filesystem"];
        printed.claims.push(Claim {
            title: format!("{detector_name} credential"),
            rule: detector_name,
            severity: Severity::High,
            path: place["file"].as_str().unwrap_or_default().to_owned(),
            line: place["line"].as_u64().unwrap_or(0),
            what: What::Secret([whole, raw].into_iter().filter(|spelling| !spelling.is_empty()).collect()),
        });
    }
    Ok(())
}

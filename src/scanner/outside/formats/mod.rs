//! What tools print. Nothing here is masked yet.

mod guarddog;
mod mapped;
mod sarif;
mod trivy;
mod trufflehog;

use std::fs;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use serde_json::error::Category;

use crate::config::{Finds, Tool, ToolFormat};
use crate::model::{Code, PackageName, Severity, Vulnerability};

#[derive(Default)]
pub struct Printed {
    pub claims: Vec<Claim>,
    /// What the tool itself says it could not do.
    pub gaps: Vec<(Code, String)>,
}

/// A finding in the tool's own words.
pub struct Claim {
    pub rule: String,
    pub title: String,
    pub severity: Severity,
    pub path: String,
    /// 0 if it gives none.
    pub line: u64,
    pub what: What,
}

pub enum What {
    Sighting {
        code: Code,
        message: String,
        matched: String,
    },
    /// In the clear, in each way that the tool spells it.
    Secret(Vec<String>),
    Vulnerable(PackageName, Vulnerability),
}

/// What was read before an error stays in `printed`.
pub fn read(tool: &Tool, output: &str, log: &str, tree: &Path, printed: &mut Printed) -> Result<()> {
    let (output, log) = (fs::read(output)?, fs::read(log)?);
    let (output, log) = (output.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&output), String::from_utf8_lossy(&log));
    let format = tool.format();
    let may_be_silent = matches!(format, ToolFormat::TruffleHog | ToolFormat::Ndjson);
    ensure!(may_be_silent || !output.trim_ascii().is_empty(), "printed nothing");
    match format {
        ToolFormat::Trivy => trivy::read(output, &log, tree, printed),
        ToolFormat::GuardDog => guarddog::read(output, printed),
        ToolFormat::TruffleHog => trufflehog::read(output, &log, printed),
        ToolFormat::Sarif => sarif::read(output, tool, printed),
        ToolFormat::Json | ToolFormat::Ndjson => mapped::read(output, tool, printed),
    }
}

impl What {
    /// For a tool that we know only from its configuration. Its message may hold a secret that no rule of ours knows.
    fn of(finds: Finds, message: &str, matched: &str) -> Self {
        match finds {
            Finds::Secrets if !matched.trim().is_empty() => Self::Secret(vec![matched.trim().to_owned()]),
            Finds::Secrets => Self::Sighting { code: finds.code(), message: "a secret".into(), matched: String::new() },
            _ => Self::Sighting { code: finds.code(), message: message.to_owned(), matched: matched.to_owned() },
        }
    }
}

/// The JSON documents that follow one another in the output. The parser's own messages could quote a secret.
fn documents<T: DeserializeOwned>(output: &[u8], expected: &'static str) -> impl Iterator<Item = Result<T>> {
    serde_json::Deserializer::from_slice(output).into_iter().map(move |document| {
        document.map_err(|error| match error.classify() {
            Category::Eof => anyhow!("its output is cut off"),
            _ => anyhow!("its output is not {expected}, at line {} column {}", error.line(), error.column()),
        })
    })
}

/// A word of the usual scales, or a CVSS score.
fn severity(rating: &str) -> Option<Severity> {
    match rating.trim().to_ascii_lowercase().as_str() {
        "none" | "info" | "informational" | "note" | "negligible" | "low" => Some(Severity::Low),
        "warning" | "moderate" | "medium" => Some(Severity::Medium),
        "error" | "high" => Some(Severity::High),
        "critical" => Some(Severity::Critical),
        score => match score.parse::<f32>().ok()? {
            0.0..4.0 => Some(Severity::Low),
            4.0..7.0 => Some(Severity::Medium),
            7.0..9.0 => Some(Severity::High),
            9.0..=10.0 => Some(Severity::Critical),
            _ => None,
        },
    }
}

/// Takes `path:line` apart.
fn path_and_line(location: &str) -> (String, u64) {
    let split = location.rsplit_once(':').and_then(|(path, line)| Some((path.to_owned(), line.parse().ok()?)));
    split.unwrap_or_else(|| (location.to_owned(), 0))
}

//! Outside tools: `[scanners.NAME]`, and `[worker.sandbox]` for what they may cost.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use url::Url;

use super::Config;
use crate::model::{Code, Severity};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolLimits {
    pub memory_limit_mb: u64,
    pub max_extracted_mb: u64,
}

impl Default for ToolLimits {
    fn default() -> Self {
        // A host of 4 GiB holds one such sandbox.
        Self { memory_limit_mb: 2048, max_extracted_mb: 1024 }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tool {
    /// A path, or a name to look for on `PATH`.
    pub command: PathBuf,
    pub args: Vec<String>,
    /// None goes by the program's name.
    pub format: Option<ToolFormat>,
    pub input: Option<ToolInput>,
    /// The tool may read these, and they are part of its fingerprint.
    pub rules: Vec<PathBuf>,
    /// The tool may read and run these.
    pub reads: Vec<PathBuf>,
    /// Patterns for the names of files that would configure the tool.
    pub config_files: Vec<String>,
    pub version_args: Option<Vec<String>>,
    /// Those besides 0 that do not mean failure.
    pub exit_codes: Vec<i32>,
    pub finds: Finds,
    /// For a finding that the tool does not rate.
    pub severity: Severity,
    pub fields: Option<Fields>,
    /// Trivy's cache directory.
    pub database: Option<PathBuf>,
    pub server: Option<Url>,
    pub token_file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolFormat {
    Trivy,
    GuardDog,
    TruffleHog,
    Sarif,
    Json,
    Ndjson,
}

/// What one run of a tool is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolInput {
    /// The files of one layer, archive or directory.
    Layers,
    /// The same, but all of an image's layers make one file system.
    Stacked,
    /// The packages that the inventory found.
    Sbom,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Finds {
    #[default]
    Malware,
    Secrets,
    Vulnerabilities,
}

/// JSON pointers into a tool's output. Each is tried in the finding, then in the document around it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fields {
    /// Empty for the document itself.
    pub findings: String,
    pub rule: String,
    pub title: Option<String>,
    pub severity: Option<String>,
    pub path: Option<String>,
    pub line: Option<String>,
    pub secret: Option<String>,
    pub errors: Option<String>,
}

impl Finds {
    pub fn code(self) -> Code {
        match self {
            Self::Malware => Code::MalwareSignal,
            Self::Secrets => Code::SecretExposed,
            Self::Vulnerabilities => Code::Vulnerability,
        }
    }
}

impl Tool {
    pub fn program_name(&self) -> String {
        self.command.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn format(&self) -> ToolFormat {
        self.format.unwrap_or_else(|| match self.program_name().as_str() {
            _ if self.fields.is_some() => ToolFormat::Json,
            "trivy" => ToolFormat::Trivy,
            "guarddog" => ToolFormat::GuardDog,
            "trufflehog" => ToolFormat::TruffleHog,
            _ => ToolFormat::Sarif,
        })
    }

    /// Trivy needs the distribution that one layer names to judge the packages that another installs.
    pub fn input(&self) -> ToolInput {
        self.input.unwrap_or(if self.format() == ToolFormat::Trivy { ToolInput::Stacked } else { ToolInput::Layers })
    }

    pub(super) fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let command = Some(&mut self.command).filter(|command| command.components().count() > 1);
        let optional = [command, self.database.as_mut(), self.token_file.as_mut()];
        optional.into_iter().flatten().chain(&mut self.rules).chain(&mut self.reads)
    }

    fn validate(&self, name: &str, built_in: &[String]) -> Result<()> {
        let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_".contains(&byte);
        ensure!(
            !name.is_empty() && name.bytes().all(is_plain),
            "its name must be lower-case letters, digits, `-` and `_`"
        );
        ensure!(!built_in.iter().any(|known| known == name), "a built-in scanner has that name");
        ensure!(self.command != Path::new(""), "it needs a `command`");
        ensure!(
            !self.command.to_string_lossy().contains(' ') || self.command.exists(),
            "`command` is the program alone; list its arguments under `args`"
        );
        let (format, input) = (self.format(), self.input());
        if format == ToolFormat::Trivy {
            ensure!(input != ToolInput::Layers, "Trivy cannot judge a layer alone; `input` is `stacked` or `sbom`");
        } else {
            let has_keys_for_trivy = self.database.is_some() || self.server.is_some() || input == ToolInput::Sbom;
            ensure!(!has_keys_for_trivy, "`database`, `server` and `input = \"sbom\"` are for Trivy");
        }
        ensure!(self.token_file.is_none() || self.server.is_some(), "`token_file` is for a `server`");
        if let Some(url) = &self.server {
            ensure!(matches!(url.scheme(), "https" | "http"), "`server` must start with https:// or http://");
            ensure!(url.username().is_empty() && url.password().is_none(), "`server` must hold no credentials");
        }
        let is_mapped = matches!(format, ToolFormat::Json | ToolFormat::Ndjson);
        ensure!(is_mapped == self.fields.is_some(), "`fields` and the formats `json` and `ndjson` need each other");
        self.fields.iter().try_for_each(Fields::validate)
    }
}

impl Fields {
    fn validate(&self) -> Result<()> {
        ensure!(!self.rule.is_empty(), "`fields` needs a `rule`");
        let optional = [&self.title, &self.severity, &self.path, &self.line, &self.secret, &self.errors];
        for pointer in optional.into_iter().flatten().chain([&self.findings, &self.rule]) {
            ensure!(pointer.is_empty() || pointer.starts_with('/'), "`{pointer}` is no JSON pointer, like `/rule/id`");
        }
        Ok(())
    }
}

impl Config {
    pub fn validate_tools(&self, built_in: &[String]) -> Result<()> {
        let ToolLimits { memory_limit_mb, max_extracted_mb } = self.worker.sandbox;
        super::validate::within("worker.sandbox.memory_limit_mb", memory_limit_mb, 64, u32::MAX.into())?;
        super::validate::within("worker.sandbox.max_extracted_mb", max_extracted_mb, 1, u32::MAX.into())?;
        self.scanners
            .iter()
            .try_for_each(|(name, tool)| tool.validate(name, built_in).with_context(|| format!("[scanners.{name}]")))
    }

    /// The memory that one sandbox may take, and the keys that decide it.
    pub fn sandbox_cost(&self) -> (u64, &'static str) {
        let of_tools = self.worker.sandbox.memory_limit_mb + self.worker.sandbox.max_extracted_mb;
        if self.scanners.is_empty() || of_tools < self.limits.max_memory_mb {
            (self.limits.max_memory_mb, "limits.max_memory_mb")
        } else {
            (of_tools, "worker.sandbox.memory_limit_mb and max_extracted_mb")
        }
    }
}

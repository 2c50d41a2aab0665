//! The parts of the configuration that decide answers.

use serde::{Deserialize, Serialize};

use super::{Licences, Severity};

/// What one input may cost. Past any of these the scan is incomplete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub max_expanded_gb: u64,
    pub max_expansion_ratio: u64,
    pub expansion_allowance_mb: u64,
    pub max_nesting: u32,
    pub max_entries: u32,
    pub max_findings: u32,
    pub max_spill_gb: u64,
    pub max_memory_mb: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_expanded_gb: 512,
            // Just above the most that one round of gzip can reach.
            max_expansion_ratio: 1100,
            expansion_allowance_mb: 2048,
            max_nesting: 16,
            max_entries: 5_000_000,
            max_findings: 100_000,
            max_spill_gb: 64,
            max_memory_mb: 512,
        }
    }
}

/// How findings become a verdict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub mode: Mode,
    /// None means the built-in scanners.
    pub scanners: Option<Vec<String>>,
    pub max_severity: Severity,
    pub scanner_error: OnScannerError,
    /// Digests, and patterns over targets' names.
    pub block_list: Vec<String>,
    /// How old a registry's package must be. Zero means any age.
    pub min_age_secs: u64,
    pub deny_install_hooks: bool,
    pub require_provenance: bool,
    pub licenses: Licences,
    pub rescan: Rescan,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            mode: Mode::Block,
            scanners: None,
            max_severity: Severity::High,
            scanner_error: OnScannerError::Quarantine,
            block_list: Vec::new(),
            min_age_secs: 86_400,
            deny_install_hooks: false,
            require_provenance: false,
            licenses: Licences::default(),
            rescan: Rescan::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Block,
    Warn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnScannerError {
    Quarantine,
    Warn,
    Ignore,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rescan {
    /// Zero means never.
    pub interval_secs: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Retries {
    pub max_attempts: u32,
    pub longest_wait: std::time::Duration,
}

/// The memory that there is to work with, in MiB, and how we know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Configured(u64),
    CgroupV2(u64),
    CgroupV1(u64),
    Host(u64),
}

impl Memory {
    pub fn mb(self) -> u64 {
        let (Self::Configured(mb) | Self::CgroupV2(mb) | Self::CgroupV1(mb) | Self::Host(mb)) = self;
        mb
    }
}

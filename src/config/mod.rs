//! The configuration: its keys, their defaults, and what is refused. Loading it has no side effects.

mod advisories;
mod database;
mod discovery;
mod keycheck;
mod load;
mod network;
mod registries;
mod service;
mod tools;
mod validate;
pub mod waivers;
mod warnings;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use advisories::AdvisoryFeed;
pub use database::DatabaseUrl;
pub use discovery::{DockerHub, Watch};
pub use keycheck::KeyChecks;
pub use load::explain;
pub use network::{Forge, ForgeKind, Network, Socket};
pub use registries::Registry;
pub use service::{Intake, Retention, Roles, Server, ServiceRole, Webhook};
pub use tools::{Fields, Finds, Tool, ToolFormat, ToolInput, ToolLimits};
pub use validate::{check_scanners, within};

use crate::model::{GIB, Limits, Policy, Retries};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub data_dir: Option<PathBuf>,
    pub database_url: Option<DatabaseUrl>,
    pub offline: bool,
    pub identity_key_file: Option<PathBuf>,
    /// Files of the user's own secret rules.
    pub rules: Vec<PathBuf>,
    pub advisories: AdvisoryFeed,
    pub keycheck: KeyChecks,
    pub network: Network,
    /// Outside tools, by the name that policies know them under.
    pub scanners: BTreeMap<String, Tool>,
    pub roles: Roles,
    pub server: Server,
    pub queue: Intake,
    pub retention: Retention,
    pub worker: Worker,
    pub limits: Limits,
    /// For targets of no configured registry, and the base that each registry's own policy changes.
    pub security: Policy,
    pub registries: Vec<Registry>,
    pub docker_hub: DockerHub,
    pub watch: Vec<Watch>,
    pub webhooks: Vec<Webhook>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Worker {
    /// None means twice the sum of the two pools.
    pub max_concurrent: Option<usize>,
    pub job_timeout_secs: u64,
    pub max_attempts: u32,
    pub idle_poll_secs: u64,
    pub fleet_lease_secs: u64,
    pub pools: Pools,
    pub results: Results,
    pub sandbox: ToolLimits,
}

impl Default for Worker {
    fn default() -> Self {
        Self {
            max_concurrent: None,
            job_timeout_secs: 600,
            max_attempts: 3,
            idle_poll_secs: 2,
            fleet_lease_secs: 15,
            pools: Pools::default(),
            results: Results::default(),
            sandbox: ToolLimits::default(),
        }
    }
}

impl Worker {
    pub fn job_timeout(&self) -> Duration {
        Duration::from_secs(self.job_timeout_secs)
    }

    /// One invocation's ceiling: the timeout for each GiB of input, since a download alone may take that long.
    pub fn time_for(&self, input_bytes: u64) -> Duration {
        Duration::from_secs(self.job_timeout_secs.saturating_mul(input_bytes.div_ceil(GIB).clamp(1, 1024)))
    }

    pub fn fleet_lease(&self) -> Duration {
        Duration::from_secs(self.fleet_lease_secs)
    }

    pub fn retries(&self) -> Retries {
        Retries { max_attempts: self.max_attempts, longest_wait: self.job_timeout() }
    }

    pub fn jobs_in_flight(&self, sandboxes: usize) -> usize {
        self.max_concurrent.unwrap_or(2 * (self.pools.network + sandboxes))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pools {
    pub network: usize,
    /// Zero derives it from the memory.
    pub sandbox: usize,
    /// Zero reads it from the cgroup or the host.
    pub memory_budget_mb: u64,
}

impl Default for Pools {
    fn default() -> Self {
        Self { network: 16, sandbox: 0, memory_budget_mb: 0 }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Results {
    pub reuse_by_content: bool,
    pub reuse_ttl_secs: u64,
}

impl Default for Results {
    fn default() -> Self {
        Self { reuse_by_content: true, reuse_ttl_secs: 7 * 86_400 }
    }
}

impl Results {
    pub fn reuse_ttl(&self) -> Duration {
        Duration::from_secs(self.reuse_ttl_secs)
    }
}

/// The known name that a mistyped one was most likely meant to be.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = |name: &str| strsim::jaro_winkler(&typed.to_lowercase(), name);
    known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

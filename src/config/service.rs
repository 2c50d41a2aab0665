//! The settings that matter to `serve` and to what feeds it.

use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize, Serializer};
use url::Url;

use crate::model::Digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ServiceRole {
    Console,
    Worker,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Roles(pub Vec<ServiceRole>);

impl Default for Roles {
    fn default() -> Self {
        Self(vec![ServiceRole::Console, ServiceRole::Worker])
    }
}

impl Roles {
    pub fn has(&self, role: ServiceRole) -> bool {
        self.0.contains(&role)
    }

    pub fn is_embedded(&self) -> bool {
        self.has(ServiceRole::Console) && self.has(ServiceRole::Worker)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    /// Without it the console takes the usual address, and a lone worker does not listen.
    pub listen: Option<SocketAddr>,
    /// The names that the console answers under, besides this machine's addresses.
    pub hosts: Vec<String>,
    pub token_file: Option<PathBuf>,
    pub max_upload_mb: u64,
}

impl Server {
    pub const USUAL_ADDRESS: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::LOCALHOST), 7433);
}

impl Default for Server {
    fn default() -> Self {
        Self { listen: None, hosts: Vec::new(), token_file: None, max_upload_mb: 10_240 }
    }
}

/// When submissions are refused.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Intake {
    pub max_open_jobs: u64,
    /// Kept free, so that the jobs already taken in can still record their results.
    pub min_free_disk_mb: u64,
}

impl Default for Intake {
    fn default() -> Self {
        Self { max_open_jobs: 1_000_000, min_free_disk_mb: 256 }
    }
}

/// How much is kept of the jobs that hold no current verdict.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    pub history_days: u64,
    pub max_history_jobs: u64,
}

impl Default for Retention {
    fn default() -> Self {
        Self { history_days: 30, max_history_jobs: 100_000 }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    #[serde(serialize_with = "origin_only")]
    pub url: Url,
    /// Without it, the key is `webhook.key` in the data directory.
    pub secret_file: Option<PathBuf>,
}

impl Webhook {
    pub fn id(&self) -> Digest {
        Digest::of(self.url.as_str().as_bytes())
    }
}

/// The rest of a webhook's address is often its secret.
fn origin_only<S: Serializer>(url: &Url, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{}/…", url.origin().ascii_serialization()))
}

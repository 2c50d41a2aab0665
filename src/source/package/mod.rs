//! Packages by name: which registry to ask, what it says about the release, and the release's files.

mod cargo;
mod client;
mod download;
mod history;
mod measures;
mod npm;
mod pypi;
mod setup;
mod simple_page;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use url::Url;

pub use client::Document;
pub(super) use download::Download;
pub use setup::{cargo_registry_name, package_addresses};
pub use simple_page::Page as SimplePage;

use super::Opened;
use super::recent::Recent;
use crate::config::Config;
use crate::host::{DataDir, OwnBudgets};
use crate::http::host_of;
use crate::model::{Coordinate, History, Order, PackageKind, ScanError};
use client::Client;

pub struct Packages {
    config: Arc<Config>,
    data_dir: DataDir,
    client: Client,
    pauses: OwnBudgets,
    /// The registries that have served nothing since their last pause.
    paused_in_vain: Mutex<HashSet<String>>,
    defaults: Recent<PackageKind, Url>,
    /// By address, and by the period in which its token was read.
    cargo_indexes: Recent<(Url, u64), Arc<cargo::Index>>,
}

/// What is asked of a registry.
#[derive(Clone)]
struct Request {
    coordinate: Coordinate,
    wants_history: bool,
    /// Whether the publish time is worth another request.
    wants_time: bool,
}

impl Packages {
    pub fn new(config: Arc<Config>, data_dir: DataDir) -> Self {
        Self {
            client: Client::new(config.worker.job_timeout()),
            pauses: OwnBudgets::default(),
            paused_in_vain: Mutex::default(),
            defaults: Recent::new(),
            cargo_indexes: Recent::new(),
            config,
            data_dir,
        }
    }

    pub async fn open(&self, coordinate: &Coordinate, order: &Order) -> Result<Opened, ScanError> {
        let request = Request {
            coordinate: coordinate.clone(),
            wants_history: History::is_wanted_by(order, coordinate.kind),
            wants_time: self.config.policy(&order.target).min_age_secs > 0,
        };
        let (registry, budget) = (&order.registry, self.pauses.of(&order.registry));
        budget.take_turn().await?;
        let outcome = self.fetch(request).await;
        match outcome {
            Ok(_) => _ = self.paused_in_vain.lock().unwrap().remove(registry),
            // All of the registry's jobs wait, so that a long lock file spends no attempts. The first one refused does.
            Err(ScanError::Upstream { retry_after: Some(wait), .. }) => {
                budget.check().await?;
                // A second pause in a row would only put off the news that the registry is down.
                if self.paused_in_vain.lock().unwrap().insert(registry.clone()) {
                    budget.pause(wait.min(self.config.worker.job_timeout())).await?;
                }
            }
            Err(_) => {}
        }
        outcome
    }

    async fn fetch(&self, request: Request) -> Result<Opened, ScanError> {
        let release = match request.coordinate.kind {
            PackageKind::Npm => self.npm_release(request).await,
            PackageKind::PyPi => self.pypi_release(request).await,
            PackageKind::Cargo => self.cargo_release(request).await,
        };
        self.open_files(release?).await
    }
}

impl Request {
    fn no_such_package(&self, registry: &Url) -> ScanError {
        ScanError::Target(format!("{} has no package `{}`", host_of(registry), self.coordinate.name))
    }

    fn no_such_version(&self, registry: &Url, latest: Option<&str>) -> ScanError {
        let Coordinate { name, version, .. } = &self.coordinate;
        let version = version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
        let hint = latest.map(|latest| format!("; its latest is {latest}")).unwrap_or_default();
        ScanError::Target(format!("{} has no version{version} of `{name}`{hint}", host_of(registry)))
    }
}

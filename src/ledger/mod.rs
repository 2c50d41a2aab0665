//! The transactions that move a job along: submit, lease, record, fold.
//!
//! Each takes the time as an argument, and does all of its work or none.

pub mod activity;
pub mod admission;
mod artifacts;
pub mod cache;
pub mod catalogue;
mod dossier;
mod enrich;
pub mod experiment;
mod fleet;
mod fold;
mod holds;
mod jobs;
mod judging;
mod lease;
mod local_queue;
mod reports;
mod rescans;
mod restored;
mod retention;
mod review;
mod rows;
mod secret_names;
mod sightings;
mod standing;
mod status;
mod submit;
mod uploads;
mod verify;
mod vetting;
pub mod waivers;
mod watches;
mod webhooks;
mod wishes;

use std::sync::Arc;

use anyhow::{Context, Result};

pub use artifacts::current_job;
pub use dossier::{Dossier, Row, Scope};
pub use fleet::{Decided, Dispatch};
pub use local_queue::{LocalQueue, Takes};
pub use retention::{Keep, Pruned};
pub use rows::{offered_under, reusable_key};
pub use secret_names::is_named_with_a_secret;
pub use sightings::Sighting;
pub use standing::Standing;
pub use status::Status;
pub use submit::{Cancellation, Refusal, Submitted};
pub use verify::{Verification, verify};
pub use wishes::Wishes;

use crate::config::Config;
use crate::host::{Bell, DataDir, Presence};
use crate::model::Moment;
use crate::store::{Snapshot, Store, Transaction};
use local_queue::Postponed;
use secret_names::SecretNames;

pub struct Ledger {
    store: Store,
    bell: Bell,
    rules: Arc<Rules>,
    postponed: Postponed,
    secret_names: SecretNames,
}

/// What a transaction needs besides the data.
struct Rules {
    config: Arc<Config>,
    data_dir: DataDir,
    presence: Presence,
}

/// One transaction, at one moment.
struct Books<'a> {
    data: &'a Transaction,
    config: &'a Config,
    data_dir: &'a DataDir,
    presence: &'a Presence,
    now: Moment,
}

impl Ledger {
    pub fn open(data_dir: &DataDir, config: Arc<Config>) -> Result<Self> {
        data_dir.create()?;
        // Before the file is opened, so that a restore cannot swap it from under this process.
        let presence = Presence::announce(data_dir)
            .with_context(|| format!("cannot use the data directory {}", data_dir.path().display()))?;
        let rules = Arc::new(Rules { config, data_dir: data_dir.clone(), presence });
        let (postponed, secret_names) = Default::default();
        Ok(Self { store: Store::open(data_dir)?, bell: Bell::new(data_dir), rules, postponed, secret_names })
    }

    pub fn read(&self) -> Result<Snapshot> {
        self.store.read()
    }

    /// For the relay, which moves rows without knowing what they mean.
    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn config(&self) -> &Config {
        &self.rules.config
    }

    pub fn data_dir(&self) -> &DataDir {
        &self.rules.data_dir
    }

    /// From now on, what other processes submit wakes this one's worker at once.
    pub fn listen_to_others(&self) -> Result<()> {
        Ok(self.bell.listen_to_others()?)
    }

    async fn change<T: Send + 'static>(
        &self,
        now: Moment,
        change: impl FnOnce(&Books<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let rules = self.rules.clone();
        self.store
            .write(move |data| {
                change(&Books {
                    data,
                    config: &rules.config,
                    data_dir: &rules.data_dir,
                    presence: &rules.presence,
                    now,
                })
            })
            .await
    }
}

//! Finds repositories, their tags, and the layers of each tag's image. It reads no layer and stores nothing.
//!
//! All who share one `Discovery` share what services have said about their rate limits.

mod hub;
mod resolution;
mod search;
mod tags;

use std::sync::Arc;
use std::time::Duration;

pub use resolution::{Resolution, Resolved};
pub use search::{Hit, Page, PageEnd};
pub use tags::{Listing, Tag};

use crate::config::Config;
use crate::host::{DataDir, OwnBudgets, Slots};
use crate::http;
use crate::model::{ImageReference, Moment, Pool, PullAllowance, Repository, ScanError};
use crate::sandbox::Sandbox;
use crate::source::Sources;

/// A pause up to this long is sat out rather than reported.
const SHORT_PAUSE: Duration = Duration::from_secs(5);
const MOST_SHORT_PAUSES: u32 = 3;
/// For one request with its login and redirects.
const REQUEST_TIME: Duration = Duration::from_secs(60);
/// Docker keeps this image for asking about the pull limit.
const HUB_PROBE: &str = "ratelimitpreview/test";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Setback {
    /// It does not exist, is not ours to see, or makes no sense. Asking again will not help.
    #[error("{0}")]
    Gone(String),
    /// A request failed, and may do better later.
    #[error("{reason}")]
    TryAgain { reason: String, after: Option<Duration> },
    /// The service must be left alone, whatever is asked of it. The request was not made.
    #[error("{reason}")]
    Cooldown { reason: String, until: Moment },
}

impl From<ScanError> for Setback {
    fn from(error: ScanError) -> Self {
        match error {
            ScanError::Upstream { message, retry_after } => Self::TryAgain { reason: message, after: retry_after },
            ScanError::Postponed { message, until } => Self::Cooldown { reason: message, until },
            other => Self::Gone(other.to_string()),
        }
    }
}

pub struct Discovery {
    config: Arc<Config>,
    sources: Sources,
    pauses: OwnBudgets,
    hub: hub::Session,
    catalogues: search::Catalogues,
}

impl Discovery {
    pub fn new(config: Arc<Config>, data_dir: &DataDir) -> Self {
        let (sandbox, slots) = (Sandbox::of_this_program(), Slots::new(data_dir, Pool::Sandbox, 1));
        let sources = Sources::new(config.clone(), data_dir.clone(), Arc::new(sandbox), Arc::new(slots));
        Self { config, sources, pauses: Default::default(), hub: Default::default(), catalogues: Default::default() }
    }

    /// None if its registry does not count pulls. Asking costs none.
    pub async fn pull_allowance(&self, repository: &Repository) -> Result<Option<PullAllowance>, Setback> {
        let Repository::Remote { host, name } = repository else { return Ok(None) };
        let known = || self.sources.rate_limits().of(host).allowance;
        if known().is_none() {
            let name = if host == ImageReference::DOCKER_HUB { HUB_PROBE } else { name };
            self.politely(host, || self.sources.peek(host, name, "latest")).await?;
        }
        Ok(known())
    }

    /// Makes a request unless the service has asked for a pause.
    async fn politely<T, F>(&self, host: &str, request: impl Fn() -> F) -> Result<T, Setback>
    where
        F: Future<Output = Result<T, ScanError>>,
    {
        if self.config.offline {
            return Err(Setback::Gone(format!("--offline forbids asking {host}")));
        }
        let (budget, mut pauses) = (self.pauses.of(host), 0);
        loop {
            budget.wait_for_a_turn(Moment::now() + SHORT_PAUSE).await?;
            let outcome = http::within(REQUEST_TIME, host, request()).await;
            let Err(ScanError::Upstream { retry_after: Some(wait), .. }) = outcome else { return Ok(outcome?) };
            budget.pause(wait).await?;
            if wait > SHORT_PAUSE || pauses == MOST_SHORT_PAUSES {
                return Ok(outcome?);
            }
            pauses += 1;
        }
    }
}

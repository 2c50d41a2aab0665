//! What the console does between requests, so that no visitor has to wait for it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::Service;
use crate::config::ServiceRole;
use crate::ledger::Ledger;
use crate::model::Moment;
use crate::report::lists::{Filter, Paging, Sort};

const PAUSE: Duration = Duration::from_secs(1);
const PAUSE_AFTER_A_FAULT: Duration = Duration::from_mins(1);

pub fn start(service: Arc<Service>) {
    tokio::spawn(keep_up(service.ledger.clone()));
    // Reads the list of artifacts and sorts it. A fault shows when somebody asks for that list.
    tokio::task::spawn_blocking(move || {
        let by_name = Filter { sort: Sort::Name, ..Filter::default() };
        service.memory.directory.list(&service.ledger, &by_name, Paging::first(1))
    });
}

async fn keep_up(ledger: Arc<Ledger>) {
    loop {
        let outcome = catch_up(&ledger).await.inspect_err(|error| tracing::error!("the console lags: {error:#}"));
        tokio::time::sleep(if outcome.is_ok() { PAUSE } else { PAUSE_AFTER_A_FAULT }).await;
    }
}

async fn catch_up(ledger: &Ledger) -> Result<()> {
    ledger.index_backlog(Moment::now()).await?;
    // A worker's housekeeping would see to waivers that come and go, but there may be none.
    if !ledger.config().roles.has(ServiceRole::Worker) {
        ledger.review_if_stale(Moment::now()).await?;
    }
    Ok(())
}

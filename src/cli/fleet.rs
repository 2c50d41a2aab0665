//! `worker`, and the part that `serve` plays in a fleet.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Args;
use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::arguments::socket_address;
use super::output::announce;
use super::serve::{equip, listen_on, observer_of};
use super::setup::stop_signal;
use super::{Exit, Setup};
use crate::fleet::{Dispatcher, FleetQueue, Home, Membership, outfit_of};
use crate::ledger::Ledger;
use crate::postgres::Database;
use crate::relay::Mirror;
use crate::scanner::outside::Installation;
use crate::web::{self, Access, Metrics, WorkerPages};
use crate::worker::{Until, Worker};

const BETWEEN_TRIES: Duration = Duration::from_millis(250);
const LONGEST_RESTART: Duration = Duration::from_secs(3);
/// For what is only a courtesy, at the end, and must not hang while PostgreSQL is down.
const A_MOMENT: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct Arguments {
    /// Serve /healthz and /metrics here
    #[arg(long, value_name = "ADDR", value_parser = socket_address)]
    pub listen: Option<SocketAddr>,
    /// Read every blob, even if there is a result for it
    #[arg(long)]
    pub no_reuse: bool,
}

pub async fn work(setup: &Setup, arguments: &Arguments) -> Result<Exit> {
    let config = &setup.config;
    let url = config.database_url.as_ref();
    let database = Database::new(url.context("a worker needs the home box's database; name it with --database-url")?)?;
    ensure!(!config.offline, "a worker fetches what it scans from registries, so it cannot run with --offline");
    let (pool, identity_key) = (setup.sandbox_pool(false)?, setup.identity_key()?);
    let token = setup.api_token()?;
    // The configuration's address is the home box's.
    let listener = listen_on(arguments.listen).await?;
    let stop = stop_signal()?.map(drop).shared();
    setup.data_dir.create()?;

    let metrics = Arc::new(Metrics::new(&setup.scanners));
    let equipment = equip(setup, &pool, identity_key, &metrics).await?;
    let outfit = outfit_of(config, &scanners_at_hand(setup), &equipment.identity_key);
    let membership = Arc::new(Membership::new(&database, outfit, config));
    tokio::select! {
        outcome = join(&database, &membership) => outcome?,
        () = stop.clone() => return Ok(Exit::Fine),
    }
    tracing::info!(name = membership.name(), "joined the fleet");
    let worker = Worker::new(FleetQueue::new(membership.clone(), &setup.data_dir, config)?, equipment);

    let mut server = None;
    if let Some(listener) = listener {
        let (address, membership) = (listener.local_addr()?, membership.clone());
        let access = Access::new(&token.read(&setup.data_dir)?, address);
        let pages = WorkerPages { metrics, access, health: Box::new(move || Ok(membership.health()?)) };
        server = Some(tokio::spawn(web::serve(listener, pages.router(), stop.clone())));
        announce(&format!("listening on http://{address}"));
    }
    let handed_back = tokio::select! {
        outcome = worker.run(Until::Stopped, stop.clone()) => outcome,
        () = membership.keep_up() => unreachable!("it never ends"),
        () = stop.then(|()| tokio::time::sleep(A_MOMENT)) => Ok(()),
    };
    if handed_back.is_err() || !matches!(timeout(A_MOMENT, membership.leave()).await, Ok(Ok(()))) {
        tracing::warn!("PostgreSQL is out of reach, so this worker's jobs go back only when their leases run out");
    }
    join_all(server).await;
    tracing::info!("stopped");
    Ok(Exit::Fine)
}

/// All machines may read one configuration, though not all have each outside tool that it names.
fn scanners_at_hand(setup: &Setup) -> Vec<String> {
    let is_at_hand = |name: &&String| {
        let Some(tool) = setup.config.scanners.get(*name) else { return true };
        let installation = Installation::find(tool, &setup.data_dir);
        installation.inspect_err(|error| tracing::warn!("this worker cannot run {name}: {error:#}")).is_ok()
    };
    setup.scanners.iter().filter(is_at_hand).cloned().collect()
}

/// Waits out a restart. A server that stays away for longer is more likely a wrong address.
async fn join(database: &Database, membership: &Membership) -> Result<()> {
    let started = Instant::now();
    loop {
        match database.connect().await {
            Ok(_) => return membership.check_privileges().await,
            Err(fault) if fault.is_passing && started.elapsed() < LONGEST_RESTART => {}
            Err(fault) => return Err(fault.into()),
        }
        tokio::time::sleep(BETWEEN_TRIES).await;
    }
}

/// None without a database.
pub fn dispatcher(
    setup: &Setup,
    ledger: &Arc<Ledger>,
    metrics: &Arc<Metrics>,
    mirror: Option<&Mirror>,
) -> Result<Option<Dispatcher>> {
    let Some((url, owns_database)) = setup.config.database_url.as_ref().zip(mirror.map(Mirror::is_ours)) else {
        return Ok(None);
    };
    let outfit = outfit_of(&setup.config, &setup.scanners, &setup.identity_key()?.read(&setup.data_dir)?);
    let (ledger, database, scanners) = (ledger.clone(), Database::new(url)?, setup.scanners.clone());
    Dispatcher::new(Home { ledger, database, owns_database, outfit, scanners, observer: observer_of(metrics) })
        .map(Some)
}

/// Deals with the fleet during a service's work.
pub async fn beside(dispatcher: Option<Dispatcher>, work: impl Future<Output = Result<()>>) -> Result<()> {
    let Some(mut dispatcher) = dispatcher else { return work.await };
    // Otherwise this box's worker would take what is the fleet's, and a drain would miss the intake table.
    dispatcher.get_ready().await;
    let (worked, when_worked) = oneshot::channel::<()>();
    // On a task of its own, so that no chore holds it up.
    let mut dispatching = tokio::spawn(async move { dispatcher.run(when_worked).await });
    let outcome = work.await;
    drop(worked);
    if timeout(A_MOMENT, &mut dispatching).await.is_err() {
        dispatching.abort();
    }
    outcome
}

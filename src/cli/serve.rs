//! `serve`: the worker, its housekeeping and its webhooks, and the HTTP side, as the roles say.

use std::future::pending;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use super::arguments::Serve;
use super::output::announce;
use super::secret::Secret;
use super::setup::stop_signal;
use super::{Exit, Setup, advisories, fleet, mirror};
use crate::config::{Config, Server, ServiceRole};
use crate::ledger::{Keep, Ledger, LocalQueue, Takes};
use crate::model::Moment;
use crate::notify::Courier;
use crate::policy::pools::SandboxPool;
use crate::sandbox::probe::Probe;
use crate::sandbox::{Confinement, Sandbox};
use crate::web::{self, Access, Metrics, Service};
use crate::worker::{Equipment, Observer, Until, Worker};

const HOUSEKEEPING: Duration = Duration::from_secs(1);

/// What the worker role needs, found before anything is touched.
struct WorkerPlan {
    /// None for a console that only folds a fleet's answers, and so needs the chores but no worker.
    pool: Option<SandboxPool>,
    identity_key: Secret,
    webhook_secrets: Vec<Secret>,
}

/// The worker role, ready to run.
struct Crew {
    worker: Option<Arc<Worker<LocalQueue>>>,
    couriers: Vec<Courier>,
}

pub async fn run(setup: &Setup, arguments: &Serve) -> Result<Exit> {
    let config = &setup.config;
    let has_worker = config.roles.has(ServiceRole::Worker);
    let plan = (has_worker || config.database_url.is_some()).then(|| WorkerPlan::new(setup)).transpose()?;
    ensure!(has_worker || !arguments.drain, "--drain needs the worker role");
    let token = setup.api_token()?;
    let listener = listen(config, arguments.drain).await?;
    config.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));

    let stop = stop_signal()?.map(drop).shared();
    let (ledger, metrics) = (setup.ledger()?, Arc::new(Metrics::new(&setup.scanners)));
    let mirror = mirror::attach(setup, &ledger).await?;
    let dispatcher = fleet::dispatcher(setup, &ledger, &metrics, mirror.as_ref())?;
    let crew = match plan {
        Some(plan) => Some(plan.start(setup, &ledger, metrics.clone()).await?),
        None => None,
    };
    let (finished, when_finished) = oneshot::channel::<()>();
    let mut server = None;
    if let Some(listener) = listener {
        if let Secret::Kept(name) = token {
            tracing::info!("the API's token is in {}", setup.data_dir.path().join(name).display());
        }
        let address = listener.local_addr()?;
        let access = Access::new(&token.read(&setup.data_dir)?, address);
        let service = Service::new(ledger.clone(), metrics, access, setup.scanners.clone());
        server = Some(tokio::spawn(web::serve(listener, service.router(), when_finished.map(drop))));
        // On standard output, and whatever the log level: with port 0 it is the only way to learn the address.
        announce(&format!("listening on http://{address}"));
    }
    let work = async {
        match crew {
            Some(crew) if arguments.drain => crew.drain(setup, &ledger, stop.clone()).await,
            Some(crew) => crew.work(setup, &ledger, Until::Stopped, stop.clone()).await,
            None => stop.clone().map(Ok).await,
        }
    };
    let outcome = mirror::beside(setup, mirror, stop.clone(), fleet::beside(dispatcher, work)).await;
    drop(finished);
    join_all(server).await;
    outcome.map(|()| Exit::Fine).inspect(|_| tracing::info!("stopped"))
}

async fn listen(config: &Config, is_drain: bool) -> Result<Option<TcpListener>> {
    // A drain is a batch job, and several may run at once, so it listens only where it is told to.
    let usual = (config.roles.has(ServiceRole::Console) && !is_drain).then_some(Server::USUAL_ADDRESS);
    listen_on(config.server.listen.or(usual)).await
}

pub async fn listen_on(address: Option<SocketAddr>) -> Result<Option<TcpListener>> {
    let Some(address) = address else { return Ok(None) };
    TcpListener::bind(address).await.map(Some).with_context(|| format!("cannot listen on {address} (see --listen)"))
}

impl WorkerPlan {
    fn new(setup: &Setup) -> Result<Self> {
        let roles = &setup.config.roles;
        Ok(Self {
            pool: roles.has(ServiceRole::Worker).then(|| setup.sandbox_pool(roles.is_embedded())).transpose()?,
            identity_key: setup.identity_key()?,
            webhook_secrets: setup.config.webhooks.iter().map(Secret::of_webhook).collect::<Result<_>>()?,
        })
    }

    async fn start(self, setup: &Setup, ledger: &Arc<Ledger>, metrics: Arc<Metrics>) -> Result<Crew> {
        let (config, now, mut couriers) = (&setup.config, Moment::now(), Vec::new());
        for (webhook, secret) in config.webhooks.iter().zip(self.webhook_secrets) {
            couriers.push(Courier::new(ledger.clone(), webhook.clone(), &secret.read(&setup.data_dir)?));
        }
        tokio::try_join!(ledger.subscribe_webhooks(now), ledger.refile_artifacts(now))?;
        let Some(pool) = self.pool else { return Ok(Crew { worker: None, couriers }) };
        let equipment = equip(setup, &pool, self.identity_key, &metrics).await?;
        if let Err(error) = ledger.listen_to_others() {
            tracing::warn!("other processes cannot wake this worker, so it polls: {error}");
        }
        ledger.register_worker(pool.size, now).await?;
        Ok(Crew { worker: Some(Worker::new(LocalQueue::new(ledger.clone(), Takes::AnyJob), equipment)), couriers })
    }
}

/// For a worker that goes on running, here or in a fleet.
pub async fn equip(
    setup: &Setup,
    pool: &SandboxPool,
    identity_key: Secret,
    metrics: &Arc<Metrics>,
) -> Result<Equipment> {
    check_sandbox(setup).await?;
    let (network, jobs) = (setup.config.worker.pools.network, setup.config.worker.jobs_in_flight(pool.size));
    tracing::info!(network, sandbox = pool.size, jobs, "pools: {}", pool.arithmetic);
    let equipment = setup.equipment(pool.size, identity_key, observer_of(metrics))?;
    Ok(Equipment { sandbox: equipment.sandbox.in_the_background(), ..equipment })
}

pub fn observer_of(metrics: &Arc<Metrics>) -> Observer {
    let metrics = metrics.clone();
    Arc::new(move |event| metrics.observe(&event))
}

/// Where no child can be confined, a worker would only quarantine the whole queue.
async fn check_sandbox(setup: &Setup) -> Result<()> {
    let confinement = Confinement::new(&setup.config.limits, setup.config.worker.job_timeout());
    Sandbox::of_this_program()
        .run(&Probe(Vec::new()), confinement, setup.data_dir.scratch_file()?, |_| Ok(()), drop)
        .await
        .context("the sandbox does not work here (see `tidewaiter doctor`)")
}

impl Crew {
    async fn work(
        &self,
        setup: &Setup,
        ledger: &Ledger,
        until: Until,
        stop: impl Future<Output = ()> + Send + 'static,
    ) -> Result<()> {
        // On a task of its own, so that no chore holds up a lease or a heartbeat.
        let worker = self.worker.clone();
        let working = tokio::spawn(async move {
            match worker {
                Some(worker) => worker.run(until, stop).await,
                None => stop.map(Ok).await,
            }
        });
        let housekeeping = async {
            loop {
                // Rescans that kept coming due would keep a drain from ever ending.
                keep_house(ledger, until == Until::Stopped).await;
                tokio::time::sleep(HOUSEKEEPING).await;
            }
        };
        tokio::select! {
            outcome = working => outcome?,
            never = join_all(self.couriers.iter().map(Courier::run)).then(|_| pending()) => never,
            never = advisories::keep_fresh(setup, ledger).then(|()| pending()) => never,
            never = super::watch::keep_watching(setup, ledger), if until == Until::Stopped => never,
            never = housekeeping => never,
            never = crate::experimenter::run(ledger, &setup.scanners).then(|()| pending()) => never,
        }
    }

    async fn drain(
        &self,
        setup: &Setup,
        ledger: &Arc<Ledger>,
        stop: impl Future<Output = ()> + Clone + Send + 'static,
    ) -> Result<()> {
        // An experiment queues its scans a few at a time, so an empty queue does not mean that it is done.
        if let Some(at_rest) = crate::experimenter::until_at_rest(ledger, stop.clone())? {
            self.work(setup, ledger, Until::Stopped, at_rest).await?;
        }
        ledger.queue_due_rescans(Moment::now()).await?;
        tokio::select! {
            () = stop.clone() => return Ok(()),
            () = super::watch::look_once(setup, ledger) => {}
        }
        self.work(setup, ledger, Until::Drained, stop.clone()).await?;
        let last_chores = async {
            advisories::fetch_missing(setup, ledger).await;
            keep_house(ledger, false).await;
            for error in
                join_all(self.couriers.iter().map(Courier::deliver_all)).await.into_iter().filter_map(Result::err)
            {
                tracing::warn!("webhook calls are left for the next run: {error}");
            }
        };
        tokio::select! {
            biased;
            () = stop => {}
            () = last_chores => {}
        }
        Ok(())
    }
}

async fn keep_house(ledger: &Ledger, with_rescans: bool) {
    let chores = async {
        if with_rescans && let count @ 1.. = ledger.queue_due_rescans(Moment::now()).await? {
            tracing::info!(count, "queued rescans");
        }
        if let count @ 1.. = ledger.review_if_stale(Moment::now()).await? {
            tracing::info!(count, "new advisories or waivers changed verdicts");
        }
        ledger.prune(Keep::as_configured(ledger.config()), Moment::now()).await
    };
    if let Err(error) = chores.await {
        tracing::error!("housekeeping failed: {error:#}");
    }
}

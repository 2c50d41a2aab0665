//! The home box's loop: read the fleet's news, take it into the data file, and send what follows from it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use sqlx::PgConnection;
use tokio::sync::watch;
use tokio::time::timeout;

use super::intake;
use crate::host::{Bell, Presence};
use crate::ledger::{Decided, Ledger};
use crate::model::{Moment, OwnerId};
use crate::policy::fleet::Outfit;
use crate::postgres::fleet::{Signal, home};
use crate::postgres::{self, Database};
use crate::scanner::secrets;
use crate::worker::{Event, Observer};

/// Records wake nobody, and neither do leases that run out or deferred jobs that come due.
const POLL: Duration = Duration::from_millis(500);
const BETWEEN_CHORES: Duration = Duration::from_secs(30);
const LONGEST_START: Duration = Duration::from_secs(10);
const LONGEST_ROUND: Duration = Duration::from_secs(60);

pub struct Home {
    pub ledger: Arc<Ledger>,
    pub database: Database,
    /// Another box's mirror has that box's fleet.
    pub owns_database: watch::Receiver<bool>,
    pub outfit: Outfit,
    pub scanners: Vec<String>,
    pub observer: Observer,
}

pub struct Dispatcher {
    home: Home,
    signal: Signal,
    bell: Bell,
    /// Of all processes on a data directory, one deals with the fleet.
    office: Option<Presence>,
    connection: Option<PgConnection>,
    last_contact: Instant,
    next_chores: Instant,
    has_workers: bool,
    complaint: Option<String>,
}

impl Dispatcher {
    /// From now on, the jobs that an earlier process left with the fleet stay there.
    pub fn new(home: Home) -> Result<Self> {
        let (bell, now) = (Bell::new(home.ledger.data_dir()), Instant::now());
        if let Err(error) = bell.listen_to_others() {
            tracing::warn!("submissions cannot wake the fleet's dispatcher, so it polls: {error}");
        }
        Ok(Self {
            signal: Signal::for_the_home_box(&home.database),
            office: Presence::stand_in(home.ledger.data_dir(), OwnerId::FLEET)?,
            home,
            bell,
            connection: None,
            last_contact: now,
            next_chores: now,
            has_workers: false,
            complaint: None,
        })
    }

    /// The first round, once the mirror has found the database to be this box's. A server that is down is not waited for.
    pub async fn get_ready(&mut self) {
        let wait = async {
            self.connection = Some(self.home.database.connect().await?);
            anyhow::Ok(self.home.owns_database.wait_for(|is_ours| *is_ours).await.is_ok())
        };
        let _ = timeout(LONGEST_START, wait).await;
        self.catch_up().await;
    }

    /// `stop` cuts no round short, though that would do no harm. Jobs that are out stay out, for the next process.
    pub async fn run(&mut self, stop: impl Future) {
        let mut stop = std::pin::pin!(stop);
        loop {
            tokio::select! {
                biased;
                _ = &mut stop => return,
                () = self.signal.raised() => {}
                () = self.bell.rung(), if self.has_workers => {}
                () = tokio::time::sleep(POLL) => {}
            }
            self.catch_up().await;
        }
    }

    /// Deals with all that has happened so far. It outlasts any fault, and reports each once.
    pub async fn catch_up(&mut self) {
        let complaint = self.try_to_catch_up().await.err().map(|error| format!("{error:#}"));
        if let Some(complaint) = complaint.as_ref().filter(|it| Some(*it) != self.complaint.as_ref()) {
            tracing::warn!("the fleet and the intake table are out of reach. {complaint}");
        }
        self.complaint = complaint;
    }

    async fn try_to_catch_up(&mut self) -> Result<()> {
        if self.office.is_none() {
            self.office = Presence::stand_in(self.home.ledger.data_dir(), OwnerId::FLEET)?;
            self.last_contact = Instant::now();
        }
        if self.office.is_none() {
            return Ok(());
        }
        if !*self.home.owns_database.borrow() {
            return self.do_without_fleet().await;
        }
        loop {
            match timeout(LONGEST_ROUND, self.round()).await.context("it has stopped answering").flatten() {
                Ok(true) => {}
                Ok(false) => return Ok(()),
                Err(error) => return self.do_without_fleet().await.and(Err(self.home.database.fault(error).into())),
            }
        }
    }

    /// By the time that jobs are recalled, their workers have given up on sending what they found.
    async fn do_without_fleet(&mut self) -> Result<()> {
        self.has_workers = false;
        let recall = self.last_contact.elapsed() > 2 * self.home.ledger.config().worker.fleet_lease();
        self.home.ledger.do_without_fleet(recall, Moment::now()).await
    }

    /// Gives whether more is waiting. Only a connection that has seen a round through is used again.
    async fn round(&mut self) -> Result<bool> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.home.database.connect().await?,
        };
        let Home { ledger, scanners, .. } = &self.home;
        let more_to_submit = intake::submit(&mut connection, ledger, scanners).await?;
        let more_to_exchange = self.exchange(&mut connection).await?;
        if Instant::now() >= self.next_chores {
            self.do_chores(&mut connection).await?;
            self.next_chores = Instant::now() + self.home.ledger.config().worker.fleet_lease().min(BETWEEN_CHORES);
        }
        (self.connection, self.last_contact) = (Some(connection), Instant::now());
        Ok(more_to_submit || more_to_exchange)
    }

    async fn do_chores(&self, connection: &mut PgConnection) -> Result<()> {
        home::introduce(connection, &self.home.outfit).await?;
        let config = self.home.ledger.config();
        home::sweep(connection, config.worker.fleet_lease()).await?;
        let history = Duration::from_hours(24 * config.retention.history_days);
        postgres::fleet::intake::sweep(connection, history).await
    }

    async fn exchange(&mut self, connection: &mut PgConnection) -> Result<bool> {
        let Home { ledger, outfit, observer, .. } = &self.home;
        let lease_time = ledger.config().worker.fleet_lease();
        let (news, receipt) = home::read_news(connection, outfit, lease_time).await?;
        self.has_workers = !news.members.is_empty();
        let dispatch = ledger.exchange_with_fleet(news, Moment::now()).await?;
        for Decided { token, order, verdict, duration } in &dispatch.decided {
            let target = secrets::matcher().mask(&order.target.to_string());
            let (id, state, seconds) = (token.job.0, verdict.state, duration.as_secs_f64());
            tracing::info!(id, target, %state, seconds, "decided from a worker's answers");
            observer(Event::Finished { order, duration: *duration });
        }
        let new = Vec::from_iter(dispatch.new.iter().map(|lease| (lease, outfit.needed_for(&lease.job.order))));
        home::settle(connection, &receipt, &dispatch.void, &new, lease_time).await?;
        Ok(receipt.has_more)
    }
}

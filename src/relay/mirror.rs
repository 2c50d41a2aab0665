//! Delivers the outbox.
//!
//! A delivery's stamp is noted in the data file before it is sent, and its entries go only after PostgreSQL has
//! committed. Wherever that is cut short, the stamp in the mirror tells what became of it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use sqlx::PgConnection;
use tokio::sync::watch;
use tokio::time::timeout;

use super::batch::Batch;
use super::lineage::Lineage;
use crate::host::{self, DataDir, Lock, Locks};
use crate::ledger::Ledger;
use crate::model::{Moment, Stamp};
use crate::postgres::mirror::{self, Delivery, State};
use crate::postgres::{Database, Fault};
use crate::store::outbox::{self, LINK, Link};
use crate::store::{Checksums, Reader, Unwritten, Viewer};

/// Changes gather for this long. Most of a job's rows are rewritten or gone by then.
const BETWEEN_DELIVERIES: Duration = Duration::from_millis(500);
/// Even with nothing to send, a mirror that was wiped or taken over is noticed.
const BETWEEN_IDLE_CHECKS: Duration = Duration::from_secs(15);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
const LONGEST_RESTART: Duration = Duration::from_secs(10);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    /// Only if it is new, or this data file's already.
    Own,
    /// Overwrite whatever it holds. Whoever wrote that is refused from then on.
    TakeOver,
}

pub struct Mirror {
    ledger: Arc<Ledger>,
    database: Database,
    connection: Option<PgConnection>,
    is_ours: watch::Sender<bool>,
    /// So that an outage is logged once.
    last_error: Option<String>,
}

fn random_id() -> i64 {
    i64::from_le_bytes(host::random())
}

/// Of all processes on a data directory, one delivers at a time.
async fn take_turn(data_dir: &DataDir) -> Result<Lock> {
    let locks = Locks::new(data_dir, "mirror.lock");
    Ok(timeout(LONGEST_WAIT, locks.any_of(0..1)).await.context("another process is still delivering to it")??)
}

fn link_of(data: &impl Reader) -> Result<Link> {
    Ok(data.get(LINK, &())?.unwrap_or_default())
}

impl Mirror {
    pub fn new(ledger: Arc<Ledger>, database: Database) -> Self {
        Self { ledger, database, connection: None, is_ours: watch::Sender::new(false), last_error: None }
    }

    /// True from the first delivery, until one is refused.
    pub fn is_ours(&self) -> watch::Receiver<bool> {
        self.is_ours.subscribe()
    }

    /// Finds out whether a delivery would be refused, and sends nothing.
    pub async fn check(&mut self) -> Result<(), Fault> {
        let outcome = self.try_check().await;
        self.conclude(outcome).await
    }

    /// Returns once the mirror has every commit that was made before the call.
    pub async fn deliver(&mut self, claim: Claim) -> Result<(), Fault> {
        let outcome = self.try_delivery(claim).await;
        self.conclude(outcome).await?;
        self.is_ours.send_if_modified(|is_ours| !std::mem::replace(is_ours, true));
        Ok(())
    }

    /// Waits out a restart, but not for a server that it has never reached: that is more likely a wrong address.
    pub async fn deliver_patiently(&mut self) -> Result<(), Fault> {
        let started = Instant::now();
        let was_reached = self.link().is_ok_and(|link| link.delivered.is_some());
        loop {
            match self.deliver(Claim::Own).await {
                Err(fault) if fault.is_passing && was_reached && started.elapsed() < LONGEST_RESTART => {}
                outcome => return outcome,
            }
            tokio::time::sleep(BETWEEN_DELIVERIES).await;
        }
    }

    /// Delivers until `stop`, which cuts no delivery short.
    pub async fn follow(&mut self, stop: impl Future) {
        let (mut stop, mut pause, mut next_check) = (std::pin::pin!(stop), BETWEEN_DELIVERIES, Instant::now());
        loop {
            let is_idle = self.ledger.read().and_then(|data| outbox::waiting(&data)).is_ok_and(|it| it.is_none());
            if !is_idle || Instant::now() >= next_check {
                let started = Instant::now();
                (pause, next_check) = match self.deliver(Claim::Own).await {
                    Ok(()) => (BETWEEN_DELIVERIES, Instant::now() + BETWEEN_IDLE_CHECKS),
                    Err(fault) if fault.is_passing => (LONGEST_PAUSE.min(pause * 2), started),
                    // A large copy that is refused each time must not keep a core busy.
                    Err(_) => (LONGEST_PAUSE.min(pause * 2).max(started.elapsed() * 4), started),
                };
            }
            if timeout(pause, &mut stop).await.is_ok() {
                return;
            }
        }
    }

    fn link(&self) -> Result<Link> {
        link_of(&self.ledger.read()?)
    }

    async fn change_link(&self, change: impl FnOnce(&mut Link) + Send + 'static) -> Result<()> {
        self.ledger.store().write(|data| data.change_link(change)).await
    }

    async fn connect(&mut self) -> Result<PgConnection> {
        match self.connection.take() {
            Some(connection) => Ok(connection),
            None => Ok(self.database.connect().await?),
        }
    }

    async fn try_check(&mut self) -> Result<PgConnection> {
        let (mut connection, _turn) = (self.connect().await?, take_turn(self.ledger.data_dir()).await?);
        Lineage::of(&self.link()?, &State::read_settled(&mut connection).await?)?;
        self.turn_on().await.map(|()| connection)
    }

    async fn try_delivery(&mut self, claim: Claim) -> Result<PgConnection> {
        let (mut connection, _turn) = (self.connect().await?, take_turn(self.ledger.data_dir()).await?);
        let state = State::read_settled(&mut connection).await?;
        let lineage = if claim == Claim::TakeOver { Lineage::Behind } else { Lineage::of(&self.link()?, &state)? };
        self.turn_on().await?;
        if lineage == Lineage::Unacknowledged {
            self.acknowledge().await?;
        }
        let must_be_whole = lineage == Lineage::Behind || !state.has_latest_tables;
        if must_be_whole || outbox::waiting(&self.ledger.read()?)?.is_some() {
            let ledger = self.ledger.clone();
            let read = move || Batch::read(&ledger.read()?, ledger.data_dir(), must_be_whole);
            let batch = tokio::task::spawn_blocking(read).await?.context("cannot read what is to be sent")?;
            let stamp = self.offer(batch.last_entry, claim).await?;
            let mut delivery = Delivery::begin(&mut connection, &state, stamp, &self.sender(), batch.row_count).await?;
            batch.send(&mut delivery).await?;
            delivery.commit().await?;
            self.acknowledge().await?;
        }
        Ok(connection)
    }

    async fn turn_on(&self) -> Result<()> {
        let (link, database) = (self.link()?, self.database.url.to_string());
        if link.is_on && link.database == database {
            return Ok(());
        }
        self.change_link(|link| (link.is_on, link.database) = (true, database)).await
    }

    async fn offer(&self, last_entry: u64, claim: Claim) -> Result<Stamp> {
        let link = self.link()?;
        // Under the old id, a copy that has delivered more often would take this mirror for its own, set back.
        let origin = link.origin.filter(|_| claim == Claim::Own).unwrap_or_else(random_id);
        let number = link.delivered.map_or(0, |(stamp, _)| stamp.number) + 1;
        let stamp = Stamp { origin, number, nonce: random_id() };
        self.change_link(move |link| (link.origin, link.offered) = (Some(origin), Some((stamp, last_entry)))).await?;
        Ok(stamp)
    }

    async fn acknowledge(&self) -> Result<()> {
        self.ledger.store().write(|data| data.acknowledge(Moment::now())).await
    }

    /// What tells the operator which box this is.
    fn sender(&self) -> String {
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        format!("{}:{}", host.trim(), self.ledger.data_dir().path().display())
    }

    fn fault(&self, error: anyhow::Error) -> Fault {
        let is_local = error.is::<Unwritten>() || error.is::<std::io::Error>();
        if is_local { Fault::of_this_box(&error) } else { self.database.fault(error) }
    }

    /// Keeps a connection that has worked, and leaves word for `status`.
    async fn conclude(&mut self, outcome: Result<PgConnection>) -> Result<(), Fault> {
        let outcome = outcome.map(|connection| self.connection = Some(connection));
        let outcome = outcome.map_err(|error| self.fault(error));
        if outcome.as_ref().is_err_and(|fault| !fault.is_passing) {
            self.is_ours.send_replace(false);
        }
        if let Err(error) = self.note(outcome.as_ref().err()).await {
            tracing::warn!("cannot note how the mirror is doing: {error:#}");
        }
        outcome
    }

    /// A server that is only down will want the changes later. A refusal leaves a data file that was not mirrored as
    /// it is, and so an empty one fit for `restore`.
    async fn note(&mut self, fault: Option<&Fault>) -> Result<()> {
        if fault.is_some_and(|fault| fault.is_passing) {
            self.turn_on().await?;
        }
        let (link, error) = (self.link()?, fault.map(Fault::to_string));
        if link.is_on && self.last_error != error {
            match &error {
                Some(error) => tracing::warn!("the mirror is falling behind. {error}"),
                None => tracing::info!("the mirror works again"),
            }
            self.last_error = error.clone();
        }
        if link.is_on && link.error != error {
            self.change_link(|link| link.error = error).await?;
        }
        Ok(())
    }
}

/// Empties the outbox and lists no more changes. PostgreSQL keeps what it has.
pub async fn stop_mirroring(ledger: &Ledger) -> Result<()> {
    let _turn = take_turn(ledger.data_dir()).await?;
    ledger.store().write(|data| data.change_link(|link| (link.is_on, link.error) = (false, None))).await
}

/// Says what a delivery would find, and changes nothing on either side.
pub async fn examine(database: &Database, data_dir: &DataDir) -> Result<String, Fault> {
    let finding = async {
        // In this order, a delivery in between cannot make the mirror seem ahead.
        let state = mirror::inspect(&mut database.connect_as_is().await?).await?;
        let link = link_of(&Viewer::open(data_dir, Checksums::Trust)?.data)?;
        anyhow::Ok(match state.filter(|state| state.stamp.is_some()) {
            Some(state) => Lineage::of(&link, &state).map(|_| format!("was last written at {}", state.written_at))?,
            None => "is empty, and ready".to_owned(),
        })
    };
    finding.await.map(|finding| format!("{} {finding}", database.url)).map_err(|error| database.fault(error))
}

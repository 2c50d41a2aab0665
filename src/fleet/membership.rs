//! A worker's card, which tells the home box that it lives and how many jobs it would take.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::watch;

use super::shared::entry_for;
use crate::config::Config;
use crate::host;
use crate::model::{Digest, JobId, LeaseToken, ReuseKey};
use crate::policy::fleet::{Outfit, consequence_of};
use crate::postgres::fleet::{Card, Seat};
use crate::postgres::{Database, Fault};
use crate::queue::Record;

const HEARTBEAT: Duration = Duration::from_secs(1);
/// Places can change with every job.
const SHORTEST_BEAT: Duration = Duration::from_millis(20);

pub struct Membership {
    pub(super) seat: Seat,
    places: watch::Sender<usize>,
    differs_in: Mutex<BTreeSet<String>>,
    last_beat: Mutex<Result<(), Fault>>,
}

impl Membership {
    pub fn new(database: &Database, outfit: Outfit, config: &Config) -> Self {
        let machine = host::read_text("/proc/sys/kernel/hostname".as_ref()).unwrap_or_default();
        let name = format!("{}:{}", machine.trim(), std::process::id());
        let card =
            Card { id: i64::from_le_bytes(host::random()), name, outfit, lease_time: config.worker.fleet_lease() };
        let (differs_in, last_beat) = (Mutex::default(), Mutex::new(Ok(())));
        Self { seat: Seat::new(database, card), places: watch::Sender::new(0), differs_in, last_beat }
    }

    pub fn name(&self) -> &str {
        &self.seat.card.name
    }

    /// Tries each statement on a job that does not exist. A worker that could lease but not record would waste jobs.
    pub async fn check_privileges(&self) -> Result<()> {
        let (seat, token, record) = (&self.seat, LeaseToken { job: JobId(0), generation: 0 }, Record::default());
        let statements = async {
            seat.record(token, &entry_for(&record)).await?;
            seat.try_to_claim(token, &ReuseKey { scanner: String::new(), fingerprint: Digest([0; 32]), input: None })
                .await?;
            seat.renew(&[]).await?;
            self.beat().await?;
            seat.leave().await
        };
        statements.await.context("this worker cannot join the fleet (docs/fleet.md lists the privileges that it needs)")
    }

    pub(super) fn offer_places(&self, places: usize) {
        self.places.send_if_modified(|offered| std::mem::replace(offered, places) != places);
    }

    pub async fn beat(&self) -> Result<(), Fault> {
        let places = *self.places.borrow();
        let Some(home) = self.seat.announce(places).await? else { return Ok(()) };
        let (now, mut before) = (home.missing_from(&self.seat.card.outfit), self.differs_in.lock().unwrap());
        for name in now.difference(&before) {
            tracing::warn!("this worker differs from the home box in its {name}, so {}", consequence_of(name));
        }
        *before = now;
        Ok(())
    }

    /// Never ends. The worker's loop meets the same faults, and reports them.
    pub async fn keep_up(&self) {
        let mut places = self.places.subscribe();
        loop {
            let outcome = self.beat().await;
            *self.last_beat.lock().unwrap() = outcome;
            tokio::time::sleep(SHORTEST_BEAT).await;
            let _ = tokio::time::timeout(HEARTBEAT, places.changed()).await;
        }
    }

    pub fn health(&self) -> Result<(), Fault> {
        self.last_beat.lock().unwrap().clone()
    }

    pub async fn leave(&self) -> Result<(), Fault> {
        self.seat.leave().await
    }
}

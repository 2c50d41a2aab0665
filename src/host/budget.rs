//! Rate limits that all jobs share. Each is one moment: that from which the next request may go out.

use std::collections::HashMap;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::future::BoxFuture;

use super::DataDir;
use crate::model::{Moment, ScanError};

/// A wait this short costs less than putting the job back.
const PATIENCE: Duration = Duration::from_secs(1);
/// It also keeps a clock that was set back from stopping all requests.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

/// From the moment that a budget holds to the one that it holds next.
pub type Step<'a> = &'a (dyn Fn(Moment) -> Moment + Sync);

/// Where the budgets are kept.
pub trait Budgets: Send + Sync {
    /// Applies the step atomically, and gives the moment from before it. A new budget holds `Moment(0)`.
    fn advance<'a>(&'a self, name: &'a str, step: Step<'a>) -> BoxFuture<'a, Result<Moment>>;
}

/// One file for each, shared by all processes on the data directory.
impl Budgets for DataDir {
    fn advance<'a>(&'a self, name: &'a str, step: Step<'a>) -> BoxFuture<'a, Result<Moment>> {
        Box::pin(async move {
            let name = name.replace(|it: char| !it.is_ascii_alphanumeric() && it != '.', "-");
            let (file, mut bytes) = (Self::open_private(&self.path().join(format!("{name}.pace")))?, [0; 8]);
            file.lock()?;
            let held = Moment(if file.read_at(&mut bytes, 0)? == bytes.len() { u64::from_le_bytes(bytes) } else { 0 });
            file.write_all_at(&step(held).0.to_le_bytes(), 0)?;
            Ok(held)
        })
    }
}

/// For this process alone, and by a clock that cannot be set back.
#[derive(Default)]
pub struct OwnBudgets(Mutex<HashMap<String, Instant>>);

impl OwnBudgets {
    /// One that only pauses hold back.
    pub fn of<'a>(&'a self, name: &'a str) -> Budget<'a> {
        Budget { budgets: self, name, per_minute: 0 }
    }
}

impl Budgets for OwnBudgets {
    fn advance<'a>(&'a self, name: &'a str, step: Step<'a>) -> BoxFuture<'a, Result<Moment>> {
        Box::pin(async move {
            let (mut turns, now) = (self.0.lock().unwrap(), Moment::now());
            let wait = turns.get(name).and_then(|turn| turn.checked_duration_since(Instant::now()));
            let held = wait.map_or(Moment(0), |wait| now + wait);
            let next = step(held);
            if next > held.max(now) {
                turns.insert(name.to_owned(), Instant::now() + next.since(now));
            }
            Ok(held)
        })
    }
}

/// One service's rate limit.
pub struct Budget<'a> {
    pub budgets: &'a dyn Budgets,
    /// Messages show it.
    pub name: &'a str,
    /// With zero, only pauses hold requests back.
    pub per_minute: u32,
}

impl Budget<'_> {
    pub fn interval(&self) -> Duration {
        Duration::from_secs(60).checked_div(self.per_minute).unwrap_or_default()
    }

    /// Sleeps until a turn that is near. One that is far off is not taken, and gives [`ScanError::Postponed`].
    pub async fn take_turn(&self) -> Result<(), ScanError> {
        let (now, interval) = (Moment::now(), self.interval());
        let turn = self.advance(now, |turn| if turn <= now + PATIENCE { turn + interval } else { turn }).await?;
        if turn > now + PATIENCE {
            return Err(self.postponement(turn));
        }
        if turn > now {
            tokio::time::sleep(turn.since(now)).await;
        }
        Ok(())
    }

    /// Sleeps until a turn, unless that would come after the deadline.
    pub async fn wait_for_a_turn(&self, deadline: Moment) -> Result<(), ScanError> {
        loop {
            match self.take_turn().await {
                Err(ScanError::Postponed { until, .. }) if until <= deadline => {
                    tokio::time::sleep(until.since(Moment::now())).await;
                }
                outcome => return outcome,
            }
        }
    }

    /// Takes no turn. It gives [`ScanError::Postponed`] unless there is one at once.
    pub async fn check(&self) -> Result<(), ScanError> {
        let now = Moment::now();
        let turn = self.advance(now, |turn| turn).await?;
        if turn > now { Err(self.postponement(turn)) } else { Ok(()) }
    }

    /// Nobody gets a turn for this long.
    pub async fn pause(&self, pause: Duration) -> Result<(), ScanError> {
        let now = Moment::now();
        self.advance(now, |turn| turn.max(now + pause)).await.map(drop)
    }

    fn postponement(&self, until: Moment) -> ScanError {
        ScanError::Postponed { message: format!("waiting for {}'s rate limit", self.name), until }
    }

    /// The step gets the next turn, which is also what this gives.
    async fn advance(&self, now: Moment, step: impl Fn(Moment) -> Moment + Sync) -> Result<Moment, ScanError> {
        let next_turn = |held: Moment| held.clamp(now, now + LONGEST_PAUSE);
        let held = self.budgets.advance(self.name, &|held| next_turn(step(next_turn(held)))).await;
        let held = held.with_context(|| format!("cannot keep to {}'s rate limit", self.name));
        held.map(next_turn).map_err(|error| ScanError::upstream(format!("{error:#}")))
    }
}

//! Whether the box is keeping up.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use serde::Serialize;

use super::job::JobView;
use super::terminal::{Plain, age, counted, table};
use crate::ledger::Status;
use crate::model::{Lane, Member, Moment, Pool, State};

const MOST_RUNNING_SHOWN: usize = 20;

#[derive(Serialize)]
pub struct StatusView {
    pub at: Moment,
    pub workers: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fleet: Vec<Member>,
    pub open_jobs: u64,
    /// Of those, the ones that wait on an experiment's holds.
    pub held_jobs: u64,
    pub lanes: Vec<LaneView>,
    pub pools: BTreeMap<Pool, PoolView>,
    pub running: Vec<JobView>,
    pub verdicts: BTreeMap<State, u64>,
    pub undelivered_webhooks: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mirror: Option<MirrorView>,
}

#[derive(Serialize)]
pub struct MirrorView {
    /// Without the password.
    pub database: String,
    pub pending_commits: u64,
    /// The age of the oldest change that it lacks.
    pub lag_seconds: f64,
    pub delivered_at: Option<Moment>,
    /// Why the last try failed.
    pub error: Option<String>,
}

#[derive(Serialize)]
pub struct LaneView {
    pub lane: Lane,
    pub open: u64,
    pub running: u64,
    pub oldest_age_seconds: f64,
}

#[derive(Serialize)]
pub struct PoolView {
    pub in_use: usize,
    pub size: usize,
}

impl StatusView {
    pub fn of(status: Status) -> Self {
        let lane = |(lane, open, oldest): &(Lane, u64, Duration)| LaneView {
            lane: *lane,
            open: *open,
            running: status.running.iter().filter(|job| job.order.lane == *lane).count() as u64,
            oldest_age_seconds: oldest.as_secs_f64(),
        };
        Self {
            at: status.now,
            workers: status.workers,
            open_jobs: status.lanes.iter().map(|(_, open, _)| open).sum(),
            held_jobs: status.held,
            lanes: status.lanes.iter().map(lane).collect(),
            pools: status.pools.into_iter().map(|(pool, in_use, size)| (pool, PoolView { in_use, size })).collect(),
            running: status.running.iter().map(JobView::of).collect(),
            fleet: status.fleet,
            verdicts: status.verdicts.into_iter().collect(),
            undelivered_webhooks: status.undelivered_changes,
            mirror: status.mirror.map(|link| MirrorView {
                database: link.database,
                pending_commits: status.outbox.0,
                lag_seconds: status.outbox.1.as_secs_f64(),
                delivered_at: link.delivered.map(|(_, at)| at),
                error: link.error,
            }),
        }
    }
}

impl Display for StatusView {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        if self.workers == 0 && self.fleet.is_empty() {
            writeln!(formatter, "No worker is running; `tidewaiter serve` starts one.")?;
        } else if self.workers > 0 {
            let pools: Vec<_> =
                self.pools.iter().map(|(pool, view)| format!("{pool} {} of {}", view.in_use, view.size)).collect();
            writeln!(formatter, "{} running. Pools in use: {}.", counted(self.workers, "worker"), pools.join(", "))?;
        }
        let verdicts: Vec<_> = self.verdicts.iter().map(|(state, count)| format!("{count} {state}")).collect();
        writeln!(formatter, "Verdicts: {}.", verdicts.join(", "))?;
        if self.undelivered_webhooks > 0 {
            writeln!(formatter, "Webhook calls still to be delivered: {}.", self.undelivered_webhooks)?;
        }
        if self.held_jobs > 0 {
            writeln!(formatter, "Backfill jobs that an experiment holds back: {}.", self.held_jobs)?;
        }
        if let Some(mirror) = &self.mirror {
            write!(formatter, "{mirror}")?;
        }
        let lane = |lane: &LaneView| {
            let oldest =
                if lane.open == 0 { "-".to_owned() } else { age(Duration::from_secs_f64(lane.oldest_age_seconds)) };
            vec![lane.lane.to_string(), lane.open.to_string(), lane.running.to_string(), oldest]
        };
        writeln!(formatter)?;
        table(formatter, &["LANE", "OPEN", "RUNNING", "OLDEST"], self.lanes.iter().map(lane))?;
        super::fleet::write_members(formatter, &self.fleet)?;
        if !self.running.is_empty() {
            let job = |job: &JobView| {
                vec![job.id.to_string(), age(self.at.since(job.running_since.unwrap_or(self.at))), job.target.clone()]
            };
            writeln!(formatter)?;
            table(formatter, &["JOB", "RUNNING FOR", "TARGET"], self.running.iter().take(MOST_RUNNING_SHOWN).map(job))?;
        }
        Ok(())
    }
}

impl Display for MirrorView {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        write!(formatter, "The mirror at {} is ", Plain(&self.database))?;
        if self.pending_commits == 0 {
            writeln!(formatter, "up to date.")?;
        } else {
            let lag = age(Duration::from_secs_f64(self.lag_seconds));
            writeln!(formatter, "{lag} behind ({}).", counted(self.pending_commits as usize, "commit"))?;
        }
        self.error.iter().try_for_each(|error| writeln!(formatter, "The last try failed. {}", Plain(error)))
    }
}

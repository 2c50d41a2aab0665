//! Rate limits that the home box and all workers draw on together.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::BoxFuture;
use sqlx::PgPool;

use crate::host::{Budgets, DataDir, Step};
use crate::model::Moment;
use crate::postgres::Database;

const PATIENCE: Duration = Duration::from_secs(3);
const TIME_ON_ITS_OWN: Duration = Duration::from_secs(30);

const READ: &str = "SELECT coalesce((SELECT next_turn FROM fleet_budgets WHERE name = $1), 0),
    (extract(epoch FROM clock_timestamp()) * 1000)::bigint";
const SWAP: &str = "INSERT INTO fleet_budgets AS budget (name, next_turn) VALUES ($1, $3)
    ON CONFLICT (name) DO UPDATE SET next_turn = $3 WHERE budget.next_turn = $2";

/// While PostgreSQL is down, scans go on under the data directory's own budgets.
pub struct SharedBudgets {
    pool: PgPool,
    own: DataDir,
    failed_at: Mutex<Option<Instant>>,
}

impl SharedBudgets {
    /// Connects only when a budget is first drawn on.
    pub fn new(database: &Database, own: DataDir) -> Self {
        Self { pool: database.pool(1), own, failed_at: Mutex::default() }
    }

    /// Compares and swaps, since a row lock would let one frozen worker stop all others.
    async fn advance_shared(&self, name: &str, step: Step<'_>) -> Result<Moment> {
        let mut connection = self.pool.acquire().await?;
        loop {
            let (stored, server_now): (i64, i64) = sqlx::query_as(READ).bind(name).fetch_one(&mut *connection).await?;
            let now = Moment::now();
            let lead = now.0.cast_signed() - server_now;
            let held = Moment(stored.cast_unsigned().saturating_add_signed(lead));
            let next = step(held);
            if next == held || next.max(held) <= now {
                return Ok(held);
            }
            let swap = sqlx::query(SWAP).bind(name).bind(stored).bind(next.0.cast_signed() - lead);
            if swap.execute(&mut *connection).await?.rows_affected() == 1 {
                return Ok(held);
            }
        }
    }
}

impl Budgets for SharedBudgets {
    fn advance<'a>(&'a self, name: &'a str, step: Step<'a>) -> BoxFuture<'a, Result<Moment>> {
        Box::pin(async move {
            if self.failed_at.lock().unwrap().is_none_or(|moment| moment.elapsed() > TIME_ON_ITS_OWN) {
                if let Ok(Ok(held)) = tokio::time::timeout(PATIENCE, self.advance_shared(name, step)).await {
                    return Ok(held);
                }
                tracing::warn!("PostgreSQL does not serve the rate limits, so for now this machine keeps its own");
                *self.failed_at.lock().unwrap() = Some(Instant::now());
            }
            self.own.advance(name, step).await
        })
    }
}

//! The home box's statements. What they read is bounded, and nothing in it can keep the rest from being read.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use serde::de::DeserializeOwned;
use sqlx::{PgConnection, query, query_as};

use super::{columns_of, token_of};
use crate::model::{LeaseToken, MIB, Member, codec};
use crate::policy::fleet::Outfit;
use crate::queue::{Fate, Lease, News};

const MOST_WORKERS: i64 = 1000;
const MOST_PLACES: usize = 10_000;
const MOST_RECORDS: i64 = 1000;
/// Of records, and again of endings. The first is read whatever its size.
const MOST_BYTES: i64 = 32 * MIB as i64;

const INTRODUCE: &str =
    "INSERT INTO fleet_home (outfit) VALUES ($1) ON CONFLICT (is_the_one) DO UPDATE SET outfit = $1";
/// Nobody could renew anything while the server was down, so all get one lease's time after its start.
const EXPIRE: &str = "WITH clock AS (
        SELECT now() WHERE now() NOT BETWEEN pg_postmaster_start_time() AND pg_postmaster_start_time() + $1),
    gone AS (DELETE FROM fleet_workers WHERE until < (SELECT * FROM clock))
    UPDATE fleet_jobs SET is_expired = true WHERE is_open AND (until < (SELECT * FROM clock)
        OR (worker IS NULL AND NOT EXISTS (SELECT FROM fleet_workers WHERE needs <@ outfit)))";
/// A deadline this far off was set before the server's clock was set back, and would keep a dead worker's jobs.
const SHORTEN: &str = "WITH far_off AS (SELECT now() + $1 + interval '30 minutes'),
    cards AS (UPDATE fleet_workers SET until = now() + $1 WHERE until > (SELECT * FROM far_off))
    UPDATE fleet_jobs SET until = now() + $1 WHERE until > (SELECT * FROM far_off)";
const WORKERS: &str = r"SELECT id, name, places, array_to_string(outfit, E'\n') FROM fleet_workers
    ORDER BY name, id LIMIT $1";
const LEASES: &str = "SELECT job, generation, worker, is_expired,
        CASE WHEN sum(octet_length(ending)) OVER (ORDER BY position) - octet_length(ending) < $1 THEN ending END
    FROM fleet_jobs ORDER BY position";
const RECORDS: &str = "SELECT id, job, generation, body, waiting FROM (
        SELECT *, count(*) OVER () AS waiting,
            sum(octet_length(body)) OVER (ORDER BY id) - octet_length(body) AS bytes_before
        FROM (SELECT * FROM fleet_records ORDER BY id LIMIT $1 + 1) AS oldest) AS counted
    WHERE bytes_before < $2 ORDER BY id LIMIT $1";
const SETTLE: &str = "WITH stored AS (DELETE FROM fleet_records WHERE id = ANY($1)),
    void AS (DELETE FROM fleet_jobs WHERE (job, generation) IN (SELECT * FROM unnest($2::bigint[], $3::integer[])))
    INSERT INTO fleet_jobs (job, generation, needs, lease, until)
    SELECT job, generation, string_to_array(needs, E'\\n'), lease, now() + $8
    FROM unnest($4::bigint[], $5::integer[], $6::text[], $7::bytea[]) AS new (job, generation, needs, lease)
    ON CONFLICT DO NOTHING";
/// A new connection may follow an outage of either side, during which the mirror has shown nothing.
const SWEEP: &str = "DELETE FROM fleet_fresh
    WHERE at < now() - interval '1 minute' AND NOT EXISTS (SELECT FROM fleet_records WHERE id = record)
        AND (SELECT backend_start FROM pg_stat_activity WHERE pid = pg_backend_pid()) < now() - interval '1 minute'";

/// Names the records that were read, for [`settle`] to remove.
pub struct Receipt {
    records: Vec<i64>,
    pub has_more: bool,
}

pub async fn introduce(connection: &mut PgConnection, outfit: &Outfit) -> Result<()> {
    query(INTRODUCE).bind(&outfit.0).execute(connection).await?;
    Ok(())
}

/// Closes the leases that have run out, and reads what has happened.
pub async fn read_news(connection: &mut PgConnection, home: &Outfit, lease_time: Duration) -> Result<(News, Receipt)> {
    query(EXPIRE).bind(lease_time).execute(&mut *connection).await?;
    let workers: Vec<(i64, String, i32, String)> =
        query_as(WORKERS).bind(MOST_WORKERS).fetch_all(&mut *connection).await?;
    // Before the records, so that a lease which is seen closed has all of its records among them.
    let leases: Vec<LeaseRow> = query_as(LEASES).bind(MOST_BYTES).fetch_all(&mut *connection).await?;
    let records: Vec<(i64, i64, i32, Vec<u8>, i64)> =
        query_as(RECORDS).bind(MOST_RECORDS).bind(MOST_BYTES).fetch_all(connection).await?;

    let has_more = records.first().is_some_and(|(.., waiting)| *waiting > records.len() as i64);
    let receipt = Receipt { records: records.iter().map(|(id, ..)| *id).collect(), has_more };
    let mut running = HashMap::new();
    for (_, _, worker, is_expired, ending) in &leases {
        *running.entry(*worker).or_default() += usize::from(!is_expired && ending.is_none());
    }
    let members = workers.into_iter().map(|(id, name, places, outfit)| Member {
        name,
        places: (places as usize).min(MOST_PLACES),
        running: running.get(&Some(id)).copied().unwrap_or(0),
        differs_in: home.missing_from(&Outfit(outfit.lines().map(str::to_owned).collect())),
    });
    let leases = leases.into_iter().map(|lease| fate_of(lease, has_more));
    let records = records.iter().map(|(_, job, generation, body, _)| (token_of((*job, *generation)), read(body)));
    Ok((News { members: members.collect(), leases: leases.collect(), records: records.collect() }, receipt))
}

/// The token, the worker, whether it has expired, and the ending.
type LeaseRow = (i64, i32, Option<i64>, bool, Option<Vec<u8>>);

fn fate_of((job, generation, worker, is_expired, ending): LeaseRow, records_are_missing: bool) -> (LeaseToken, Fate) {
    let fate = match (worker, ending) {
        (None, _) if is_expired => Fate::Unwanted,
        (None, _) => Fate::Waiting,
        _ if records_are_missing => Fate::Running,
        (_, Some(ending)) => Fate::Ended(read(&ending)),
        (_, None) if is_expired => Fate::Abandoned,
        (_, None) => Fate::Running,
    };
    (token_of((job, generation)), fate)
}

fn read<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    codec::decode(bytes).ok()
}

/// Removes what the data file now holds or has made void, and hands out new leases, each with what it needs.
pub async fn settle(
    connection: &mut PgConnection,
    receipt: &Receipt,
    void: &[LeaseToken],
    new: &[(&Lease, Outfit)],
    lease_time: Duration,
) -> Result<()> {
    if receipt.records.is_empty() && void.is_empty() && new.is_empty() {
        return Ok(());
    }
    let (void_jobs, void_generations) = columns_of(void.iter().copied());
    let (new_jobs, new_generations) = columns_of(new.iter().map(|(lease, _)| lease.job.token()));
    query(SETTLE)
        .bind(&receipt.records)
        .bind(void_jobs)
        .bind(void_generations)
        .bind(new_jobs)
        .bind(new_generations)
        .bind(Vec::from_iter(new.iter().map(|(_, needs)| needs.0.join("\n"))))
        .bind(Vec::from_iter(new.iter().map(|(lease, _)| codec::encode(lease))))
        .bind(lease_time)
        .execute(connection)
        .await?;
    Ok(())
}

/// Removes the copies of results that the mirror has had time to show, and mends deadlines that cannot be right.
pub async fn sweep(connection: &mut PgConnection, lease_time: Duration) -> Result<()> {
    query(SWEEP).execute(&mut *connection).await?;
    query(SHORTEN).bind(lease_time).execute(connection).await?;
    Ok(())
}

//! A worker's statements.

use std::time::Duration;

use anyhow::Context;
use sqlx::{PgPool, query, query_as, query_scalar};

use super::{TokenRow, columns_of, row_of, token_of};
use crate::model::{Digest, LeaseToken, ReuseKey, codec};
use crate::policy::fleet::Outfit;
use crate::postgres::{Database, Fault};
use crate::queue::{Ending, Lease, Record};

const CONNECTIONS: u32 = 3;
/// A connection that is cut without a word would otherwise be waited on for many minutes.
const PATIENCE: Duration = Duration::from_secs(60);

const ANNOUNCE: &str = "WITH card AS (
        INSERT INTO fleet_workers (id, name, places, outfit, until) VALUES ($1, $2, $3, $4, now() + $5)
        ON CONFLICT (id) DO UPDATE SET places = $3, until = now() + $5)
    SELECT outfit FROM fleet_home";
const LEAVE: &str = "WITH card AS (DELETE FROM fleet_workers WHERE id = $1)
    UPDATE fleet_jobs SET ending = $2 WHERE worker = $1 AND is_open";
const LEASE: &str = "UPDATE fleet_jobs SET worker = $1, until = now() + $2
    WHERE (job, generation) = (
        SELECT job, generation FROM fleet_jobs WHERE worker IS NULL AND is_open AND needs <@ $3
        ORDER BY position LIMIT 1 FOR UPDATE SKIP LOCKED)
    RETURNING lease";
/// It waits for no lock, so it cannot deadlock with the home box. A row that it skips is due again at the next beat.
const RENEW: &str = "WITH renewed AS (
        UPDATE fleet_jobs SET until = now() + $2 WHERE (job, generation) IN (
            SELECT job, generation FROM fleet_jobs
            WHERE worker = $1 AND is_open AND until < now() + $2 * 0.75
                AND (job, generation) IN (SELECT * FROM unnest($3::bigint[], $4::integer[]))
            FOR NO KEY UPDATE SKIP LOCKED))
    SELECT job, generation FROM fleet_jobs WHERE worker = $1 AND is_open";
const READ_SHARED: &str = "SELECT value FROM fleet_shared WHERE table_name = $1 AND key = ANY($2)";
const CLAIM: &str = "INSERT INTO fleet_claims AS claim (subject, job, generation)
    SELECT $4, job, generation FROM fleet_jobs WHERE (job, generation, worker) = ($1, $2, $3) AND is_open
    FOR KEY SHARE
    ON CONFLICT (subject) DO UPDATE SET job = $1 WHERE (claim.job, claim.generation) = ($1, $2)";
/// The lock keeps the lease open until the record is committed, so whoever sees it closed can see all its records.
const RECORD: &str = "WITH held AS (
        SELECT job, generation FROM fleet_jobs WHERE (job, generation, worker) = ($1, $2, $3) AND is_open
            AND NOT EXISTS (SELECT FROM unnest($5::bytea[]) AS reused WHERE NOT EXISTS (
                SELECT FROM fleet_shared WHERE table_name = 'results' AND key = reused))
        FOR SHARE
    ), recorded AS (
        INSERT INTO fleet_records (job, generation, body) SELECT job, generation, $4 FROM held RETURNING id
    ), shared AS (
        INSERT INTO fleet_fresh (record, table_name, key, value)
        SELECT id, fresh.* FROM recorded, unnest($6::text[], $7::bytea[], $8::bytea[]) AS fresh
    ), released AS (
        DELETE FROM fleet_claims AS claim USING held
        WHERE (claim.job, claim.generation) = (held.job, held.generation) AND subject = ANY($9))
    SELECT EXISTS (SELECT FROM recorded)";
const FINISH: &str = "UPDATE fleet_jobs SET ending = $4 WHERE (job, generation, worker) = ($1, $2, $3) AND is_open";

/// What a worker says about itself.
pub struct Card {
    pub id: i64,
    pub name: String,
    pub outfit: Outfit,
    /// How long its card and its leases last without a word from it.
    pub lease_time: Duration,
}

/// A row of the data file, as the mirror stores it.
pub struct SharedRow {
    pub table: &'static str,
    pub key: Vec<u8>,
    pub value: Vec<u8>,
}

/// A record, with what the other workers are to see of it and what it relies on.
pub struct Entry<'a> {
    pub record: &'a Record,
    pub shared: Vec<SharedRow>,
    /// The keys of the results that it reuses.
    pub reused: Vec<Vec<u8>>,
}

/// What a claim is on. All scanners with one fingerprint read a blob together.
fn subject_of(key: &ReuseKey) -> [u8; 32] {
    Digest::of_value(&(key.fingerprint, &key.input)).0
}

/// One worker's place at the database.
pub struct Seat {
    pub card: Card,
    pub database: Database,
    pool: PgPool,
}

impl Seat {
    pub fn new(database: &Database, card: Card) -> Self {
        Self { card, database: database.clone(), pool: database.pool(CONNECTIONS) }
    }

    async fn ask<T>(&self, statement: impl Future<Output = sqlx::Result<T>>) -> Result<T, Fault> {
        let answer = tokio::time::timeout(PATIENCE, statement).await.context("it does not answer");
        answer.and_then(|answer| Ok(answer?)).map_err(|error| self.database.fault(error))
    }

    /// Gives the home box's outfit, once there has been a home box.
    pub async fn announce(&self, places: usize) -> Result<Option<Outfit>, Fault> {
        let Card { id, name, outfit, lease_time } = &self.card;
        let card = query_scalar(ANNOUNCE).bind(id).bind(name).bind(places as i32).bind(&outfit.0).bind(lease_time);
        Ok(self.ask(card.fetch_optional(&self.pool)).await?.map(Outfit))
    }

    /// Also gives back any lease whose grant never reached the worker.
    pub async fn leave(&self) -> Result<(), Fault> {
        let leave = query(LEAVE).bind(self.card.id).bind(codec::encode(&Ending::Released));
        self.ask(leave.execute(&self.pool)).await.map(drop)
    }

    /// One at a time, so that workers who wake together share a burst of jobs evenly.
    pub async fn lease(&self) -> Result<Option<Lease>, Fault> {
        let lease = query_scalar(LEASE).bind(self.card.id).bind(self.card.lease_time).bind(&self.card.outfit.0);
        let bytes: Option<Vec<u8>> = self.ask(lease.fetch_optional(&self.pool)).await?;
        let lease = bytes.map(|bytes| codec::decode(&bytes).context("a job cannot be read")).transpose();
        lease.map_err(|error| self.database.fault(error))
    }

    /// Gives all leases that the worker holds.
    pub async fn renew(&self, tokens: &[LeaseToken]) -> Result<Vec<LeaseToken>, Fault> {
        let (jobs, generations) = columns_of(tokens.iter().copied());
        let renew = query_as(RENEW).bind(self.card.id).bind(self.card.lease_time).bind(jobs).bind(generations);
        let held: Vec<TokenRow> = self.ask(renew.fetch_all(&self.pool)).await?;
        Ok(held.into_iter().map(token_of).collect())
    }

    /// In no order. A key may have more than one value.
    pub async fn read_shared(&self, table: &str, keys: &[Vec<u8>]) -> Result<Vec<Vec<u8>>, Fault> {
        self.ask(query_scalar(READ_SHARED).bind(table).bind(keys).fetch_all(&self.pool)).await
    }

    /// The claim ends with the lease's record about the blob, or with the lease.
    pub async fn try_to_claim(&self, token: LeaseToken, key: &ReuseKey) -> Result<bool, Fault> {
        let (job, generation) = row_of(token);
        let claim = query(CLAIM).bind(job).bind(generation).bind(self.card.id).bind(subject_of(key));
        Ok(self.ask(claim.execute(&self.pool)).await?.rows_affected() == 1)
    }

    /// False, with nothing written, if the lease is lost or a reused result is gone.
    pub async fn record(&self, token: LeaseToken, entry: &Entry<'_>) -> Result<bool, Fault> {
        let (job, generation) = row_of(token);
        let record = query_scalar(RECORD)
            .bind(job)
            .bind(generation)
            .bind(self.card.id)
            .bind(codec::encode(entry.record))
            .bind(&entry.reused)
            .bind(Vec::from_iter(entry.shared.iter().map(|row| row.table)))
            .bind(Vec::from_iter(entry.shared.iter().map(|row| row.key.as_slice())))
            .bind(Vec::from_iter(entry.shared.iter().map(|row| row.value.as_slice())))
            .bind(Vec::from_iter(entry.record.rows.iter().map(|row| subject_of(&row.key))));
        self.ask(record.fetch_one(&self.pool)).await
    }

    pub async fn finish(&self, token: LeaseToken, ending: &Ending) -> Result<(), Fault> {
        let (job, generation) = row_of(token);
        let finish = query(FINISH).bind(job).bind(generation).bind(self.card.id).bind(codec::encode(ending));
        self.ask(finish.execute(&self.pool)).await.map(drop)
    }
}

//! The mirror's statements. The same few serve every table.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use sqlx::postgres::PgArguments;
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgTransaction, Postgres, Row};

use super::database::{PATIENCE, within};
use super::schema;
use crate::model::{Moment, Stamp};

/// Clearing a large table takes the longest.
const LONGEST_STATEMENT: Duration = Duration::from_mins(10);
/// A sender that froze must not keep its locks. A limit that suits people's queries must not stop a whole copy. And the
/// plans must use the indexes even if the statistics are from when the tables were empty.
const BEGIN_DELIVERY: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '1min'; \
    SET LOCAL lock_timeout = '30s'; SET LOCAL statement_timeout = '10min'; SET LOCAL enable_seqscan = off; \
    SET LOCAL jit = off";
const BEGIN_DOWNLOAD: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = 0";

/// Whose mirror it is, and how far it has got.
pub struct State {
    /// None until the first delivery.
    pub stamp: Option<Stamp>,
    pub written_by: String,
    pub written_at: Moment,
    /// Whether the typed tables were filled under the schema that this release has.
    pub has_latest_tables: bool,
    pub row_count: u64,
}

impl State {
    pub async fn read(connection: &mut PgConnection) -> Result<Self> {
        Self::select(connection, "").await
    }

    /// Waits for a delivery whose sender is gone to commit or abort.
    pub async fn read_settled(connection: &mut PgConnection) -> Result<Self> {
        Self::select(connection, "FOR UPDATE").await
    }

    async fn select(connection: &mut PgConnection, locking: &'static str) -> Result<Self> {
        let select = format!(
            "SELECT origin, deliveries, nonce, written_by, (extract(epoch FROM written_at) * 1000)::bigint AS written_at,
                schema_version, row_count, (SELECT max(version) FROM tidewaiter_migrations) AS migrations
            FROM mirror_state {locking}"
        );
        let row = within(PATIENCE, sqlx::query(AssertSqlSafe(select)).fetch_optional(connection)).await?;
        let row = row.context("the row of `mirror_state` was deleted; run INSERT INTO mirror_state DEFAULT VALUES")?;
        let number = |column: &str| row.try_get::<i64, _>(column);
        schema::refuse_newer(number("migrations")?)?;
        let stamp = Stamp { origin: number("origin")?, number: number("deliveries")?, nonce: number("nonce")? };
        Ok(Self {
            stamp: (stamp.number > 0).then_some(stamp),
            written_by: row.try_get("written_by")?,
            written_at: Moment(number("written_at")?.try_into()?),
            has_latest_tables: number("schema_version")? == schema::LATEST,
            row_count: number("row_count")?.try_into()?,
        })
    }
}

/// One transaction, so that readers only ever see the data file as it was after some commit.
pub struct Delivery<'a>(PgTransaction<'a>);

impl<'a> Delivery<'a> {
    /// Fails if anyone else has delivered since `seen` was read.
    pub async fn begin(
        connection: &'a mut PgConnection,
        seen: &State,
        stamp: Stamp,
        sender: &str,
        row_count: u64,
    ) -> Result<Self> {
        let mut delivery = Self(within(LONGEST_STATEMENT, connection.begin_with(BEGIN_DELIVERY)).await?);
        let claim = "UPDATE mirror_state SET origin = $1, deliveries = $2, nonce = $3, written_by = $4,
            written_at = now(), schema_version = $5, row_count = $6 WHERE nonce = $7";
        let claim = sqlx::query(claim).bind(stamp.origin).bind(stamp.number).bind(stamp.nonce).bind(sender);
        let claim = claim.bind(schema::LATEST).bind(i64::try_from(row_count)?);
        let claimed = delivery.run(claim.bind(seen.stamp.map_or(0, |seen| seen.nonce))).await?;
        ensure!(claimed == 1, "another data directory has just written to it");
        Ok(delivery)
    }

    async fn run(&mut self, query: Query<'_, Postgres, PgArguments>) -> Result<u64> {
        Ok(within(LONGEST_STATEMENT, query.execute(&mut *self.0)).await?.rows_affected())
    }

    /// Not TRUNCATE, which would wait for people's queries and then hold them up.
    pub async fn clear(&mut self, typed_tables: Vec<&'static str>) -> Result<()> {
        for table in typed_tables.into_iter().chain(["stored_rows"]) {
            self.run(sqlx::query(AssertSqlSafe(format!("DELETE FROM {table}")))).await?;
        }
        Ok(())
    }

    /// Each comes as columns: tables' names and keys, and for the new rows their values too.
    pub async fn replace_stored(&mut self, stale: [Vec<&[u8]>; 2], new: [Vec<&[u8]>; 3]) -> Result<()> {
        let replace = delete_then_insert(
            "DELETE FROM stored_rows USING unnest($1, $2) AS stale (name, stale_key)
            WHERE key = stale_key AND table_name = encode(name, 'escape')",
            "INSERT INTO stored_rows SELECT encode(name, 'escape'), key, value
            FROM unnest($3, $4, $5) AS new (name, key, value)",
        );
        self.run(stale.into_iter().chain(new).fold(replace, Query::bind)).await.map(drop)
    }

    /// `new` is JSON objects with commas between them, whose members are named like the columns.
    pub async fn replace_typed(
        &mut self,
        table: &'static str,
        [stale_sources]: [Vec<&[u8]>; 1],
        new: &str,
    ) -> Result<()> {
        let replace = delete_then_insert(
            &format!("DELETE FROM {table} WHERE source_key = ANY($1)"),
            &format!(
                "INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, ('[' || $2 || ']')::json)"
            ),
        );
        self.run(replace.bind(stale_sources).bind(new)).await.map(drop)
    }

    pub async fn commit(self) -> Result<()> {
        within(LONGEST_STATEMENT, self.0.commit()).await
    }
}

/// Both in one round trip. Counting the deleted rows makes that part finish first.
fn delete_then_insert<'q>(delete: &str, insert: &str) -> Query<'q, Postgres, PgArguments> {
    let both = format!("WITH deleted AS ({delete} RETURNING 1) {insert} WHERE (SELECT count(*) FROM deleted) >= 0");
    sqlx::query(AssertSqlSafe(both))
}

/// Visits each stored row's table, key and value, all as of one delivery. None if there has never been one.
pub async fn download(
    connection: &mut PgConnection,
    mut visit: impl FnMut([&[u8]; 3]) -> Result<()>,
) -> Result<Option<State>> {
    if schema::version(connection).await? == 0 {
        return Ok(None);
    }
    let mut snapshot = connection.begin_with(BEGIN_DOWNLOAD).await?;
    let state = State::read(&mut snapshot).await?;
    let select = sqlx::query("SELECT table_name, key, value FROM stored_rows ORDER BY table_name, key");
    let mut rows = select.fetch(&mut *snapshot);
    while let Some(row) = within(LONGEST_STATEMENT, rows.try_next()).await? {
        visit([row.try_get::<&str, _>(0)?.as_bytes(), row.try_get(1)?, row.try_get(2)?])?;
    }
    Ok(state.stamp.is_some().then_some(state))
}

/// Changes nothing. None if the tables are yet to be made.
pub async fn inspect(connection: &mut PgConnection) -> Result<Option<State>> {
    let (is_new, question) = match schema::version(connection).await? {
        0 => (true, "SELECT coalesce(has_schema_privilege(current_schema(), 'CREATE'), false)"),
        _ => (false, "SELECT has_table_privilege('mirror_state', 'UPDATE')"),
    };
    let may_write: bool = sqlx::query_scalar(question).fetch_one(&mut *connection).await?;
    ensure!(may_write, "the user needs to own the tables, and CREATE on their schema (see docs/postgresql.md)");
    if is_new { Ok(None) } else { State::read(connection).await.map(Some) }
}

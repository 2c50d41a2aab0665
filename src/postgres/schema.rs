//! The files of `migrations/`, which are compiled in.

use anyhow::{Result, ensure};
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{PgConnection, SqlSafeStr};

use super::database::{PATIENCE, within};

/// Each file's name and text, in order. They are numbered from 1.
const MIGRATIONS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/migrations.rs"));
pub const LATEST: i64 = MIGRATIONS.len() as i64;

/// How many migrations the database has had. More than this release knows are refused.
pub async fn version(connection: &mut PgConnection) -> Result<i64> {
    let has_tables = "SELECT to_regclass('tidewaiter_migrations') IS NOT NULL";
    if !within(PATIENCE, sqlx::query_scalar::<_, bool>(has_tables).fetch_one(&mut *connection)).await? {
        return Ok(0);
    }
    let latest = "SELECT coalesce(max(version), 0) FROM tidewaiter_migrations";
    refuse_newer(within(PATIENCE, sqlx::query_scalar(latest).fetch_one(connection)).await?)
}

pub(super) fn refuse_newer(version: i64) -> Result<i64> {
    ensure!(
        version <= LATEST,
        "its schema is version {version}, and this Tidewaiter knows {LATEST}; upgrade Tidewaiter"
    );
    Ok(version)
}

pub async fn bring_up_to_date(connection: &mut PgConnection) -> Result<()> {
    // Asked first, since the migrator needs the right to create tables even when it has nothing to do.
    if version(connection).await? == LATEST {
        return Ok(());
    }
    // In any other, a name from an artifact could not always be stored. SQL_ASCII takes all bytes as they come.
    let encoding: String = sqlx::query_scalar("SHOW server_encoding").fetch_one(&mut *connection).await?;
    ensure!(["UTF8", "SQL_ASCII"].contains(&encoding.as_str()), "its encoding is {encoding}, and must be UTF8");
    let migrations = (1..).zip(MIGRATIONS).map(|(version, &(name, text))| {
        Migration::new(version, name.into(), MigrationType::Simple, text.into_sql_str(), false)
    });
    let mut migrator = Migrator::with_migrations(migrations.collect());
    migrator.dangerous_set_table_name("tidewaiter_migrations");
    // Unlike `run`, this gives a future that can be spawned.
    Ok(migrator.run_direct(None, connection, false).await?)
}

//! The files of `migrations/`, which are compiled in.

use anyhow::{Result, ensure};
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{PgConnection, SqlSafeStr};

/// Each file's name and text, in order. They are numbered from 1.
const MIGRATIONS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/migrations.rs"));

/// How many migrations the database has had. More than this release knows are refused.
pub async fn version(connection: &mut PgConnection) -> Result<usize> {
    let has_tables = "SELECT to_regclass('tidewaiter_migrations') IS NOT NULL";
    if !sqlx::query_scalar::<_, bool>(has_tables).fetch_one(&mut *connection).await? {
        return Ok(0);
    }
    let latest = "SELECT coalesce(max(version), 0) FROM tidewaiter_migrations";
    let version = usize::try_from(sqlx::query_scalar::<_, i64>(latest).fetch_one(connection).await?)?;
    let known = MIGRATIONS.len();
    ensure!(version <= known, "its schema is version {version}, and this Tidewaiter knows {known}; upgrade Tidewaiter");
    Ok(version)
}

pub async fn bring_up_to_date(connection: &mut PgConnection) -> Result<()> {
    // Asked first, since the migrator needs the right to create tables even when it has nothing to do.
    if version(connection).await? == MIGRATIONS.len() {
        return Ok(());
    }
    let migrations = (1..).zip(MIGRATIONS).map(|(version, &(name, text))| {
        Migration::new(version, name.into(), MigrationType::Simple, text.into_sql_str(), false)
    });
    let mut migrator = Migrator::with_migrations(migrations.collect());
    migrator.dangerous_set_table_name("tidewaiter_migrations");
    // Unlike `run`, this gives a future that can be spawned.
    Ok(migrator.run_direct(None, connection, false).await?)
}

//! Connections.

use std::fs::File;
use std::time::Duration;

use anyhow::{Context, Result};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions, PgSslMode};
use sqlx::{ConnectOptions, PgConnection, PgPool};

use super::{Fault, schema};
use crate::config::DatabaseUrl;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For a statement that has next to nothing to do, but may wait for a lock.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);
const FILE_PARAMETERS: [&str; 3] = ["sslrootcert", "sslcert", "sslkey"];

/// A server that has vanished never says so.
pub(super) async fn within<T>(patience: Duration, answer: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    Ok(tokio::time::timeout(patience, answer).await.context("it does not answer")??)
}

/// Making it touches no network.
#[derive(Clone)]
pub struct Database {
    pub url: DatabaseUrl,
    options: PgConnectOptions,
}

impl Database {
    pub fn new(url: &DatabaseUrl) -> Result<Self> {
        let options = PgConnectOptions::from_url(url.with_password());
        let mut options = options.map_err(|error| anyhow::anyhow!("the database URL is wrong: {error}"))?;
        for (name, file) in url.with_password().query_pairs().filter(|(name, _)| FILE_PARAMETERS.contains(&&**name)) {
            // The driver would report it like a server that is down.
            File::open(&*file)
                .with_context(|| format!("cannot read the file that `{name}` names in the database URL"))?;
            // As in libpq. The driver alone would ignore the file, and check nothing.
            if name == "sslrootcert" && matches!(options.get_ssl_mode(), PgSslMode::Require) {
                options = options.ssl_mode(PgSslMode::VerifyCa);
            }
        }
        let name = options.get_application_name().unwrap_or(env!("CARGO_PKG_NAME")).to_owned();
        // PgBouncer refuses a client that sets `extra_float_digits`, and numbers come in binary anyway.
        let options = options.application_name(&name).extra_float_digits(None).disable_statement_logging();
        Ok(Self { url: url.clone(), options })
    }

    /// Creates or upgrades the tables if need be, and refuses those of a newer release.
    pub async fn connect(&self) -> Result<PgConnection, Fault> {
        let mut connection = self.connect_as_is().await?;
        schema::bring_up_to_date(&mut connection).await.map_err(|error| self.fault(error))?;
        Ok(connection)
    }

    /// Changes nothing in the database.
    pub async fn connect_as_is(&self) -> Result<PgConnection, Fault> {
        within(CONNECT_TIMEOUT, self.options.connect()).await.map_err(|error| self.fault(error))
    }

    /// Connects as it is used. Call [`Self::connect`] first: a pool neither migrates nor tells why it cannot connect.
    pub fn pool(&self, most_connections: u32) -> PgPool {
        let pool = PgPoolOptions::new().max_connections(most_connections).acquire_timeout(CONNECT_TIMEOUT);
        pool.connect_lazy_with(self.options.clone())
    }

    /// Words an error of any statement for the operator.
    pub fn fault(&self, error: impl Into<anyhow::Error>) -> Fault {
        Fault::new(&self.url, &error.into())
    }
}

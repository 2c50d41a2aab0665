//! Connections.

use std::time::Duration;

use anyhow::{Context, Result};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, PgConnection, PgPool};

use super::{Fault, schema};
use crate::config::DatabaseUrl;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Making it touches no network.
#[derive(Clone)]
pub struct Database {
    pub url: DatabaseUrl,
    options: PgConnectOptions,
}

impl Database {
    pub fn new(url: &DatabaseUrl) -> Result<Self> {
        let options = PgConnectOptions::from_url(url.with_password());
        let options = options.map_err(|error| anyhow::anyhow!("the database URL is wrong: {error}"))?;
        let name = options.get_application_name().unwrap_or(env!("CARGO_PKG_NAME")).to_owned();
        Ok(Self { url: url.clone(), options: options.application_name(&name).disable_statement_logging() })
    }

    /// Creates or upgrades the tables if need be, and refuses those of a newer release.
    pub async fn connect(&self) -> Result<PgConnection, Fault> {
        let mut connection = self.connect_as_is().await?;
        schema::bring_up_to_date(&mut connection).await.map_err(|error| self.fault(error))?;
        Ok(connection)
    }

    /// Changes nothing in the database.
    pub async fn connect_as_is(&self) -> Result<PgConnection, Fault> {
        let connecting = async {
            let answer = tokio::time::timeout(CONNECT_TIMEOUT, self.options.connect()).await;
            anyhow::Ok(answer.context("it does not answer")??)
        };
        connecting.await.map_err(|error| self.fault(error))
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

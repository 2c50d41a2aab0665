//! PostgreSQL's address, which may hold a password.

use std::fmt::{self, Debug, Display, Formatter};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize, Serializer};
use url::Url;

/// The driver would skip any other, and log its value.
const PARAMETERS: [&str; 12] = [
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "options",
    "application_name",
];
const ESCAPES: &str = "in a password, write / ? # @ as %2F %3F %23 %40";

/// However it is printed or serialised, the password is left out. No error quotes any part of it.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct DatabaseUrl(Url);

impl DatabaseUrl {
    /// For the driver alone.
    pub fn with_password(&self) -> &Url {
        &self.0
    }
}

impl FromStr for DatabaseUrl {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
        ensure!(
            ["postgres", "postgresql"].contains(&scheme.to_ascii_lowercase().as_str()),
            "the database URL must look like postgres://USER:PASSWORD@HOST:PORT/DATABASE"
        );
        // PostgreSQL lets `USER@/DATABASE?host=/socket` do without a host, and URLs in general do not.
        let url = Url::parse(&format!("postgres://{}", rest.replacen("@/", "@localhost/", 1)));
        let url = url.with_context(|| format!("the database URL is malformed ({ESCAPES})"))?;
        // The front of such a password would pass for the host and port, and its end for the database.
        ensure!(!url.path().contains('@') && url.fragment().is_none(), "the database URL is malformed ({ESCAPES})");
        ensure!(
            url.query_pairs().all(|(name, _)| PARAMETERS.contains(&name.as_ref())),
            "the database URL has an unknown parameter (known: {}; {ESCAPES})",
            PARAMETERS.join(", ")
        );
        Ok(Self(url))
    }
}

impl TryFrom<String> for DatabaseUrl {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl Display for DatabaseUrl {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let mut shown = self.0.clone();
        // This fails only without a host, where there can be no password either.
        let _ = shown.set_password(None);
        let is_place = |name: &str| ["host", "port", "dbname", "user"].contains(&name);
        let place: Vec<_> = self.0.query_pairs().filter(|(name, _)| is_place(name)).collect();
        let query = place.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&");
        shown.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
        Display::fmt(&shown, formatter)
    }
}

impl Debug for DatabaseUrl {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, formatter)
    }
}

impl Serialize for DatabaseUrl {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

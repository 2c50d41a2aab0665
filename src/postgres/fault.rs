//! What went wrong with PostgreSQL, in the operator's terms.

use std::io::ErrorKind;

use tokio::time::error::Elapsed;

use crate::config::DatabaseUrl;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    message: String,
    /// The server is down, restarting or overloaded, so trying again may help. Otherwise someone must act.
    pub is_passing: bool,
}

/// The classes of error codes for a lost connection, a deadlock, a lack of resources, a shutdown and an I/O error,
/// and the codes for a standby, a session that idled and a lock that was not granted.
const PASSING: [&str; 8] = ["08", "40", "53", "57", "58", "25006", "25P03", "55P03"];

fn advice_for(code: &str) -> &'static str {
    match code {
        "28000" | "28P01" => "; check the user and the password in the database URL",
        "3D000" => "; create it first, or correct the database URL",
        "3F000" | "42501" => "; the user needs to own the tables, and CREATE on their schema (see docs/postgresql.md)",
        "26000" | "42P05" => "; a pooler must be in session mode (see docs/postgresql.md)",
        "42P07" => "; give Tidewaiter a database or a schema of its own (see docs/postgresql.md)",
        _ => "",
    }
}

impl Fault {
    /// Such as a full disk here, which is no refusal and none of PostgreSQL's doing.
    pub fn of_this_box(error: &anyhow::Error) -> Self {
        Self { message: format!("{error:#}"), is_passing: true }
    }

    pub(super) fn new(url: &DatabaseUrl, error: &anyhow::Error) -> Self {
        if let Some(fault) = error.downcast_ref::<Self>() {
            return fault.clone();
        }
        let (cause, is_passing) = match error.chain().find_map(|cause| cause.downcast_ref::<sqlx::Error>()) {
            Some(sqlx::Error::Database(refusal)) => {
                let code = refusal.code().unwrap_or_default();
                let is_passing = PASSING.iter().any(|class| code.starts_with(class));
                (format!("{}{}", refusal.message(), advice_for(&code)), is_passing)
            }
            // A certificate that is not trusted comes as invalid data, and stays so.
            Some(sqlx::Error::Io(cause)) => {
                (format!("cannot reach it: {cause}"), cause.kind() != ErrorKind::InvalidData)
            }
            Some(sqlx::Error::PoolTimedOut) => ("cannot reach it".to_owned(), true),
            Some(other) => (other.to_string(), false),
            None if error.is::<Elapsed>() => (error.to_string(), true),
            None => (format!("{error:#}"), false),
        };
        Self { message: format!("PostgreSQL at {url}: {cause}"), is_passing }
    }
}

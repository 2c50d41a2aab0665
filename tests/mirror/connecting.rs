//! Wrong addresses, missing rights and other schemas.

use tidewaiter::postgres::Database;

use crate::support::postgres::{PASSWORD, Postgres};

#[tokio::test]
async fn the_schema_is_made_once_and_a_newer_one_is_refused() {
    let mut postgres = Postgres::start();
    let database = Database::new(&postgres.url().parse().unwrap()).unwrap();
    tokio::try_join!(database.connect(), database.connect()).unwrap();
    postgres.stop();
    assert!(database.connect().await.unwrap_err().is_passing);
    postgres.restart();
    postgres.query("INSERT INTO tidewaiter_migrations VALUES (99, 'later', now(), true, '', 0)");
    let refusal = database.connect().await.unwrap_err().to_string();
    assert!(refusal.contains("upgrade Tidewaiter") && !refusal.contains(PASSWORD), "{refusal}");
}

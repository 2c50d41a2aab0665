//! The table in which any program may queue work.

use std::time::Duration;

use anyhow::Result;
use sqlx::{PgConnection, query, query_as};

use crate::model::{Digest, JobId};

pub const MOST_AT_ONCE: usize = 1000;

const UNANSWERED: &str =
    "SELECT id, extract(epoch FROM inserted_at)::text, target, platform, lane, scanners FROM intake
    WHERE answered_at IS NULL ORDER BY answered_at, id LIMIT $1";
const ANSWER: &str = "UPDATE intake SET answered_at = now(), job = answer.job, refusal = answer.refusal
    FROM unnest($1::bigint[], $2::bigint[], $3::text[]) AS answer (id, job, refusal) WHERE intake.id = answer.id";
const SWEEP: &str = "DELETE FROM intake WHERE answered_at < now() - $1";

pub struct Row {
    pub id: i64,
    /// A database that is wiped or rolled back gives its ids out again, but not this.
    pub identity: Digest,
    pub target: String,
    pub platform: Option<String>,
    pub lane: Option<String>,
    pub scanners: Option<String>,
}

pub async fn unanswered(connection: &mut PgConnection) -> Result<Vec<Row>> {
    let rows = query_as(UNANSWERED).bind(MOST_AT_ONCE as i64).fetch_all(connection).await?;
    let row = |(id, inserted_at, target, platform, lane, scanners): (i64, String, _, _, _, _)| Row {
        id,
        identity: Digest::of_value(&(id, inserted_at)),
        target,
        platform,
        lane,
        scanners,
    };
    Ok(rows.into_iter().map(row).collect())
}

/// Gives each row its job, or the reason why it has none.
pub async fn answer(connection: &mut PgConnection, answers: &[(i64, Result<JobId, String>)]) -> Result<()> {
    let outcomes = || answers.iter().map(|(_, outcome)| outcome.as_ref());
    query(ANSWER)
        .bind(Vec::from_iter(answers.iter().map(|(id, _)| *id)))
        .bind(Vec::from_iter(outcomes().map(|outcome| outcome.ok().map(|job| job.0.cast_signed()))))
        .bind(Vec::from_iter(outcomes().map(|outcome| outcome.err().map(String::as_str))))
        .execute(connection)
        .await?;
    Ok(())
}

pub async fn sweep(connection: &mut PgConnection, kept_for: Duration) -> Result<()> {
    query(SWEEP).bind(kept_for).execute(connection).await?;
    Ok(())
}

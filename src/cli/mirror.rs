//! `mirror` and `restore`, and how the other commands get their changes to PostgreSQL.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Subcommand;
use tokio::sync::oneshot;

use super::output::{complain, remark};
use super::secret::Secret;
use super::setup::stop_signal;
use super::{Exit, Setup, inspect};
use crate::ledger::{self, Ledger, Status};
use crate::model::Moment;
use crate::postgres::Database;
use crate::relay::{self, Claim, Mirror};
use crate::report::backup::Contents;
use crate::report::job::JobView;
use crate::report::restored::Restored;

/// How long a service that was told to stop still tries to deliver.
const GRACE: Duration = Duration::from_secs(5);
const LEFT_WAITING: &str = "the mirror will get these changes from the next command that reaches it";

#[derive(Subcommand)]
pub enum Command {
    /// Send all that the mirror lacks, or fail
    Sync,
    /// Overwrite the mirror with this data directory, whoever has written to it
    TakeOver,
    /// Keep no more changes for the mirror; remove the database URL too
    Stop,
}

fn database(setup: &Setup) -> Result<Option<Database>> {
    setup.config.database_url.as_ref().map(Database::new).transpose()
}

fn required_database(setup: &Setup) -> Result<Database> {
    database(setup)?.context("name the database with --database-url, TIDEWAITER_DATABASE_URL or `database_url`")
}

/// Makes none.
fn identity_key(setup: &Setup) -> Result<Option<String>> {
    match setup.identity_key()? {
        Secret::Kept(name) if !setup.data_dir.path().join(name).exists() => Ok(None),
        key => key.read(&setup.data_dir).map(Some),
    }
}

async fn note_identity_key(setup: &Setup, ledger: &Ledger) -> Result<()> {
    let Some(key) = identity_key(setup)? else { return Ok(()) };
    ledger.note_identity_key(&key, Moment::now()).await
}

pub async fn run(setup: &Setup, command: Command) -> Result<Exit> {
    let ledger = setup.ledger()?;
    let claim = match command {
        Command::Sync => Claim::Own,
        // On a box that was lost, this would wipe the one copy that is left.
        Command::TakeOver if ledger.read()?.count_mirrored_rows()? == 0 => {
            bail!("{} is empty; `tidewaiter restore` fills it from the mirror", setup.data_dir.path().display())
        }
        Command::TakeOver => Claim::TakeOver,
        Command::Stop => return relay::stop_mirroring(&ledger).await.and_then(|()| inspect::status(setup)),
    };
    note_identity_key(setup, &ledger).await?;
    Mirror::new(ledger, required_database(setup)?).deliver(claim).await?;
    inspect::status(setup)
}

pub async fn restore(setup: &Setup) -> Result<Exit> {
    let (database, identity_key) = (required_database(setup)?, identity_key(setup)?);
    let (ledger, now) = (setup.ledger()?, Moment::now());
    let source = relay::restore(&ledger, &database).await?;
    let problems = ledger::verify(&ledger.read()?).problems;
    ensure!(problems.is_empty(), "the restored data is damaged (see `cache verify`): {}", problems[0]);
    let cancelled_uploads = ledger.cancel_lost_uploads(now).await?.iter().map(JobView::of).collect();
    let lacks_identity_key = ledger.has_lost_identity_key(identity_key.as_deref())?;
    let status = Status::read(&ledger.read()?, &setup.data_dir, now)?;
    setup.print(&Restored {
        rows: source.row_count,
        written_by: source.written_by,
        written_at: source.written_at,
        contents: Contents::of(&status),
        cancelled_uploads,
        lacks_identity_key,
        lapsing_waivers: if lacks_identity_key { ledger.waivers_of_passwords(now)? } else { Vec::new() },
    })?;
    Ok(Exit::Fine)
}

/// For `doctor`. None without a database.
pub async fn check(setup: &Setup) -> Option<Result<String>> {
    let url = setup.config.database_url.as_ref()?;
    Some(async { Ok(relay::examine(&Database::new(url)?, &setup.data_dir).await?) }.await)
}

/// After a command that may have written. An outage does not change its exit code, but a refusal does.
pub async fn deliver_after(setup: &Setup, exit: Exit) -> Result<Exit> {
    let is_cut_short = matches!(exit, Exit::Interrupted | Exit::Terminated);
    let Some(ledger) = setup.opened_ledger().filter(|_| !is_cut_short) else { return Ok(exit) };
    let Some(database) = database(setup)? else { return Ok(exit) };
    note_identity_key(setup, &ledger).await?;
    let mut mirror = Mirror::new(ledger, database);
    let outcome = tokio::select! {
        outcome = mirror.deliver(Claim::Own) => outcome,
        signal = stop_signal()? => return Ok(signal),
    };
    match outcome {
        Ok(()) => {}
        Err(fault) if fault.is_passing => remark(&format!("{fault}; {LEFT_WAITING}")),
        Err(fault) if exit == Exit::Denied => drop(complain(&fault.to_string())),
        Err(fault) => return Err(fault.into()),
    }
    Ok(exit)
}

/// A service starts while PostgreSQL is down, but not with a mirror that refuses it.
pub async fn attach(setup: &Setup, ledger: &Arc<Ledger>) -> Result<Option<Mirror>> {
    let Some(database) = database(setup)? else { return Ok(None) };
    let mut mirror = Mirror::new(ledger.clone(), database);
    match mirror.check().await {
        Err(fault) if !fault.is_passing => Err(fault.into()),
        _ => Ok(Some(mirror)),
    }
}

/// Delivers during a service's work, and once more after it. Unless it is stopped, that last delivery must succeed.
pub async fn beside(
    setup: &Setup,
    mirror: Option<Mirror>,
    stop: impl Future<Output = ()>,
    work: impl Future<Output = Result<()>>,
) -> Result<()> {
    let Some(mut mirror) = mirror else { return work.await };
    note_identity_key(setup, &*setup.ledger()?).await?;
    let (worked, when_worked) = oneshot::channel::<()>();
    let mut relaying = tokio::spawn(async move {
        mirror.follow(when_worked).await;
        mirror.deliver_patiently().await
    });
    work.await?;
    drop(worked);
    tokio::select! {
        biased;
        () = stop => {}
        outcome = &mut relaying => return outcome?.context("the outbox could not be drained"),
    }
    if !matches!(tokio::time::timeout(GRACE, &mut relaying).await, Ok(Ok(Ok(())))) {
        relaying.abort();
        tracing::warn!("{LEFT_WAITING}");
    }
    Ok(())
}

//! `cache`. Only `prune` writes.

use anyhow::{Result, ensure};

use super::arguments::Cache;
use super::{Exit, Setup};
use crate::ledger::cache::{self, Entry};
use crate::ledger::{self, Keep, Verification};
use crate::model::Moment;
use crate::report::cache::{Entries, EntryView, Stats};
use crate::store::{Checksums, Viewer};

pub async fn run(setup: &Setup, command: Cache) -> Result<Exit> {
    let viewer = || Viewer::open(&setup.data_dir, Checksums::Trust);
    match command {
        Cache::Stats => {
            let file_bytes = setup.data_dir.database().metadata().map_or(0, |file| file.len());
            setup.print(&Stats { totals: cache::totals(&viewer()?.data)?, file_bytes })?;
        }
        Cache::List { limit } => setup.print(&views(setup, cache::newest(&viewer()?.data, limit)?, false))?,
        Cache::Show { digest } => {
            let entries = cache::with_digest(&viewer()?.data, &digest.parse()?)?;
            ensure!(!entries.is_empty(), "nothing is cached for that digest");
            setup.print(&views(setup, entries, true))?;
        }
        Cache::Verify => return verify(setup),
        Cache::Prune { all } => {
            let keep = if all { Keep::NOTHING } else { Keep::as_configured(&setup.config) };
            let ledger = setup.ledger()?;
            let pruned = ledger.prune(keep, Moment::now()).await?;
            ledger.compact(Moment::now())?;
            setup.print(&pruned)?;
        }
    }
    Ok(Exit::Fine)
}

fn views(setup: &Setup, entries: Vec<Entry>, is_detailed: bool) -> Entries {
    let (now, reuse_ttl) = (Moment::now(), setup.config.worker.results.reuse_ttl());
    Entries { results: entries.into_iter().map(|entry| EntryView::of(entry, now, reuse_ttl)).collect(), is_detailed }
}

fn verify(setup: &Setup) -> Result<Exit> {
    let path = setup.data_dir.database();
    ensure!(path.exists(), "there is no data file at {}", path.display());
    let verification = match Viewer::open(&setup.data_dir, Checksums::Verify) {
        Ok(viewer) => ledger::verify(&viewer.data),
        Err(error) => Verification { rows: 0, problems: vec![format!("{error:#}")] },
    };
    setup.print(&verification)?;
    Ok(if verification.problems.is_empty() { Exit::Fine } else { Exit::Denied })
}

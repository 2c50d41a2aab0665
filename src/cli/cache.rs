//! `cache`. Only `prune` writes.

use anyhow::{Result, ensure};

use super::arguments::Cache;
use super::{Exit, Setup};
use crate::ledger::cache::{self, MOST_USES_LOOKED_AT};
use crate::ledger::{self, Keep, Verification};
use crate::model::Moment;
use crate::report::cache::{Entries, Stats};
use crate::store::{Checksums, Viewer};

pub async fn run(setup: &Setup, command: Cache) -> Result<Exit> {
    let viewer = || Viewer::open(&setup.data_dir, Checksums::Trust);
    match command {
        Cache::Stats => setup.print(&Stats::read(&viewer()?.data, &setup.data_dir)?)?,
        Cache::List { limit } => {
            let entries = cache::newest(&viewer()?.data, limit, MOST_USES_LOOKED_AT)?;
            setup.print(&Entries::of(entries, &setup.config, false))?;
        }
        Cache::Show { digest } => {
            let entries = cache::with_digest(&viewer()?.data, &digest.parse()?, MOST_USES_LOOKED_AT)?;
            ensure!(!entries.is_empty(), "nothing is cached for that digest");
            setup.print(&Entries::of(entries, &setup.config, true))?;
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

fn verify(setup: &Setup) -> Result<Exit> {
    let path = setup.data_dir.database();
    ensure!(path.exists(), "there is no data file at {}", path.display());
    let verification = match Viewer::open(&setup.data_dir, Checksums::Verify) {
        Ok(viewer) => ledger::verify(&viewer.data),
        Err(error) => Verification { problems: vec![format!("{error:#}")], ..Verification::default() },
    };
    setup.print(&verification)?;
    Ok(if verification.problems.is_empty() { Exit::Fine } else { Exit::Denied })
}

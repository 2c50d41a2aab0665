//! `backup`, and `restore` from its file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::{Exit, Setup, mirror};
use crate::backup;
use crate::ledger::Status;
use crate::model::Moment;
use crate::report::backup::{BackedUp, BroughtBack, Contents};
use crate::report::job::JobView;
use crate::store::{Checksums, Viewer};

#[derive(Args)]
pub struct Restore {
    /// A file that `backup` wrote [default: the mirror at --database-url]
    file: Option<PathBuf>,
    /// Put the data that is there aside, in a folder of the data directory
    #[arg(long, requires = "file")]
    overwrite: bool,
}

pub fn write(setup: &Setup, file: &Path) -> Result<Exit> {
    let data_dir = &setup.data_dir;
    // Otherwise a mistyped --data-dir would replace a good backup with an empty one.
    ensure!(data_dir.database().try_exists()?, "{} has no data to back up", data_dir.path().display());
    let viewer = Viewer::open(data_dir, Checksums::Verify)?;
    let contents = Contents::of(&Status::read(&viewer.data, data_dir, Moment::now())?);
    backup::write(&viewer.data, data_dir, file).with_context(|| format!("cannot write {}", file.display()))?;
    setup.print(&BackedUp { file: file.display().to_string(), bytes: file.metadata()?.len(), contents })?;
    Ok(Exit::Fine)
}

pub async fn restore(setup: &Setup, Restore { file, overwrite }: Restore) -> Result<Exit> {
    let Some(file) = file else {
        ensure!(setup.config.database_url.is_some(), "name a backup's file, or the mirror with --database-url");
        return mirror::restore(setup).await;
    };
    let old_data = backup::restore(&file, &setup.data_dir, overwrite);
    let old_data = old_data.with_context(|| format!("cannot restore {}", file.display()))?;
    let (ledger, now) = (setup.ledger()?, Moment::now());
    setup.print(&BroughtBack {
        cancelled_uploads: ledger.cancel_lost_uploads(now).await?.iter().map(JobView::of).collect(),
        contents: Contents::of(&Status::read(&ledger.read()?, &setup.data_dir, now)?),
        old_data: old_data.map(|folder| folder.display().to_string()),
    })?;
    Ok(Exit::Fine)
}

//! An upload waits in a file that is named after its job. It may hold secrets, so it goes as soon as nothing needs it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::{NamedTempFile, TempPath};

use super::{Books, Ledger, Refusal, Submitted};
use crate::host::Presence;
use crate::model::{JobId, Moment, Order, OwnerId};
use crate::store::Reader;
use crate::store::tables::JOBS;

/// A file's name is its job's number or, while it arrives, its process's id, a dash and more.
fn is_needed(file: &Path, data: &impl Reader, presence: &Presence) -> Result<bool> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    Ok(match (name.split_once('-'), name.parse()) {
        (Some((owner, _)), _) => owner.parse().is_ok_and(|owner| presence.is_alive(OwnerId(owner))),
        (None, Ok(job)) => data.get(JOBS, &JobId(job))?.is_some_and(|job| job.is_open()),
        (None, Err(_)) => false,
    })
}

fn spent_among(files: Vec<PathBuf>, data: &impl Reader, presence: &Presence) -> Result<Vec<PathBuf>> {
    let mut spent = Vec::new();
    for file in files {
        if !is_needed(&file, data, presence)? {
            spent.push(file);
        }
    }
    Ok(spent)
}

impl Ledger {
    pub fn new_upload(&self) -> io::Result<NamedTempFile> {
        let folder = self.data_dir().create_uploads()?;
        NamedTempFile::with_prefix_in(format!("{}-", self.rules.presence.id.0), folder)
    }

    /// `file` must be a new upload, and synced. It gets its job's name before the job exists.
    pub async fn submit_upload(&self, order: Order, file: TempPath, now: Moment) -> Result<Result<Submitted, Refusal>> {
        let submit = |books: &Books<'_>| {
            let answer = books.submit(order)?;
            if let Ok(Submitted { job, is_new: true }) = &answer {
                file.persist(books.data_dir.upload(job.id))?;
                File::open(books.data_dir.uploads())?.sync_all()?;
            }
            Ok(answer)
        };
        self.change(now, submit).await.inspect(|_| self.bell.ring())
    }

    /// Gives how many it removed.
    pub async fn remove_spent_uploads(&self, now: Moment) -> Result<usize> {
        let Ok(entries) = fs::read_dir(self.data_dir().uploads()) else { return Ok(0) };
        let files = entries.flatten().map(|entry| entry.path()).collect();
        let seemingly_spent = spent_among(files, &self.read()?, &self.rules.presence)?;
        // Only a transaction sees the job of a file that was named a moment ago.
        let remove = |books: &Books<'_>| {
            let spent = spent_among(seemingly_spent, books.data, books.presence)?;
            Ok(spent.iter().filter(|file| fs::remove_file(file).is_ok()).count())
        };
        self.change(now, remove).await
    }
}

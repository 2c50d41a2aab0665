//! The local copies of the OSV database, KEV and EPSS, and matching packages against it.

mod batch;
mod cve_lists;
mod database;
mod dump;
mod feed;
mod fetch;
mod findings;
mod frames;
mod import;
mod live;
mod matching;
mod osv;
mod range;
mod rating;
mod record;
mod state;
mod version;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Context, Result};

pub use feed::Feed;
pub use findings::advice_for;
pub use import::Imported;
pub use live::{LiveQuery, live_matches, live_queries};
pub use matching::some_of;
pub use osv::parse as parse_record;
pub use record::{Malformed, Record};
pub use state::{Change, Outcome, State};
pub use version::Order;

use crate::host::{DataDir, Lock, Locks};
use crate::model::Digest;
use database::Database;

/// The databases as they are now. Opening it reads nothing until a package asks, and no reader waits for a writer.
#[derive(Clone)]
pub struct Advisories {
    data_dir: DataDir,
}

impl Advisories {
    pub fn open(data_dir: &DataDir) -> Self {
        Self { data_dir: data_dir.clone() }
    }

    /// Changes whenever an update or import does. It is cheap enough to ask every second.
    pub fn edition(&self) -> Digest {
        let stamp = |feed| {
            let file = fs::metadata(self.path(feed)).ok()?;
            Some((feed.name, file.ino(), file.len(), file.mtime(), file.mtime_nsec()))
        };
        Digest::of_value(&(database::FORMAT, Feed::all().filter_map(stamp).collect::<Vec<_>>()))
    }

    /// Whether the feed has a database, readable or not.
    pub fn has(&self, feed: &Feed) -> bool {
        self.path(feed).exists()
    }

    pub fn is_being_written(&self, feed: &Feed) -> bool {
        self.locks().count_held([lock_key(feed)].into_iter()) > 0
    }

    fn folder(&self) -> PathBuf {
        self.data_dir.path().join(DataDir::ADVISORIES)
    }

    fn create_folder(&self) -> Result<()> {
        self.data_dir.create()?;
        fs::create_dir_all(self.folder()).with_context(|| format!("cannot create {}", self.folder().display()))
    }

    fn path(&self, feed: &Feed) -> PathBuf {
        self.folder().join(format!("{}.db", feed.name))
    }

    fn database(&self, feed: &Feed) -> Result<Option<Database>> {
        Database::open(&self.path(feed))
    }

    /// The database if all of it can be read, or else why it cannot.
    fn sound_database(&self, feed: &Feed) -> (Option<Database>, Option<String>) {
        match self.database(feed).and_then(|database| database.map(Database::verified).transpose()) {
            Ok(database) => (database, None),
            Err(error) => (None, Some(format!("{error:#}"))),
        }
    }

    fn locks(&self) -> Locks {
        Locks::new(&self.data_dir, "advisories.lock")
    }

    async fn lock(&self, feed: &Feed) -> Result<Lock> {
        self.locks().any_of([lock_key(feed)].into_iter()).await.context("cannot lock the advisories")
    }
}

fn lock_key(feed: &Feed) -> u64 {
    u64::from_le_bytes(Digest::of(feed.name.as_bytes()).prefix())
}

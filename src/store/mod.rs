//! The redb file, which decides everything. All processes on a data directory open it side by side.

mod copy;
mod damage;
mod key;
pub mod outbox;
mod packed;
mod reader;
mod snapshot;
mod table;
pub mod tables;
mod transaction;
mod untyped;
mod viewer;
mod writer;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, RwLock};

use anyhow::{Context, Result, bail, ensure};
use redb::{Builder, CompactionError, CompactionMode, ConcurrencyMode, Database, ReadableDatabase};

pub use damage::Damage;
pub use key::{Key, Span};
pub use packed::Packed;
pub use reader::Reader;
pub use snapshot::Snapshot;
pub use table::{AnyTable, Table};
pub use transaction::Transaction;
pub use untyped::StoredRow;
pub use viewer::{Checksums, Viewer};
pub use writer::Unwritten;

use crate::host::DataDir;
use tables::FORMAT;
use writer::Writer;

pub const FORMAT_VERSION: u32 = 1;
/// The page cache does the rest.
const CACHE_BYTES: usize = 16 << 20;

pub struct Store {
    file: Arc<DataFile>,
    writer: Writer,
}

struct DataFile {
    path: PathBuf,
    database: RwLock<Database>,
}

fn builder() -> Builder {
    let mut builder = Builder::new();
    builder.set_concurrency_mode(ConcurrencyMode::MultiWriter).set_cache_size(CACHE_BYTES);
    builder
}

impl DataFile {
    fn open(path: &Path) -> Result<Database> {
        DataDir::open_private(path)?;
        let database = builder().create(path)?;
        check_format(&Snapshot::new(database.begin_read()?))?;
        Ok(database)
    }

    fn begin_read(&self) -> Result<Snapshot> {
        Ok(Snapshot::new(self.database.read().unwrap().begin_read()?))
    }

    fn begin_write(&self) -> Result<Transaction> {
        Transaction::new(self.database.read().unwrap().begin_write()?)
    }

    /// After one I/O error, such as a full disk, a handle refuses all work. Replacing it ends its snapshots.
    fn recover_from(&self, error: &anyhow::Error) {
        if damage::storage_error_in(error).is_some()
            && let Ok(database) = Self::open(&self.path)
        {
            *self.database.write().unwrap() = database;
        }
    }
}

impl Store {
    pub fn open(data_dir: &DataDir) -> Result<Self> {
        data_dir.create()?;
        let path = data_dir.database();
        // Opening for writing changes the file. Any other trouble with this look may be a race, so it is left to that.
        if let Err(error) = Viewer::in_place(&path, Checksums::Trust)
            && error.is::<Foreign>()
        {
            return Err(error.context(format!("cannot open {}", path.display())));
        }
        let database = DataFile::open(&path).map_err(Damage::recognise);
        let database = database.with_context(|| format!("cannot open {}", path.display()))?;
        let file = Arc::new(DataFile { path, database: database.into() });
        Ok(Self { writer: Writer::start(file.clone())?, file })
    }

    pub fn read(&self) -> Result<Snapshot> {
        self.file.begin_read().inspect_err(|error| self.file.recover_from(error)).or_else(|_| self.file.begin_read())
    }

    /// It reads the file many times over and holds up every other process, so it does nothing unless a quarter of the
    /// file's disk space is free, nor while any process is reading or writing.
    pub fn compact(&self) -> Result<()> {
        let (in_use, on_disk) = (self.read()?.bytes_in_use()?, self.file.path.metadata()?.blocks() * 512);
        if in_use > on_disk / 4 * 3 {
            return Ok(());
        }
        match self.file.database.write().unwrap().compact(CompactionMode::Balanced) {
            Ok(_) | Err(CompactionError::TransactionInProgress) => Ok(()),
            Err(error) => Err(error).context("cannot compact the data file"),
        }
    }

    /// Runs `change` in a transaction, and returns once that is durable.
    ///
    /// Changes that wait together share one commit, so an error in one undoes and fails them all.
    /// A change that refuses for reasons of its own says so in its value, before it writes.
    pub async fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Transaction) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.writer.submit(change).await
    }
}

/// A file that is whole, and that this release must leave alone.
#[derive(Debug, thiserror::Error)]
enum Foreign {
    #[error("it is not a Tidewaiter data file")]
    Program,
    #[error("it has format {0}, and this Tidewaiter knows format {FORMAT_VERSION}; upgrade Tidewaiter")]
    Format(u32),
}

fn check_format(snapshot: &Snapshot) -> Result<()> {
    ensure!(has_known_format(snapshot)? || snapshot.table_names()?.is_empty(), Foreign::Program);
    Ok(())
}

/// False if it states none, and an error if it states another.
pub fn has_known_format(data: &impl Reader) -> Result<bool> {
    match data.get(FORMAT, &())? {
        None => Ok(false),
        Some(FORMAT_VERSION) => Ok(true),
        Some(version) => bail!(Foreign::Format(version)),
    }
}

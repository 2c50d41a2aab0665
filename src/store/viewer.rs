//! Looks at a data file without changing a byte of it: beside a service, on a read-only copy, after a crash.

use std::fs::File;
use std::ops::Bound::Included;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result};
use redb::backends::{FileBackend, InMemoryBackend};
use redb::{Builder, DatabaseError, ReadableDatabase, StorageBackend};

use super::{Damage, Snapshot, builder, check_format};
use crate::host::DataDir;

/// redb's design document fixes these: the lock by which a writer vouches for the file, and the flag that marks a
/// commit as not yet flushed, with its place in the header.
const CONSISTENT_BYTE: u64 = (1 << 62) + 4;
const PRIMARY_UNFLUSHED: u8 = 8;
const FLAGS_OFFSET: u64 = 9;

pub struct Viewer {
    // Declared first, so that it is dropped before the database that it reads.
    pub data: Snapshot,
    _database: Box<dyn ReadableDatabase>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Checksums {
    Trust,
    /// Reads the whole file.
    Verify,
}

fn builder_for(checksums: Checksums) -> Builder {
    let mut builder = builder();
    builder.set_check_integrity_on_open(checksums == Checksums::Verify);
    builder
}

/// redb reads a file that was not closed only while a writer vouches for it. If the last commit is flushed, a file
/// whose writer was killed is just what a live one's would be, and so this process can vouch.
fn vouch_for(path: &Path) -> Result<Option<FileBackend>> {
    let (file, mut flags) = (File::open(path)?, [0]);
    if file.read_at(&mut flags, FLAGS_OFFSET)? == 0 || flags[0] & PRIMARY_UNFLUSHED != 0 {
        return Ok(None);
    }
    let witness = FileBackend::new(file);
    Ok(witness.try_lock_shared_range(Included(CONSISTENT_BYTE), Included(CONSISTENT_BYTE))?.then_some(witness))
}

impl Viewer {
    /// A data directory that was never used reads as empty.
    pub fn open(data_dir: &DataDir, checksums: Checksums) -> Result<Self> {
        let path = data_dir.database();
        Self::in_place(&path, checksums)
            .or_else(|error| match error.downcast_ref() {
                Some(DatabaseError::RepairAborted) => Self::of_recovered_copy(&path, checksums),
                _ => Err(error),
            })
            .map_err(Damage::recognise)
            .with_context(|| format!("cannot open {}", path.display()))
    }

    /// Fails if its last writer was cut off in the middle of a commit.
    pub(super) fn in_place(path: &Path, checksums: Checksums) -> Result<Self> {
        if !path.try_exists()? || path.metadata()?.len() == 0 {
            return Self::of(Builder::new().create_with_backend(InMemoryBackend::new())?);
        }
        let _witness = vouch_for(path)?;
        Self::of(builder_for(checksums).open_read_only(path)?)
    }

    /// Recovery writes, so it happens on a private copy.
    fn of_recovered_copy(path: &Path, checksums: Checksums) -> Result<Self> {
        let mut copy = tempfile::tempfile()?;
        std::io::copy(&mut File::open(path)?, &mut copy)?;
        Self::of(builder_for(checksums).create_with_backend(FileBackend::new(copy))?)
    }

    fn of(database: impl ReadableDatabase + 'static) -> Result<Self> {
        let data = Snapshot::new(database.begin_read()?);
        check_format(&data)?;
        Ok(Self { data, _database: Box::new(database) })
    }
}

//! Looks at a data file without changing a byte of it: beside a service, on a read-only copy, after a crash.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use redb::backends::{FileBackend, InMemoryBackend};
use redb::{Builder, DatabaseError, ReadableDatabase};

use super::{Damage, Snapshot, builder, check_format};
use crate::host::DataDir;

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

impl Viewer {
    /// A data directory that was never used reads as empty.
    pub fn open(data_dir: &DataDir, checksums: Checksums) -> Result<Self> {
        let path = data_dir.database();
        Self::open_file(&path, checksums)
            .map_err(Damage::recognise)
            .with_context(|| format!("cannot open {}", path.display()))
    }

    fn open_file(path: &Path, checksums: Checksums) -> Result<Self> {
        let mut builder = builder();
        builder.set_check_integrity_on_open(checksums == Checksums::Verify);
        let database: Box<dyn ReadableDatabase> = if !path.try_exists()? || path.metadata()?.len() == 0 {
            Box::new(Builder::new().create_with_backend(InMemoryBackend::new())?)
        } else {
            match builder.open_read_only(path) {
                // Its writer was killed. Recovery writes, so it happens on a private copy.
                Err(DatabaseError::RepairAborted) => {
                    let mut copy = tempfile::tempfile()?;
                    std::io::copy(&mut File::open(path)?, &mut copy)?;
                    Box::new(builder.create_with_backend(FileBackend::new(copy))?)
                }
                opened => Box::new(opened?),
            }
        };
        let data = Snapshot::new(database.begin_read()?);
        check_format(&data)?;
        Ok(Self { data, _database: database })
    }
}

//! Writes one snapshot into a new data file, which has no free pages.

use std::fs::File;

use anyhow::Result;
use redb::backends::FileBackend;
use redb::{Builder, ReadableTable, TableDefinition, TableHandle};

use super::{CACHE_BYTES, Snapshot};

impl Snapshot {
    /// `file` must be empty.
    pub fn copy_into(&self, file: File) -> Result<()> {
        let copy = Builder::new().set_cache_size(CACHE_BYTES).create_with_backend(FileBackend::new(file))?;
        let transaction = copy.begin_write()?;
        for table in self.0.list_tables()? {
            let definition = TableDefinition::<&[u8], &[u8]>::new(table.name());
            let mut rows = transaction.open_table(definition)?;
            for row in self.0.open_table(definition)?.iter()? {
                let (key, value) = row?;
                rows.insert(key.value(), value.value())?;
            }
        }
        Ok(transaction.commit()?)
    }
}

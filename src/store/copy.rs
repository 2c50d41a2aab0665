//! Writes one snapshot into a new data file, which has no free pages.

use std::fs::File;
use std::ops::{Bound, ControlFlow};

use anyhow::Result;
use redb::Builder;
use redb::backends::FileBackend;

use super::table::definition;
use super::{CACHE_BYTES, Reader, Snapshot, Span};

impl Snapshot {
    /// `file` must be empty.
    pub fn copy_into(&self, file: File) -> Result<()> {
        let copy = Builder::new().set_cache_size(CACHE_BYTES).create_with_backend(FileBackend::new(file))?;
        let transaction = copy.begin_write()?;
        for table in &self.table_names()? {
            let mut rows = transaction.open_table(definition(table))?;
            let mut end = rows.upper_bound_mut(Bound::<&[u8]>::Unbounded)?;
            self.each_stored(table, &Span::all(), |key, value| {
                Ok(ControlFlow::Continue(end.insert_before(key, value)?))
            })?;
            end.close()?;
        }
        Ok(transaction.commit()?)
    }
}

//! The data as it was at one moment.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use redb::{ReadOnlyTable, ReadTransaction, TableError, TableHandle};

use super::Reader;
use super::table::{Bytes, definition};

pub struct Snapshot {
    /// Opening a table costs as much as reading a row, so each is opened once.
    open: Mutex<HashMap<String, Arc<ReadOnlyTable<Bytes, Bytes>>>>,
    transaction: ReadTransaction,
}

impl Snapshot {
    pub(super) fn new(transaction: ReadTransaction) -> Self {
        Self { open: Mutex::default(), transaction }
    }

    pub fn table_names(&self) -> Result<Vec<String>> {
        Ok(self.transaction.list_tables()?.map(|table| table.name().to_owned()).collect())
    }

    fn rows(&self, table: &str) -> Result<Option<Arc<ReadOnlyTable<Bytes, Bytes>>>> {
        let mut open = self.open.lock().unwrap();
        if !open.contains_key(table) {
            match self.transaction.open_table(definition(table)) {
                Err(TableError::TableDoesNotExist(_)) => return Ok(None),
                opened => open.insert(table.to_owned(), opened?.into()),
            };
        }
        Ok(open.get(table).cloned())
    }
}

impl Reader for Snapshot {
    type Rows<'a> = ReadOnlyTable<Bytes, Bytes>;

    fn with_rows<T: Default>(&self, table: &str, read: impl FnOnce(&Self::Rows<'_>) -> Result<T>) -> Result<T> {
        self.rows(table)?.map_or_else(|| Ok(T::default()), |rows| read(&rows))
    }
}

//! Rows as plain bytes, whatever their table. A new table is mirrored and restored without any code of its own.

use std::collections::BTreeMap;

use anyhow::Result;
use redb::{ReadableTable, ReadableTableMetadata, TableDefinition, TableHandle};

use super::outbox::{Touched, is_mirrored};
use super::transaction::Bytes;
use super::{Packed, Snapshot, Transaction};

pub struct StoredRow<'a> {
    pub table: &'a str,
    pub key: &'a [u8],
    /// None if it has been removed.
    pub value: Option<&'a [u8]>,
}

fn named(name: &str) -> TableDefinition<'_, Bytes, Bytes> {
    TableDefinition::new(name)
}

impl Snapshot {
    fn mirrored_tables(&self) -> Result<Vec<String>> {
        Ok(self.0.list_tables()?.map(|table| table.name().to_owned()).filter(|name| is_mirrored(name)).collect())
    }

    pub fn count_mirrored_rows(&self) -> Result<u64> {
        self.mirrored_tables()?.iter().map(|table| Ok(self.0.open_table(named(table))?.len()?)).sum()
    }

    pub fn each_mirrored_row(&self, mut visit: impl FnMut(StoredRow<'_>) -> Result<()>) -> Result<()> {
        for table in &self.mirrored_tables()? {
            for row in self.0.open_table(named(table))?.iter()? {
                let (key, value) = row?;
                visit(StoredRow { table, key: key.value(), value: Some(value.value()) })?;
            }
        }
        Ok(())
    }

    pub fn value_of(&self, table: &str, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let Some(rows) = self.open_named(table)? else { return Ok(None) };
        Ok(rows.get(key)?.map(|value| value.value().to_vec()))
    }

    /// Visits each once, however often it was touched.
    pub fn each_of(&self, touched: &Touched, mut visit: impl FnMut(StoredRow<'_>) -> Result<()>) -> Result<()> {
        let mut keys_by_table = BTreeMap::<_, Vec<_>>::new();
        for [table, keys] in touched.records() {
            keys_by_table.entry(str::from_utf8(table)?).or_default().extend(Packed::<1>::records_in(keys).flatten());
        }
        for (table, mut keys) in keys_by_table {
            keys.sort_unstable();
            keys.dedup();
            let rows = self.open_named(table)?;
            for key in keys {
                let value = rows.as_ref().map(|rows| rows.get(key)).transpose()?.flatten();
                visit(StoredRow { table, key, value: value.as_ref().map(|value| value.value()) })?;
            }
        }
        Ok(())
    }
}

impl Transaction {
    pub fn has_mirrored_rows(&self) -> Result<bool> {
        for table in self.inner.list_tables()?.filter(|table| is_mirrored(table.name())) {
            if table.name() != super::FORMAT.name && !self.inner.open_table(named(table.name()))?.is_empty()? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// For a row that has come from the mirror, and so need not go there.
    pub fn put_restored(&self, table: &str, key: &[u8], value: &[u8]) -> Result<()> {
        self.has_changes.set(true);
        self.inner.open_table(named(table))?.insert(key, value)?;
        Ok(())
    }
}

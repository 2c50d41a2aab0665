//! Rows as plain bytes, whatever their table. A new table is verified, mirrored and restored with no code of its own.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use anyhow::{Result, ensure};
use redb::{ReadableTable, ReadableTableMetadata, TableStats};

use super::outbox::{Touched, is_mirrored};
use super::{AnyTable, Damage, FORMAT, Packed, Reader, Snapshot, Span, Transaction};

pub struct StoredRow<'a> {
    pub table: &'a str,
    pub key: &'a [u8],
    /// None if it has been removed.
    pub value: Option<&'a [u8]>,
}

fn count_rows<'a>(data: &impl Reader, tables: impl Iterator<Item = &'a String>) -> Result<u64> {
    tables.map(|table| data.with_rows(table, |rows| Ok(rows.len()?))).sum()
}

impl Snapshot {
    /// Gives how many rows it has.
    pub fn decode_every_row(&self, table: &AnyTable) -> Result<u64> {
        let mut count = 0;
        self.each_stored(table.name, &Span::all(), |_, value| {
            ensure!((table.can_read)(value), Damage::unreadable_row(table.name));
            count += 1;
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(count)
    }

    /// In whole pages.
    pub(super) fn bytes_in_use(&self) -> Result<u64> {
        let bytes_of = |stats: TableStats| stats.stored_bytes() + stats.metadata_bytes() + stats.fragmented_bytes();
        self.table_names()?.iter().map(|table| self.with_rows(table, |rows| Ok(bytes_of(rows.stats()?)))).sum()
    }

    pub fn count_mirrored_rows(&self) -> Result<u64> {
        count_rows(self, self.table_names()?.iter().filter(|table| is_mirrored(table)))
    }

    pub fn each_mirrored_row(&self, mut visit: impl FnMut(StoredRow<'_>) -> Result<()>) -> Result<()> {
        for table in self.table_names()?.iter().filter(|table| is_mirrored(table)) {
            self.each_stored(table, &Span::all(), |key, value| {
                visit(StoredRow { table, key, value: Some(value) }).map(ControlFlow::Continue)
            })?;
        }
        Ok(())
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
            self.with_rows(table, |rows| {
                keys.into_iter().try_for_each(|key| {
                    let value = rows.get(key)?;
                    visit(StoredRow { table, key, value: value.as_ref().map(|value| value.value()) })
                })
            })?;
        }
        Ok(())
    }
}

impl Transaction {
    pub fn has_mirrored_rows(&self) -> Result<bool> {
        let tables = self.table_names()?;
        Ok(count_rows(self, tables.iter().filter(|table| is_mirrored(table) && *table != FORMAT.name))? > 0)
    }
}

//! Typed reading, the same in a snapshot and in a transaction.

use std::ops::ControlFlow;

use anyhow::Result;
use redb::{ReadableTable, ReadableTableMetadata};
use serde::de::DeserializeOwned;

use super::table::Bytes;
use super::{Damage, Key, Span, Table};

pub trait Reader {
    type Rows<'a>: ReadableTable<Bytes, Bytes>;

    /// Gives the default if nothing was ever written to the table.
    fn with_rows<T: Default>(&self, table: &str, read: impl FnOnce(&Self::Rows<'_>) -> Result<T>) -> Result<T>;

    fn get<K: Key, V: DeserializeOwned>(&self, table: Table<K, V>, key: &K) -> Result<Option<V>> {
        self.with_rows(table.name, |rows| {
            rows.get(key.bytes().as_slice())?.map(|value| table.decode(value.value())).transpose()
        })
    }

    /// For a row that another row refers to.
    fn require<K: Key, V: DeserializeOwned>(&self, table: Table<K, V>, key: &K) -> Result<V> {
        Ok(self.get(table, key)?.ok_or_else(|| Damage::missing_row(table.name))?)
    }

    fn contains<K: Key, V>(&self, table: Table<K, V>, key: &K) -> Result<bool> {
        self.with_rows(table.name, |rows| Ok(rows.get(key.bytes().as_slice())?.is_some()))
    }

    fn count<K, V>(&self, table: Table<K, V>) -> Result<u64> {
        self.with_rows(table.name, |rows| Ok(rows.len()?))
    }

    /// Visits each row's key and value as they are stored. In a transaction, `visit` must not write to this table.
    fn each_stored(
        &self,
        table: &str,
        span: &Span,
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let Some(bounds) = span.bounds() else { return Ok(()) };
        self.with_rows(table, |rows| {
            let mut range = rows.range(bounds)?;
            let rows = std::iter::from_fn(|| if span.is_backwards { range.next_back() } else { range.next() });
            for (index, row) in rows.enumerate() {
                let (key, value) = row?;
                if index >= span.skipped && visit(key.value(), value.value())?.is_break() {
                    break;
                }
            }
            Ok(())
        })
    }

    fn each<K, V: DeserializeOwned>(
        &self,
        table: Table<K, V>,
        span: &Span,
        mut visit: impl FnMut(V) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        self.each_stored(table.name, span, |_, value| visit(table.decode(value)?))
    }

    fn list<K, V: DeserializeOwned>(&self, table: Table<K, V>, span: &Span, most: usize) -> Result<Vec<V>> {
        let mut values = Vec::new();
        if most > 0 {
            self.each(table, span, |value| {
                values.push(value);
                Ok(if values.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
            })?;
        }
        Ok(values)
    }

    fn all<K, V: DeserializeOwned>(&self, table: Table<K, V>, span: &Span) -> Result<Vec<V>> {
        self.list(table, span, usize::MAX)
    }

    fn first<K, V: DeserializeOwned>(&self, table: Table<K, V>, span: &Span) -> Result<Option<V>> {
        Ok(self.list(table, span, 1)?.pop())
    }

    /// Decodes no value.
    fn first_key<K, V>(&self, table: Table<K, V>, span: &Span) -> Result<Option<Vec<u8>>> {
        let mut first = None;
        self.each_stored(table.name, span, |key, _| {
            first = Some(key.to_vec());
            Ok(ControlFlow::Break(()))
        })?;
        Ok(first)
    }
}

//! Typed access to the tables, the same in a snapshot and in a transaction.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::ControlFlow;

use anyhow::Result;
use redb::{
    ReadOnlyTable, ReadTransaction, ReadableTable, ReadableTableMetadata, TableDefinition, TableError, WriteTransaction,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::outbox::{LINK, Touched, is_mirrored};
use super::{Damage, Key, Packed, Span, Table};
use crate::model::codec;

pub(super) type Bytes = &'static [u8];

pub trait Reader {
    /// None if nothing was ever written to it.
    fn open<K, V>(&self, table: Table<K, V>) -> Result<Option<impl ReadableTable<Bytes, Bytes>>>;

    fn get<K: Key, V: DeserializeOwned>(&self, table: Table<K, V>, key: &K) -> Result<Option<V>> {
        let Some(rows) = self.open(table)? else { return Ok(None) };
        rows.get(key.bytes().as_slice())?.map(|value| table.decode(value.value())).transpose()
    }

    /// For a row that another row refers to.
    fn require<K: Key, V: DeserializeOwned>(&self, table: Table<K, V>, key: &K) -> Result<V> {
        Ok(self.get(table, key)?.ok_or_else(|| Damage(format!("a row of the table `{}` is missing", table.name)))?)
    }

    fn contains<K: Key, V>(&self, table: Table<K, V>, key: &K) -> Result<bool> {
        self.open(table)?.map_or(Ok(false), |rows| Ok(rows.get(key.bytes().as_slice())?.is_some()))
    }

    /// In a transaction, `visit` must not touch this same table.
    fn each<K, V: DeserializeOwned>(
        &self,
        table: Table<K, V>,
        span: &Span,
        mut visit: impl FnMut(V) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let (Some(rows), Some(bounds)) = (self.open(table)?, span.bounds()) else { return Ok(()) };
        let mut range = rows.range(bounds)?;
        let mut rows = std::iter::from_fn(|| if span.is_backwards { range.next_back() } else { range.next() });
        rows.by_ref().take(span.skipped).try_for_each(|row| row.map(drop))?;
        for row in rows {
            if visit(table.decode(row?.1.value())?)?.is_break() {
                break;
            }
        }
        Ok(())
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

    fn count<K, V>(&self, table: Table<K, V>) -> Result<u64> {
        self.open(table)?.map_or(Ok(0), |rows| Ok(rows.len()?))
    }
}

/// The data as it was at one moment.
pub struct Snapshot(pub(super) ReadTransaction);

impl Snapshot {
    pub(super) fn new(transaction: ReadTransaction) -> Self {
        Self(transaction)
    }

    pub(super) fn open_named(&self, name: &str) -> Result<Option<ReadOnlyTable<Bytes, Bytes>>> {
        match self.0.open_table(TableDefinition::new(name)) {
            Err(TableError::TableDoesNotExist(_)) => Ok(None),
            opened => Ok(Some(opened?)),
        }
    }

    pub(super) fn is_blank(&self) -> Result<bool> {
        Ok(self.0.list_tables()?.next().is_none())
    }
}

impl Reader for Snapshot {
    fn open<K, V>(&self, table: Table<K, V>) -> Result<Option<impl ReadableTable<Bytes, Bytes>>> {
        self.open_named(table.name)
    }
}

pub struct Transaction {
    pub(super) inner: WriteTransaction,
    pub(super) has_changes: Cell<bool>,
    /// The keys of each table. None unless the file is mirrored.
    touched: RefCell<Option<BTreeMap<&'static str, Packed<1>>>>,
}

impl Reader for Transaction {
    fn open<K, V>(&self, table: Table<K, V>) -> Result<Option<impl ReadableTable<Bytes, Bytes>>> {
        Ok(Some(self.inner.open_table(TableDefinition::<Bytes, Bytes>::new(table.name))?))
    }
}

impl Transaction {
    pub(super) fn new(inner: WriteTransaction) -> Result<Self> {
        let transaction = Self { inner, has_changes: false.into(), touched: None.into() };
        if transaction.get(LINK, &())?.is_some_and(|link| link.is_on) {
            transaction.touched.replace(Some(BTreeMap::new()));
        }
        Ok(transaction)
    }

    fn note_change(&self, table: &'static str, key: &[u8]) {
        self.has_changes.set(true);
        if let Some(touched) = self.touched.borrow_mut().as_mut().filter(|_| is_mirrored(table)) {
            touched.entry(table).or_default().push([key]);
        }
    }

    pub(super) fn stop_listing(&self) {
        self.touched.take();
    }

    /// Tells the mirror that the row has changed, though it is not written. Costs nothing in a file that is not mirrored.
    pub fn touch<K: Key, V>(&self, table: Table<K, V>, key: &K) {
        self.note_change(table.name, &key.bytes());
    }

    pub fn put<K: Key, V: Serialize>(&self, table: Table<K, V>, key: &K, value: &V) -> Result<()> {
        self.put_bytes(table, key, &codec::encode(value))
    }

    pub(super) fn put_bytes<K: Key, V>(&self, table: Table<K, V>, key: &K, value: &[u8]) -> Result<()> {
        let key = key.bytes();
        self.note_change(table.name, &key);
        self.inner.open_table(TableDefinition::<Bytes, Bytes>::new(table.name))?.insert(key.as_slice(), value)?;
        Ok(())
    }

    pub fn remove<K: Key, V>(&self, table: Table<K, V>, key: &K) -> Result<()> {
        let key = key.bytes();
        if self.inner.open_table(TableDefinition::<Bytes, Bytes>::new(table.name))?.remove(key.as_slice())?.is_some() {
            self.note_change(table.name, &key);
        }
        Ok(())
    }

    pub fn remove_all<K, V>(&self, table: Table<K, V>, span: &Span) -> Result<()> {
        let Some(bounds) = span.bounds() else { return Ok(()) };
        Ok(self.inner.open_table(TableDefinition::<Bytes, Bytes>::new(table.name))?.retain_in(bounds, |key, _| {
            self.note_change(table.name, key);
            false
        })?)
    }

    pub fn pop_first<K, V: DeserializeOwned>(&self, table: Table<K, V>, span: &Span) -> Result<Option<V>> {
        let (mut rows, Some(bounds)) =
            (self.inner.open_table(TableDefinition::<Bytes, Bytes>::new(table.name))?, span.bounds())
        else {
            return Ok(None);
        };
        let Some((key, value)) = rows.extract_if(bounds, |_, _| true)?.next().transpose()? else { return Ok(None) };
        self.note_change(table.name, key.value());
        table.decode(value.value()).map(Some)
    }

    /// Puts the value, or removes the row if there is none.
    pub fn set<K: Key, V: Serialize>(&self, table: Table<K, V>, key: &K, value: Option<&V>) -> Result<()> {
        value.map_or_else(|| self.remove(table, key), |value| self.put(table, key, value))
    }

    /// Gives the new count.
    pub fn add<K: Key>(&self, counters: Table<K, u64>, key: &K, amount: i64) -> Result<u64> {
        let count = self.get(counters, key)?.unwrap_or(0).saturating_add_signed(amount);
        self.put(counters, key, &count)?;
        Ok(count)
    }

    /// A transaction that changed nothing costs no write to the disk.
    pub(super) fn commit(self) -> Result<()> {
        if !self.has_changes.get() {
            return Ok(self.inner.abort()?);
        }
        if !self.contains(super::FORMAT, &())? {
            self.put(super::FORMAT, &(), &super::FORMAT_VERSION)?;
        }
        if let Some(touched) = self.touched.take().filter(|touched| !touched.is_empty()) {
            let mut entry = Touched::default();
            touched.iter().for_each(|(table, keys)| entry.push([table.as_bytes(), &keys.0]));
            self.add_to_outbox(&entry)?;
        }
        Ok(self.inner.commit()?)
    }
}

//! Typed writing, which also notes for the mirror what it has touched.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use anyhow::Result;
use redb::{TableHandle, WriteTransaction};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::outbox::{LINK, Touched, is_mirrored};
use super::table::{Bytes, definition};
use super::{FORMAT, FORMAT_VERSION, Key, Packed, Reader, Span, Table};
use crate::model::codec;

type Rows<'a> = redb::Table<'a, Bytes, Bytes>;
type OpenTables<'a> = RefCell<HashMap<String, Rc<RefCell<Rows<'a>>>>>;

self_cell::self_cell! {
    /// Opening and closing a table costs as much as writing a row, so each stays open until the commit.
    struct Open {
        owner: WriteTransaction,
        #[not_covariant]
        dependent: OpenTables,
    }
}

pub struct Transaction {
    open: Open,
    has_changes: Cell<bool>,
    /// The keys of each table. None unless the file is mirrored.
    touched: RefCell<Option<BTreeMap<&'static str, Packed<1>>>>,
}

impl Reader for Transaction {
    type Rows<'a> = Rows<'a>;

    fn with_rows<T: Default>(&self, table: &str, read: impl FnOnce(&Self::Rows<'_>) -> Result<T>) -> Result<T> {
        self.with_table(table, |rows| read(&*rows.try_borrow()?))
    }
}

impl Transaction {
    pub(super) fn new(inner: WriteTransaction) -> Result<Self> {
        let open = Open::new(inner, |_| OpenTables::default());
        let transaction = Self { open, has_changes: false.into(), touched: None.into() };
        if transaction.get(LINK, &())?.is_some_and(|link| link.is_on) {
            transaction.touched.replace(Some(BTreeMap::new()));
        }
        Ok(transaction)
    }

    pub(super) fn table_names(&self) -> Result<Vec<String>> {
        Ok(self.open.borrow_owner().list_tables()?.map(|table| table.name().to_owned()).collect())
    }

    fn with_table<T>(&self, table: &str, work: impl FnOnce(&RefCell<Rows<'_>>) -> Result<T>) -> Result<T> {
        self.open.with_dependent(|transaction, open| {
            if !open.borrow().contains_key(table) {
                let rows = RefCell::new(transaction.open_table(definition(table))?);
                open.borrow_mut().insert(table.to_owned(), rows.into());
            }
            let rows = open.borrow()[table].clone();
            work(&rows)
        })
    }

    fn with_rows_mut<T>(&self, table: &str, write: impl FnOnce(&mut Rows<'_>) -> Result<T>) -> Result<T> {
        self.with_table(table, |rows| write(&mut *rows.try_borrow_mut()?))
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

    pub fn put<K: Key, V: Serialize>(&self, table: Table<K, V>, key: &K, value: &V) -> Result<()> {
        let key = key.bytes();
        self.note_change(table.name, &key);
        self.put_unlisted(table.name, &key, &codec::encode(value))
    }

    /// The mirror does not hear of it.
    pub fn put_unlisted(&self, table: &str, key: &[u8], value: &[u8]) -> Result<()> {
        self.has_changes.set(true);
        self.with_rows_mut(table, |rows| Ok(rows.insert(key, value).map(drop)?))
    }

    pub fn remove<K: Key, V>(&self, table: Table<K, V>, key: &K) -> Result<()> {
        let key = key.bytes();
        if self.with_rows_mut(table.name, |rows| Ok(rows.remove(key.as_slice())?.is_some()))? {
            self.note_change(table.name, &key);
        }
        Ok(())
    }

    pub fn remove_all<K, V>(&self, table: Table<K, V>, span: &Span) -> Result<()> {
        let Some(bounds) = span.bounds() else { return Ok(()) };
        self.with_rows_mut(table.name, |rows| {
            Ok(rows.retain_in(bounds, |key, _| {
                self.note_change(table.name, key);
                false
            })?)
        })
    }

    pub fn pop_first<K, V: DeserializeOwned>(&self, table: Table<K, V>, span: &Span) -> Result<Option<V>> {
        let Some(key) = self.first_key(table, span)? else { return Ok(None) };
        self.note_change(table.name, &key);
        self.with_rows_mut(table.name, |rows| {
            rows.remove(key.as_slice())?.map(|value| table.decode(value.value())).transpose()
        })
    }

    /// Puts the value, or removes the row if there is none.
    pub fn set<K: Key, V: Serialize>(&self, table: Table<K, V>, key: &K, value: Option<&V>) -> Result<()> {
        value.map_or_else(|| self.remove(table, key), |value| self.put(table, key, value))
    }

    /// Gives the new count.
    pub fn add<K: Key>(&self, counters: Table<K, u64>, key: &K, amount: i64) -> Result<u64> {
        let count = self.get(counters, key)?.unwrap_or(0).saturating_add_signed(amount);
        if amount != 0 {
            self.put(counters, key, &count)?;
        }
        Ok(count)
    }

    /// A transaction that changed nothing costs no write to the disk.
    pub(super) fn commit(self) -> Result<()> {
        if !self.has_changes.get() {
            return Ok(self.open.into_owner().abort()?);
        }
        if !self.contains(FORMAT, &())? {
            self.put(FORMAT, &(), &FORMAT_VERSION)?;
        }
        if let Some(touched) = self.touched.take().filter(|touched| !touched.is_empty()) {
            let mut entry = Touched::default();
            touched.iter().for_each(|(table, keys)| entry.push([table.as_bytes(), &keys.0]));
            self.add_to_outbox(&entry)?;
        }
        Ok(self.open.into_owner().commit()?)
    }
}

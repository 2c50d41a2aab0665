//! A table is a name with the types of its keys and values. In redb, both are plain bytes.

use std::marker::PhantomData;

use anyhow::Result;
use redb::TableDefinition;
use serde::de::DeserializeOwned;

use super::Damage;
use crate::model::codec;

pub(super) type Bytes = &'static [u8];

pub struct Table<K, V> {
    pub name: &'static str,
    rows: PhantomData<fn(K) -> V>,
}

/// One whose types are known only to itself, so that all can stand in one list.
pub struct AnyTable {
    pub name: &'static str,
    pub(super) can_read: fn(&[u8]) -> bool,
}

/// Declares each table as a constant, and lists them all in `LISTED`.
macro_rules! tables {
    ($($(#[$comment:meta])* $constant:ident: $kind:ty = $name:literal;)+) => {
        $($(#[$comment])* pub const $constant: $kind = Table::new($name);)+
        pub(in crate::store) const LISTED: &[crate::store::AnyTable] = &[$($constant.untyped()),+];
    };
}
pub(super) use tables;

pub(super) fn definition(name: &str) -> TableDefinition<'_, Bytes, Bytes> {
    TableDefinition::new(name)
}

impl<K, V> Clone for Table<K, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K, V> Copy for Table<K, V> {}

impl<K, V> Table<K, V> {
    /// For a file of another kind. In a data file, `cache verify` objects to a table that `tables!` has not listed.
    pub const fn new(name: &'static str) -> Self {
        Self { name, rows: PhantomData }
    }
}

impl<K, V: DeserializeOwned> Table<K, V> {
    pub(super) const fn untyped(self) -> AnyTable {
        AnyTable { name: self.name, can_read: |bytes| codec::decode::<V>(bytes).is_ok() }
    }

    pub fn decode(self, bytes: &[u8]) -> Result<V> {
        Ok(codec::decode(bytes).map_err(|_| Damage::unreadable_row(self.name))?)
    }
}

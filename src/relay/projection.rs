//! How a stored row becomes rows that people can query.
//!
//! Each typed table has a column `source_key`. When a stored row changes, all that came from it is derived anew.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter, Serializer};

use crate::store::{Packed, Snapshot, Table};

type Fill = Box<dyn Fn(&mut Rows<'_>, &[u8]) -> Result<()> + Send + Sync>;

pub struct Projection {
    pub source: &'static str,
    /// No other projection may write to these.
    pub tables: &'static [&'static str],
    pub fill: Fill,
}

/// Changes to one table.
#[derive(Default)]
pub struct TypedChanges {
    /// The keys of the stored rows whose earlier rows must go.
    pub stale: Packed<1>,
    /// JSON objects, each on a line of its own that ends with a comma.
    pub new: Vec<u8>,
}

/// Where the rows that come from one stored row go.
pub struct Rows<'a> {
    pub data: &'a Snapshot,
    /// The stored row's.
    pub key: &'a [u8],
    key_in_hex: String,
    tables: &'static [&'static str],
    changes: &'a mut [TypedChanges],
}

/// Adds a row to a typed table: `row!(rows, "jobs", id: job.id, lane: job.order.lane)`. Columns left out are null.
///
/// A last `..view` fills the columns that are named like that struct's fields.
macro_rules! row {
    ($rows:expr, $table:literal, $($column:ident: $value:expr),+ $(, $(..$rest:expr)?)?) => {{
        let mut row = $rows.add($table);
        $(row.set(stringify!($column), &$value)?;)+
        $($(row.set_all(&$rest)?;)?)?
    }};
}
pub(super) use row;

impl Projection {
    pub fn new<K: 'static, V: DeserializeOwned + 'static>(
        source: Table<K, V>,
        tables: &'static [&'static str],
        fill: fn(&mut Rows<'_>, V) -> Result<()>,
    ) -> Self {
        let fill: Fill = Box::new(move |rows, value| fill(rows, source.decode(value)?));
        Self { source: source.name, tables, fill }
    }

    /// `changes` has one for each of its tables.
    pub fn derive(&self, data: &Snapshot, key: &[u8], value: &[u8], changes: &mut [TypedChanges]) {
        let lengths: Vec<_> = changes.iter().map(|changes| changes.new.len()).collect();
        let mut rows = Rows { data, key, key_in_hex: hex::encode(key), tables: self.tables, changes };
        // One damaged row must not hold up all that come after it.
        if let Err(error) = (self.fill)(&mut rows, value) {
            tracing::error!("a row of `{}` is left out of the mirror's typed tables: {error:#}", self.source);
            changes.iter_mut().zip(lengths).for_each(|(changes, length)| changes.new.truncate(length));
        }
    }
}

impl Rows<'_> {
    pub fn add(&mut self, table: &str) -> Row<'_> {
        let index = self.tables.iter().position(|name| *name == table).expect("a projection lists its tables");
        let json = &mut self.changes[index].new;
        json.extend_from_slice(br#"{"source_key":"\\x"#);
        json.extend_from_slice(self.key_in_hex.as_bytes());
        json.push(b'"');
        Row(json)
    }
}

/// An object that is still open.
pub struct Row<'a>(&'a mut Vec<u8>);

impl Row<'_> {
    pub fn set(&mut self, column: &'static str, value: &impl Serialize) -> Result<()> {
        [",\"", column, "\":"].iter().for_each(|text| self.0.extend_from_slice(text.as_bytes()));
        Ok(value.serialize(&mut Serializer::with_formatter(&mut *self.0, Storable))?)
    }

    pub fn set_all(&mut self, fields: &impl Serialize) -> Result<()> {
        let mut object = Vec::new();
        fields.serialize(&mut Serializer::with_formatter(&mut object, Storable))?;
        if let [b'{', members @ .., b'}'] = object.as_slice()
            && !members.is_empty()
        {
            self.0.push(b',');
            self.0.extend_from_slice(members);
        }
        Ok(())
    }
}

impl Drop for Row<'_> {
    fn drop(&mut self) {
        self.0.extend_from_slice(b"},\n");
    }
}

/// Writes only what PostgreSQL can store, whatever an artifact says: no NUL in text, and no number past `bigint`.
struct Storable;

impl Formatter for Storable {
    fn write_char_escape<W: ?Sized + Write>(&mut self, writer: &mut W, escape: CharEscape) -> io::Result<()> {
        match escape {
            CharEscape::AsciiControl(0) => writer.write_all("\u{fffd}".as_bytes()),
            escape => CompactFormatter.write_char_escape(writer, escape),
        }
    }

    fn write_u64<W: ?Sized + Write>(&mut self, writer: &mut W, number: u64) -> io::Result<()> {
        self.write_i64(writer, number.try_into().unwrap_or(i64::MAX))
    }
}

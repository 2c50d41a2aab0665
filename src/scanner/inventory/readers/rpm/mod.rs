//! rpm's database. Each of its three formats is a store of the same package headers.

mod berkeley;
mod ndb;
mod sqlite;

use anyhow::{Context, Result, bail};

use super::Contents;
use crate::model::{Ecosystem, Package};
pub use sqlite::{has_changes, is_sqlite};

const NAME: usize = 1000;
const VERSION: usize = 1001;
const RELEASE: usize = 1002;
const EPOCH: usize = 1003;
const LICENSE: usize = 1014;
const ARCH: usize = 1022;
const SOURCE_RPM: usize = 1044;

/// `log` is SQLite's write-ahead log, or empty.
pub fn read(database: &[u8], log: &[u8], contents: &mut Contents) -> Result<()> {
    let mut add = |header: &[u8]| match package(header) {
        // An imported signing key.
        Some(package) if package.name == "gpg-pubkey" => {}
        Some(package) => _ = contents.add("", package),
        None => contents.fault("", "the header of a package is damaged"),
    };
    let outcome = match database {
        [] => Some(()),
        _ if is_sqlite(database) => sqlite::headers(database, log, &mut add),
        _ if berkeley::is_berkeley(database) => berkeley::headers(database, &mut add),
        _ if ndb::is_ndb(database) => ndb::headers(database, &mut add),
        _ => bail!("it is none of SQLite, little-endian Berkeley DB and ndb"),
    };
    outcome.context("it is cut off, or a page is damaged")
}

/// The bytes of a file that no value has used yet. Values that overlap would cost time and memory without end.
struct Unused(usize);

impl Unused {
    fn take<'a>(&mut self, value: &'a [u8]) -> Option<&'a [u8]> {
        self.0 = self.0.checked_sub(value.len())?;
        Some(value)
    }
}

/// A header is two lengths, an index of tags, and the values that the index points to.
fn package(header: &[u8]) -> Option<Package> {
    let (index, values) = header.get(8..)?.split_at_checked(big_endian(header, 0, 4)?.checked_mul(16)?)?;
    let value = |tag| {
        let entry = index.chunks(16).find(|entry| big_endian(entry, 0, 4) == Some(tag))?;
        values.get(big_endian(entry, 8, 4)?..)
    };
    let text = |tag| Some(std::ffi::CStr::from_bytes_until_nul(value(tag)?).ok()?.to_string_lossy().into_owned());
    let epoch = value(EPOCH).and_then(|epoch| big_endian(epoch, 0, 4)).filter(|epoch| *epoch > 0);
    let epoch = epoch.map(|epoch| format!("{epoch}:")).unwrap_or_default();
    let package = Package::new(Ecosystem::Rpm, &text(NAME)?, &format!("{epoch}{}-{}", text(VERSION)?, text(RELEASE)?));
    let source = text(SOURCE_RPM).and_then(|name| package.source_in_rpm_name(&name));
    Some(Package { source, architecture: text(ARCH), licence: text(LICENSE), ..package })
}

fn big_endian(bytes: &[u8], offset: usize, width: usize) -> Option<usize> {
    Some(bytes.get(offset..offset + width)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
}

fn little_endian(bytes: &[u8], offset: usize, width: usize) -> Option<usize> {
    Some(bytes.get(offset..offset + width)?.iter().rfold(0, |number, byte| number << 8 | usize::from(*byte)))
}

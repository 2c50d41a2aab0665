//! What the mirror has yet to get.
//!
//! While the file is mirrored, each commit adds one entry that lists the tables and keys that it touched. The mark is
//! in the file, so every process obeys it, whether or not it knows the database.

use std::ops::ControlFlow;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{AnyTable, Key, Packed, Reader, Snapshot, Span, Table, Transaction};
use crate::model::{Moment, Stamp};

pub const LINK: Table<(), Link> = Table::new("mirror_link");
/// By the bytes of all entries so far, and when it was committed. An empty entry stands for every row.
const OUTBOX: Table<(u64, Moment), Touched> = Table::new("outbox");
pub(super) const LISTED: &[AnyTable] = &[LINK.untyped(), AnyTable { name: OUTBOX.name, can_read: Touched::is_whole }];
/// Past this, all entries give way to an empty one. It is about 20,000 jobs' worth.
pub const MOST_OUTBOX_BYTES: u64 = 32 << 20;

/// Each table's name, and its keys packed into one field.
pub type Touched = Packed<2>;

/// The data file's side of the mirror.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    pub is_on: bool,
    /// Without the password.
    pub database: String,
    /// The id in its stamps. A restored file has none until it delivers, and then not its predecessor's.
    pub origin: Option<i64>,
    pub delivered: Option<(Stamp, Moment)>,
    /// A delivery that may or may not have landed, and the last entry that it covers.
    pub offered: Option<(Stamp, u64)>,
    /// Why the last try failed.
    pub error: Option<String>,
}

/// All entries of one snapshot, merged.
pub struct Backlog {
    pub last_entry: u64,
    /// None stands for every row.
    pub touched: Option<Touched>,
}

pub(super) fn is_mirrored(table: &str) -> bool {
    table != LINK.name && table != OUTBOX.name
}

fn place_of(key: &[u8]) -> Result<(u64, Moment)> {
    let (position, moment) = key.first_chunk().zip(key.last_chunk()).context("the outbox is damaged")?;
    Ok((u64::from_be_bytes(*position), Moment(u64::from_be_bytes(*moment))))
}

/// The places of the first entry and the last one.
fn ends(data: &impl Reader) -> Result<Option<[(u64, Moment); 2]>> {
    let ends = data.first_key(OUTBOX, &Span::all())?.zip(data.first_key(OUTBOX, &Span::all().backwards())?);
    ends.map(|(first, last)| Ok([place_of(&first)?, place_of(&last)?])).transpose()
}

/// How many commits are waiting, and since when.
pub fn waiting(data: &impl Reader) -> Result<Option<(u64, Moment)>> {
    ends(data)?.map(|[(_, since), _]| Ok((data.count(OUTBOX)?, since))).transpose()
}

impl Snapshot {
    pub fn backlog(&self) -> Result<Backlog> {
        let mut backlog = Backlog { last_entry: 0, touched: Some(Touched::default()) };
        self.each_stored(OUTBOX.name, &Span::all(), |key, listed| {
            backlog.last_entry = place_of(key)?.0;
            match &mut backlog.touched {
                Some(touched) if !listed.is_empty() => touched.0.extend_from_slice(listed),
                everything => *everything = None,
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(backlog)
    }
}

impl Transaction {
    pub(super) fn add_to_outbox(&self, touched: &Touched) -> Result<()> {
        let now = Moment::now();
        let [(first, since), (last, _)] = ends(self)?.unwrap_or([(0, now); 2]);
        let position = last + 1 + touched.0.len() as u64;
        if position - first <= MOST_OUTBOX_BYTES {
            return self.put_unlisted(OUTBOX.name, &(position, now).bytes(), &touched.0);
        }
        self.remove_all(OUTBOX, &Span::all())?;
        self.put_unlisted(OUTBOX.name, &(position, since).bytes(), &[])
    }

    /// Nothing was listed while the link was off, so turning it on asks for every row.
    pub fn change_link(&self, change: impl FnOnce(&mut Link)) -> Result<()> {
        let before = self.get(LINK, &())?.unwrap_or_default();
        let mut link = before.clone();
        change(&mut link);
        if link.is_on && !before.is_on {
            self.add_to_outbox(&Touched::default())?;
        }
        if before.is_on && !link.is_on {
            self.stop_listing();
            self.remove_all(OUTBOX, &Span::all())?;
            link.offered = link.offered.map(|(stamp, _)| (stamp, 0));
        }
        if link == before { Ok(()) } else { self.put(LINK, &(), &link) }
    }

    /// The file holds just what the mirror does, so nothing is waiting.
    pub fn link_as_restored(&self, database: String, delivered: Option<(Stamp, Moment)>) -> Result<()> {
        self.remove_all(OUTBOX, &Span::all())?;
        self.put(LINK, &(), &Link { is_on: true, database, delivered, ..Link::default() })
    }

    /// The offered delivery has landed, so its entries can go.
    pub fn acknowledge(&self, now: Moment) -> Result<()> {
        let Some((stamp, last_entry)) = self.require(LINK, &())?.offered else { return Ok(()) };
        self.remove_all(OUTBOX, &Span::all().through(&last_entry))?;
        self.change_link(|link| (link.delivered, link.offered) = (Some((stamp, now)), None))
    }
}

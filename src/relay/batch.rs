//! All that one delivery carries, read from one snapshot.
//!
//! It holds current values and no history, so a row that changed many times goes once, and sending it twice is harmless.

use anyhow::Result;

use super::projection::{Projection, TypedChanges};
use super::projections;
use super::spool::{PIECE_BYTES, Piece, Spool};
use crate::host::DataDir;
use crate::postgres::mirror::Delivery;
use crate::store::outbox::Backlog;
use crate::store::{Packed, Snapshot, StoredRow};

pub struct Batch {
    pub last_entry: u64,
    /// In the whole data file.
    pub row_count: u64,
    /// It takes the place of all that the mirror holds.
    is_whole: bool,
    /// Each with its stale keys and its new rows.
    statements: Vec<(Destination, Piece, Piece)>,
    spool: Spool,
}

enum Destination {
    StoredRows,
    Typed(&'static str),
}

/// A batch, and what has not made a statement yet.
struct Packer<'a> {
    data: &'a Snapshot,
    batch: Batch,
    stale: Packed<2>,
    new: Packed<3>,
    typed: Vec<(Projection, Vec<TypedChanges>)>,
}

impl Batch {
    pub fn read(data: &Snapshot, data_dir: &DataDir, must_be_whole: bool) -> Result<Self> {
        let Backlog { last_entry, touched } = data.backlog()?;
        let touched = touched.filter(|_| !must_be_whole);
        let batch = Self {
            last_entry,
            row_count: data.count_mirrored_rows()?,
            is_whole: touched.is_none(),
            statements: Vec::new(),
            spool: Spool::new(data_dir),
        };
        let with_changes = |projection: Projection| {
            let changes = projection.tables.iter().map(|_| TypedChanges::default()).collect();
            (projection, changes)
        };
        let typed = projections().into_iter().map(with_changes).collect();
        let mut packer = Packer { data, batch, stale: Packed::default(), new: Packed::default(), typed };
        match touched {
            Some(touched) => data.each_of(&touched, |row| packer.add(row))?,
            None => data.each_mirrored_row(|row| packer.add(row))?,
        }
        packer.finish()
    }

    pub async fn send(mut self, delivery: &mut Delivery<'_>) -> Result<()> {
        if self.is_whole {
            let tables: Vec<_> = projections().iter().flat_map(|projection| projection.tables).copied().collect();
            delivery.clear(tables).await?;
        }
        for (destination, stale, new) in self.statements {
            let (stale, new) = (self.spool.take(stale)?, self.spool.take(new)?);
            match destination {
                Destination::StoredRows => {
                    delivery.replace_stored(Packed(stale).columns(), Packed(new).columns()).await?;
                }
                Destination::Typed(table) => send_typed(delivery, table, Packed(stale), str::from_utf8(&new)?).await?,
            }
        }
        Ok(())
    }

    /// Makes a statement of these, if they come to at least `least` bytes.
    fn cut(&mut self, destination: Destination, stale: &mut Vec<u8>, new: &mut Vec<u8>, least: usize) -> Result<()> {
        if stale.len() + new.len() >= least {
            self.statements.push((destination, self.spool.keep(stale)?, self.spool.keep(new)?));
        }
        Ok(())
    }
}

/// The rows of one report may be more than PostgreSQL takes in one value.
async fn send_typed(
    delivery: &mut Delivery<'_>,
    table: &'static str,
    mut stale: Packed<1>,
    mut new: &str,
) -> Result<()> {
    while !stale.0.is_empty() || !new.is_empty() {
        let line_end = new.as_bytes().get(2 * PIECE_BYTES..).and_then(|beyond| memchr::memchr(b'\n', beyond));
        let (objects, rest) = new.split_at(line_end.map_or(new.len(), |end| 2 * PIECE_BYTES + end + 1));
        delivery.replace_typed(table, stale.columns(), objects.trim_end_matches(",\n")).await?;
        (stale, new) = (Packed::default(), rest);
    }
    Ok(())
}

impl Packer<'_> {
    fn add(&mut self, StoredRow { table, key, value }: StoredRow<'_>) -> Result<()> {
        if !self.batch.is_whole {
            self.stale.push([table.as_bytes(), key]);
        }
        if let Some(value) = value {
            self.new.push([table.as_bytes(), key, value]);
        }
        self.batch.cut(Destination::StoredRows, &mut self.stale.0, &mut self.new.0, PIECE_BYTES)?;
        for (projection, changes) in self.typed.iter_mut().filter(|(projection, _)| projection.source == table) {
            if let Some(value) = value {
                projection.derive(self.data, key, value, changes);
            }
            for (typed_table, TypedChanges { stale, new }) in projection.tables.iter().zip(changes) {
                if !self.batch.is_whole {
                    stale.push([key]);
                }
                self.batch.cut(Destination::Typed(typed_table), &mut stale.0, new, PIECE_BYTES)?;
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Batch> {
        self.batch.cut(Destination::StoredRows, &mut self.stale.0, &mut self.new.0, 1)?;
        for (projection, changes) in &mut self.typed {
            for (typed_table, TypedChanges { stale, new }) in projection.tables.iter().zip(changes) {
                self.batch.cut(Destination::Typed(typed_table), &mut stale.0, new, 1)?;
            }
        }
        Ok(self.batch)
    }
}

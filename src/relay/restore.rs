//! Fills an empty data file from the mirror.
//!
//! It only reads the database, so a drill harms nothing. The box takes the mirror over with its first delivery.

use anyhow::{Context, Result, ensure};

use super::spool::{PIECE_BYTES, Piece, Spool};
use crate::ledger::Ledger;
use crate::postgres::Database;
use crate::postgres::mirror::{self, State};
use crate::store::{Packed, Transaction, has_known_format};

/// All rows, or none. Gives the state that they are from.
pub async fn restore(ledger: &Ledger, database: &Database) -> Result<State> {
    let taken =
        format!("{} has data already; move it away, or name another --data-dir", ledger.data_dir().path().display());
    ensure!(!ledger.store().write(Transaction::has_mirrored_rows).await?, taken);
    let mut spool = Spool::new(ledger.data_dir());
    let (state, pieces) = download(database, &mut spool).await.map_err(|error| database.fault(error))?;
    let (delivered, url) = (state.stamp.zip(Some(state.written_at)), database.url.to_string());
    let fill = move |data: &Transaction| {
        ensure!(!data.has_mirrored_rows()?, "another process has started to use it");
        for piece in pieces {
            for [table, key, value] in Packed(spool.take(piece)?).records() {
                data.put_unlisted(str::from_utf8(table)?, key, value)?;
            }
        }
        has_known_format(data).context("the mirror is from another release")?;
        data.link_as_restored(url, delivered)
    };
    ledger.store().write(fill).await.map(|()| state)
}

async fn download(database: &Database, spool: &mut Spool) -> Result<(State, Vec<Piece>)> {
    let (mut piece, mut pieces, mut rows) = (Packed::default(), Vec::new(), 0);
    let keep = |row: [&[u8]; 3]| {
        if piece.0.len() >= PIECE_BYTES {
            pieces.push(spool.keep(&mut piece.0)?);
        }
        piece.push(row);
        rows += 1;
        Ok(())
    };
    let state = mirror::download(&mut database.connect_as_is().await?, keep).await?;
    let state = state.context("nothing has ever been mirrored there")?;
    ensure!(
        rows == state.row_count,
        "`stored_rows` was edited: it has {rows} rows, and should have {}",
        state.row_count
    );
    pieces.push(spool.keep(&mut piece.0)?);
    Ok((state, pieces))
}

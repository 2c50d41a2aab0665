//! CSV in which text stays text.

use std::fmt::Write;

use anyhow::Result;

use crate::report::Plain;

pub fn csv(header: &[&str], rows: impl Iterator<Item = impl IntoIterator<Item = String>>) -> Result<String> {
    let mut file = csv::Writer::from_writer(Vec::new());
    file.write_record(header)?;
    for row in rows {
        file.write_record(row.into_iter().map(|cell| as_text(&cell)))?;
    }
    Ok(String::from_utf8(file.into_inner()?)?)
}

/// A spreadsheet takes a cell that starts with one of these for a formula, and in some locales `;` starts a cell.
fn as_text(cell: &str) -> String {
    let mut text = String::with_capacity(cell.len());
    for piece in cell.split_inclusive(';') {
        if piece.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']) {
            text.push('\'');
        }
        write!(text, "{}", Plain(piece)).expect("writing to a string cannot fail");
    }
    text
}

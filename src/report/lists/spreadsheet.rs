//! CSV in which text stays text.

use anyhow::Result;

use crate::report::Plain;

pub fn csv(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Result<String> {
    let mut file = csv::Writer::from_writer(Vec::new());
    file.write_record(header)?;
    for row in rows {
        file.write_record(row.iter().map(|cell| as_text(cell)))?;
    }
    Ok(String::from_utf8(file.into_inner()?)?)
}

/// A spreadsheet takes a cell that starts with one of these for a formula, and in some locales `;` starts a cell.
fn as_text(cell: &str) -> String {
    let guard = |piece: &str| {
        let is_formula = piece.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
        format!("{}{piece}", if is_formula { "'" } else { "" })
    };
    Plain(cell).to_string().split(';').map(guard).collect::<Vec<_>>().join(";")
}

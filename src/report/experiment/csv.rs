//! The report as one long table, a figure to a row, which a spreadsheet can filter or pivot.

use std::borrow::Cow;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::ReportView;

/// A spreadsheet would run a cell that starts like a formula. After an apostrophe it is text.
pub fn csv_cell(text: &str) -> Cow<'_, str> {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}").into() } else { text.into() }
}

struct Sheet(csv::Writer<Vec<u8>>);

impl Sheet {
    /// `naming` is the field that says which row of its section this is.
    fn add(&mut self, section: &str, naming: Option<&str>, row: &impl Serialize) -> Result<()> {
        let Value::Object(mut fields) = serde_json::to_value(row)? else { return Ok(()) };
        let text = |value: Value| match value {
            Value::String(text) => text,
            Value::Null => String::new(),
            other => other.to_string(),
        };
        let name = naming.and_then(|field| fields.remove(field)).map(text).unwrap_or_default();
        // A spreadsheet takes `1-3` for a date.
        let name = if naming == Some("ranks") { name.replace('-', " to ") } else { name };
        for (measure, value) in fields.into_iter().filter(|(_, value)| !value.is_array() && !value.is_object()) {
            self.0.write_record([section, &csv_cell(&name), &measure, &csv_cell(&text(value))])?;
        }
        Ok(())
    }

    fn add_all(&mut self, section: &str, naming: &str, rows: &[impl Serialize]) -> Result<()> {
        rows.iter().try_for_each(|row| self.add(section, Some(naming), row))
    }
}

impl ReportView {
    pub fn csv(&self) -> Result<String> {
        let mut sheet = Sheet(csv::Writer::from_writer(Vec::new()));
        sheet.0.write_record(["section", "row", "measure", "value"])?;
        sheet.add("experiment", None, self)?;
        sheet.add("totals", None, &self.totals)?;
        sheet.add_all("buckets", "ranks", &self.buckets)?;
        sheet.add_all("ranks", "ranks", &self.ranks)?;
        sheet.add_all("queries", "query", &self.queries)?;
        sheet.add("credited", None, &self.credited)?;
        sheet.add_all("layers_from_base", "position", &self.layers.from_base)?;
        sheet.add_all("layers_from_top", "position", &self.layers.from_top)?;
        sheet.add("layers", None, &self.layers)?;
        sheet.add("scarcity", None, &self.scarcity)?;
        sheet.add_all("key_checks", "outcome", &self.key_checks)?;
        sheet.add("hashes", None, &self.hashes)?;
        Ok(String::from_utf8(sheet.0.into_inner()?)?)
    }
}

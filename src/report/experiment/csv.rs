//! The report as one long table, a figure to a row, which a spreadsheet can filter or pivot.

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::ReportView;
use crate::report::lists;

#[derive(Default)]
struct Sheet(Vec<Vec<String>>);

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
            self.0.push(vec![section.to_owned(), name.clone(), measure, text(value)]);
        }
        Ok(())
    }

    fn add_all(&mut self, section: &str, naming: &str, rows: &[impl Serialize]) -> Result<()> {
        rows.iter().try_for_each(|row| self.add(section, Some(naming), row))
    }
}

impl ReportView {
    pub fn csv(&self) -> Result<String> {
        let mut sheet = Sheet::default();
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
        lists::csv(&["section", "row", "measure", "value"], sheet.0.into_iter())
    }
}

//! The small pieces that text for people is made of.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use anstyle::{AnsiColor, Style};

use crate::model::{Severity, State};

pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();

/// Scanned or typed text. It cannot move the cursor, start a line or turn the reading direction.
pub struct Plain<'a>(pub &'a str);

impl Display for Plain<'_> {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let mut shown = 0;
        for (index, character) in self.0.char_indices().filter(|(_, character)| is_hidden(*character)) {
            write!(formatter, "{}{}", &self.0[shown..index], character.escape_default())?;
            shown = index + character.len_utf8();
        }
        formatter.write_str(&self.0[shown..])
    }
}

fn is_hidden(character: char) -> bool {
    match character {
        ' '..='~' => false,
        '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' => true,
        _ => character.is_control(),
    }
}

pub fn style_of_state(state: State) -> Style {
    let colour = match state {
        State::Allowed => AnsiColor::Green,
        State::Warned => AnsiColor::Yellow,
        State::Quarantined => AnsiColor::Magenta,
        State::Denied => AnsiColor::Red,
    };
    colour.on_default().bold()
}

pub fn style_of_severity(severity: Severity) -> Style {
    match severity {
        Severity::Low => FAINT,
        Severity::Medium => style_of_state(State::Warned),
        Severity::High | Severity::Critical => style_of_state(State::Denied),
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string()
}

pub fn age(duration: Duration) -> String {
    format!("{:#}", indicatif::HumanDuration(duration))
}

/// Left-aligned columns. The cells are made plain here.
pub fn table(formatter: &mut Formatter<'_>, header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> fmt::Result {
    let header = header.iter().map(|title| (*title).to_owned()).collect();
    let rows: Vec<Vec<String>> =
        [header].into_iter().chain(rows.map(|row| row.iter().map(|cell| Plain(cell).to_string()).collect())).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    for (index, row) in rows.iter().enumerate() {
        let cells: Vec<_> = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        let style = if index == 0 { STRONG } else { Style::new() };
        writeln!(formatter, "{style}{}{style:#}", cells.join("  ").trim_end())?;
    }
    Ok(())
}

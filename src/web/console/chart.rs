//! Charts, drawn on the server, each with the table of its figures.
//!
//! Every length is a percentage, so a chart takes any width while its text keeps its size.

use askama::Template;

use super::words::Amount;

/// How many characters of labels fit under the columns on a phone, and in a chart as wide as a page.
const NARROW: usize = 42;
const WIDE: usize = 130;
/// As shares of the chart's width, and of a column's place in it.
const WIDEST_COLUMN: f64 = 14.0;
const COLUMN_SHARE: f64 = 0.72;

#[derive(Template)]
#[template(path = "chart.html")]
pub struct Chart {
    title: &'static str,
    note: String,
    /// What the rows are.
    axis: &'static str,
    /// Their values are stacked.
    series: Vec<&'static str>,
    rows: Vec<Row>,
    lies_down: bool,
}

struct Row {
    label: String,
    values: Vec<u64>,
}

/// One series' part of one column or bar.
struct Piece {
    series: usize,
    start: f64,
    length: f64,
}

impl Chart {
    pub fn new<const SERIES: usize>(
        title: &'static str,
        axis: &'static str,
        series: [&'static str; SERIES],
        rows: impl IntoIterator<Item = (String, [u64; SERIES])>,
    ) -> Self {
        let rows = rows.into_iter().map(|(label, values)| Row { label, values: values.into() }).collect();
        Self { title, note: String::new(), axis, series: series.into(), rows, lies_down: false }
    }

    pub fn noting(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }

    /// Bars instead of columns, which leaves room for long labels.
    pub fn lying_down(self) -> Self {
        Self { lies_down: true, ..self }
    }

    fn highest(&self) -> u64 {
        self.rows.iter().map(Row::total).max().unwrap_or(0)
    }

    /// A round number whose half is a whole one.
    fn top(&self) -> u64 {
        let highest = self.highest();
        let large = (0..17).flat_map(|power| [10, 12, 16, 20, 30, 40, 50, 60, 80].map(|it| it * 10u64.pow(power)));
        [2, 4, 6, 8].into_iter().chain(large).find(|top| *top >= highest).unwrap_or(highest)
    }

    /// How far down each line lies, and its label.
    fn grid(&self) -> [(u8, String); 3] {
        let label = |value: u64| match value {
            1_000_000.. if value.is_multiple_of(1_000_000) => format!("{}M", value / 1_000_000),
            1000.. if value.is_multiple_of(1000) => format!("{}k", value / 1000),
            _ => value.to_string(),
        };
        [(0, label(self.top())), (50, label(self.top() / 2)), (100, label(0))]
    }

    fn column_width(&self) -> f64 {
        (100.0 * COLUMN_SHARE / self.rows.len() as f64).min(WIDEST_COLUMN)
    }

    /// Each row with its middle, and the class of its label if it gets one. The last row always does.
    fn columns(&self) -> impl Iterator<Item = (&Row, f64, Option<&'static str>)> {
        let (count, longest) = (self.rows.len(), self.rows.iter().map(|row| row.label.len()).max().unwrap_or(0));
        let needed = count * (longest + 2);
        self.rows.iter().enumerate().map(move |(index, row)| {
            let is_always_shown = (count - 1 - index).is_multiple_of(needed.div_ceil(NARROW));
            let class = if is_always_shown { Some("label") } else { (needed <= WIDE).then_some("extra") };
            (row, 100.0 * (index as f64 + 0.5) / count as f64, class)
        })
    }
}

impl Row {
    fn total(&self) -> u64 {
        self.values.iter().sum()
    }

    fn pieces(&self, whole: &u64) -> Vec<Piece> {
        let piece = |(series, value): (usize, &u64)| {
            let start = self.values[..series].iter().sum::<u64>().share_of(whole);
            // However small, something is not nothing.
            (*value > 0).then(|| Piece { series, start, length: value.share_of(whole).max(0.7) })
        };
        self.values.iter().enumerate().filter_map(piece).collect()
    }
}

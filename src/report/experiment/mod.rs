//! The depth experiment, as the command line and the console show it.

mod csv;
mod guidance;
mod outcome;
mod review;
mod status;
mod tally;
mod text;

pub use outcome::*;
pub use review::{Log, PlanView, ReviewView};
pub use status::*;

use std::ops::RangeInclusive;

fn span_of(ranks: &RangeInclusive<u32>) -> String {
    if ranks.start() == ranks.end() { ranks.start().to_string() } else { format!("{}-{}", ranks.start(), ranks.end()) }
}

fn repositories(count: u64) -> String {
    format!("{count} {}", if count == 1 { "repository" } else { "repositories" })
}

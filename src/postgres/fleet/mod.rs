//! The statements that carry a fleet's work out and its results back.
//!
//! Each hand-off is one statement, so a process that freezes holds no lock. Every deadline is on the server's clock.

mod budgets;
pub mod home;
pub mod intake;
mod signal;
mod worker;

pub use budgets::SharedBudgets;
pub use signal::Signal;
pub use worker::{Card, Entry, Seat, SharedRow};

use crate::model::{JobId, LeaseToken};

/// A token as its two columns.
type TokenRow = (i64, i32);

fn row_of(token: LeaseToken) -> TokenRow {
    (token.job.0.cast_signed(), token.generation.cast_signed())
}

fn columns_of(tokens: impl Iterator<Item = LeaseToken>) -> (Vec<i64>, Vec<i32>) {
    tokens.map(row_of).unzip()
}

fn token_of((job, generation): TokenRow) -> LeaseToken {
    LeaseToken { job: JobId(job.cast_unsigned()), generation: generation.cast_unsigned() }
}

//! Carries the outbox to PostgreSQL, and a lost box back from it.

mod batch;
mod experiment_tables;
mod lineage;
mod mirror;
mod projection;
mod restore;
mod spool;
mod typed_tables;

pub use mirror::{Claim, Mirror, examine, stop_mirroring};
pub use restore::restore;

/// Every typed table comes from one of these.
fn projections() -> Vec<projection::Projection> {
    typed_tables::projections().into_iter().chain(experiment_tables::projections()).collect()
}

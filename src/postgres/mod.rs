//! All SQL. PostgreSQL mirrors the data file and, in a fleet, carries work out and results back.

mod database;
mod fault;
pub mod fleet;
pub mod mirror;
mod schema;

pub use database::Database;
pub use fault::Fault;

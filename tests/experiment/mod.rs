//! The depth experiment: its rules on a ledger with a clock of the test's own, and its commands on a real registry.

mod cohort;
pub mod commands;
mod holds;
pub mod lab;
mod properties;
mod report;
mod resolver;
mod services;
mod settings;
mod tampering;

//! The depth experiment: its rules on a ledger with a clock of the test's own, and its commands on a real registry.

mod cohort;
mod commands;
mod holds;
mod lab;
mod properties;
mod report;
mod resolver;
mod settings;
mod tampering;

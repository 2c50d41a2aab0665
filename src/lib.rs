//! Tidewaiter inspects packages and container images, and gives each a verdict.
//!
//! The modules stand in layers, and each imports only from the layers below it; see
//! `docs/architecture.md`. The library exists for the binary and the tests, and is not a stable interface.

pub mod advisory;
pub mod backup;
pub mod cli;
pub mod config;
pub mod discover;
pub mod experiment;
pub mod experimenter;
pub mod fleet;
pub mod host;
pub mod http;
pub mod ledger;
pub mod model;
pub mod notify;
pub mod policy;
pub mod postgres;
pub mod queue;
pub mod relay;
pub mod report;
pub mod sandbox;
pub mod scanner;
pub mod source;
pub mod store;
pub mod unpack;
pub mod web;
pub mod worker;

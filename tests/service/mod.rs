//! The queue, the worker and the service around them.

mod access;
mod api;
mod cache;
mod commands;
mod configuration;
mod contract;
mod data_file;
mod fleet;
pub mod harness;
mod notifications;
mod observing;
mod pools;
mod queue;
mod queue_contract;
mod rescans;
mod retention;
mod surviving;
mod uploads;
mod webhooks;
mod worker;

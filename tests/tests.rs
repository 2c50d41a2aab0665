//! One test binary, which drives the real program.

mod history;
mod experiment;
mod inventory;
mod key_checks;
mod layers;
mod malware;
mod mirror;
mod packages;
mod network;
mod providers;
mod scan;
mod secrets;
mod service;
mod support;
mod triage;
mod vulns;

//! One test binary, which drives the real program.

mod appliance;
mod console;
mod depth_run;
mod experiment;
mod fuzz;
mod history;
mod inventory;
mod key_checks;
mod layers;
mod malware;
mod mirror;
mod network;
mod packages;
mod providers;
mod scan;
mod secrets;
mod service;
mod soak;
mod support;
mod tools;
mod triage;
mod vulns;

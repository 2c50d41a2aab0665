//! What the service's tests share.

pub mod answers;
mod description;
mod desk;
pub mod rigs;
mod running;
mod shelf;
mod stub;

use std::time::{Duration, Instant};

use serde_json::Value;

pub use description::{DESCRIPTION, assert_fits};
pub use desk::{Desk, names};
pub use running::{Reply, Service, TOKEN};
pub use shelf::Shelf;
pub use stub::Stub;

use crate::support::archives::tgz;
use crate::support::fakes::github_token;
use crate::support::site::{Ran, Site};

/// Only there so that a broken test ends.
const PATIENCE: Duration = Duration::from_secs(90);
const PAUSE: Duration = Duration::from_millis(5);

#[track_caller]
pub fn wait_until(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(PAUSE);
    }
}

/// An archive with nothing to find. Equal numbers give equal bytes.
pub fn clean(number: u64) -> Vec<u8> {
    tgz(&[("notes.txt", format!("note {number}"))])
}

/// An archive that holds `github_token(number)`.
pub fn leaky(number: u64) -> Vec<u8> {
    tgz(&[("app/.env", format!("TOKEN={}\n", github_token(number)))])
}

pub fn run_json(site: &Site, arguments: &[&str]) -> Ran {
    site.run(&[arguments, &["--format", "json"]].concat())
}

pub fn status(site: &Site) -> Value {
    run_json(site, &["status"]).exits(0).json()
}

pub fn drain(site: &Site) -> Ran {
    site.run(&["serve", "--drain"]).exits(0)
}

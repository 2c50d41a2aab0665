//! Credentials by structure, and users' own rules.

mod accuracy;
mod filling;
mod findings;
mod forms;
mod keys;
pub mod labelled;
mod own_rules;

use serde_json::Value;

use crate::support::site::Site;
use filling::Filler;

fn filler() -> Filler {
    Filler(fastrand::Rng::with_seed(7))
}

/// Scans these files in a new installation.
fn findings_in(files: &[(&str, &str)]) -> Value {
    let site = Site::new();
    for (path, content) in files {
        site.write(format!("tree/{path}"), content);
    }
    site.scan(&["--scanners", "secrets", "tree"]).report()["findings"].take()
}

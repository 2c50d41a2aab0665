//! Packages by name: fetching them, the user's set-up, lock files, the minimum age and a release's history.

mod age;
mod dependencies;
mod fetching;
mod history;
mod setup;

use serde_json::Value;

use crate::support::fakes::github_token;
use crate::support::packages::{PackageRegistries, Version};
use crate::support::site::Site;

/// A site whose configuration names these registries.
fn site_with(versions: impl IntoIterator<Item = Version>) -> (Site, PackageRegistries) {
    let (site, registries) = (Site::new(), PackageRegistries::start(versions));
    configure(&site, &registries, "");
    (site, registries)
}

/// Without `vulns`, which would wait for advisories, and with no second attempt.
fn configure(site: &Site, registries: &PackageRegistries, policy: &str) {
    let scanners = "scanners = ['secrets', 'malware', 'inventory']";
    site.configure(&format!(
        "worker.max_attempts = 1\n[security]\n{scanners}\n{policy}\n{}",
        registries.configuration()
    ));
}

/// `cart` 1.0.0, for npm, PyPI and cargo.
fn carts(files: &[(&str, &str)]) -> [Version; 3] {
    [Version::npm, Version::pypi, Version::cargo].map(|version| version("cart", "1.0.0", files))
}

const CARTS: [&str; 3] = ["npm:cart@1.0.0", "pypi:cart@1.0.0", "cargo:cart@1.0.0"];

fn leak(seed: u64) -> String {
    format!("TOKEN={}\n", github_token(seed))
}

#[track_caller]
fn assert_mentions(text: impl ToString, expected: &str) {
    assert!(text.to_string().contains(expected), "no `{expected}` in {}", text.to_string());
}

fn reasons(report: &Value) -> Vec<&str> {
    report["verdict"]["reasons"].as_array().unwrap().iter().filter_map(Value::as_str).collect()
}

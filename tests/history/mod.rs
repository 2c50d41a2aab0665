//! `history`, discovery and watched repositories.

mod discovery;
mod hub;
mod timeline;
mod watching;

use std::time::Duration;

use serde_json::{Value, json};
use tidewaiter::model::Moment;

use crate::support::archives::tgz;
use crate::support::fakes::github_token;
use crate::support::images::Image;
use crate::support::site::{Ran, Site};

fn day(number: u64) -> Moment {
    Moment(1_700_000_000_000) + Duration::from_secs(86_400 * number)
}

fn built_on(number: u64, layers: &[Vec<u8>]) -> Image {
    Image::configured(layers, json!({"created": day(number)}))
}

fn plain(name: &str) -> Vec<u8> {
    tgz(&[(name, "nothing to see")])
}

/// A layer with one token, in the file `leak-SEED`.
fn leak(seed: u64) -> Vec<u8> {
    tgz(&[(&format!("leak-{seed}"), github_token(seed))])
}

fn history(site: &Site, arguments: &[&str]) -> Ran {
    site.run(&[&["history", "--format", "json"], arguments].concat())
}

#[track_caller]
fn finding_at<'a>(timeline: &'a Value, path: &str) -> &'a Value {
    let found = timeline["findings"].as_array().unwrap().iter().find(|it| it["introduced"]["path"] == path);
    found.unwrap_or_else(|| panic!("nothing came in at {path}: {timeline:#}"))
}

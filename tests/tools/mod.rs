//! Outside tools: the real Trivy and GuardDog, and shell scripts that stand in for any other.

mod bolt;
mod confinement;
mod extraction;
mod faults;
mod formats;
mod guarddog;
mod reuse;
mod trivy;

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::site::{Ran, Site, column};

/// Lets a machine of any size hold a sandbox.
const BUDGET: &str = "[worker.pools]\nmemory_budget_mb = 8192\n";

/// `say RULE PATH` prints a finding, and `$tree` is what is scanned.
const PRELUDE: &str = r#"#!/bin/bash
[[ $1 == --version ]] && { echo 1.0; exit; }
tree=${!#}
say() { printf '{"rule": "%s", "path": "%s"}\n' "$1" "$2"; }
"#;
const AS_NDJSON: &str = "format = 'ndjson'\nfields = { rule = '/rule', path = '/path' }\n";

fn install(site: &Site, name: &str, script: &str) {
    install_as(site, &format!("tools/{name}"), &[PRELUDE, script].concat());
}

/// A file that this process writes cannot be run while another test's fork still holds it open.
fn install_as(site: &Site, path: &str, program: &str) {
    Ran::of(Command::new("install").arg("-D").arg(site.write("program.txt", program)).arg(site.path(path))).exits(0);
}

/// A site whose scanner `tool` is this script. `settings` go on from its table.
fn site_with(script: &str, settings: &str) -> Site {
    let site = Site::new();
    install(&site, "checker", script);
    configure(&site, settings);
    site.write("note.txt", "nothing here\n");
    site
}

fn configure(site: &Site, settings: &str) {
    site.configure(&format!("{BUDGET}[scanners.tool]\ncommand = 'tools/checker'\n{settings}"));
}

fn scan(site: &Site, target: &str) -> Ran {
    site.scan(&["--scanners", "tool", target])
}

fn sorted(list: &Value, pointer: &str) -> Vec<String> {
    let mut texts = column(list, pointer);
    texts.sort();
    texts
}

fn workspaces(site: &Site) -> usize {
    fs::read_dir(site.data_dir().join("extracted")).map_or(0, Iterator::count)
}

#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !condition() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

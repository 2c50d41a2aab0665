//! The commands, as the manual has a person type them.

use std::process::Command;

use crate::support::archives::tgz;
use crate::support::images::Image;
use crate::support::registry::Registry;
use crate::support::site::{Ran, Site};

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

/// An experiment with these further settings on that registry, up to its plan.
pub fn planned(registry: &Registry, settings: &str) -> Site {
    let site = Site::new();
    site.write("experiment.toml", format!("name = 'test'\nregistry = '{}'\n{settings}", registry.host));
    site.run(&["experiment", "start"]).exits(0);
    drain(&site);
    site
}

pub fn drain(site: &Site) {
    site.run(&["serve", "--drain"]).exits(0);
}

/// Types the command that this one names last.
pub fn follow(site: &Site, arguments: &[&str]) -> Ran {
    let said = site.run(arguments).exits(0).stdout;
    let command = said.rsplit_once("Next: tidewaiter ").unwrap().1.split('#').next().unwrap();
    site.run(&command.split_whitespace().collect::<Vec<_>>())
}

#[test]
fn the_walk_through_in_the_manual_gives_the_answer_that_it_shows() {
    let (site, registry) = (Site::new(), Registry::start());
    let manual = std::fs::read_to_string(format!("{PROJECT}/docs/experiments.md")).unwrap();
    let block = |fence: &str| manual.split_once(fence).unwrap().1.split_once("```").unwrap().0;
    std::os::unix::fs::symlink(format!("{PROJECT}/docs"), site.path("docs")).unwrap();
    let script = format!("tidewaiter() {{ \"$PROGRAM\" \"$@\"; }}\n{}", block("```sh\n"));
    let (program, mut shell) = (site.command(&[]), Command::new("bash"));
    shell.args(["-euc", &script]).current_dir(site.path("")).env_clear();
    shell.envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let said = Ran::of(shell.env("PROGRAM", program.get_program()).env("REGISTRY", &registry.host)).exits(0).stdout;
    // Sizes depend on the gzip at hand.
    let shown = block("```text\n").split_once(" and ").unwrap().0;
    assert!(said.contains(shown), "{said}");
}

#[test]
fn the_status_leads_from_the_plan_through_a_hold_to_the_release() {
    let registry = Registry::start();
    for name in ["app/a:1", "app/b:1"] {
        registry.push(name, &Image::new(&[tgz(&[("name", name)])]));
    }
    let site = planned(&registry, "queries = ['app']\nrepositories_per_query = 1");
    let status = ["experiment", "status"];
    assert!(follow(&site, &status).exits(0).stdout.contains("Scan up to 10 images of 1 repository"));
    let plan = site.run(&["experiment", "plan", "--format", "json", "--output", "plan.json"]).exits(0).json();
    let sum = Ran::of(Command::new("sha256sum").arg(site.path("plan.json"))).stdout;
    assert!(sum.starts_with(plan["sha256"].as_str().unwrap()));
    site.run(&["experiment", "approve", &"0".repeat(64)]).exits(2);
    follow(&site, &["experiment", "plan"]).exits(0);
    assert!(site.run(&["experiment", "start"]).exits(2).stderr.contains("another name"));

    std::fs::rename(site.path("experiment.toml"), site.path("moved.toml")).unwrap();
    follow(&site, &status).exits(0);
    assert!(site.run(&status).stdout.contains("Held (config_drift): cannot read"));
    follow(&site, &status).exits(2);
    assert!(site.run(&["experiment", "release"]).exits(2).stderr.contains("it is held"));
    follow(&site, &["experiment", "resume", "moved.toml"]).exits(0);

    assert!(follow(&site, &status).exits(0).stdout.starts_with("There is no telling what versions 4 to 10"));
    assert!(follow(&site, &["experiment", "release"]).exits(0).stdout.contains(": released"));
    let log = site.run(&["experiment", "log"]).exits(0).stdout;
    let steps = [
        "collecting -> planned",
        "planned -> holding",
        "held (config_drift)",
        "holding -> resolving",
        "resolving -> active",
        "active -> draining",
        "draining -> completed",
        "completed -> released",
    ];
    assert!(steps.map(|step| log.find(step).expect(step)).is_sorted(), "{log}");
}

#[test]
fn a_registry_without_a_catalogue_holds_it_with_the_cause() {
    let (site, refusing) = (Site::new(), crate::support::mock::Mock::start(|_| axum::http::StatusCode::NOT_FOUND));
    site.write("experiment.toml", format!("name = 'test'\nregistry = '{}'\nqueries = ['app']", refusing.address));
    site.run(&["experiment", "start"]).exits(0);
    site.run(&["serve", "--drain", "--offline"]).exits(0);
    assert!(refusing.requests().is_empty());
    drain(&site);
    let status = site.run(&["experiment", "status"]).exits(0).stdout;
    assert!(status.contains("Held (incomplete_coverage): cannot search for `app`"), "{status}");
}

//! Signals, crashes and a disk that takes no more.

use std::process::Command;

use nix::sys::signal::{Signal, kill};
use serde_json::{Value, json};

use super::harness::{Service, Shelf, TOKEN, clean, drain, leaky, run_json, status, wait_until};
use crate::support::archives::gzip;
use crate::support::processes::sandboxes_of;
use crate::support::site::{Ran, Site};

/// A service whose one job has landed its first layer, and is stuck on the second.
fn halfway(site: &Site, shelf: &Shelf) -> (Service, String) {
    site.configure(&format!(
        "worker.idle_poll_secs = 86400\nworker.results.reuse_by_content = false\n{}",
        shelf.toml()
    ));
    shelf.stall(&leaky(1));
    let (service, image) = (Service::start(site), shelf.put("v1", &[clean(1), leaky(1)]));
    site.run(&["submit", &image, "--scanners", "secrets"]).exits(0);
    shelf.wait_for_download(&leaky(1));
    wait_until(|| service.log().matches("landed").count() == 2);
    (service, image)
}

#[test]
fn sigterm_hands_the_job_back_with_the_rows_that_it_has() {
    let (site, shelf) = (Site::new(), Shelf::start());
    let (service, image) = halfway(&site, &shelf);
    assert!(service.stop().trim_end().ends_with("stopped"));
    assert_eq!(run_json(&site, &["why", &image]).exits(3).report()["later_job"]["state"], "queued");
    shelf.release(&leaky(1));
    drain(&site);
    site.run(&["why", &image]).exits(1);
    assert_eq!(shelf.downloads(&clean(1)), 1);
}

#[test]
fn a_second_worker_takes_over_at_once_from_one_that_is_killed() {
    let (site, shelf) = (Site::new(), Shelf::start());
    let (killed, image) = halfway(&site, &shelf);
    site.configure(&format!("worker.idle_poll_secs = 1\nworker.results.reuse_by_content = false\n{}", shelf.toml()));
    let _heir = Service::start(&site);
    drop(killed);
    shelf.release(&leaky(1));
    site.run(&["wait", &image, "--timeout", "60"]).exits(1);
    assert_eq!(shelf.downloads(&clean(1)), 1);
}

#[test]
fn a_service_managers_sigterm_to_a_sandbox_is_not_taken_for_an_answer() {
    let site = Site::new();
    let service = Service::start(&site);
    site.write("long.tgz", gzip(&[0; 1 << 20]).repeat(400));
    site.run(&["submit", "long.tgz"]).exits(0);
    let mut child = None;
    wait_until(|| {
        child = sandboxes_of(service.pid()).pop();
        child.is_some() || status(&site)["open_jobs"] == 0
    });
    // It may have finished in the meantime.
    let _ = child.map(|child| kill(child, Signal::SIGTERM));
    site.run(&["wait", "long.tgz"]).exits(0);
}

/// The verdicts and findings of 120 jobs over 40 archives, after `interrupt` and then a drain.
fn reports_after(interrupt: impl Fn(&Site)) -> Vec<Value> {
    let (site, names) = (Site::new(), Vec::from_iter((0..120).map(|number| format!("{number}.tgz"))));
    for (number, name) in (0..).zip(&names) {
        site.write(name, if number % 2 == 0 { leaky(number % 40) } else { clean(number % 40) });
    }
    let with_names = |command| Vec::from_iter([command].into_iter().chain(names.iter().map(String::as_str)));
    site.run(&with_names("submit")).exits(0);
    interrupt(&site);
    drain(&site);
    site.run(&["cache", "verify"]).exits(0);
    let reports = run_json(&site, &with_names("why")).exits(1).json();
    let lasting = |report: &Value| json!([report["digest"], report["verdict"], report["findings"], report["gaps"]]);
    reports["reports"].as_array().unwrap().iter().map(lasting).collect()
}

#[test]
fn repeated_kills_change_no_report() {
    let kill_again_and_again = |site: &Site| {
        for lines in 1..=8 {
            let service = Service::start(site);
            wait_until(|| service.log().matches("landed").count() >= lines || status(site)["open_jobs"] == 0);
        }
    };
    assert_eq!(reports_after(kill_again_and_again), reports_after(|_| ()));
}

#[test]
fn too_little_free_disk_stops_intake_but_not_the_work() {
    let (site, shelf) = (Site::new(), Shelf::start());
    site.write("a.tgz", clean(1));
    site.run(&["submit", "a.tgz"]).exits(0);
    site.configure(&format!("queue.min_free_disk_mb = 1_000_000_000_000\n{}", shelf.toml()));
    let service = Service::start(&site);
    site.run(&["wait", "a.tgz"]).exits(0);
    assert!(site.run(&["submit", "a.tgz"]).exits(2).stderr.contains("the disk is full"));
    service.post("/api/v1/jobs", json!({"target": shelf.put("v1", &[])})).refuses(507, "the disk is full");
    service.send("/api/v1/uploads", "text").refuses(507, "queue.min_free_disk_mb");
}

#[test]
fn the_service_outlasts_writes_that_fail_and_loses_no_job() {
    let (site, shelf) = (Site::new(), Shelf::start());
    site.configure(&shelf.toml());
    shelf.stall(&leaky(1));
    // Past its limit on the size of files, a process that ignores the signal gets errors as from a full disk.
    let (serve, mut shell) = (site.command(&[]), Command::new("sh"));
    shell.args(["-c", "trap '' XFSZ; exec \"$0\" serve --listen 127.0.0.1:0"]).arg(serve.get_program()).env_clear();
    shell.envs(serve.get_envs().filter_map(|(name, value)| Some((name, value?)))).env("TIDEWAITER_TOKEN", TOKEN);
    let service = Service::of(&mut shell);
    let limit_files = |bytes| {
        Ran::of(Command::new("prlimit").args([format!("--pid={}", service.pid()), format!("--fsize={bytes}:")]))
            .exits(0)
    };
    let image = shelf.put("v1", &[leaky(1)]);
    service.post("/api/v1/jobs", json!({"target": image})).has_status(202);
    shelf.wait_for_download(&leaky(1));

    limit_files("8192");
    service.post("/api/v1/jobs", json!({"target": shelf.put("v2", &[])})).refuses(500, "cannot write to the data file");
    shelf.release(&leaky(1));
    wait_until(|| service.log().matches("cannot write to the data file").count() > 1);
    limit_files("unlimited");
    site.run(&["wait", &image, "--timeout", "60"]).exits(1);
    service.get("/healthz").has_status(200);
    site.run(&["cache", "verify"]).exits(0);
}

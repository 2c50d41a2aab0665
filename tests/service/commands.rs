//! `submit`, `cancel`, `status`, `why`, `wait` and `serve`, as a user runs them.

use serde_json::json;

use super::harness::{Service, Shelf, clean, drain, leaky, run_json, status, wait_until};
use crate::support::archives::zip;
use crate::support::fakes::github_token;
use crate::support::mock::Mock;
use crate::support::site::{Ran, Site, column};

/// With this, nothing but a ring wakes the worker.
const NO_POLLING: &str = "worker.idle_poll_secs = 86400\n";

fn site_with_packages() -> Site {
    let site = Site::new();
    site.write("clean.tgz", clean(1));
    site.write("my leaky.tgz", leaky(1));
    site
}

#[test]
fn what_is_submitted_is_pending_until_a_drain_decides_it() {
    let site = site_with_packages();
    let submitted = site.run(&["submit", "clean.tgz", "my leaky.tgz", "--lane", "backfill"]).exits(0);
    assert!(submitted.stdout.starts_with("job 1 queued (backfill): /"), "{submitted:?}");
    assert!(site.run(&["submit", "clean.tgz"]).exits(0).stdout.starts_with("job 1 already queued (first_seen)"));
    assert_eq!(column(&status(&site)["lanes"], "/open"), ["1", "0", "0", "1"]);
    assert!(site.run(&["status"]).exits(0).stdout.starts_with("No worker is running"));
    assert!(site.run(&["why", "clean.tgz"]).exits(3).stdout.contains("SCAN_PENDING"));
    assert!(site.run(&["wait", "clean.tgz", "--timeout", "0"]).exits(3).stderr.contains("no worker is running"));

    drain(&site);
    let why = run_json(&site, &["why", "clean.tgz", "my leaky.tgz"]).exits(1).json();
    assert_eq!(column(&why["reports"], "/verdict/state"), ["allowed", "denied"]);
    assert_eq!(status(&site)["verdicts"], json!({"allowed": 1, "warned": 0, "quarantined": 0, "denied": 1}));
    assert_eq!(status(&site)["open_jobs"], 0);
}

#[test]
fn a_list_reads_the_same_however_it_was_saved() {
    let site = site_with_packages();
    let targets = |ran: Ran| column(&ran.exits(0).json()["jobs"], "/target");
    let expected = targets(run_json(&site, &["submit", "clean.tgz", "my leaky.tgz"]));
    for list in ["clean.tgz\nmy leaky.tgz", "\u{feff}# Today\r\n\r\n  clean.tgz\t\r\n\"my leaky.tgz\"\r\n"] {
        let file = std::fs::File::open(site.write("list.txt", list)).unwrap();
        assert_eq!(targets(run_json(&site, &["submit", "--from", "list.txt"])), expected);
        assert_eq!(
            targets(Ran::of(site.command(&["submit", "--from", "-", "--format", "json"]).stdin(file))),
            expected
        );
    }
    site.write("list.txt", "# Nothing\n");
    assert!(site.run(&["submit", "--from", "list.txt"]).exits(2).stderr.contains("lists no target"));
}

#[test]
fn a_wrong_target_is_named_and_the_others_are_still_queued() {
    let site = site_with_packages();
    let ran = run_json(&site, &["submit", "missing.tgz", "clean.tgz", "-"]).exits(2);
    assert_eq!(column(&ran.json()["errors"], "/target"), ["missing.tgz", "-"]);
    assert_eq!(status(&site)["open_jobs"], 1);
    assert!(site.run(&["submit", "clean.tgz", "--scanners", "secret"]).exits(2).stderr.contains("`secrets`?"));
    assert!(site.run(&["submit", "clean.tgz", "--lane", "fast"]).exits(2).stderr.contains("the lanes are"));
    for command in ["why", "wait"] {
        assert!(site.run(&[command, "my leaky.tgz"]).exits(2).stderr.contains("never been scanned or submitted"));
    }
}

#[test]
fn a_narrow_submission_erases_no_denial() {
    let site = site_with_packages();
    for scanners in ["secrets", "malware"] {
        site.run(&["submit", "my leaky.tgz", "--scanners", scanners]).exits(0);
        drain(&site);
    }
    let report = run_json(&site, &["why", "my leaky.tgz"]).exits(1).report();
    assert_eq!(column(&report["invocations"], "/source"), ["ran", "carried"]);
}

#[test]
fn a_file_keeps_its_verdict_once_deleted_and_gets_none_if_deleted_first() {
    let site = site_with_packages();
    site.run(&["submit", "clean.tgz", "my leaky.tgz"]).exits(0);
    std::fs::remove_file(site.path("clean.tgz")).unwrap();
    drain(&site);
    std::fs::remove_file(site.path("my leaky.tgz")).unwrap();
    assert!(site.run(&["why", "clean.tgz"]).exits(2).stderr.contains("no such file"));
    site.run(&["why", "my leaky.tgz"]).exits(1);
}

#[test]
fn a_submission_from_another_process_wakes_the_worker() {
    let site = site_with_packages();
    site.configure(NO_POLLING);
    let (_console, worker) = (Service::console(&site), Service::start_with(&site, &["--roles", "worker"]));
    for (target, code) in [("clean.tgz", 0), ("my leaky.tgz", 1)] {
        site.run(&["submit", target]).exits(0);
        site.run(&["wait", target, "--timeout", "60"]).exits(code);
    }
    assert_eq!(status(&site)["workers"], 1);
    worker.get("/healthz").has_status(200);
    assert!(site.run(&["serve", "--drain", "--roles", "console"]).exits(2).stderr.contains("needs the worker role"));
}

#[test]
fn wait_does_not_settle_for_a_verdict_that_still_lacks_its_advisories() {
    let affected = json!({"package": {"ecosystem": "PyPI", "name": "demo"}, "versions": ["1.0"]});
    let record = json!({"id": "MAL-1", "modified": "2026-01-01T00:00:00Z", "affected": [affected]});
    let (site, feed) = (Site::new(), Mock::start(move |_| zip(&[("MAL-1.json", record.to_string())])));
    site.write("requirements.txt", "demo==1.0\n");
    site.run(&["submit", "requirements.txt"]).exits(0);
    drain(&site);
    assert!(site.run(&["wait", "requirements.txt"]).exits(3).stdout.contains("ADVISORIES_MISSING"));
    Ran::of(site.command(&["wait", "requirements.txt"]).env("TIDEWAITER_ADVISORIES_URL", feed.url())).exits(1);
}

#[test]
fn cancelling_a_running_job_frees_its_sandbox_and_calls_nothing_clean() {
    let (site, shelf) = (Site::new(), Shelf::start());
    site.configure(&shelf.toml());
    shelf.stall(&clean(1));
    let (_service, image) = (Service::start(&site), shelf.put("v1", &[clean(1)]));
    site.run(&["submit", &image]).exits(0);
    shelf.wait_for_download(&clean(1));
    assert!(site.run(&["status"]).exits(0).stdout.contains(&image));
    assert!(site.run(&["cancel", &image]).exits(0).stdout.starts_with("job 1 cancelled"));
    wait_until(|| status(&site)["pools"]["sandbox"]["in_use"] == 0);
    site.run(&["wait", &image]).exits(3);
    for (job, cause) in [("1", "already ended"), ("2", "no such job"), (image.as_str(), "no job is open")] {
        assert!(site.run(&["cancel", job]).exits(2).stderr.contains(cause));
    }
}

#[test]
fn scan_beside_a_service_reuses_its_results_and_no_reuse_does_not() {
    let site = site_with_packages();
    let service = Service::start(&site);
    site.run(&["submit", "my leaky.tgz"]).exits(0);
    site.run(&["wait", "my leaky.tgz"]).exits(1);
    assert_eq!(column(&site.scan(&["my leaky.tgz"]).exits(1).report()["invocations"], "/source"), ["reused"; 3]);
    service.stop();
    site.run(&["submit", "my leaky.tgz"]).exits(0);
    site.run(&["serve", "--drain", "--no-reuse"]).exits(0);
    assert_eq!(column(&run_json(&site, &["why", "my leaky.tgz"]).report()["invocations"], "/source"), ["ran"; 3]);
}

#[test]
fn a_secret_in_a_path_is_never_stored() {
    let (site, tokens) = (Site::new(), [1, 2].map(github_token));
    let [first, second] = tokens.each_ref().map(|token| format!("{token}/app.tgz"));
    site.write(&first, clean(0));
    site.write(&second, leaky(3));
    assert_eq!(
        column(&site.scan(&[&first, &second]).exits(1).json()["reports"], "/verdict/state"),
        ["allowed", "denied"]
    );
    assert!(site.run(&["submit", &first]).exits(2).stderr.contains("its name holds a secret"));
    assert!(!tokens.iter().any(|token| site.has_stored(token)));
    site.run(&["cache", "verify"]).exits(0);
}

#[test]
fn a_platform_makes_no_second_artifact_of_a_package() {
    let site = Site::new();
    site.run(&["submit", "npm:demo@1.0.0", "--platform", "linux/arm64"]).exits(0);
    site.run(&["why", "npm:demo@1.0.0"]).exits(3);
    assert_eq!(run_json(&site, &["submit", "npm:demo@1.0.0"]).json()["jobs"][0]["is_new"], false);
}

#[test]
fn a_scan_reviews_only_some_verdicts_and_why_is_right_about_the_rest() {
    let (site, elsewhere) = (Site::new(), Site::new());
    let pins = String::from_iter((0..2500).map(|number| format!("library{number}==1.0\n")));
    let names = ["1/requirements.txt", "2/requirements.txt", "3/requirements.txt"];
    for name in names {
        site.write(name, &pins);
        site.scan(&[name, "--scanners", "vulns"]).exits(3);
    }
    let affected = json!([{"package": {"ecosystem": "PyPI", "name": "library7"}, "versions": ["1.0"]}]);
    elsewhere
        .write("it.json", json!({"id": "MAL-1", "modified": "2026-01-01T00:00:00Z", "affected": affected}).to_string());
    elsewhere.run(&["advisories", "import", "it.json"]).exits(0);
    std::fs::rename(elsewhere.path("data/advisories"), site.path("data/advisories")).unwrap();

    site.write("other.tgz", clean(0));
    site.scan(&["other.tgz"]).exits(0);
    assert_eq!(status(&site)["verdicts"]["denied"], 2);
    site.run(&["why", names[0]]).exits(1);
    site.scan(&["other.tgz"]).exits(0);
    assert_eq!(status(&site)["verdicts"]["denied"], 3);
}

#[test]
fn an_address_in_use_is_refused_with_the_option_to_change() {
    let site = Site::new();
    let service = Service::start(&site);
    let refused = site.run(&["serve", "--listen", &format!("localhost:{}", service.port)]).exits(2);
    assert!(refused.stderr.contains("cannot listen on") && refused.stderr.contains("--listen"), "{refused:?}");
}

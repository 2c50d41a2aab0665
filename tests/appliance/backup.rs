//! `backup FILE` and `restore FILE`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::service::harness::{Service, drain, leaky, run_json, status, wait_until};
use crate::support::fakes::github_token;
use crate::support::site::{Site, column};

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/sample/shop.tar.gz");
const ADVISORIES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/sample/advisories");

fn back_up(site: &Site) -> String {
    site.run(&["backup", "saved"]).exits(0);
    site.path("saved").display().to_string()
}

fn why(site: &Site, target: &str) -> Value {
    run_json(site, &["why", target]).exits(1).report()
}

fn scanned(number: u64) -> (Site, String) {
    let site = Site::new();
    let target = site.write("app.tgz", leaky(number)).display().to_string();
    site.scan(&[&target]).exits(1);
    (site, target)
}

#[test]
fn a_backup_brings_back_verdicts_advisories_keys_and_open_jobs() {
    let (old, new) = (Site::new(), Site::new());
    old.run(&["advisories", "import", ADVISORIES]).exits(0);
    let first = old.scan(&[SAMPLE]).exits(1).report();
    let waiting = old.write("waiting.tgz", leaky(1)).display().to_string();
    old.run(&["submit", &waiting]).exits(0);
    let saved = back_up(&old);
    assert_eq!(fs::metadata(&saved).unwrap().permissions().mode() & 0o777, 0o600);

    let restored = run_json(&new, &["restore", &saved]).exits(0).json();
    assert_eq!((&restored["verdicts"], &restored["open_jobs"]), (&1.into(), &1.into()));
    assert_eq!(why(&new, SAMPLE), why(&old, SAMPLE));
    // Reuse shows that the identity key is the same, and the vulnerabilities that the advisories are there.
    let again = new.scan(&[SAMPLE]).exits(1).report();
    assert!(column(&again["invocations"], "/source").iter().all(|source| source == "reused"));
    assert_eq!(again["findings"], first["findings"]);
    drain(&new);
    why(&new, &waiting);
    new.run(&["cache", "verify"]).exits(0);
}

#[test]
fn every_backup_beside_a_busy_service_is_consistent() {
    let site = Site::new();
    let targets: Vec<_> =
        (0..60).map(|number| site.write(format!("{number}.tgz"), leaky(number)).display().to_string()).collect();
    site.write("targets", targets.join("\n"));
    site.run(&["submit", "--from", "targets"]).exits(0);
    let _service = Service::start(&site);
    wait_until(|| {
        let copy = Site::new();
        let restored = run_json(&copy, &["restore", &back_up(&site)]).exits(0).json();
        copy.run(&["cache", "verify"]).exits(0);
        assert_eq!(restored["verdicts"].as_u64().unwrap() + restored["open_jobs"].as_u64().unwrap(), 60);
        restored["open_jobs"] == 0
    });
}

#[test]
fn restore_overwrites_nothing_unasked_and_keeps_what_it_replaces() {
    let ((other, theirs), (site, ours)) = (scanned(1), scanned(2));
    let saved = back_up(&other);
    assert!(site.run(&["restore", &saved]).exits(2).stderr.contains("--overwrite"));
    let service = Service::start(&site);
    assert!(site.run(&["restore", &saved, "--overwrite"]).exits(2).stderr.contains("in use"));
    service.stop();
    let before = why(&site, &ours);

    let restored = run_json(&site, &["restore", &saved, "--overwrite"]).exits(0).json();
    why(&site, &theirs);
    site.run(&["why", &ours]).exits(2);
    let aside = run_json(&site, &["why", &ours, "--data-dir", restored["old_data"].as_str().unwrap()]);
    assert_eq!(aside.exits(1).report(), before);
}

#[test]
fn a_damaged_backup_changes_nothing() {
    let (site, target) = scanned(1);
    let (whole, before) = (fs::read(back_up(&site)).unwrap(), why(&site, &target));
    let flipped = |at: usize| [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat();
    let (middle, last) = (whole.len() / 2, whole.len() - 1);
    for damaged in [whole[..middle].to_vec(), whole[..last].to_vec(), flipped(middle), flipped(last), leaky(2), vec![]]
    {
        site.write("damaged", damaged);
        let complaint = site.run(&["restore", "damaged", "--overwrite"]).exits(2).stderr;
        assert!(complaint.contains("damaged"), "{complaint}");
        assert_eq!(why(&site, &target), before);
    }
    let names = fs::read_dir(site.data_dir()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    assert_eq!(names.filter(|name| name.starts_with("re")).count(), 0);
}

#[test]
fn a_backup_replaces_only_an_earlier_backup_and_never_with_nothing() {
    let ((site, target), empty) = (scanned(1), Site::new());
    let saved = back_up(&site);
    back_up(&site);
    assert!(site.run(&["backup", &target]).exits(2).stderr.contains("not a Tidewaiter backup"));
    assert_eq!(fs::read(&target).unwrap(), leaky(1));
    assert!(empty.run(&["backup", &saved]).exits(2).stderr.contains("no data"));
    assert_eq!(run_json(&empty, &["restore", &saved]).exits(0).json()["verdicts"], 1);
}

#[test]
fn an_upload_that_waits_stays_out_of_the_backup_and_its_job_is_cancelled() {
    let (site, copy) = (Site::new(), Site::new());
    let service = Service::console(&site);
    service.send("/api/v1/uploads?name=.env", format!("TOKEN={}", github_token(1))).has_status(202);
    let restored = run_json(&copy, &["restore", &back_up(&site)]).exits(0).json();
    assert_eq!(restored["cancelled_uploads"].as_array().unwrap().len(), 1);
    assert!(column(&status(&copy)["lanes"], "/open").iter().all(|open| open == "0"));
    assert!(!copy.has_stored(&github_token(1)));
}

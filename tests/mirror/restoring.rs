//! A lost box comes back from its mirror.

use std::fs;

use serde_json::{Value, json};

use super::{TARGETS, assert_refused, mirrored_site, scan_another, stock, waive};
use crate::service::harness::{Service, clean, drain, run_json, status, wait_until};
use crate::support::mirror::assert_mirrored;
use crate::support::postgres::{PASSWORD, Postgres};
use crate::support::site::{Site, column};

fn reports(site: &Site) -> Value {
    run_json(site, &[&["why"][..], &TARGETS].concat()).exits(1).json()
}

#[test]
fn a_restored_box_has_the_same_verdicts_open_jobs_and_reusable_results() {
    let postgres = Postgres::start();
    let site = mirrored_site(&postgres);
    stock(&site);
    waive(&site, &site.scan(&TARGETS).json()["reports"][1]["findings"][0]);
    site.write("again.tgz", clean(0));
    site.run(&["submit", "again.tgz"]).exits(0);
    let before = reports(&site);

    fs::remove_file(site.data_dir().join("tidewaiter.redb")).unwrap();
    assert_refused(site.run(&["serve", "--drain"]), "run `tidewaiter restore`");
    let restored = run_json(&site, &["restore"]).exits(0).json();
    assert_eq!([&restored["verdicts"], &restored["open_jobs"]], [4, 1]);
    assert_eq!([&restored["lacks_identity_key"], &restored["lapsing_waivers"]], [&json!(false), &json!([])]);
    assert_eq!(reports(&site), before);
    assert_mirrored(&site, &postgres);

    drain(&site);
    let sources = column(&run_json(&site, &["why", "again.tgz"]).exits(0).report()["invocations"], "/source");
    assert!(!sources.is_empty() && sources.iter().all(|source| source == "reused"));
    assert_mirrored(&site, &postgres);
}

#[test]
fn without_the_identity_key_it_says_which_waivers_lapse() {
    let postgres = Postgres::start();
    let (lost, new) = (mirrored_site(&postgres), mirrored_site(&postgres));
    stock(&lost);
    let reports = lost.scan(&["app.tgz", "leaky.tgz", "--scanners", "secrets"]).json();
    let [password, token] = [0, 1].map(|index| &reports["reports"][index]["findings"][0]);
    waive(&lost, password);
    waive(&lost, token);
    new.write("data/identity.key", "some other key, long enough");
    let said = new.run(&["restore"]).exits(0).stdout;
    assert!(said.contains(&format!("The waiver for {} then lapses", password["id"].as_str().unwrap())), "{said}");
    assert!(!said.contains(token["id"].as_str().unwrap()), "{said}");
    let rescanned = new.scan(&[lost.path("leaky.tgz").to_str().unwrap()]).exits(0).report();
    assert_eq!(rescanned["verdict"]["reasons"], json!(["WAIVED"]));
}

#[test]
fn a_job_that_was_running_is_taken_up_and_an_open_upload_is_cancelled() {
    let postgres = Postgres::start();
    let (lost, new) = (mirrored_site(&postgres), mirrored_site(&postgres));
    let console = Service::console(&lost);
    console.send("/api/v1/uploads?name=sent.tgz", clean(1)).has_status(202);
    console.stop();
    let mut scan = lost.command(&["scan", "-"]).stdin(std::process::Stdio::piped()).spawn().unwrap();
    wait_until(|| status(&lost)["running"] != json!([]));
    lost.write("queued.tgz", clean(2));
    lost.run(&["submit", "queued.tgz"]).exits(0);
    scan.kill().and_then(|()| scan.wait()).unwrap();
    assert_eq!(postgres.query("SELECT state FROM jobs ORDER BY id"), ["queued", "running", "queued"]);

    let restored = run_json(&new, &["restore"]).exits(0).json();
    assert_eq!(column(&restored["cancelled_uploads"], "/id"), ["1"]);
    drain(&new);
    // Standard input went with the box, too.
    assert_eq!(postgres.query("SELECT state FROM jobs ORDER BY id"), ["cancelled", "cancelled", "decided"]);
}

#[test]
fn a_drill_harms_nothing_and_a_predecessor_that_comes_back_is_refused() {
    let postgres = Postgres::start();
    let (old, drill, new) = (mirrored_site(&postgres), Site::new(), mirrored_site(&postgres));
    scan_another(&old, 1).exits(0);
    postgres.query(&format!("CREATE USER reader PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data"));
    drill.run(&["restore", "--database-url", &postgres.url_for("reader", "tidewaiter")]).exits(0);
    scan_another(&old, 2).exits(0);

    new.run(&["restore"]).exits(0);
    scan_another(&new, 3).exits(0);
    assert_refused(old.run(&["serve", "--drain"]), "another data directory");
    assert_mirrored(&new, &postgres);
}

#[test]
fn nothing_is_restored_over_data_or_from_a_mirror_that_is_not_whole() {
    let postgres = Postgres::start();
    let (site, empty) = (mirrored_site(&postgres), mirrored_site(&postgres));
    assert_refused(Site::new().run(&["restore"]), "--database-url");
    assert_refused(empty.run(&["restore"]), "nothing has ever been mirrored");
    scan_another(&site, 1).exits(0);
    assert_refused(site.run(&["restore"]), "has data already");
    postgres.query("UPDATE stored_rows SET value = '\\x63' WHERE table_name = 'format'");
    assert_refused(empty.run(&["restore"]), "it has format 99");
    postgres.query("DELETE FROM stored_rows WHERE table_name = 'artifacts'");
    assert_refused(empty.run(&["restore"]), "was edited");

    site.run(&["mirror", "take-over"]).exits(0);
    empty.run(&["restore"]).exits(0);
    assert_mirrored(&empty, &postgres);
}

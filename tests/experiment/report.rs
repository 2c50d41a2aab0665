//! The report of real scans, against what was planted.

use std::sync::atomic::{AtomicU16, Ordering::SeqCst};

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::commands::{drain, follow, planned};
use crate::support::archives::tgz;
use crate::support::fakes::github_token;
use crate::support::images::Image;
use crate::support::mock::Mock;
use crate::support::registry::Registry;
use crate::support::site::{Site, column};

pub fn leaky(seed: u64) -> Vec<u8> {
    tgz(&[(".env", format!("TOKEN={}\n", github_token(seed)))])
}

fn dated(day: u32, layers: &[Vec<u8>]) -> Image {
    Image::configured(layers, json!({"created": format!("2026-01-{day:02}T00:00:00Z")}))
}

pub fn finish(site: &Site) -> Value {
    follow(site, &["experiment", "plan"]).exits(0);
    drain(site);
    report(site)
}

pub fn report(site: &Site) -> Value {
    site.run(&["experiment", "report", "--format", "json"]).exits(0).json()
}

#[test]
fn it_counts_what_was_planted_and_nothing_that_happens_later_changes_it() {
    let (registry, base) = (Registry::start(), leaky(0));
    let clean = |number: u32| tgz(&[("note", number.to_string())]);
    let in_config = json!({"config": {"Env": [format!("TOKEN={}", github_token(9))]}});
    let images = [
        ("shop/api:v4", dated(4, &[base.clone(), clean(4)])),
        ("shop/api:v3", dated(3, &[base.clone(), leaky(3), clean(3), leaky(3)])),
        ("shop/api:v2", dated(2, &[base.clone(), leaky(2)])),
        ("shop/api:v1", dated(1, &[base.clone(), clean(1)])),
        ("shop/web:v1", Image::configured(std::slice::from_ref(&base), in_config)),
    ];
    let names = images.each_ref().map(|(name, image)| registry.push(name, image));
    let site = planned(&registry, "queries = ['shop', 'api', '=1+1']\ndepth = 4");
    let first = finish(&site);

    let answer = first["answer"].as_str().unwrap();
    assert!(
        answer.starts_with("Yes: version 4 added 1 finding to the 3 in versions 1 to 3, for 1 more image"),
        "{answer}"
    );
    assert_eq!(column(&first["ranks"], "/findings"), ["2", "2", "1", "2"]);
    assert_eq!(column(&first["ranks"], "/new_findings"), ["2", "1", "0", "1"]);
    assert_eq!(column(&first["ranks"], "/bytes_saved"), vec![base.len().to_string(); 4]);
    let blobs: std::collections::HashMap<_, _> = images.iter().flat_map(|(_, image)| &image.blobs).collect();
    assert_eq!(first["totals"]["bytes_read"], blobs.values().map(|blob| blob.len()).sum::<usize>());
    assert_eq!(column(&first["queries"], "/findings"), ["4", "3", "0"]);
    assert_eq!((&first["credited"]["findings"], &first["totals"]["findings"]), (&json!(7), &json!(4)));
    let layers = &first["layers"];
    assert_eq!(column(&layers["from_base"], "/position"), ["1", "2", "4"]);
    assert_eq!(column(&layers["from_base"], "/sightings"), ["5", "2", "1"]);
    assert_eq!(column(&layers["from_top"], "/sightings"), ["3", "3", "1", "1"]);
    assert_eq!(layers["unattributed_findings"], 1);

    let csv = site.run(&["experiment", "report", "--format", "csv"]).exits(0).stdout;
    assert!(csv.starts_with("section,row,measure,value\nexperiment,,answer,\"Yes:"), "{csv}");
    assert!(csv.contains("\nqueries,'=1+1,selected,0\n") && csv.contains("\nbuckets,1 to 3,new_findings,3\n"), "{csv}");
    assert!(!csv.contains("shop/api") && !site.has_stored(&github_token(0)));

    let by_digest = format!("{}/shop/api@{}", registry.host, images[2].1.digest());
    let finding = site.scan(&[&by_digest, &names[0], "--no-reuse"]).report()["findings"][0]["id"].take();
    site.run(&["waive", finding.as_str().unwrap(), "--reason", "rotated", "--expires", "9d"]).exits(0);
    assert_ne!(site.run(&["cache", "prune", "--all", "--format", "json"]).exits(0).json()["jobs"], 0);
    assert_eq!(report(&site), first);
    site.run(&["cache", "verify"]).exits(0);
}

#[test]
fn an_image_with_too_many_positions_is_quarantined_whole_and_enough_of_them_hold_it() {
    let registry = Registry::start();
    let tokens = |count| tgz(&[("list", (0..count).map(|seed| github_token(seed) + "\n").collect::<String>())]);
    registry.push("a-over:v1", &Image::new(&vec![tokens(201); 500]));
    registry.push("b-at:v1", &Image::new(&vec![tokens(200); 500]));
    let site = planned(&registry, "queries = ['*']\nscans_at_once = 1\nmax_quarantined = 1");
    assert_eq!(finish(&site)["totals"]["findings"], 0);
    assert!(site.run(&["experiment", "status"]).stdout.contains("Held (quarantine_full)"));

    let file = std::fs::read_to_string(site.path("experiment.toml")).unwrap();
    site.write("experiment.toml", file.replace("max_quarantined = 1", ""));
    follow(&site, &["experiment", "resume"]).exits(0);
    let report = report(&site);
    assert_eq!((&report["totals"]["quarantined"], &report["totals"]["findings"]), (&json!(1), &json!(200)));
    assert_eq!(column(&report["layers"]["from_base"], "/sightings"), vec!["200"; 500]);
}

#[test]
fn a_keys_first_check_stays_and_its_current_one_follows_later_scans() {
    static STATUS: AtomicU16 = AtomicU16::new(200);
    let (registry, provider) = (Registry::start(), Mock::start(|_| StatusCode::from_u16(STATUS.load(SeqCst)).unwrap()));
    let own = registry.push("own/app:v1", &dated(1, &[leaky(1)]));
    registry.push("other/app:v1", &dated(1, &[leaky(2)]));
    let site = planned(&registry, "queries = ['app']\nscanners = ['keycheck']");
    let (host, stand_in) = (&registry.host, provider.url());
    site.configure(&format!("[keycheck]\nrepositories = ['{host}/own/*']\nper_minute = 6000\nstand_in = '{stand_in}'"));
    assert_eq!(column(&finish(&site)["key_checks"], "/current"), ["1", "0", "0", "1"]);
    STATUS.store(401, SeqCst);
    site.scan(&[&own, "--scanners", "keycheck"]).exits(1);
    let checks = report(&site)["key_checks"].take();
    assert_eq!(column(&checks, "/outcome"), ["live", "dead", "unknown", "not_checked"]);
    assert_eq!([column(&checks, "/first"), column(&checks, "/current")], [["1", "0", "0", "1"], ["0", "1", "0", "1"]]);
}

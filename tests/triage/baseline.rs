use serde_json::json;

use crate::support::archives::tgz;
use crate::support::fakes::github_token;
use crate::support::images::write_layout;
use crate::support::site::{Site, column};

fn layer(seed: u64) -> Vec<u8> {
    tgz(&[(format!("etc/{seed}.txt").as_str(), github_token(seed))])
}

#[test]
fn only_what_is_new_against_the_baseline_fails() {
    let site = Site::new();
    write_layout(&site, "base", &[layer(1)]);
    write_layout(&site, "harmless", &[layer(1), tgz(&[("app", "nothing")])]);
    write_layout(&site, "leaky", &[layer(1), layer(2)]);

    let output = site.scan(&["harmless", "--baseline", "base"]).exits(0).json();
    assert_eq!(column(&output["reports"], "/target"), ["harmless"]);
    assert_eq!(output["reports"][0]["verdict"], json!({"state": "warned", "reasons": ["IN_BASELINE"]}));

    let report = site.scan(&["leaky", "--baseline", "base"]).exits(1).report();
    assert_eq!(column(&report["findings"], "/in_baseline"), ["true", "null"]);
    site.scan(&["base", "--baseline", "base"]).exits(0);
}

#[test]
fn a_baseline_changes_no_stored_verdict() {
    let site = Site::new();
    site.write("old.tgz", layer(1));
    site.write("new.tgz", tgz(&[("moved", github_token(1))]));
    site.scan(&["new.tgz", "--baseline", "old.tgz"]).exits(0);
    site.run(&["why", "new.tgz"]).exits(1);
}

#[test]
fn a_baseline_excuses_no_gap_and_a_missing_one_is_an_error() {
    let site = Site::new();
    let whole = tgz(&[("a", "0123456789".repeat(1000))]);
    site.write("cut.tgz", &whole[..whole.len() / 2]);
    assert!(site.scan(&["cut.tgz", "--baseline", "cut.tgz"]).exits(3).stderr.contains("not scanned in full"));

    site.write("whole.tgz", whole);
    assert!(site.scan(&["whole.tgz", "--baseline", "./missing.tgz"]).exits(2).stderr.contains("missing.tgz"));
}

#[test]
fn a_saved_report_is_a_baseline_and_other_json_is_a_target() {
    let site = Site::new();
    site.write("old.tgz", layer(1));
    site.write("new.tgz", layer(2));
    let saved = site.scan(&["old.tgz"]).exits(1).stdout;
    site.write("known.JSON", format!("\u{feff}{}", saved.replace('\n', "\r\n")));
    site.scan(&["old.tgz", "--baseline", "known.JSON"]).exits(0);
    site.scan(&["new.tgz", "--baseline", "known.JSON"]).exits(1);

    site.write("cut.json", &saved[..saved.len() / 2]);
    assert!(site.scan(&["old.tgz", "--baseline", "cut.json"]).exits(2).stderr.contains("cut.json is no report"));
    site.write("settings.json", json!({"token": github_token(2)}).to_string());
    site.scan(&["new.tgz", "--baseline", "settings.json"]).exits(0);
}

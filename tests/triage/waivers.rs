use serde_json::json;
use tidewaiter::config::Config;
use tidewaiter::host::DataDir;
use tidewaiter::ledger::Ledger;
use tidewaiter::model::Moment;

use crate::support::archives::tgz;
use crate::support::fakes::github_token;
use crate::support::site::{Site, column};

/// Gives the finding's id.
fn denied_file(site: &Site, name: &str, token: &str) -> String {
    site.write(name, format!("{token}\n"));
    column(&site.scan(&[name]).exits(1).report()["findings"], "/id").remove(0)
}

fn waive(site: &Site, id: &str, more: &[&str]) {
    site.run(&[&["waive", id, "--reason", "revoked last week", "--expires", "30d"], more].concat()).exits(0);
}

#[test]
fn a_waiver_holds_across_versions_and_for_that_secret_alone() {
    let (site, token) = (Site::new(), github_token(1));
    let id = denied_file(&site, "one.txt", &token);
    waive(&site, &id, &["--by", "ada"]);

    let stored = site.run(&["why", "one.txt", "--format", "json"]).exits(0).report();
    assert_eq!(stored["verdict"], json!({"state": "warned", "reasons": ["WAIVED"]}));
    assert_eq!(stored["findings"][0]["waiver"]["by"], "ada");

    site.write("two.tgz", tgz(&[("elsewhere/notes", format!("\n\nmoved: {token}"))]));
    assert!(site.run(&["scan", "two.tgz"]).exits(0).stdout.contains("revoked last week"));

    site.write("one.txt", format!("{token} {}\n", github_token(2)));
    let report = site.scan(&["one.txt"]).exits(1).report();
    assert_eq!(column(&report["findings"], "/waiver/by"), ["ada", "null"]);
}

#[test]
fn a_waiver_is_found_among_more_waivers_than_there_are_findings() {
    let site = Site::new();
    let id = denied_file(&site, "one.txt", &github_token(1));
    waive(&site, &"0".repeat(24), &[&"f".repeat(24)]);
    site.scan(&["one.txt"]).exits(1);
    waive(&site, &id, &[]);
    site.scan(&["one.txt"]).exits(0);
    site.run(&["why", "one.txt"]).exits(0);
}

#[test]
fn a_waiver_for_some_targets_leaves_the_others_denied() {
    let (site, token) = (Site::new(), github_token(1));
    let id = denied_file(&site, "staging/env.txt", &token);
    waive(&site, &id, &["--target", "*/staging/*"]);
    site.scan(&["staging/env.txt"]).exits(0);
    denied_file(&site, "production/env.txt", &token);
}

#[test]
fn grants_revocations_and_expiries_change_stored_verdicts_and_are_audited() {
    let (site, token) = (Site::new(), github_token(1));
    let id = denied_file(&site, "one.txt", &token);
    let grant = ["waive", &id, "--reason", &format!("{token} is dead"), "--expires", "1d", "--format", "json"];
    assert_eq!(site.run(&grant).exits(0).json()["verdicts_changed"], 1);
    site.run(&["waive", "--revoke", &id, "--by", "grace"]).exits(0);
    site.run(&["why", "one.txt"]).exits(1);
    assert!(site.run(&["waive", "--revoke", &id]).exits(2).stderr.contains("has no waiver"));

    site.run(&grant).exits(0);
    assert!(site.run(&["waive", "--list"]).exits(0).stdout.contains(&id));
    let in_two_days = Moment::now() + std::time::Duration::from_secs(2 * 86_400);
    let changed = tokio::runtime::Runtime::new().unwrap().block_on(async {
        Ledger::open(&DataDir::at(site.data_dir()), Config::default().into())?.review_if_stale(in_two_days).await
    });
    assert_eq!(changed.unwrap(), 1);
    site.run(&["why", "one.txt"]).exits(1);

    let trail = site.run(&["waive", "--history", "--format", "json"]).exits(0).json();
    assert_eq!(column(&trail["events"], "/action"), ["granted", "revoked", "granted", "expired"]);
    assert_eq!(trail["events"][1]["waiver"]["by"], "grace");
    assert!(!site.has_stored(&token));
}

#[test]
fn a_waivers_file_holds_for_its_scan_however_it_is_saved() {
    let site = Site::new();
    let id = denied_file(&site, "one.txt", &github_token(1));
    let file =
        |id: &str, expires: &str| format!("[[waiver]]\nfinding = \"{id}\"\nreason = \"known\"\nexpires = {expires}\n");
    let from_windows = format!("\u{feff}\n{}", file(&id.to_uppercase(), "\"2999-01-01\"")).replace('\n', "\r\n");
    for text in [file(&id, "2999-01-01"), file(&id, "2999-01-01T10:00:00Z"), from_windows] {
        site.write("waivers.toml", text);
        site.scan(&["one.txt", "--waivers", "waivers.toml"]).exits(0);
    }
    site.scan(&["one.txt"]).exits(1);
    site.run(&["waive", "--from", "waivers.toml"]).exits(0);
    site.scan(&["one.txt"]).exits(0);
    site.run(&["waive", "--revoke", &id]).exits(0);

    site.write("waivers.toml", file(&id, "2020-01-01"));
    assert!(site.scan(&["one.txt", "--waivers", "waivers.toml"]).exits(1).stderr.contains("expired"));
}

#[test]
fn a_waivers_file_inside_the_target_counts_for_nothing() {
    let site = Site::new();
    let id = denied_file(&site, "tree/one.txt", &github_token(1));
    site.write("tree/waivers.toml", format!("[[waiver]]\nfinding = '{id}'\nreason = 'x'\nexpires = 2999-01-01"));
    site.scan(&["tree"]).exits(1);
}

#[test]
fn a_bad_waiver_is_refused_with_its_cause_before_anything_is_stored() {
    let (site, id, token) = (Site::new(), "0".repeat(24), github_token(1));
    for (arguments, cause) in [
        ([token.as_str(), "why", "30d"], "named by its id"),
        ([&id, " ", "30d"], "needs a reason"),
        ([&id, "why", "2020-01-01"], "not in the future"),
        ([&id, "why", "03/04/2999"], "must be a date like"),
    ] {
        let ran = site.run(&["waive", arguments[0], "--reason", arguments[1], "--expires", arguments[2]]).exits(2);
        assert!(ran.stderr.contains(cause) && !ran.stderr.contains(&token), "{ran:?}");
    }
    for (entry, cause) in [
        ("reason = 'x'", "missing field `expires`"),
        ("reason = 'x'\nexpire = 2999-01-01", "line 5: unknown key `expire`; did you mean `expires`?"),
        ("reason = 'x'\nexpires = 'never'", "the waiver on line 2: the expiry must be a date"),
    ] {
        site.write("waivers.toml", format!("\n[[waiver]]\nfinding = '{id}'\n{entry}"));
        let ran = site.run(&["waive", "--from", "waivers.toml"]).exits(2);
        assert!(ran.stderr.contains(cause), "{ran:?}");
    }
    assert!(!site.data_dir().exists());
}

#[test]
fn a_waivers_file_may_have_sixteen_mebibytes_and_no_more() {
    let site = Site::new();
    let grant = |bytes: usize| {
        site.write("waivers.toml", "#".repeat(bytes));
        site.run(&["waive", "--from", "waivers.toml"])
    };
    grant(16 << 20).exits(0);
    assert!(grant((16 << 20) + 1).exits(2).stderr.contains("larger than 16 MiB"));
}

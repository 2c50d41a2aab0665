//! What the typed tables hold.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde_json::json;

use super::{TARGETS, import_advisory, mirrored_site, point_at, scan_another, stock, waive};
use crate::service::harness::{drain, leaky, run_json, status};
use crate::support::archives::{tgz, zip};
use crate::support::fakes::github_token;
use crate::support::mirror::assert_mirrored;
use crate::support::postgres::{PASSWORD, Postgres};
use crate::support::site::{Ran, Site, column};

/// Every row of every table that is derived from the stored ones.
fn typed_rows(postgres: &Postgres) -> Vec<String> {
    let tables = postgres.query("SELECT table_name FROM information_schema.columns WHERE column_name = 'source_key'");
    let selects: Vec<_> = tables.iter().map(|table| format!("SELECT '{table}' || it::text FROM {table} it")).collect();
    postgres.query(&format!("{} ORDER BY 1", selects.join(" UNION ALL ")))
}

fn drained_site(postgres: &Postgres) -> Site {
    let site = mirrored_site(postgres);
    stock(&site);
    site.run(&[&["submit"][..], &TARGETS].concat()).exits(0);
    assert_eq!(postgres.query("SELECT state, count(*) FROM jobs GROUP BY 1"), ["queued|4"]);
    drain(&site);
    site
}

#[test]
fn after_a_drain_the_tables_say_what_why_says() {
    let postgres = Postgres::start();
    let site = drained_site(&postgres);
    assert_mirrored(&site, &postgres);
    for target in TARGETS {
        let report = run_json(&site, &["why", target]).report();
        let ask = |columns: &str, table: &str, order: &str| {
            let artifact = format!("SELECT artifact FROM verdicts WHERE job = {}", report["job"]);
            postgres.query(&format!("SELECT {columns} FROM {table} WHERE artifact = ({artifact}) ORDER BY {order}"))
        };
        assert_eq!(ask("state", "verdicts", "1"), [report["verdict"]["state"].as_str().unwrap()]);
        assert_eq!(ask("id", "findings", "number"), column(&report["findings"], "/id"));
        assert_eq!(ask("path", "locations", "number"), column(&report["findings"], "/locations/0/path"));
        assert_eq!(ask("purl", "packages", "1"), column(&report["packages"], "/purl"));
    }
    let in_layers = "SELECT layer_position, in_final_image, line FROM locations WHERE layer IS NOT NULL";
    assert_eq!(postgres.query(in_layers), ["1|f|1"]);
    let flaws = "SELECT rule, purl, fixed_in, effect FROM findings WHERE scanner = 'vulns'";
    assert_eq!(postgres.query(flaws), ["FLAW-1|pkg:pypi/demo@1.0|2.0|denied"]);
    assert_eq!(
        postgres.query("SELECT count(*) FROM invocations LEFT JOIN results ON id = result WHERE id IS NULL"),
        ["0"]
    );
}

#[test]
fn no_secret_key_or_token_reaches_the_mirror() {
    let postgres = Postgres::start();
    let site = drained_site(&postgres);
    let stored = postgres.query("SELECT encode(key || value, 'escape') FROM stored_rows");
    let everything = [stored, typed_rows(&postgres)].concat().concat();
    let identity_key = std::fs::read_to_string(site.data_dir().join("identity.key")).unwrap();
    for secret in [&github_token(1), "Kestrel@2041", identity_key.trim(), PASSWORD] {
        assert!(!everything.contains(secret), "{secret}");
    }
    assert!(!site.has_stored(PASSWORD));
}

#[test]
fn every_kind_of_change_leaves_what_a_whole_copy_would() {
    let postgres = Postgres::start();
    let site = drained_site(&postgres);
    import_advisory(&site, "FLAW-2");
    assert_eq!(postgres.query("SELECT rule FROM findings WHERE scanner = 'vulns' ORDER BY 1"), ["FLAW-1", "FLAW-2"]);

    // These commands do not know of the database, and are mirrored all the same.
    site.configure("");
    waive(&site, &run_json(&site, &["why", "oci:image"]).report()["findings"][0]);
    site.write("clean.tgz", leaky(2));
    site.write("leaky.tgz", tgz(&[("notes.txt", "mended")]));
    site.scan(&["clean.tgz", "leaky.tgz"]).exits(1);
    site.run(&["cache", "prune", "--all"]).exits(0);
    point_at(&site, &postgres);
    site.run(&["mirror", "sync"]).exits(0);
    assert_mirrored(&site, &postgres);
    assert_eq!(postgres.query("SELECT state FROM verdicts ORDER BY target"), ["denied", "denied", "allowed", "warned"]);

    let step_by_step = typed_rows(&postgres);
    site.run(&["mirror", "take-over"]).exits(0);
    assert_eq!(step_by_step, typed_rows(&postgres));
}

#[test]
fn a_rescan_that_finds_the_same_rewrites_only_the_verdict() {
    let postgres = Postgres::start();
    let site = drained_site(&postgres);
    let writers = |table: &str| postgres.query(&format!("SELECT DISTINCT xmin::text FROM {table} ORDER BY 1"));
    let [verdicts, findings] = ["verdicts", "report_findings"].map(writers);
    site.scan(&TARGETS).exits(1);
    assert_ne!(writers("verdicts"), verdicts);
    assert_eq!(writers("report_findings"), findings);
}

#[test]
fn the_same_bytes_share_their_findings_until_a_waiver_parts_them() {
    let postgres = Postgres::start();
    let site = mirrored_site(&postgres);
    let names = ["live.tgz", "test.tgz"];
    names.iter().for_each(|name| drop(site.write(name, leaky(1))));
    let finding = site.scan(&names).json()["reports"][0]["findings"][0]["id"].clone();
    let counts =
        "SELECT (SELECT count(*) FROM report_findings), count(*), count(*) FILTER (WHERE is_waived) FROM findings";
    assert_eq!(postgres.query(counts), ["1|2|0"]);

    let id = finding.as_str().unwrap();
    site.run(&["waive", id, "--reason", "known", "--expires", "1d", "--target", "*/test.tgz"]).exits(0);
    assert_eq!(postgres.query(counts), ["2|2|1"]);
    site.run(&["waive", "--revoke", id]).exits(0);
    assert_eq!(postgres.query(counts), ["1|2|0"]);
}

#[test]
fn a_report_that_shows_its_archives_name_is_not_shared_with_another_name() {
    let postgres = Postgres::start();
    let site = mirrored_site(&postgres);
    let (names, whole) = (["one.tgz", "two.tgz"], leaky(1));
    names.iter().for_each(|name| drop(site.write(name, &whole[..whole.len() / 2])));
    site.scan(&names);
    assert_eq!(postgres.query("SELECT DISTINCT path FROM gaps ORDER BY 1"), names);
}

#[test]
fn a_report_too_large_for_one_statement_arrives_whole() {
    let postgres = Postgres::start();
    let site = mirrored_site(&postgres);
    let folder = "long-name/".repeat(300);
    let tokens = Vec::from_iter((0..1500).map(github_token)).join("\n");
    site.write("many.zip", zip(&[(&format!("{folder}.env"), &tokens)]));
    site.scan(&["many.zip", "--scanners", "secrets"]).exits(1);
    assert_eq!(postgres.query("SELECT count(*), sum(length(path)) > 3000000 FROM locations"), ["1500|t"]);
}

#[test]
fn a_mirror_can_be_turned_on_later_stopped_and_resumed() {
    let (postgres, site) = (Postgres::start(), Site::new());
    scan_another(&site, 1).exits(0);
    assert!(status(&site)["mirror"].is_null());
    site.run(&["mirror", "sync", "--database-url", &postgres.url()]).exits(0);
    assert_mirrored(&site, &postgres);

    site.run(&["mirror", "stop"]).exits(0);
    scan_another(&site, 2).exits(0);
    assert!(status(&site)["mirror"].is_null());
    point_at(&site, &postgres);
    scan_another(&site, 3).exits(0);
    assert_eq!(postgres.query("SELECT count(*) FROM verdicts"), ["3"]);
    assert_mirrored(&site, &postgres);
}

#[test]
fn no_text_from_an_artifact_can_jam_it() {
    let postgres = Postgres::start();
    let site = mirrored_site(&postgres);
    let long: String = std::iter::repeat_with(fastrand::lowercase).take(20_000).collect();
    let licence = "a\0b \\u0000 '\"); DROP TABLE jobs; --";
    let manifest = json!({"name": "odd", "version": "1.0.0", "license": licence}).to_string();
    let secret = format!("TOKEN={}", github_token(1));
    let files = [("node_modules/odd/package.json", &manifest), ("nul\0byte/.env", &secret), (&long, &secret)];
    let target = site.write(OsStr::from_bytes(b"not-\xff\xfe-utf8.zip"), zip(&files));
    Ran::of(site.command(&["scan", "--scanners", "secrets,inventory"]).arg(target)).exits(1);

    assert_mirrored(&site, &postgres);
    assert!(postgres.query("SELECT target FROM verdicts")[0].ends_with("not-\u{fffd}\u{fffd}-utf8.zip"));
    assert_eq!(postgres.query("SELECT count(*) FROM locations"), ["2"]);
    assert_eq!(postgres.query("SELECT license FROM packages"), [licence.replace('\0', "\u{fffd}")]);
}

#[test]
fn each_documented_query_finds_something() {
    let postgres = Postgres::start();
    let site = drained_site(&postgres);
    waive(&site, &run_json(&site, &["why", "app.tgz"]).report()["findings"][1]);
    site.run(&["submit", "clean.tgz"]).exits(0);
    let (_, section) = include_str!("../../docs/postgresql.md").split_once("## Useful queries").unwrap();
    let blocks = section.split("\n## ").next().unwrap().split("```sql\n").skip(1);
    let queries: Vec<_> = blocks.map(|block| block.split("```").next().unwrap()).collect();
    assert!(queries.len() > 5);
    for query in queries {
        assert!(!postgres.query(query).is_empty(), "{query}");
    }
}

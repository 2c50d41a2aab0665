//! `advisories import` and `status`, and what they do to stored verdicts.

use std::fs;

use serde_json::json;

use super::{advisory, affected, dump, flaw, import, rules, site_with_app, unrelated, with};
use crate::support::archives::{tgz, zip};
use crate::support::site::{Site, column};

#[test]
fn an_ecosystem_without_a_database_is_never_clean() {
    let site = site_with_app();
    // Dumps share some records, which makes this one no dump of PyPI.
    let shared = json!({"affected": [affected("npm", "other", "2.0.0"), affected("PyPI", "other", "2.0")]});
    import(&site, &[advisory("NPM-1", "npm", "other", "1.0.0"), with(unrelated(), shared)]);
    let report = site.scan(&["app"]).exits(3).report();
    assert_eq!(report["verdict"]["reasons"], json!(["ADVISORIES_MISSING"]));
    assert!(column(&report["gaps"], "/reason")[0].contains("run `tidewaiter advisories update PyPI`"));
    site.scan(&["--scanners", "secrets", "app"]).exits(0);
}

#[test]
fn stored_verdicts_follow_the_advisories_after_the_artifact_is_gone() {
    let site = Site::new();
    let archive = site.write("app.tgz", tgz(&[("requirements.txt", "demo==1.0\n")]));
    site.scan(&["app.tgz"]).exits(3);
    fs::remove_file(archive).unwrap();
    let withdrawal = json!({"id": "TEST-1", "modified": "2026-02-01T00:00:00Z", "withdrawn": "2026-02-01T00:00:00Z"});
    for (record, changed, code) in
        [(unrelated(), 1, 0), (flaw("TEST-1"), 1, 1), (withdrawal, 1, 0), (flaw("TEST-1"), 0, 0)]
    {
        let said = import(&site, &[record]).stdout;
        assert!(said.contains(&format!("{changed} stored verdict")), "{said}");
        site.run(&["why", "app.tgz"]).exits(code);
    }
}

#[test]
fn an_import_adds_to_what_is_there_and_the_later_revision_counts() {
    let site = site_with_app();
    import(&site, &[flaw("TEST-1"), flaw("TEST-2"), flaw("TEST-3")]);
    let narrowed = |id, modified| with(advisory(id, "PyPI", "demo", "0.5"), json!({"modified": modified}));
    let revisions =
        [narrowed("TEST-2", "2026-06-01T00:00:00Z"), narrowed("TEST-3", "2025-01-01T00:00:00Z"), flaw("TEST-4")];
    let said = import(&site, &revisions).stdout;
    assert!(said.contains("4 advisories in all") && said.contains("later revision is here: 1 record"), "{said}");
    assert_eq!(rules(&site.scan(&["app"]).report()), ["TEST-1", "TEST-3", "TEST-4"]);
}

#[test]
fn a_small_or_old_set_does_not_make_a_database_look_fresh() {
    let site = Site::new();
    let updated_at = |records: &[_]| {
        import(&site, records);
        site.run(&["advisories", "status", "--format", "json"]).json()["databases"][0]["updated_at"].take()
    };
    let whole = ["TEST-1", "TEST-2", "TEST-3"].map(flaw);
    let first = updated_at(&whole);
    assert_eq!(updated_at(&[flaw("OWN-1")]), first);
    assert_eq!(updated_at(&whole.clone().map(|it| with(it, json!({"modified": "2020-01-01T00:00:00Z"})))), first);
    assert_ne!(updated_at(&whole), first);
}

#[test]
fn a_directory_in_the_dumps_layout_is_imported_whole() {
    let site = site_with_app();
    site.write("osv/npm/all.zip", dump(&[advisory("NPM-1", "npm", "demo", "2.0.0")]));
    site.write("osv/PyPI/OTHER-1.json", format!("\u{feff}{:#}", unrelated()).replace('\n', "\r\n"));
    site.write("osv/Android/all.zip", dump(&[advisory("ASB-1", "Android", "demo", "2")]));
    site.write("osv/PyPI/modified_id.csv", "not read");
    site.write("osv/PyPI/._OTHER-1.json", "not read");
    let said = site.run(&["advisories", "import", "osv", "--format", "json"]).exits(0).json();
    assert_eq!((&said["unused"], &said["malformed"]), (&json!(1), &json!([])));
    assert_eq!(site.scan(&["app"]).report()["verdict"]["state"], "allowed");
    let status = site.run(&["advisories", "status", "--format", "json"]).exits(0).json();
    assert_eq!(column(&status["databases"], "/ecosystem"), ["npm", "PyPI"]);
    assert_eq!(column(&status["databases"], "/stale"), ["false"; 2]);
    assert_eq!(column(&status["databases"], "/newest_advisory"), ["2026-01-01T00:00:00Z"; 2]);
}

#[test]
fn single_records_count_but_make_nothing_clean() {
    let site = site_with_app();
    site.write("other.json", unrelated().to_string());
    site.write("own.json", flaw("OWN-1").to_string());
    site.run(&["advisories", "import", "other.json"]).exits(0);
    assert_eq!(site.scan(&["app"]).report()["verdict"], json!({"state": "warned", "reasons": ["NOT_MATCHED"]}));
    site.run(&["advisories", "import", "own.json"]).exits(0);
    assert_eq!(rules(&site.scan(&["app"]).exits(1).report()), ["OWN-1"]);
    assert!(site.run(&["advisories", "status"]).stdout.contains("single records only"));
}

#[test]
fn a_malformed_advisory_is_named_and_is_a_gap_until_it_is_mended() {
    let site = site_with_app();
    let misspelt = flaw("BAD-2").to_string().replace("fixed", "fixd");
    let files =
        [("BAD-1.json", "{\"id\": ".to_owned()), ("BAD-2.json", misspelt), ("TEST-1.json", flaw("TEST-1").to_string())];
    site.write("all.zip", zip(&files));
    let said = site.run(&["advisories", "import", "all.zip"]).exits(0).stdout;
    assert!(said.contains("all.zip!BAD-1.json: EOF") && said.contains("BAD-2.json: unknown field `fixd`"), "{said}");
    let report = site.scan(&["app"]).exits(1).report();
    assert_eq!(rules(&report), ["TEST-1"]);
    assert!(column(&report["gaps"], "/reason")[0].contains("BAD-1.json (EOF"));

    site.write("mended/BAD-1.json", flaw("BAD-1").to_string());
    site.write("mended/BAD-2.json", flaw("BAD-2").to_string());
    site.run(&["advisories", "import", "mended"]).exits(0);
    assert_eq!(site.scan(&["app"]).report()["gaps"], json!([]));
}

#[test]
fn what_cannot_be_imported_is_refused_with_its_cause_and_changes_nothing() {
    let site = site_with_app();
    import(&site, &[unrelated()]);
    let good = dump(&[flaw("TEST-1")]);
    let mut flipped = good.clone();
    flipped[60] ^= 0x10;
    site.write("good.zip", &good);
    site.write("cut.zip", &good[..good.len() / 2]);
    site.write("flipped.zip", flipped);
    site.write("list.json", json!([flaw("TEST-1")]).to_string());
    site.write("empty/notes.txt", "");
    for (paths, cause) in [
        (&["good.zip", "cut.zip"][..], "cut.zip: it is no zip, or is cut short"),
        (&["flipped.zip"], "the zip is damaged at TEST-1.json"),
        (&["good.zip", "absent"], "absent"),
        (&["empty"], "holds no .zip or .json file"),
        (&["list.json"], "list.json: it is a list"),
    ] {
        let said = site.run(&[&["advisories", "import"], paths].concat()).exits(2).stderr;
        assert!(said.contains(cause), "{said}");
    }
    assert_eq!(site.scan(&["app"]).report()["verdict"]["state"], "allowed");
}

#[test]
fn damage_anywhere_in_a_database_is_a_gap_and_keeps_the_earlier_findings() {
    let site = Site::new();
    site.write("app.tgz", tgz(&[("requirements.txt", "demo==1.0\n")]));
    import(&site, &[flaw("TEST-1")]);
    site.scan(&["app.tgz"]).exits(1);
    let database = site.data_dir().join("advisories/PyPI.db");
    let sound = fs::read(&database).unwrap();
    for position in (0..sound.len()).step_by(sound.len() / 8) {
        let mut damaged = sound.clone();
        damaged[position] ^= 1;
        fs::write(&database, damaged).unwrap();
        let report = site.scan(&["app.tgz"]).report();
        assert_eq!(report["verdict"]["reasons"], json!(["VULNERABILITY", "ADVISORIES_MISSING"]), "byte {position}");
    }
    assert!(import(&site, &[unrelated()]).stdout.contains("Nothing of the old database was kept"));
    site.scan(&["app.tgz"]).exits(0);
}

#[test]
fn a_package_with_more_advisories_than_an_index_block_holds_gets_them_all() {
    let site = site_with_app();
    let others = (0..500).map(|number| advisory(&format!("OTHER-{number}"), "PyPI", &format!("p{number}"), "2.0"));
    import(&site, &others.chain((0..300).map(|number| flaw(&format!("TEST-{number}")))).collect::<Vec<_>>());
    site.write("app/more/requirements.txt", (0..500).map(|number| format!("p{number}==1.0\n")).collect::<String>());
    assert_eq!(rules(&site.scan(&["app"]).report()).len(), 800);
}

#[test]
fn a_record_may_be_64_mib_and_no_more() {
    let (site, record) = (Site::new(), flaw("TEST-1").to_string());
    for (excess, code) in [(0, 0), (1, 2)] {
        site.write("large.json", record.clone() + &" ".repeat((64 << 20) + excess - record.len()));
        let said = site.run(&["advisories", "import", "large.json"]).exits(code).stderr;
        assert_eq!(said.contains("larger than 64 MiB"), excess > 0, "{said}");
    }
}

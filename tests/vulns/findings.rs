//! What a match says, and what it does to the verdict.

use serde_json::{Value, json};

use super::{affected, flaw, import, rules, site_with_app, with};
use crate::support::site::column;

const CRITICAL: &str = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H";
const MEDIUM: &str = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:L/I:N/A:N";

fn report_under(records: &[Value]) -> Value {
    let site = site_with_app();
    import(&site, records);
    site.scan(&["app"]).report()
}

fn scored(id: &str, kind: &str, score: &str) -> Value {
    with(flaw(id), json!({"severity": [{"type": kind, "score": score}]}))
}

fn with_events(id: &str, events: Value) -> Value {
    let mut record = flaw(id);
    record["affected"][0]["ranges"][0]["events"] = events;
    record
}

#[test]
fn a_finding_names_its_package_place_score_and_fix() {
    let report = report_under(&[scored("TEST-1", "CVSS_V3", CRITICAL)]);
    assert_eq!(report["verdict"], json!({"state": "denied", "reasons": ["VULNERABILITY"]}));
    let finding = &report["findings"][0];
    let expected = json!({
        "scanner": "vulns", "rule": "TEST-1", "title": "A flaw", "severity": "critical", "fixed_in": "2.0",
        "cvss_vector": CRITICAL, "cvss_score": 9.8, "rated": true,
    });
    assert_eq!(*finding, with(finding.clone(), expected));
    assert_eq!(finding["package"]["purl"], "pkg:pypi/demo@1.0");
    assert_eq!(column(&finding["locations"], "/path"), ["requirements.txt"]);
}

#[test]
fn severity_comes_from_the_maintainer_then_cvss_then_the_database() {
    let specific = |record: Value, key: &str, fields: Value| {
        with(record, json!({"affected": [with(affected("PyPI", "demo", "2.0"), json!({key: fields}))]}))
    };
    let version_4 = "CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:H/VI:N/VA:N/SC:N/SI:N/SA:N";
    let both = json!([{"type": "CVSS_V4", "score": version_4}, {"type": "CVSS_V3", "score": CRITICAL}]);
    let ubuntu = json!([{"type": "CVSS_V3", "score": CRITICAL}, {"type": "Ubuntu", "score": "medium"}]);
    let cases = [
        (scored("V2", "CVSS_V2", "AV:N/AC:L/Au:N/C:P/I:N/A:N"), "medium 5.0 true"),
        (with(flaw("V4"), json!({"severity": both})), "high 8.7 true"),
        (with(flaw("WORD"), json!({"database_specific": {"severity": "MODERATE"}})), "medium null true"),
        (with(flaw("UBUNTU"), json!({"severity": ubuntu})), "medium 9.8 true"),
        (with(flaw("ALSA-1"), json!({"summary": "Low: demo security update"})), "low null true"),
        (with(flaw("ALBA-1"), json!({"summary": "None: demo bug fix update"})), "low null true"),
        (specific(flaw("OWN"), "severity", json!([{"type": "CVSS_V3", "score": MEDIUM}])), "medium 5.3 true"),
        (
            specific(scored("DEB", "CVSS_V3", CRITICAL), "ecosystem_specific", json!({"urgency": "unimportant"})),
            "low 9.8 true",
        ),
        (specific(flaw("OPEN"), "ecosystem_specific", json!({"urgency": "not yet assigned"})), "high null false"),
        (specific(flaw("OLD"), "database_specific", json!({"informational": "unmaintained"})), "low null true"),
        (specific(flaw("UNSOUND"), "database_specific", json!({"informational": "unsound"})), "medium null true"),
        (scored("GARBLED", "CVSS_V3", "CVSS:3.1/AV:?"), "high null false"),
        (scored("PARTIAL", "CVSS_V3", "CVSS:3.1/AV:N"), "high null false"),
    ];
    let report = report_under(&cases.clone().map(|(record, _)| record));
    for (record, expected) in cases {
        let finding = report["findings"].as_array().unwrap().iter().find(|it| it["rule"] == record["id"]).unwrap();
        let rating = format!("{} {} {}", finding["severity"], finding["cvss_score"], finding["rated"]);
        assert_eq!(rating.replace('"', ""), expected, "{}", record["id"]);
    }
}

#[test]
fn aliases_are_one_finding_with_the_gravest_rating_and_the_latest_fix() {
    let report = report_under(&[
        with(flaw("A-1"), json!({"aliases": ["CVE-2026-1"]})),
        with(scored("B-1", "CVSS_V3", MEDIUM), json!({"aliases": ["X-1"]})),
        with(
            with_events("C-1", json!([{"introduced": "0"}, {"fixed": "10.0"}])),
            json!({"aliases": ["CVE-2026-1", "X-1"]}),
        ),
    ]);
    assert_eq!(rules(&report), ["B-1"]);
    let finding = &report["findings"][0];
    assert_eq!(finding["aliases"], json!(["A-1", "C-1", "CVE-2026-1", "X-1"]));
    assert_eq!((&finding["severity"], &finding["fixed_in"]), (&json!("medium"), &json!("10.0")));
}

#[test]
fn upstream_and_related_merge_nothing_but_a_bulletin_that_only_repeats_is_dropped() {
    let about = |id, upstream: Value| with(flaw(id), json!({"upstream": upstream, "related": ["DEBIAN-CVE-2026-1"]}));
    let report = report_under(&[
        about("DEBIAN-CVE-2026-1", json!(["CVE-2026-1"])),
        about("DEBIAN-CVE-2026-2", json!(["CVE-2026-2"])),
        about("DSA-1", json!(["CVE-2026-1", "CVE-2026-2", "DEBIAN-CVE-2026-1"])),
        about("DSA-2", json!(["CVE-2026-2", "CVE-2026-3"])),
    ]);
    assert_eq!(rules(&report), ["DEBIAN-CVE-2026-1", "DEBIAN-CVE-2026-2", "DSA-2"]);
    assert_eq!(column(&report["findings"], "/aliases"), ["[]"; 3]);
    assert!(column(&report["findings"], "/upstream").contains(&json!(["CVE-2026-2", "CVE-2026-3"]).to_string()));
}

#[test]
fn the_fix_is_the_nearest_version_that_is_clear() {
    let events = json!([{"fixed": "3.1"}, {"introduced": "3.0"}, {"fixed": "1.5"}, {"introduced": "0.9"}, {"fixed": "0.5"}, {"introduced": "0"}]);
    let mut record = with_events("TEST-1", events);
    assert_eq!(report_under(&[record.clone()])["findings"][0]["fixed_in"], "1.5");
    record["affected"].as_array_mut().unwrap().push(affected("PyPI", "demo", "1.7"));
    assert_eq!(report_under(&[record])["findings"][0]["fixed_in"], "1.7");
}

#[test]
fn a_flaw_without_a_fix_only_warns() {
    let report = report_under(&[with_events("TEST-1", json!([{"introduced": "0"}, {"last_affected": "1.0"}]))]);
    assert_eq!(report["verdict"], json!({"state": "warned", "reasons": ["VULNERABILITY"]}));
}

#[test]
fn a_malware_record_denies_in_any_mode_unless_it_is_withdrawn() {
    let site = site_with_app();
    site.configure("[security]\nmode = \"warn\"");
    let listed = json!([{"package": {"ecosystem": "PyPI", "name": "demo"}, "versions": ["1.0.0"]}]);
    let record = with(scored("GHSA-1", "CVSS_V3", MEDIUM), json!({"aliases": ["MAL-2026-1"], "affected": listed}));
    import(&site, std::slice::from_ref(&record));
    assert_eq!(site.scan(&["app"]).exits(1).report()["verdict"]["reasons"], json!(["KNOWN_MALICIOUS"]));
    import(&site, &[with(record, json!({"withdrawn": "2026-01-02T00:00:00Z"}))]);
    assert_eq!(site.scan(&["app"]).exits(0).report()["findings"], json!([]));
}

#[test]
fn an_advisory_that_cannot_be_ordered_is_named_and_warns() {
    let report = report_under(&[with_events("TEST-1", json!([{"introduced": "0"}, {"fixed": "next spring"}]))]);
    assert_eq!(report["verdict"], json!({"state": "warned", "reasons": ["NOT_MATCHED"]}));
    assert!(column(&report["gaps"], "/reason")[0].starts_with("TEST-1 names a version that cannot be ordered"));
}

#[test]
fn an_advisorys_text_cannot_steer_the_terminal() {
    let site = site_with_app();
    let summary = format!("\u{1b}[2Jfirst\r\nsecond \u{202e}{}", "long ".repeat(10_000));
    import(&site, &[with(flaw("TEST-\u{1b}]0;1"), json!({"summary": summary}))]);
    let text = site.run(&["scan", "app"]).exits(1).stdout;
    assert!(text.contains("first second") && !text.contains(['\u{1b}', '\r', '\u{202e}']), "{text}");
    assert!(site.scan(&["app"]).report()["findings"][0]["title"].as_str().unwrap().len() < 250);
}

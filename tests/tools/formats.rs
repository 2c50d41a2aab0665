use serde_json::{Value, json};

use super::{BUDGET, install, scan, site_with, sorted};
use crate::support::fakes::{github_token, token};
use crate::support::site::{Site, column};

/// A script that prints these documents, with the tree's path in place of `TREE`.
fn printing(documents: &[Value]) -> String {
    let lines: Vec<_> = documents.iter().map(Value::to_string).collect();
    format!("sed \"s|TREE|$tree|g\" <<'END'\n{}\nEND\n", lines.join("\n"))
}

/// The table that the manual gives for a tool, with a script in place of its program.
fn documented(name: &str, program: &str, script: &str) -> Site {
    let (site, page) = (Site::new(), include_str!("../../docs/outside-tools.md"));
    let mut examples = page.split("```toml\n").filter_map(|block| block.split("```").next());
    let example = examples.find(|example| example.starts_with(&format!("[scanners.{name}]"))).unwrap();
    site.configure(&[BUDGET, &example.replace("command = \"", "command = \"tools/")].concat());
    install(&site, program, script);
    site
}

fn result(rule: &str, uri: &str, line: u64, message: &str) -> Value {
    let place = json!({"artifactLocation": {"uri": uri}, "region": {"startLine": line}});
    json!({"ruleId": rule, "message": {"text": message}, "locations": [{"physicalLocation": place}]})
}

#[test]
fn sarif_gives_rules_places_and_severities_and_no_piece_of_a_secret() {
    let token = github_token(1);
    let rules = json!([
        {"id": "scored", "shortDescription": {"text": "Scored"}, "properties": {"security-severity": "9.1"}},
        {"id": "levelled", "defaultConfiguration": {"level": "note"}},
    ]);
    let mut results = [
        result("scored", "file://TREE/a%20b.js", 2, &format!("evidence: run('{}…", &token[..25])),
        result("levelled", "./a%20b.js", 1, "suppressed in the source"),
        result("passed", "a%20b.js", 1, "fine"),
    ];
    results[1]["suppressions"] = json!([{"kind": "inSource"}]);
    results[2]["kind"] = "pass".into();
    let log = json!({"version": "2.1.0", "runs": [{"tool": {"driver": {"rules": rules}}, "results": results}]});
    let site = documented("postmortem", "postmortem", &(printing(&[log]) + "exit 1"));
    site.write("project/a b.js", format!("first();\nrun('{token}');\n"));
    let ran = site.scan(&["--scanners", "postmortem", "project"]).exits(1);
    let findings = &ran.report()["findings"];
    assert_eq!(column(findings, "/title"), ["Scored", "levelled"]);
    assert_eq!(column(findings, "/severity"), ["critical", "low"]);
    assert_eq!(column(findings, "/locations/0/path"), ["a b.js", "a b.js"]);
    assert_eq!(findings[1]["evidence"][0]["text"], "first();");
    assert_eq!(ran.report()["gaps"], json!([]));
    assert!(!ran.stdout.contains(&token[8..20]) && !site.has_stored(&token[8..20]), "{}", ran.stdout);
}

#[test]
fn yara_x_is_read_through_the_documented_pointers() {
    let rules = json!([{"identifier": "dropper", "meta": [["author", "x"]]}, {"identifier": "packer"}]);
    let site = documented("yara", "yr", &printing(&[json!({"path": "TREE/a.bin", "rules": rules})]));
    site.write("yara-rules/a.yar", "");
    let ids = ["one", "two"].map(|content| {
        site.write("project/a.bin", content);
        let findings = site.scan(&["--scanners", "yara", "project"]).exits(1).report()["findings"].take();
        assert_eq!(sorted(&findings, "/rule"), ["dropper", "packer"]);
        assert_eq!(column(&findings, "/locations/0/path"), ["a.bin", "a.bin"]);
        sorted(&findings, "/id")
    });
    assert_ne!(ids[0], ids[1], "a waiver for one file must not cover another");
}

#[test]
fn a_secret_that_only_the_tool_knows_is_not_kept() {
    let document = json!({"leaks": [{"id": "own", "file": "note.txt:1", "value": "correct horse", "level": 5}]});
    let fields =
        "fields = { findings = '/leaks', rule = '/id', path = '/file', secret = '/value', severity = '/level' }";
    let site = site_with(&printing(&[document]), fields);
    let ran = scan(&site, "note.txt").exits(0);
    let finding = &ran.report()["findings"][0];
    assert_eq!([&finding["code"], &finding["severity"]], ["SECRET_EXPOSED", "medium"]);
    assert!(finding["secret_hmac"].is_string() && finding["locations"][0]["line"] == 1);
    assert!(!ran.stdout.contains("horse") && !site.has_stored("horse"));
}

#[test]
fn a_secret_that_trufflehog_and_secrets_both_find_is_one_finding() {
    let (github, aws) = (github_token(1), token("aws-secret-access-key", 2));
    let id = ["AKIA", "QRS7TUV2WXY3ZAB4"].concat();
    let leak = |detector: &str, line: u64, raw: &str, whole: &str| {
        let place = json!({"Data": {"Filesystem": {"file": "TREE/.env", "line": line}}});
        json!({"DetectorName": detector, "Raw": raw, "RawV2": whole, "Verified": false, "SourceMetadata": place})
    };
    let leaks = [leak("Github", 1, &github, ""), leak("AWS", 2, &id, &format!("{id}:{aws}"))];
    let checks_no_keys = "[[ \" $* \" == *' --no-verification '* && \" $* \" == *' --no-update '* ]] || exit 1\n";
    let site = documented("trufflehog", "trufflehog", &[checks_no_keys, &printing(&leaks)].concat());
    site.write("project/.env", format!("T={github}\nAWS_ACCESS_KEY_ID={id}\nAWS_SECRET_ACCESS_KEY={aws}\n"));
    let [ours, theirs, both] = ["secrets", "trufflehog", "secrets,trufflehog"]
        .map(|scanners| site.scan(&["--scanners", scanners, "project"]).exits(1).report()["findings"].take());
    assert_eq!(sorted(&theirs, "/rule"), ["AWS", "Github"]);
    assert_eq!(
        [sorted(&both, "/id"), sorted(&both, "/locations")],
        [sorted(&ours, "/id"), sorted(&ours, "/locations")]
    );
    assert!(!site.has_stored(&github) && !site.has_stored(&aws));
}

#[test]
fn an_error_that_trufflehog_only_logs_is_a_gap() {
    let script = r#"echo '{"level": "error", "msg": "error scanning file", "error": "timed out"}' >&2"#;
    let site = documented("trufflehog", "trufflehog", script);
    site.write("note.txt", "text");
    assert!(site.scan(&["--scanners", "trufflehog", "note.txt"]).exits(3).stdout.contains("timed out"));
}

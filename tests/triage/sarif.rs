use std::collections::HashSet;

use serde_json::{Value, json};

use crate::console::shop::import_flaw;
use crate::support::archives::{tgz, zip};
use crate::support::fakes::github_token;
use crate::support::images::write_layout;
use crate::support::site::{Site, column};

const URI: &str = "/locations/0/physicalLocation/artifactLocation/uri";
const LINE: &str = "/locations/0/physicalLocation/region/startLine";

/// The one run, checked for all that GitHub and GitLab require of it.
fn sarif(site: &Site, arguments: &[&str], code: i32) -> Value {
    let log = site.run(&[&["scan", "--format", "sarif"], arguments].concat()).exits(code).json();
    assert_eq!((log["version"].as_str(), log["runs"].as_array().unwrap().len()), (Some("2.1.0"), 1));
    let (run, rules) = (&log["runs"][0], &log["runs"][0]["tool"]["driver"]["rules"]);
    let is_text =
        |list: &Value, pointer| column(list, pointer).iter().all(|text| !["", "null"].contains(&text.as_str()));
    for required in ["/shortDescription/text", "/fullDescription/text", "/help/text", "/properties/security-severity"] {
        assert!(is_text(rules, required), "{required}");
    }
    for required in ["/message/text", "/partialFingerprints/primaryLocationLineHash", URI, LINE] {
        assert!(is_text(&run["results"], required), "{required}");
    }
    assert!(column(&run["results"], "/ruleId").iter().all(|id| column(rules, "/id").contains(id)));
    assert!(column(&run["results"], "/message/text").iter().all(|text| text.chars().count() <= 2048));
    let fingerprints = column(&run["results"], "/partialFingerprints/primaryLocationLineHash");
    assert_eq!(HashSet::<&String>::from_iter(&fingerprints).len(), fingerprints.len());
    run.clone()
}

#[test]
fn results_point_at_files_of_the_repository() {
    let (site, token) = (Site::new(), github_token(1));
    site.write("app/my [x](y) {0}.txt", format!("\n\n{token}"));
    site.write("app/z.zip", zip(&[("inner", format!("\n{token}"))]));
    site.write("lone.txt", format!("\n{token}"));
    let run = sarif(&site, &[site.path("app").to_str().unwrap(), "lone.txt"], 1);
    let results = &run["results"];
    assert_eq!(column(results, URI), ["app/my%20%5Bx%5D%28y%29%20%7B0%7D.txt", "lone.txt", "app/z.zip"]);
    assert_eq!(column(results, LINE), ["3", "2", "1"]);
    assert_eq!(column(results, "/level"), ["error"; 3]);
    assert!(column(results, "/message/text")[0].contains(r"my \[x\](y) {{0}}.txt"));
    assert!(!run.to_string().contains(&token));
}

#[test]
fn an_images_result_names_its_layer_and_accepted_findings_are_left_out() {
    let site = Site::new();
    let layers = [tgz(&[("old", github_token(1))]), tgz(&[("srv/new", github_token(2))])];
    write_layout(&site, "base", &layers[..1]);
    write_layout(&site, "image", &layers);
    let run = sarif(&site, &["image", "--baseline", "base"], 1);
    assert_eq!(column(&run["results"], URI), ["srv/new"]);
    assert!(column(&run["results"], "/message/text")[0].contains("layer 2"));
}

#[test]
fn only_a_finished_clean_scan_has_no_results() {
    let site = Site::new();
    let whole = tgz(&[("a", "0123456789".repeat(1000))]);
    site.write("whole.tgz", &whole);
    site.write("cut.tgz", &whole[..whole.len() / 2]);
    let rules = |target, code| column(&sarif(&site, &[target], code)["results"], "/ruleId");
    assert_eq!(rules("whole.tgz", 0), [""; 0]);
    assert_eq!(rules("cut.tgz", 3)[0], "SCAN_INCOMPLETE");
    assert_eq!(rules("./missing", 2), ["SCAN_INCOMPLETE"]);
    site.configure("security.block_list = ['*whole*']");
    assert_eq!(rules("whole.tgz", 1), ["BLOCK_LIST"]);
}

#[test]
fn gitlab_can_tell_secrets_from_vulnerabilities_however_long_the_path() {
    let site = Site::new();
    import_flaw(&site, "2.0", "2030-01-01");
    let metadata = "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n".to_owned();
    let path = "[a]/".repeat(700) + "keys";
    site.write("app.tgz", tgz(&[(path.as_str(), github_token(1)), ("demo-1.0.dist-info/METADATA", metadata)]));
    let rules = sarif(&site, &["app.tgz"], 1)["tool"]["driver"]["rules"].take();
    assert_eq!(rules[0]["properties"]["tags"], json!(["security", "VULNERABILITY", "cve-2030-0001"]));
    assert_eq!(rules[1]["properties"]["tags"], json!(["security", "SECRET_EXPOSED", "cwe-798"]));
}

#[test]
fn past_five_thousand_results_every_finding_keeps_a_place_and_the_last_result_counts_the_rest() {
    let site = Site::new();
    let results = |repeats| {
        site.write("keys.txt", format!("{}\n", github_token(1)).repeat(repeats) + &github_token(2));
        sarif(&site, &["keys.txt"], 1)["results"].take()
    };
    assert_eq!(column(&results(4999), "/ruleId"), ["github-pat"; 5000]);
    let results = results(5000);
    assert_eq!(column(&results, LINE)[..3], ["1", "5001", "2"]);
    assert_eq!(column(&results, "/ruleId")[4999..], ["RESULTS_LEFT_OUT"]);
    assert!(column(&results, "/message/text")[4999].starts_with("2 more results"));
}

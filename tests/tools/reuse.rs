use super::{AS_NDJSON, configure, install, scan, site_with, sorted};
use crate::scan::mock_registry;
use crate::support::archives::tgz;
use crate::support::images::{Image, write_layout};
use crate::support::site::{Site, column};

fn sources(site: &Site, target: &str) -> Vec<String> {
    sorted(&scan(site, target).exits(0).report()["invocations"], "/source")
}

#[test]
fn the_fingerprint_follows_the_program_its_rules_and_its_arguments() {
    let settings = format!("rules = ['rules']\n{AS_NDJSON}");
    let site = site_with("", &settings);
    site.write("rules/a.rule", "one");
    let changes: [(&dyn Fn(), &str); 6] = [
        (&|| (), "ran"),
        (&|| (), "reused"),
        (&|| drop(site.write("rules/a.rule", "one")), "reused"),
        (&|| drop(site.write("rules/a.rule", "two")), "ran"),
        (&|| install(&site, "checker", "# a new release"), "ran"),
        (&|| configure(&site, &format!("args = ['--deep']\n{settings}")), "ran"),
    ];
    for (number, (change, source)) in changes.iter().enumerate() {
        change();
        assert_eq!(sources(&site, "note.txt"), [*source], "change {number}");
    }
}

#[test]
fn a_running_service_follows_new_rules() {
    let site = site_with(
        "[[ -s $1 ]] && say new note.txt; exit 0",
        &format!("args = ['{{rules}}']\nrules = ['rule']\n{AS_NDJSON}"),
    );
    let mut service =
        site.command(&["serve", "--roles", "worker"]).stderr(std::process::Stdio::null()).spawn().unwrap();
    let codes = ["", "a rule"].map(|rule| {
        site.write("rule", rule);
        site.run(&["submit", "--scanners", "tool", "note.txt"]);
        site.run(&["wait", "--timeout", "30", "note.txt"]).code
    });
    service.kill().and_then(|()| service.wait()).unwrap();
    assert_eq!(codes, [0, 1]);
}

#[test]
fn a_shared_layer_is_shown_once() {
    let (site, base) = (site_with("", AS_NDJSON), tgz(&[("base", "base")]));
    write_layout(&site, "one", std::slice::from_ref(&base));
    write_layout(&site, "two", &[base, tgz(&[("top", "top")])]);
    assert_eq!(sources(&site, "one"), ["ran", "ran"]);
    assert_eq!(sources(&site, "two"), ["ran", "ran", "reused"]);
}

#[test]
fn a_configured_tool_runs_unless_the_policy_names_other_scanners() {
    let site = site_with("", AS_NDJSON);
    let scanners = || column(&site.scan(&["note.txt"]).exits(0).report()["invocations"], "/scanner");
    assert!(scanners().contains(&"tool".to_owned()) && scanners().contains(&"secrets".to_owned()));
    configure(&site, &format!("{AS_NDJSON}[security]\nscanners = ['secrets']"));
    assert_eq!(scanners(), ["secrets"]);
}

#[test]
fn a_layer_is_downloaded_once_for_all_scanners() {
    let (site, layer) = (site_with("say seen a", AS_NDJSON), tgz(&[("a", "text")]));
    let registry = mock_registry::start(&Image::new(std::slice::from_ref(&layer)), |_| None);
    let report = site.scan(&["--scanners", "secrets,tool", &registry.reference()]).exits(1).report();
    assert_eq!(column(&report["invocations"], "/outcome"), ["ok"; 4]);
    assert_eq!(registry.downloads_of(&layer), 1);
}

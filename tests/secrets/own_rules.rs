//! Users' own rules, and the `rules` command.

use tidewaiter::model::Digest;

use super::filler;
use crate::support::archives::tgz;
use crate::support::site::{Ran, Site, column};

const SIMPLEST: &str = "[[rule]]\nid = 'acme-key'\npattern = 'acme_[a-z0-9]{32}'\n";

fn scan_with(site: &Site, rules: &str, target: &str) -> Ran {
    site.write("rules.toml", rules);
    site.scan(&["--scanners", "secrets", "--rules", "rules.toml", target])
}

#[test]
fn an_id_and_a_pattern_are_enough_to_find_and_mask() {
    let (site, key) = (Site::new(), filler().text("acme_«lower:32»"));
    let encoded = filler().text(&format!("«base64 {key}»"));
    site.write("a.tgz", tgz(&[(&format!("{key}/.env"), format!("API_KEY={key}\n{encoded}"))]));
    let ran = scan_with(&site, SIMPLEST, "a.tgz").exits(1);
    let findings = &ran.report()["findings"];
    assert_eq!(column(findings, "/rule"), ["acme-key"]);
    assert_eq!(findings[0]["secret_sha256"], Digest::of(key.as_bytes()).hex());
    assert_eq!(findings[0]["locations"].as_array().unwrap().len(), 3);
    assert!(!ran.stdout.contains(&key) && !site.has_stored(&key));
}

#[test]
fn a_rule_can_name_its_files_its_secret_and_its_severity() {
    let site = Site::new();
    site.write("conf/rules.toml", "\u{feff}[[rule]]\r\nid = 'pin'\r\npattern = '^\\w+ (door|gate) (?<secret>\\d{6})$'\r\nignore_case = true\r\nseverity = 'Medium'\r\nfiles = ['site/**/*.cfg']\r\n");
    site.configure("rules = ['conf/rules.toml']");
    for path in ["tree/site/a.cfg", "tree/site/north/b.CFG", "tree/site/c.txt", "tree/d.cfg"] {
        site.write(path, "# codes\r\nmain DOOR 804517\r\n");
    }
    let finding = site.scan(&["--scanners", "secrets", "tree"]).exits(0).report()["findings"][0].take();
    assert_eq!(column(&finding["locations"], "/path"), ["site/a.cfg", "site/north/b.CFG"]);
    assert_eq!(column(&finding["locations"], "/column"), ["11", "11"]);
    assert_eq!([&finding["severity"], &finding["preview"]], ["medium", "********"]);
    assert!(finding["secret_sha256"].is_null(), "a short secret could be guessed from its plain hash");
}

#[test]
fn a_changed_rule_scans_again_and_a_changed_comment_does_not() {
    let site = Site::new();
    site.write("a.tgz", tgz(&[("notes", "nothing")]));
    let source = |rules: &str| column(&scan_with(&site, rules, "a.tgz").report()["invocations"], "/source").concat();
    assert_eq!(source(SIMPLEST), "ran");
    assert_eq!(source(&format!("# ours\n{SIMPLEST}")), "reused");
    assert_eq!(source(&SIMPLEST.replace("32", "33")), "ran");
}

#[test]
fn a_bad_rule_is_refused_with_its_file_line_and_cause() {
    let site = Site::new();
    site.write("notes", "nothing");
    let too_many: String = (0..1001).map(|number| format!("[[rule]]\nid = 'r{number}'\npattern = 'a'\n")).collect();
    for (rules, expected) in [
        (SIMPLEST.replace("]{", "{"), "line 3: rule `acme-key`: the pattern is not valid at its character 6: unclosed"),
        (SIMPLEST.replace("acme_[a-z0-9]{32}", "a*"), "line 3: rule `acme-key`: the pattern matches empty text"),
        (SIMPLEST.replace("{32}", "{999}{999}"), "line 3: rule `acme-key`: the pattern is too large"),
        (SIMPLEST.replace("'acme_[a-z0-9]{32}'", r#""acme_\w+""#), "line 3: a backslash in double quotes"),
        (SIMPLEST.replace("pattern", "regex"), "line 3: unknown field `regex`"),
        (SIMPLEST.replace("acme-key", "github-pat"), "line 2: `github-pat` is the id of a built-in rule"),
        (SIMPLEST.repeat(2), "line 5: an earlier rule has the id `acme-key`"),
        (format!("{SIMPLEST}severity = 'grave'"), "line 4: rule `acme-key`: the severity must be"),
        (
            format!("{SIMPLEST}examples = [\n'acme_{{{{hex:32}}}}',\n'acme_1']"),
            "line 6: rule `acme-key`: it does not match",
        ),
        (format!("{SIMPLEST}counter_examples = ['acme_{{{{hex:40}}}}']"), "line 4: rule `acme-key`: it matches this"),
        (SIMPLEST.replace("acme-key", &"k".repeat(65)), "line 2: an id is 1 to 64"),
        (SIMPLEST.replace("acme_", &"(a)".repeat(16)), "line 3: rule `acme-key`: the pattern has more than 15"),
        (
            SIMPLEST.replace("acme_", &"a".repeat(4096)),
            "line 2: rule `acme-key`: its pattern or another text is longer",
        ),
        (String::new(), "line 1: it has no rules"),
        (too_many, "line 3002: there are more than 1000 rules"),
        ("#".repeat(2 << 20), "it is larger than 1 MiB"),
    ] {
        let ran = scan_with(&site, &rules, "notes").exits(2);
        assert!(ran.stderr.contains(&format!("rules.toml: {expected}")), "{}", ran.stderr);
    }
}

#[test]
fn check_tells_of_every_problem() {
    let site = Site::new();
    site.write(
        "rules.toml",
        format!("[[rule]]\nid = 'a'\npattern = '('\n{SIMPLEST}[[rule]]\nid = 'b c'\npattern = 'b'"),
    );
    let check = site.run(&["rules", "check", "rules.toml", "missing.toml", "--format", "json"]).exits(2).json();
    assert_eq!(column(&check["problems"], "/line"), ["3", "8", "null"]);
    assert_eq!(check["sound_rules"], 1);
    assert!(site.run(&["rules", "check", "rules.toml"]).exits(2).stdout.ends_with("1 sound rule, 2 problems\n"));
}

#[test]
fn list_shows_built_in_and_own_rules() {
    let site = Site::new();
    site.write("rules.toml", SIMPLEST);
    let listing =
        site.run(&["rules", "list", "--rules", "rules.toml", "rules.toml", "--format", "json"]).exits(0).json();
    let ids = column(&listing["rules"], "/id");
    assert!(ids.contains(&"pgpass-password".to_owned()));
    assert_eq!(ids.iter().filter(|id| *id == "acme-key").count(), 1);
    let text = site.run(&["rules", "list", "rules.toml"]).exits(0).stdout;
    assert_eq!(
        text.lines().last().unwrap().split_whitespace().collect::<Vec<_>>(),
        ["acme-key", "high", "own", "acme-key"]
    );
}

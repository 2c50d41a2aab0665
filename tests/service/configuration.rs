//! What a configuration is refused and warned for, and what `explain-config` says of it.

use serde_json::json;

use super::harness::{drain, run_json};
use crate::support::site::Site;

const REGISTRY: &str = "[[registries]]\nname = 'team'\nurl = 'https://images.test/team'\n";
const BUDGET: &str = "worker.pools.memory_budget_mb = 1024\n";

#[test]
fn a_wrong_configuration_is_refused_with_its_cause_before_anything_is_touched() {
    let with_url = |url: &str| REGISTRY.replace("https://images.test/team", url);
    let cases = [
        ("worker.pools.network = 0", "worker.pools.network = 0, but it must be at least 1"),
        ("worker.max_concurrent = 0", "worker.max_concurrent = 0, but it must be at least 1"),
        ("worker.results.reuse_ttl_secs = 3599", "reuse_ttl_secs = 3599, but it must be at least 3600"),
        ("worker.pools.memory_budget_mb = 767", "(767 MiB budget - 256 MiB reserve) / 512 MiB per run = 0"),
        (&format!("{BUDGET}worker.pools.sandbox = 2"), "sandbox = 2 is more than the memory holds: (1024 MiB budget"),
        ("[worker.pool]", "line 1: unknown key `pool`; did you mean `pools`?"),
        ("max_attempts = 5", "belongs under [worker]"),
        ("[worker]\noffline = true", "belongs at the top"),
        (&format!("{REGISTRY}mode = 'warn'"), "belongs under [security] or [registries.security]"),
        (&format!("{REGISTRY}security.mode = 'warning'"), "line 4: unknown value `warning`; did you mean `warn`?"),
        (&format!("{REGISTRY}security.scanners = ['secret']"), "`team`: unknown scanner `secret`"),
        ("worker.max_attempts = 'three'", "line 1: invalid type"),
        ("roles = []", "roles is empty"),
        (&REGISTRY.repeat(2), "two registries are named `team`"),
        (&with_url("images.test"), "line 3: a url must start with https://"),
        (&with_url("https://images.test/v2/"), "without /v2"),
        (&with_url("https://images"), "a dot or a port"),
        (&with_url("https://me:word@images.test"), "must not hold credentials"),
        ("webhooks = [{ url = 'ftp://hooks.test' }]", "webhook 1: its url must start with"),
    ];
    let site = Site::new();
    for (toml, cause) in cases {
        site.configure(toml);
        for command in [&["serve", "--drain"][..], &["explain-config"]] {
            let refused = site.run(command).exits(2);
            assert!(refused.stderr.contains(cause), "{toml}: {}", refused.stderr);
        }
    }
    site.write("short", "word");
    for toml in ["server.token_file = 'short'", "webhooks = [{ url = 'https://hooks.test', secret_file = 'absent' }]"] {
        site.configure(toml);
        site.run(&["serve", "--drain"]).exits(2);
    }
    assert!(!site.data_dir().exists());
}

#[test]
fn each_warning_is_logged_at_the_start_and_printed_by_explain_config() {
    let rescan = |seconds| format!("{BUDGET}{REGISTRY}security.rescan.interval_secs = {seconds}");
    let site = Site::new();
    for (toml, expected) in [
        (rescan(700_000), Some("604800 is shorter than rescan.interval_secs = 700000 of `team`")),
        (rescan(86_400), Some("604800 is longer than rescan.interval_secs of `team`")),
        (rescan(604_800), None),
        (String::new(), Some("the worker takes half of the memory")),
        ("roles = ['worker']".to_owned(), None),
        (format!("{BUDGET}worker.pools.network = 65"), Some("rate limits")),
        (format!("{BUDGET}worker.pools.network = 64"), None),
    ] {
        site.configure(&toml);
        let (explained, log) = (site.run(&["explain-config"]).exits(0).stdout, drain(&site).stderr);
        let warnings: Vec<_> = explained.lines().filter_map(|line| line.strip_prefix("!! ")).collect();
        assert_eq!(warnings.len(), expected.iter().count(), "{toml}: {warnings:?}");
        assert!(expected.is_none_or(|text| warnings[0].contains(text) && log.contains(warnings[0])), "{toml}: {log}");
    }
}

#[test]
fn explain_config_says_what_is_in_effect_and_why() {
    let site = Site::new();
    let webhook = "webhooks = [{ url = 'https://hooks.test/private-path' }]\n";
    site.configure(&format!("data_dir = 'overridden'\nsecurity.mode = 'warn'\n{BUDGET}{webhook}{REGISTRY}"));
    let explained = run_json(&site, &["explain-config"]).exits(0);
    for (key, value, why) in [
        ("worker.job_timeout_secs", json!(600), "default"),
        ("worker.max_attempts", json!(3), "default"),
        ("worker.idle_poll_secs", json!(2), "default"),
        ("worker.results.reuse_by_content", json!(true), "default"),
        ("server.listen", json!("127.0.0.1:7433"), "default"),
        ("worker.max_concurrent", json!(34), "2 x (16 network + 1 sandbox)"),
        ("worker.pools.sandbox", json!(1), "(1024 MiB budget - 256 MiB reserve) / 512 MiB per run = 1"),
        ("security.mode", json!("warn"), "the configuration file"),
        ("registries[0].security.mode", json!("warn"), "inherited from [security]"),
        ("data_dir", json!(site.data_dir()), "the environment"),
    ] {
        let setting = &explained.json()["settings"][key];
        assert!(setting["value"] == value && setting["why"].as_str().unwrap().contains(why), "{key}: {setting}");
    }
    assert!(!explained.stdout.contains("private-path") && !site.data_dir().exists());
}

#[test]
fn every_key_is_documented_and_the_example_loads() {
    let site = Site::new();
    let page = concat!(include_str!("../../docs/configuration.md"), include_str!("../../docs/policies.md"));
    site.configure(page.split("```toml\n").nth(1).unwrap().split("```").next().unwrap());
    for key in run_json(&site, &["explain-config"]).exits(0).json()["settings"].as_object().unwrap().keys() {
        let is_named = |name: &str| [format!("`{name}`"), format!("`[{name}]`")].iter().any(|it| page.contains(it));
        let parts: Vec<_> = key.split('.').collect();
        let has_own_page = parts.iter().any(|part| ["advisories", "licenses", "keycheck", "network"].contains(part));
        assert!(has_own_page || (0..parts.len()).any(|start| is_named(&parts[start..].join("."))), "{key}");
    }
}

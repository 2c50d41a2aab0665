//! What the packages and the chart hold agrees with the program.

use std::fs;
use std::process::Command;

use super::ROOT;
use crate::service::harness::Service;
use crate::support::postgres::Postgres;
use crate::support::site::{Ran, Site};

#[test]
fn the_installed_configuration_is_valid_with_and_without_its_examples() {
    let (site, text) = (Site::new(), include_str!("../../packaging/system/tidewaiter.toml"));
    let is_an_example = |rest: &&str| rest.starts_with(|first: char| first != ' ');
    let lines = text.lines().map(|line| line.strip_prefix('#').filter(is_an_example).unwrap_or(line));
    for (text, has_examples) in [(text.to_owned(), false), (lines.collect::<Vec<_>>().join("\n"), true)] {
        site.configure(&text);
        assert_eq!(site.run(&["explain-config"]).exits(0).stdout.contains("registry.example.com"), has_examples);
    }
}

#[test]
fn alerts_and_the_autoscaler_name_only_metrics_that_exist() {
    let (site, postgres) = (Site::new(), Postgres::start());
    site.run(&["advisories", "import", &format!("{ROOT}/docs/sample/advisories")]).exits(0);
    let service = Service::start_with(&site, &["--database-url", &postgres.url()]);
    let metrics = service.get("/metrics").has_status(200).text;
    for file in ["prometheus/alerts.yml", "prometheus/adapter.yml", "helm/tidewaiter-worker/templates/autoscaler.yaml"]
    {
        let text = fs::read_to_string(format!("{ROOT}/packaging/{file}")).unwrap();
        let words = text.split(|character: char| !character.is_ascii_lowercase() && character != '_');
        let named: Vec<_> = words.filter(|word| word.starts_with("tidewaiter_")).collect();
        assert!(named.len() >= 2, "{file}");
        named.iter().for_each(|name| assert!(metrics.contains(&format!("# TYPE {name} gauge")), "{name}"));
    }
}

#[test]
fn every_command_has_a_man_page_and_completes() {
    let site = Site::new();
    site.run(&["man-pages", "man"]).exits(0);
    let (help, script) = (site.run(&["--help"]).exits(0).stdout, site.run(&["completions", "bash"]).exits(0).stdout);
    let listing = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<_> = listing.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    assert!(commands.contains(&"scan"));
    for command in commands.into_iter().filter(|command| !["", "help"].contains(command)) {
        assert!(site.path(format!("man/tidewaiter-{command}.1")).exists(), "{command}");
        assert!(script.contains(&format!("tidewaiter,{command})")), "{command}");
    }
    Ran::of(Command::new("bash").arg("-n").arg(site.write("script", script))).exits(0);
}

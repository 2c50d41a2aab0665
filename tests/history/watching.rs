use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::Value;

use super::{built_on, leak, plain};
use crate::support::registry::Registry;
use crate::support::site::Site;

#[test]
fn only_new_and_moved_tags_are_queued() {
    let (site, registry) = (Site::new(), Registry::start());
    site.configure(&format!("[[watch]]\nrepository = \"{}/shop/app\"\ntags = [\"v*\"]\n", registry.host));
    let why = |tag| site.run(&["why", "--format", "json", &format!("{}/shop/app:{tag}", registry.host)]);
    let job_of = |tag, code| -> Value { why(tag).exits(code).report()["job"].take() };
    for tag in ["v1", "v2", "nightly"] {
        registry.stock(&format!("shop/app:{tag}"), &built_on(1, &[plain(tag)]));
    }
    site.run(&["serve", "--drain"]).exits(0);
    let (first, second) = (job_of("v1", 0), job_of("v2", 0));
    why("nightly").exits(2);

    registry.stock("shop/app:v2", &built_on(2, &[leak(1)]));
    registry.stock("shop/app:v3", &built_on(3, &[plain("v3")]));
    site.run(&["serve", "--drain"]).exits(0);
    assert!(job_of("v1", 0) == first && job_of("v2", 1) != second && job_of("v3", 0).is_number());
}

#[test]
fn a_running_service_keeps_looking_at_a_layout_that_is_not_there_at_first() {
    let site = Site::new();
    site.configure("[[watch]]\nrepository = \"oci:app\"\ninterval_secs = 1\n");
    let mut service = site.command(&["serve", "--roles", "worker"]).stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(service.stderr.take().unwrap()).lines().map(Result::unwrap).take(30);
    let has_missed_it = log.any(|line| line.contains("cannot look for new tags"));
    built_on(1, &[leak(1)]).write(&site, "app");
    let has_found_it = log.any(|line| line.contains("queued new"));
    let verdict = site.run(&["wait", "--timeout", "60", "oci:app:latest"]);
    service.kill().and_then(|()| service.wait()).unwrap();
    assert!(has_missed_it && has_found_it);
    verdict.exits(1);
}

#[test]
fn a_wrong_watch_or_hub_is_refused_before_anything_is_made() {
    for (table, cause) in [
        ("[[watch]]\nrepository = \"shop/app:v1\"", "repository alone"),
        ("[[watch]]\nrepository = \"shop/App\"", "lower-case"),
        ("[[watch]]\nrepository = \"app\"\ninterval_secs = 0", "interval_secs"),
        ("[[watch]]\nrepository = \"app\"\ntags = []", "tags is empty"),
        ("[docker_hub]\nurl = \"http://hub.invalid\"", "https://"),
        ("[docker_hub]\nregistry = \"https://hub.invalid\"", "host name"),
        ("[docker_hub]\nregistry = \"localhost:5000\"", "set docker_hub.url too"),
    ] {
        let site = Site::new();
        site.configure(table);
        let ran = site.run(&["serve", "--drain", "--offline"]).exits(2);
        assert!(ran.stderr.contains(cause) && !site.data_dir().exists(), "{table}: {}", ran.stderr);
    }
}

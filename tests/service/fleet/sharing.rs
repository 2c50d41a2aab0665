//! Who runs which job, and whose results they reuse.

use axum::Json;
use serde_json::{Value, json};

use super::{Fleet, invocations_of};
use crate::service::harness::{clean, leaky, status, wait_until};
use crate::support::fakes::github_token;
use crate::support::mock::{Mock, Request};
use crate::support::packages::{PackageRegistries, Version};
use crate::support::site::column;

#[test]
fn the_home_box_and_its_workers_reuse_each_others_results() {
    let fleet = Fleet::new("");
    let (home, layers) = (fleet.serve("console,worker"), [1, 2, 3].map(leaky));
    let image = |tag, height| fleet.shelf.put(tag, &layers[..height]);
    fleet.scan(&image("alone", 1));
    wait_until(|| fleet.postgres.query("SELECT count(*) > 0 FROM verdicts") == ["t"]);
    for (tag, height) in [("first", 2), ("second", 3)] {
        let worker = fleet.worker();
        fleet.wait_for_workers(1);
        assert_eq!(fleet.scan(&image(tag, height))["findings"].as_array().unwrap().len(), height);
        assert!(worker.invocations("ran") > 0 && worker.invocations("reused") > 0);
        assert!(!worker.site.has_stored(&github_token(height as u64)));
        worker.process.stop();
        fleet.wait_for_workers(0);
    }
    fleet.scan(&image("alone-again", 3));
    assert_eq!(layers.map(|layer| fleet.shelf.downloads(&layer)), [1, 1, 1]);
    fleet.assert_sound(home);
}

#[test]
fn a_worker_with_another_identity_key_says_so_and_shares_nothing() {
    let fleet = Fleet::new("");
    let (home, layer) = (fleet.serve("console,worker"), [leaky(1)]);
    fleet.scan(&fleet.shelf.put("at-home", &layer));
    wait_until(|| fleet.postgres.query("SELECT count(*) > 0 FROM verdicts") == ["t"]);
    let worker = fleet.worker_with(|_, command| _ = command.env("TIDEWAITER_IDENTITY_KEY", "a key of its very own"));
    fleet.wait_for_workers(1);
    let report = fleet.scan(&fleet.shelf.put("away", &layer));
    assert!(column(&report["invocations"], "/source").iter().all(|source| source == "ran"), "{report}");
    assert_eq!(status(&fleet.site)["fleet"][0]["differs_in"], json!(["identity key"]));
    for text in [fleet.site.run(&["status"]).stdout, worker.process.log()] {
        assert!(text.contains("TIDEWAITER_IDENTITY_KEY"), "{text}");
    }
    fleet.assert_sound(home);
}

#[test]
fn what_no_worker_can_run_stays_at_home_and_holds_up_nothing_behind_it() {
    let fleet = Fleet::new("");
    let console = fleet.serve("console");
    let rule = "[[rule]]\nid = 'acme-key'\npattern = 'acme_[a-z0-9]{32}'\n";
    let worker = fleet.worker_with(|site, command| _ = command.arg("--rules").arg(site.write("rules.toml", rule)));
    fleet.wait_for_workers(1);
    let file = fleet.site.write("app.tgz", leaky(1)).display().to_string();
    let (for_secrets, for_malware) = (fleet.shelf.put("secrets", &[leaky(2)]), fleet.shelf.put("malware", &[clean(3)]));
    fleet.submit(std::slice::from_ref(&for_secrets));
    fleet.site.run(&["submit", "--scanners", "malware", &file, &for_malware]).exits(0);
    wait_until(|| status(&fleet.site)["open_jobs"] == 2);
    assert_eq!(status(&fleet.site)["fleet"][0]["differs_in"], json!(["scanner secrets"]));

    let (away, home) = (worker.invocations("ran"), fleet.serve("worker"));
    assert_eq!(fleet.states(&[for_secrets, file]), ["denied", "allowed"]);
    assert!(worker.invocations("ran") == away && invocations_of(&home, "ran") > 0);
    console.stop();
    fleet.assert_sound(home);
}

#[test]
fn a_worker_without_a_configured_tool_takes_only_the_jobs_that_do_not_need_it() {
    let fleet = Fleet::new("scanners.absent = { command = 'not-installed-here', format = 'sarif' }");
    let (_home, worker) = (fleet.serve("console"), fleet.worker());
    let (with_it, without_it) = (fleet.shelf.put("with", &[clean(1)]), fleet.shelf.put("without", &[leaky(2)]));
    fleet.submit(&[with_it]);
    fleet.site.run(&["submit", "--scanners", "secrets", &without_it]).exits(0);
    wait_until(|| status(&fleet.site)["verdicts"]["denied"] == 1);
    assert_eq!((&status(&fleet.site)["open_jobs"], fleet.shelf.downloads(&clean(1))), (&json!(1), 0));
    assert!(worker.process.log().contains("there is no program `not-installed-here`"));
}

#[test]
fn a_worker_asks_a_service_about_packages_that_another_has_found() {
    let bundled = ("node_modules/demo/package.json", r#"{"name": "demo", "version": "1.0.0"}"#);
    let release = Version::npm("cart", "1.0.0", &[bundled]);
    let registries = PackageRegistries::start([release]);
    let osv = Mock::start(|request| {
        let asked: Value = serde_json::from_slice(&request.body).unwrap();
        Json(json!({ "results": vec![json!({}); asked["queries"].as_array().unwrap().len()] }))
    });
    let settings = format!("network.osv.url = '{}'\nsecurity.scanners = ['osv']", osv.url());
    let fleet = Fleet::new(&format!("{settings}\n{}", registries.configuration()));
    let home = fleet.serve("console");
    for is_first in [true, false] {
        let worker = fleet.worker();
        let report = fleet.scan("npm:cart@1.0.0");
        assert_eq!((&report["verdict"]["state"], worker.invocations("reused") == 0), (&json!("allowed"), is_first));
        worker.process.stop();
    }
    let mentions_demo = |request: &Request| String::from_utf8_lossy(&request.body).contains("\"demo\"");
    assert_eq!(Vec::from_iter(osv.requests().iter().map(mentions_demo)), [true, true]);
    assert_eq!(registries.downloads(), 1, "the second worker is told what the archive is");
    fleet.assert_sound(home);
}

#[test]
fn a_cancelled_job_frees_its_workers_place() {
    let fleet = Fleet::new("worker.max_concurrent = 1");
    let (home, _worker, layer) = (fleet.serve("console"), fleet.worker(), clean(1));
    let targets = [fleet.shelf.put("stuck", std::slice::from_ref(&layer)), fleet.shelf.put("next", &[leaky(2)])];
    fleet.shelf.stall(&layer);
    fleet.submit(&targets);
    fleet.shelf.wait_for_download(&layer);
    wait_until(|| status(&fleet.site)["fleet"][0]["running"] == 1);
    assert_eq!(fleet.postgres.query("SELECT count(*) FROM fleet_jobs"), ["1"]);
    fleet.site.run(&["cancel", &targets[0]]).exits(0);
    assert_eq!(fleet.states(&targets[1..]), ["denied"]);
    fleet.assert_sound(home);
}

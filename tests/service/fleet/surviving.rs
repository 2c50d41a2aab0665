//! Workers, the home box and PostgreSQL all fail, and the reports are those of one undisturbed box.

use nix::sys::signal::{Signal, kill};
use serde_json::{Value, json};

use super::{Fleet, invocations_of, with};
use crate::service::harness::{clean, leaky, run_json, status, wait_until};
use crate::support::site::Site;

/// All that does not depend on who came first, and when.
fn substance(reports: &Value) -> Vec<Value> {
    let invocation = |it: &Value| json!([it["scanner"], it["input"], it["outcome"]]);
    let report = |it: &Value| {
        let invocations = Vec::from_iter(it["invocations"].as_array().unwrap().iter().map(invocation));
        json!([it["target"], it["digest"], it["verdict"], it["findings"], it["gaps"], invocations])
    };
    reports.as_array().unwrap().iter().map(report).collect()
}

fn runs(site: &Site) -> u64 {
    run_json(site, &["cache", "stats"]).exits(0).json()["runs"].as_u64().unwrap()
}

#[test]
fn three_workers_drain_a_backlog_though_one_is_killed_one_is_frozen_and_postgresql_restarts() {
    let mut fleet = Fleet::new("worker.max_concurrent = 1\nworker.fleet_lease_secs = 4");
    let (base, own, last) = (leaky(0), |number| leaky(100 + number), |number| clean(200 + number));
    let image = |number: u64| fleet.shelf.put(&number.to_string(), &[base.clone(), own(number), last(number)]);
    let targets = Vec::from_iter((0..13).map(image));
    let (backlog, latecomer) = targets.split_at(12);
    let home = fleet.serve("console");
    let [killed, frozen, steady] = [(); 3].map(|()| fleet.worker());
    fleet.wait_for_workers(3);

    // Each worker ends up with one job, of which it has recorded all but the last layer.
    (0..3).for_each(|number| fleet.shelf.stall(&last(number)));
    fleet.submit(backlog);
    let recorded = [base.clone(), own(0), own(1), own(2)];
    recorded.iter().chain(&[0, 1, 2].map(last)).for_each(|blob| fleet.shelf.wait_for_download(blob));
    wait_until(|| fleet.postgres.query("SELECT count(*) FROM fleet_claims") == ["3"]);
    drop(killed);
    // In this order, since PostgreSQL would wait a minute for a client that froze while it was connecting.
    fleet.postgres.stop();
    kill(frozen.process.pid(), Signal::SIGSTOP).unwrap();
    fleet.postgres.restart();
    (0..3).for_each(|number| fleet.shelf.release(&last(number)));
    assert_eq!(fleet.states(backlog), ["denied"; 12]);

    kill(frozen.process.pid(), Signal::SIGCONT).unwrap();
    steady.process.stop();
    fleet.submit(latecomer);
    let reports = fleet.reports(&targets);
    assert_eq!(recorded.map(|blob| fleet.shelf.downloads(&blob)), [1; 4]);
    assert_eq!(invocations_of(&home, "ran"), 0);
    fleet.assert_sound(home);

    let one_box = Site::new();
    one_box.configure(&fleet.toml);
    one_box.run(&with(&["submit"], &targets)).exits(0);
    one_box.run(&["serve", "--drain"]).exits(0);
    assert_eq!(substance(&reports), substance(&run_json(&one_box, &with(&["why"], &targets)).json()["reports"]));
    assert_eq!(runs(&fleet.site), runs(&one_box));
}

#[test]
fn workers_go_on_while_the_home_box_is_dead() {
    let fleet = Fleet::new("");
    let (home, _worker, layer) = (fleet.serve("console,worker"), fleet.worker(), leaky(1));
    let targets = [fleet.shelf.put("app", std::slice::from_ref(&layer))];
    fleet.wait_for_workers(1);
    fleet.shelf.stall(&layer);
    fleet.submit(&targets);
    fleet.shelf.wait_for_download(&layer);
    drop(home);
    fleet.shelf.release(&layer);
    wait_until(|| fleet.postgres.query("SELECT is_open FROM fleet_jobs") == ["f"]);
    let home = fleet.serve("console,worker");
    assert_eq!((fleet.states(&targets), fleet.shelf.downloads(&layer)), (vec!["denied".to_owned()], 1));
    fleet.assert_sound(home);
}

#[test]
fn while_postgresql_stays_down_the_home_box_does_all_the_work() {
    let mut fleet = Fleet::new("worker.fleet_lease_secs = 3");
    let (home, worker, layer) = (fleet.serve("console,worker"), fleet.worker(), leaky(1));
    let targets = [fleet.shelf.put("out", std::slice::from_ref(&layer)), fleet.shelf.put("later", &[clean(2)])];
    fleet.wait_for_workers(1);
    fleet.shelf.stall(&layer);
    fleet.submit(&targets[..1]);
    fleet.shelf.wait_for_download(&layer);
    fleet.postgres.stop();
    fleet.shelf.release(&layer);
    fleet.submit(&targets[1..]);
    assert_eq!(fleet.states(&targets), ["denied", "allowed"]);
    wait_until(|| worker.process.get("/healthz").status == 503);

    fleet.postgres.restart();
    wait_until(|| worker.process.get("/healthz").status == 200);
    fleet.wait_for_workers(1);
    let at_home = invocations_of(&home, "ran");
    fleet.scan(&fleet.shelf.put("afterwards", &[clean(3)]));
    assert_eq!(invocations_of(&home, "ran"), at_home);
    fleet.assert_sound(home);
}

#[test]
fn a_worker_that_is_stopped_hands_its_jobs_back_at_once() {
    let fleet = Fleet::new("worker.fleet_lease_secs = 86400");
    let (home, worker, layer) = (fleet.serve("console,worker"), fleet.worker(), leaky(1));
    let targets = [fleet.shelf.put("app", std::slice::from_ref(&layer))];
    fleet.wait_for_workers(1);
    fleet.shelf.stall(&layer);
    fleet.submit(&targets);
    fleet.shelf.wait_for_download(&layer);
    worker.process.stop();
    fleet.shelf.release(&layer);
    assert_eq!(fleet.states(&targets), ["denied"]);
    fleet.wait_for_workers(0);
    fleet.assert_sound(home);
}

#[test]
fn a_drain_uses_the_fleet_and_ends_when_that_is_done() {
    let fleet = Fleet::new("");
    let worker = fleet.worker();
    let targets = [1, 2, 3].map(|number| fleet.shelf.put(&number.to_string(), &[leaky(number)]));
    wait_until(|| fleet.postgres.query("SELECT count(*) FROM fleet_workers WHERE places > 0") == ["1"]);
    fleet.submit(&targets[1..]);
    fleet.postgres.query(&format!("INSERT INTO intake (target) VALUES ('{}')", targets[0]));
    fleet.site.run(&["serve", "--drain", "--database-url", &fleet.postgres.url()]).exits(0);
    assert_eq!(status(&fleet.site)["verdicts"]["denied"], 3);
    assert!(worker.invocations("ran") > 0);
}

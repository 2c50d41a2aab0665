//! What a release has stored opens whole in every later one.
//!
//! `formats/N` keeps a backup in format N with every table filled, and what the program said about it then. Those
//! files never change. For a new format, run these tests once with `KEEP_FORMAT=1`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tidewaiter::experiment::Design;
use tidewaiter::ledger::Keep;
use tidewaiter::model::{Lane, Moment};
use tidewaiter::queue::Ending;
use tidewaiter::store::FORMAT_VERSION;

use super::ROOT;
use crate::experiment::lab::{Lab, image, open, run};
use crate::service::harness::{Service, Shelf, clean, leaky, run_json, status, wait_until};
use crate::support::images::Image;
use crate::support::mock::Mock;
use crate::support::packages::{PackageRegistries, Version};
use crate::support::postgres::Postgres;
use crate::support::site::{Site, column};

const BACKUP: &str = "data.backup";
const RECORD: &str = "record.json";
const A_CENTURY: u64 = 100 * 365 * 86_400;

#[derive(Serialize, Deserialize)]
struct Record {
    rows: BTreeMap<String, u64>,
    /// By the command's arguments.
    answers: BTreeMap<String, Value>,
}

fn folder_of(format: u32) -> PathBuf {
    Path::new(ROOT).join(format!("tests/appliance/formats/{format}"))
}

fn rows(site: &Site) -> BTreeMap<String, u64> {
    serde_json::from_value(run_json(site, &["cache", "verify"]).exits(0).json()["tables"].take()).unwrap()
}

fn answer(site: &Site, command: &str) -> Value {
    run_json(site, &Vec::from_iter(command.split(' '))).json()
}

/// A later release may add fields.
fn assert_holds(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (_, Value::Object(then)) => {
            then.iter().for_each(|(key, then)| assert_holds(&now[key], then, &format!("{place}/{key}")));
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| assert_holds(now, then, place));
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

fn assert_opens_whole(folder: &Path) {
    let (site, record) = (Site::new(), fs::read(folder.join(RECORD)).unwrap());
    let record: Record = serde_json::from_slice(&record).unwrap();
    site.run(&["restore", folder.join(BACKUP).to_str().unwrap()]).exits(0);
    assert_eq!(rows(&site), record.rows);
    record.answers.iter().for_each(|(command, then)| assert_holds(&answer(&site, command), then, command));
    // Its advisories still match, and it still takes new work.
    let report = site.scan(&["--offline", &format!("{ROOT}/docs/sample/shop.tar.gz")]).exits(1).report();
    assert!(report["verdict"]["reasons"].to_string().contains("KNOWN_MALICIOUS"), "{report}");
    site.run(&["cache", "verify"]).exits(0);
}

/// Leaves verdicts of every kind, history, a waiver and a killed service. Gives the targets.
fn scan_and_serve(site: &Site) -> Vec<String> {
    let (postgres, shelf, anyone) = (Postgres::start(), Shelf::start(), Mock::start(|_| StatusCode::OK));
    let packages = PackageRegistries::start([Version::npm("cart", "1.0.0", &[]).at(Moment::now())]);
    let (service, key) = (anyone.url(), site.write("identity.key", "the key of a test"));
    let configuration = format!(
        "identity_key_file = {key:?}\nsecurity.min_age_secs = {A_CENTURY}\n\
         keycheck = {{ paths = ['own'], stand_in = '{service}' }}\n{}{}",
        shelf.toml(),
        packages.configuration()
    );
    site.configure(&configuration);
    site.run(&["advisories", "import", &format!("{ROOT}/docs/sample/advisories")]).exits(0);
    let write = |name: &str, bytes: &[u8]| site.write(name, bytes).display().to_string();
    let targets = vec![
        write("shop.tar.gz", include_bytes!("../../docs/sample/shop.tar.gz")),
        write("requirements.txt", b"cart==1.0\n"),
        shelf.put("v1", &[clean(1), leaky(1)]),
        "npm:cart@1.0.0".to_owned(),
        write("own/app.tgz", b""),
    ];
    let reports = site.scan(&Vec::from_iter(targets[..4].iter().map(String::as_str))).exits(1).json()["reports"].take();
    let scan_new_version = |version| {
        write("own/app.tgz", &leaky(version));
        site.scan(&["own/app.tgz", "--scanners", "keycheck"]).exits(1);
    };
    (2..4).for_each(scan_new_version);
    let finding = reports[2]["findings"][0]["id"].as_str().unwrap();
    site.run(&["waive", finding, "--reason", "revoked", "--expires", "2126-01-01", "--by", "tester"]).exits(0);

    let (worker, database) = (Site::new(), postgres.url());
    worker.configure(&configuration);
    Image::new(&[clean(2)]).write(site, "watched");
    site.configure(&format!("{configuration}[[watch]]\nrepository = 'oci:watched'\n[[webhooks]]\nurl = '{service}'"));
    let home = Service::start_with(site, &["--database-url", &database]);
    wait_until(|| postgres.query("SELECT count(*) FROM fleet_home") == ["1"]);
    let _worker = Service::of(&mut worker.command(&["worker", "--listen", "127.0.0.1:0", "--database-url", &database]));
    postgres.query(&format!("INSERT INTO intake (target) VALUES ('{}')", shelf.put("v2", &[clean(3)])));
    wait_until(|| postgres.query("SELECT count(job) FROM intake") == ["1"]);
    wait_until(|| status(site)["fleet"][0].is_object() && site.run(&["why", "oci:watched:latest"]).code == 0);
    wait_until(|| column(&status(site)["lanes"], "/open").iter().all(|open| open == "0"));
    drop(home);

    let results_alone = Keep { unused_results: Duration::from_secs(A_CENTURY / 2), ..Keep::NOTHING };
    run(open(site, "").prune(results_alone, Moment::now())).unwrap();
    scan_new_version(4);
    targets
}

/// Leaves an experiment that scans, and a job in each state that is open.
fn experiment_halfway(site: Site) -> Site {
    let mut lab = Lab::at(site, &["a b held"]);
    let design = Design { name: "halfway".into(), ..lab.experiment().design };
    lab.settings.get_mut().design = design.clone();
    lab.id = run(lab.ledger.start_experiment("lab.toml".into(), design, "tester".into(), lab.now())).unwrap();
    let lab = lab.approved();
    lab.submit(image("held", 1), Lane::Backfill);
    lab.resolve(|_| 5);
    lab.step(0).unwrap();
    lab.decide(&lab.lease(1)[0]);
    lab.step(0).unwrap();
    (1..=3).for_each(|version| drop(lab.submit(image("other", version), Lane::FirstSeen)));
    let reason = "it answered 502".to_owned();
    lab.finish(&lab.lease(2)[0], Ending::Deferred { until: Moment(u64::MAX), reason, while_resolving: true });
    lab.site
}

#[test]
fn a_store_with_every_table_filled_comes_back_whole() {
    let site = Site::new();
    let targets = scan_and_serve(&site);
    let site = Lab::at(experiment_halfway(site), &["c d"]).approved().site;
    site.configure("");
    fs::remove_file(site.data_dir().join("webhook.key")).unwrap();

    let others =
        ["waive --history", "experiment log --name halfway", "experiment report --name halfway", "experiment log"];
    let commands = targets.iter().map(|target| format!("why {target}")).chain(others.map(str::to_owned));
    let answers = commands.map(|command| (command.clone(), answer(&site, &command))).collect();
    let record = Record { rows: rows(&site), answers };
    assert_eq!(Vec::from_iter(record.rows.iter().filter(|(_, rows)| **rows == 0)), []);
    let folder = if std::env::var_os("KEEP_FORMAT").is_some() { folder_of(FORMAT_VERSION) } else { site.path("kept") };
    fs::create_dir(&folder).expect("a format is kept once");
    fs::write(folder.join(RECORD), serde_json::to_vec(&record).unwrap()).unwrap();
    site.run(&["backup", folder.join(BACKUP).to_str().unwrap()]).exits(0);
    assert_opens_whole(&folder);
}

#[test]
fn every_format_so_far_opens_whole() {
    (1..=FORMAT_VERSION).for_each(|format| assert_opens_whole(&folder_of(format)));
}

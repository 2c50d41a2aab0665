//! The catalogue follows every way in which a verdict can change, and `cache verify` sees when it does not.

use std::time::Duration;

use serde_json::json;
use tidewaiter::host::DataDir;
use tidewaiter::ledger::activity;
use tidewaiter::model::{Lane, Moment, Spread};
use tidewaiter::store::tables::SPREADS;
use tidewaiter::store::{Reader, Span, Store};

use super::shop::{Shop, id_of, import_flaw, leak, listed};
use crate::service::harness::{Desk, Service, drain, wait_until};
use crate::support::site::{Site, column};

#[test]
fn waivers_and_advisories_change_the_lists_of_a_running_service() {
    let shop = Shop::scanned();
    let service = Service::console(&shop.site);
    let counts = |key: &str| column(&listed(&service, "artifacts?registry=shelf&sort=name"), key);
    assert_eq!(counts("/findings/high"), ["0", "2", "2"]);

    let token = id_of(&service, "findings?q=github");
    shop.site.run(&["waive", &token, "--reason", "revoked", "--expires", "1d", "--target", "*:v3"]).exits(0);
    assert_eq!([counts("/findings/high"), counts("/findings/waived")], [["0", "2", "1"], ["0", "0", "1"]]);
    assert_eq!(listed(&service, "findings?q=github")[0]["waived_in"], 1);

    import_flaw(&shop.site, "0.5", "2030-02-02");
    assert_eq!(counts("/verdict/state"), ["allowed", "denied", "warned"]);
    assert_eq!(listed(&service, "findings?q=demo"), json!([]));
    shop.site.run(&["cache", "prune", "--all"]).exits(0);
    shop.site.run(&["cache", "verify"]).exits(0);
}

#[test]
fn a_waiver_that_changes_no_verdict_still_changes_the_counts() {
    let site = Site::new();
    site.write("keys.env", leak(1) + &leak(2) + &leak(3));
    let ids = column(&site.scan(&["keys.env"]).report()["findings"], "/id");
    for id in &ids[..2] {
        site.run(&["waive", id, "--reason", "revoked", "--expires", "1d"]).exits(0);
    }
    assert_eq!(listed(&Service::console(&site), "artifacts")[0]["findings"]["waived"], 2);
}

#[test]
fn whatever_files_come_to_hold_the_index_agrees_with_the_reports() {
    let (site, mut random) = (Site::new(), fastrand::Rng::with_seed(9));
    let (service, names) = (Service::console(&site), ["a.env", "b.env", "c.env"]);
    for _ in 0..6 {
        for name in names {
            site.write(name, (0..random.u64(0..4)).map(|_| leak(random.u64(0..5))).collect::<String>() + "\n");
        }
        let reports = site.scan(&names).json()["reports"].take();
        let mut reported: Vec<_> =
            reports.as_array().unwrap().iter().flat_map(|it| column(&it["findings"], "/id")).collect();
        let findings = listed(&service, "findings");
        let counted = column(&findings, "/id").into_iter().zip(column(&findings, "/artifacts"));
        let mut indexed: Vec<_> = counted.flat_map(|(id, artifacts)| vec![id; artifacts.parse().unwrap()]).collect();
        reported.sort();
        indexed.sort();
        assert_eq!(indexed, reported);
        site.run(&["cache", "verify"]).exits(0);
    }
}

#[test]
fn a_scan_leaves_its_findings_for_the_console_to_index() {
    let site = Site::new();
    let names: Vec<_> = (0..40).map(|number| format!("{number}.env")).collect();
    names.iter().for_each(|name| drop(site.write(name, leak(1))));
    site.scan(&names.iter().map(String::as_str).collect::<Vec<_>>()).exits(1);
    assert_eq!(Store::open(&DataDir::at(site.data_dir())).unwrap().read().unwrap().count(SPREADS).unwrap(), 0);
    site.run(&["cache", "verify"]).exits(0);
    assert_eq!(listed(&Service::console(&site), "findings")[0]["artifacts"], 40);
    site.run(&["cache", "verify"]).exits(0);
}

#[test]
fn a_waiver_runs_out_in_a_console_that_has_no_worker() {
    let site = Site::new();
    site.write("keys.env", leak(1));
    let id = column(&site.scan(&["keys.env"]).report()["findings"], "/id").remove(0);
    let soon = Moment::now() + Duration::from_secs(3);
    site.run(&["waive", &id, "--reason", "revoked", "--expires", &soon.to_string()]).exits(0);
    let service = Service::console(&site);
    let report = format!("/api/v1/artifacts/{}", id_of(&service, "artifacts"));
    wait_until(|| service.get(&report).json()["verdict"]["state"] == "denied");
    wait_until(|| listed(&service, "artifacts")[0]["verdict"]["state"] == "denied");
}

#[tokio::test]
async fn a_wrong_count_is_found() {
    let site = Site::new();
    site.write("keys.env", leak(1));
    site.run(&["submit", "keys.env"]).exits(0);
    drain(&site);
    let store = Store::open(&DataDir::at(site.data_dir())).unwrap();
    let spread = store.read().unwrap().first(SPREADS, &Span::all()).unwrap().unwrap();
    store.write(move |data| data.put(SPREADS, &spread.id.clone(), &Spread { waived_in: 1, ..spread })).await.unwrap();
    assert!(site.run(&["cache", "verify"]).exits(1).stdout.contains("counted wrongly"));
}

#[test]
fn activity_is_counted_in_its_own_period_however_long_the_pause_before() {
    let (desk, day) = (Desk::new(""), Duration::from_hours(24));
    for (pause_in_days, verdicts) in [(0, 1), (1, 1), (1, 1), (50, 2), (2, 3)] {
        desk.pass(pause_in_days * day.as_secs());
        for _ in 0..verdicts {
            desk.submit("host.test/app", Lane::FirstSeen);
            desk.decide(&desk.lease(1)[0]);
        }
    }
    let series = activity::series(&desk.ledger.read().unwrap(), day, 30, desk.now()).unwrap();
    assert_eq!(series.iter().map(|step| step.verdicts).filter(|count| *count > 0).collect::<Vec<_>>(), [2, 3]);
}

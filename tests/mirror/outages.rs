//! PostgreSQL goes away, or the service does.

use tidewaiter::host::DataDir;
use tidewaiter::store::outbox::{self, LINK, MOST_OUTBOX_BYTES};
use tidewaiter::store::{Reader, Store, Table};

use super::{is_up_to_date, mirrored_site, scan_another};
use crate::service::harness::{Service, clean, drain, status, wait_until};
use crate::support::mirror::assert_mirrored;
use crate::support::postgres::Postgres;
use crate::support::site::Site;

fn submit(site: &Site, numbers: std::ops::Range<u64>) {
    let paths: Vec<_> = numbers.map(|number| site.write(format!("{number}.tgz"), clean(number))).collect();
    site.write("list", paths.iter().map(|path| path.to_str().unwrap()).collect::<Vec<_>>().join("\n"));
    site.run(&["submit", "--from", "list"]).exits(0);
}

fn gauge(service: &Service, name: &str) -> f64 {
    let (page, prefix) = (service.get("/metrics").text, format!("tidewaiter_scan_mirror_{name} "));
    page.lines().find_map(|line| line.strip_prefix(&prefix)).unwrap().parse().unwrap()
}

#[test]
fn scans_go_on_while_postgresql_is_down_and_the_lag_shows() {
    let mut postgres = Postgres::start();
    let site = mirrored_site(&postgres);
    let service = Service::start(&site);
    wait_until(|| is_up_to_date(&site));
    postgres.stop();

    assert!(scan_another(&site, 0).exits(0).stderr.contains("cannot reach it"));
    submit(&site, 1..4);
    wait_until(|| status(&site)["verdicts"]["allowed"] == 4);
    assert!(["pending_commits", "lag_seconds", "failing"].iter().all(|name| gauge(&service, name) > 0.0));
    let text = site.run(&["status"]).stdout;
    assert!(text.contains(" behind (") && text.contains("cannot reach it"), "{text}");

    postgres.restart();
    wait_until(|| is_up_to_date(&site));
    assert_eq!(postgres.query("SELECT count(*) FROM verdicts"), ["4"]);
    assert_eq!(gauge(&service, "failing"), 0.0);
    service.stop();
    assert_mirrored(&site, &postgres);
}

#[test]
fn a_repeated_scan_commits_no_row_that_it_only_reuses() {
    let postgres = Postgres::start();
    let site = mirrored_site(&postgres);
    scan_another(&site, 1).exits(0);
    site.configure("");
    scan_another(&site, 1).exits(0);
    // The reservation, the lease and the fold. The first two usually share a commit.
    assert!(status(&site)["mirror"]["pending_commits"].as_u64().unwrap() <= 3);
}

#[test]
fn kills_and_crashes_in_mid_drain_lose_nothing() {
    let mut postgres = Postgres::start();
    let site = mirrored_site(&postgres);
    for round in 0..6 {
        submit(&site, round * 10..round * 10 + 10);
        let service = Service::start(&site);
        wait_until(|| status(&site)["open_jobs"].as_u64().unwrap() <= 10 - round);
        if round % 3 == 0 {
            postgres.restart();
        }
        drop(service);
    }
    drain(&site);
    assert_eq!(postgres.query("SELECT count(*) FROM verdicts"), ["60"]);
    assert_mirrored(&site, &postgres);
}

#[tokio::test]
async fn a_delivery_whose_answer_was_lost_is_recognised() {
    let postgres = Postgres::start();
    let site = mirrored_site(&postgres);
    scan_another(&site, 1).exits(0);
    let store = Store::open(&DataDir::at(site.data_dir())).unwrap();
    let earlier = store.read().unwrap().require(LINK, &()).unwrap().delivered;
    scan_another(&site, 2).exits(0);
    let unacknowledge = move |link: &mut outbox::Link| {
        link.offered = std::mem::replace(&mut link.delivered, earlier).map(|(stamp, _)| (stamp, 0));
    };
    store.write(move |data| data.change_link(unacknowledge)).await.unwrap();
    scan_another(&site, 3).exits(0);
    assert_mirrored(&site, &postgres);
}

#[tokio::test]
async fn the_outbox_is_bounded_and_a_table_that_the_relay_does_not_know_is_mirrored() {
    const NOTES: Table<String, u64> = Table::new("notes");
    const KEY_BYTES: u64 = 1 << 20;
    let postgres = Postgres::start();
    let site = mirrored_site(&postgres);
    scan_another(&site, 1).exits(0);
    let store = Store::open(&DataDir::at(site.data_dir())).unwrap();
    store.write(|data| data.put(NOTES, &"early".to_owned(), &1)).await.unwrap();
    let (_, since) = outbox::waiting(&store.read().unwrap()).unwrap().unwrap();
    for _ in 0..MOST_OUTBOX_BYTES / KEY_BYTES + 2 {
        store.write(|data| data.put(NOTES, &"k".repeat(KEY_BYTES as usize), &1)).await.unwrap();
    }
    let (commits, still_since) = outbox::waiting(&store.read().unwrap()).unwrap().unwrap();
    assert!(commits < 5 && still_since == since, "{commits}");
    site.run(&["mirror", "sync"]).exits(0);
    assert_eq!(postgres.query("SELECT count(*) FROM stored_rows WHERE table_name = 'notes'"), ["2"]);
    assert_mirrored(&site, &postgres);
}

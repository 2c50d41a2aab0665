//! Outages and rate limits: what is tried again, when, and what goes on meanwhile.

use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use axum::response::IntoResponse;

use super::{
    answer_as_osv, assert_quarantined_for, counting, osv_at, rate_limited, scan, site_with, states, write_apps,
};
use crate::support::mock::Mock;
use crate::support::site::Site;

/// Runs a service until it has read this many inputs.
fn serve_until_read(site: &Site, inputs: u64) {
    let mut command = site.command(&["serve", "--roles", "worker", "--log-level", "error"]);
    let (mut service, deadline) = (command.spawn().unwrap(), Instant::now() + Duration::from_secs(40));
    let read = || site.run(&["cache", "stats", "--format", "json"]).json()["runs"].as_u64().unwrap();
    while read() < inputs && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(100));
    }
    service.kill().and_then(|()| service.wait()).unwrap();
    assert_eq!(read(), inputs);
}

/// Six times as many jobs as are in flight at once.
fn site_with_a_backlog(osv: &Mock) -> Site {
    let site = site_with(&(osv_at(osv) + "security.scanners = ['osv']\nworker.pools = { network = 1, sandbox = 1 }"));
    let apps = write_apps(&site, 24);
    site.run(&Vec::from_iter(["submit"].into_iter().chain(apps.iter().map(String::as_str)))).exits(0);
    site
}

#[test]
fn a_service_that_does_not_answer_leaves_the_sandboxes_busy() {
    let gate = Arc::new(RwLock::new(()));
    let (_closed, waited_for) = (gate.write().unwrap(), gate.clone());
    let osv = Mock::start(move |_| drop(waited_for.read()));
    serve_until_read(&site_with_a_backlog(&osv), 24);
    assert_eq!(osv.requests().len(), 1);
}

#[test]
fn a_service_that_asks_for_a_pause_gets_it_from_all_jobs_and_leaves_the_sandboxes_busy() {
    let osv = Mock::start(|_| rate_limited("300"));
    serve_until_read(&site_with_a_backlog(&osv), 24);
    assert_eq!(osv.requests().len(), 1);
}

#[test]
fn a_rate_limit_is_waited_out_and_the_message_says_for_how_long() {
    let osv = counting(|number, request| if number == 0 { rate_limited("2") } else { answer_as_osv(&[], request) });
    let ran = scan(&site_with(&osv_at(&osv)), "osv", &["app"]).exits(0);
    assert!(ran.stderr.contains("429 Too Many Requests; trying again in"), "{}", ran.stderr);
    assert_eq!(osv.requests().len(), 2);
}

#[test]
fn waiting_for_a_pause_that_another_job_was_told_of_costs_no_attempt() {
    let osv = counting(|number, request| if number == 0 { rate_limited("4") } else { answer_as_osv(&[], request) });
    let site = site_with(&(osv_at(&osv) + "worker.max_attempts = 1"));
    assert_quarantined_for(scan(&site, "osv", &["app"]), "429 Too Many Requests; not tried again after attempt 1");
    assert_eq!(states(&scan(&site, "osv", &write_apps(&site, 3))), ["allowed"; 3]);
}

#[test]
fn an_outage_is_tried_as_often_as_allowed_and_then_quarantines() {
    let osv = Mock::start(|_| (StatusCode::SERVICE_UNAVAILABLE, [("retry-after", "0")]).into_response());
    let ran = scan(&site_with(&osv_at(&osv)), "osv", &["app"]);
    assert_quarantined_for(ran, "503 Service Unavailable; not tried again after attempt 3");
    assert_eq!(osv.requests().len(), 3);
}

#[test]
fn no_service_can_ask_for_more_than_the_job_timeout() {
    let osv = counting(|number, request| if number == 0 { rate_limited("86400") } else { answer_as_osv(&[], request) });
    scan(&site_with(&(osv_at(&osv) + "worker.job_timeout_secs = 3")), "osv", &["app"]).exits(0);
}

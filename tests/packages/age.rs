use std::time::Duration;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::json;
use tidewaiter::model::Moment;

use super::*;
use crate::service::harness::{Service, drain, run_json, wait_until};
use crate::support::mock::Mock;
use crate::support::site::column;

const DAY: Duration = Duration::from_secs(86_400);

/// Long enough to be seen on a busy machine.
fn soon() -> Moment {
    Moment::now() + Duration::from_secs(4)
}

#[test]
fn a_new_release_is_held_for_a_day_and_says_until_when() {
    let now = Moment::now();
    let (site, registries) = site_with(carts(&[]).map(|version| version.at(now)));
    let reports = site.scan(&CARTS).exits(3).json()["reports"].take();
    assert_eq!(column(&reports, "/verdict/reasons"), ["[\"MIN_AGE_NOT_MET\"]"; 3]);
    assert_eq!(column(&reports, "/release/held_until"), vec![(now + DAY).to_string(); 3]);
    assert_mentions(site.run(&["why", CARTS[0]]).exits(3).stdout, &format!("held until {}", now + DAY));
    site.run(&["wait", CARTS[0]]).exits(3);
    configure(&site, &registries, "min_age_secs = 0");
    site.scan(&CARTS).exits(0);
}

#[test]
fn a_file_added_to_an_old_release_holds_it_again() {
    let mut added = Version::pypi("cart", "1.0.0", &[("new.py", "")]).at(Moment::now());
    added.files = vec![("cart-1.0.0-1-py3-none-any.whl".to_owned(), added.archive().to_vec())];
    let (site, registries) = site_with(carts(&[]));
    site.scan(&["pypi:cart"]).exits(0);
    registries.shelves().versions.push(added);
    assert_eq!(reasons(&site.scan(&["pypi:cart"]).exits(3).report()), ["MIN_AGE_NOT_MET"]);
}

#[test]
fn age_lifts_the_hold_and_nothing_else() {
    let published_at = soon() - DAY;
    let versions = [Version::npm("cart", "1.0.0", &[]), Version::npm("leaky", "1.0.0", &[(".env", &leak(1))])];
    let (site, registries) = site_with(versions.map(|version| version.at(published_at)));
    site.run(&["submit", "npm:cart", "npm:leaky"]).exits(0);
    drain(&site);
    let asked = registries.mock.requests().len();
    site.run(&["wait", "--timeout", "60", "npm:cart"]).exits(0);
    assert_eq!(reasons(&run_json(&site, &["why", "npm:leaky"]).exits(1).report()), ["SECRET_EXPOSED"]);
    assert_eq!(registries.mock.requests().len(), asked);
}

#[test]
fn the_service_lifts_a_hold_and_tells_its_webhooks() {
    let ((site, registries), receiver) = (site_with([]), Mock::start(|_| StatusCode::OK));
    configure(&site, &registries, &format!("[[webhooks]]\nurl = '{}'", receiver.url()));
    let service = Service::start(&site);
    let end = soon();
    registries.shelves().versions.push(Version::npm("cart", "1.0.0", &[]).at(end - DAY));
    service.outcome(service.post("/api/v1/jobs", json!({"target": "npm:cart@1.0.0"})));
    wait_until(|| receiver.requests().len() == 2);
    let changes =
        Value::from_iter(receiver.requests().iter().map(|it| serde_json::from_slice::<Value>(&it.body).unwrap()));
    assert_eq!(column(&changes, "/verdict/state"), ["quarantined", "allowed"]);
    assert_eq!(service.get("/api/v1/verdict?target=npm:cart@1.0.0").json()["verdict"]["state"], "allowed");
}

#[test]
fn a_mirror_without_times_is_asked_another_way_and_else_warned_of() {
    let without_time = |version: Version| version.at(Moment::now()).with(json!({"upload-time": null, "pubtime": null}));
    let (site, registries) = site_with(carts(&[]).map(without_time));
    let reports = site.scan(&CARTS[1..]).exits(3).json()["reports"].take();
    assert_eq!(column(&reports, "/verdict/reasons/0"), ["MIN_AGE_NOT_MET"; 2]);
    let is_api = |path: &str| path.starts_with("/api/") || path.ends_with("/json");
    registries.interfere(move |request| is_api(request.uri.path()).then(|| StatusCode::BAD_GATEWAY.into_response()));
    let reports = site.scan(&CARTS[1..]).exits(3).json()["reports"].take();
    assert_eq!(column(&reports, "/verdict/state"), ["quarantined"; 2]);
    registries.shelves().versions[0].published_at = None;
    registries.interfere(move |request| is_api(request.uri.path()).then(|| StatusCode::FORBIDDEN.into_response()));
    let reports = site.scan(&CARTS).exits(0).json()["reports"].take();
    assert_eq!(column(&reports, "/verdict/reasons"), ["[\"AGE_UNKNOWN\"]"; 3]);
}

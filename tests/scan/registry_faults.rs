//! Token services, redirects and faults, which need a mock.

use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use serde_json::json;
use tidewaiter::model::Digest;

use super::mock_registry::{self, breaking_off, stalling};
use super::{leak, leaky, noise, scan};
use crate::support::archives::tgz;
use crate::support::images::Image;
use crate::support::mock::{Mock, Request};
use crate::support::site::{Site, column};

/// For the user `a` with the password `b`.
const BASIC: &str = "Basic YTpi";

type Answer<To> = fn(&To) -> Response;

fn image() -> Image {
    Image::new(&[leaky("a.env", 1)])
}

fn logged_in_to(registry: &Mock, entry: serde_json::Value) -> Site {
    let site = Site::new();
    site.write("home/.docker/config.json", json!({"auths": {registry.address.to_string(): entry}}).to_string());
    site
}

fn challenge(request: &Request, wanted: &str, challenge: &str) -> Option<Response> {
    let refusal = (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge)]);
    (request.header("authorization") != Some(wanted)).then(|| refusal.into_response())
}

fn bearer(service: &Mock) -> String {
    format!(r#"Bearer realm="{}/token",service="a, b",scope="repository:mirror/shop/app:pull""#, service.url())
}

#[test]
fn one_token_is_fetched_with_whatever_login_there_is() {
    for (entry, field, authorization) in [
        (json!({}), "token", None),
        (json!({"auth": "YTpi"}), "access_token", Some(BASIC)),
        (json!({"identitytoken": "lasting"}), "access_token", None),
    ] {
        let service = Mock::start(move |_| Json(json!({field: "short-lived"})));
        let header = bearer(&service);
        let registry = mock_registry::start(&image(), move |request| challenge(request, "Bearer short-lived", &header));
        let site = logged_in_to(&registry, entry.clone());
        scan(&site, &[&registry.reference()]).exits(1).has_no_gap();
        let [asked] = &service.requests()[..] else { panic!("{:?}", service.requests()) };
        let form = asked.uri.query().unwrap_or_else(|| str::from_utf8(&asked.body).unwrap());
        assert!(form.starts_with("scope=repository%3Amirror%2Fshop%2Fapp%3Apull&service=a%2C+b"), "{form}");
        assert_eq!(asked.header("authorization"), authorization);
        assert_eq!(asked.body.ends_with(b"refresh_token=lasting"), entry.get("identitytoken").is_some());
        assert!(!site.has_stored("short-lived"));
    }
}

#[test]
fn several_scopes_are_asked_for_one_by_one() {
    let service = Mock::start(|_| Json(json!({"token": "any"})));
    let header = format!(r#"Bearer realm="{}",scope="a b""#, service.url());
    let registry = mock_registry::start(&image(), move |request| challenge(request, "Bearer any", &header));
    scan(&Site::new(), &[&registry.reference()]).exits(1);
    assert_eq!(service.requests()[0].uri.query(), Some("scope=a&scope=b"));
}

#[test]
fn layers_are_asked_for_before_a_sandbox_is_free() {
    let (layers, everyone) = (Vec::from_iter((0..8).map(|seed| leaky("a.env", seed))), Barrier::new(8));
    let registry = mock_registry::start(&Image::new(&layers), move |request| {
        if layers.iter().any(|layer| request.is_for(layer)) {
            everyone.wait();
        }
        None
    });
    let site = Site::new();
    site.configure("[worker]\njob_timeout_secs = 10\npools.sandbox = 1");
    scan(&site, &[&registry.reference()]).exits(1).has_no_gap();
}

#[test]
fn an_expired_token_is_replaced() {
    let issued = AtomicUsize::new(0);
    let service = Mock::start(move |_| Json(json!({"token": issued.fetch_add(1, SeqCst).to_string()})));
    let header = bearer(&service);
    let registry = mock_registry::start(&image(), move |request| {
        challenge(request, if request.is_for_a_manifest() { "Bearer 0" } else { "Bearer 1" }, &header)
    });
    scan(&Site::new(), &[&registry.reference()]).exits(1).has_no_gap();
    assert_eq!(service.requests().len(), 2);
}

#[test]
fn credentials_do_not_follow_a_redirect() {
    let storage = mock_registry::start(&image(), |_| None);
    let elsewhere = storage.url();
    let registry = mock_registry::start(&image(), move |request| {
        let redirect = || Redirect::temporary(&format!("{elsewhere}{}", request.uri)).into_response();
        challenge(request, BASIC, r#"Basic realm="test""#).or_else(|| Some(redirect()))
    });
    scan(&logged_in_to(&registry, json!({"auth": "YTpi"})), &[&registry.reference()]).exits(1).has_no_gap();
    assert_eq!(Vec::from_iter(storage.requests().iter().map(|request| request.header("authorization"))), [None; 3]);
}

#[test]
fn a_challenge_from_behind_a_redirect_is_not_answered() {
    let service = Mock::start(|_| Json(json!({"token": "any"})));
    let header = bearer(&service);
    let storage = mock_registry::start(&image(), move |request| challenge(request, "Bearer any", &header));
    let elsewhere = storage.url();
    let registry = Mock::start(move |request| Redirect::temporary(&format!("{elsewhere}{}", request.uri)));
    scan(&logged_in_to(&registry, json!({"auth": "YTpi"})), &[&registry.reference()]).exits(2);
    assert!(service.requests().is_empty());
}

#[test]
fn a_manifest_that_cannot_be_trusted_is_quarantined() {
    let wrong = Digest::of(b"other");
    let answers: [(Answer<Request>, &str); 5] = [
        (|_| ([("docker-content-digest", Digest::of(b"").to_string())], "{}").into_response(), "does not match"),
        (|_| "<html>".into_response(), "is not valid"),
        (|_| r#"{"schemaVersion":1,"fsLayers":[]}"#.into_response(), "not an OCI or Docker (schema 2) manifest"),
        (|_| vec![b' '; 5 << 20].into_response(), "sent more than"),
        (|request| Redirect::temporary(request.uri.path()).into_response(), "redirects more than 10 times"),
    ];
    for (answer, words) in answers {
        let registry =
            mock_registry::start(&image(), move |request| request.is_for_a_manifest().then(|| answer(request)));
        scan(&Site::new(), &[&registry.reference()]).exits(3).has_gap("", words);
    }
    let registry = mock_registry::start(&image(), |_| None);
    scan(&Site::new(), &[&format!("{}@{wrong}", registry.reference())]).exits(3).has_gap("", "does not match");
}

/// An image whose first layer is answered so, and whose second is whole.
fn with_first_layer(answer: impl Fn(&[u8]) -> Option<Response> + Send + Sync + 'static) -> (Mock, Vec<u8>) {
    let layer = tgz(&[("a.env", leak(1)), ("noise", noise(50_000))]);
    let (image, own) = (Image::new(&[layer.clone(), leaky("b.env", 2)]), layer.clone());
    (mock_registry::start(&image, move |request| request.is_for(&own).then(|| answer(&own)).flatten()), layer)
}

#[test]
fn a_bad_blob_is_named_and_fetched_again_next_time() {
    let answers: [(Answer<[u8]>, &str, usize); 4] = [
        (|layer| [&layer[..4], b"????", &layer[8..]].concat().into_response(), "does not match its digest", 1),
        (|layer| layer[..20_000].to_vec().into_response(), "cut off after 20000", 1),
        (|layer| breaking_off(&layer[..20_000]), "broke off", 1),
        (|_| StatusCode::NOT_FOUND.into_response(), "no such blob", 0),
    ];
    for (answer, words, kept) in answers {
        let (site, (registry, layer)) = (Site::new(), with_first_layer(move |layer| Some(answer(layer))));
        site.configure("[worker]\nmax_attempts = 1");
        let ran = scan(&site, &[&registry.reference()]);
        let gaps = &ran.report()["gaps"];
        assert!(gaps.to_string().contains(words), "{gaps}");
        assert!(column(gaps, "/input").iter().all(|input| *input == Digest::of(&layer).to_string()));
        assert_eq!((ran.places(1).len(), ran.places(2).len()), (kept, 1), "{words}");
        assert_eq!(scan(&site, &[&registry.reference()]).sources(), ["reused", "ran", "reused"]);
    }
}

fn too_many_requests(seconds: &str) -> Response {
    (StatusCode::TOO_MANY_REQUESTS, [("retry-after", seconds)]).into_response()
}

#[test]
fn only_the_blob_that_was_turned_away_is_asked_for_again() {
    let asked = AtomicUsize::new(0);
    let (registry, layer) = with_first_layer(move |layer| match asked.fetch_add(1, SeqCst) {
        0 => Some(breaking_off(&layer[..100])),
        1 => Some(too_many_requests("0")),
        _ => None,
    });
    let ran = scan(&Site::new(), &[&registry.reference()]).has_no_gap();
    assert_eq!((registry.downloads_of(&layer), registry.downloads_of(&leaky("b.env", 2))), (3, 1));
    assert_eq!(ran.places(1), ["a.env in 1"]);
    assert!(ran.stderr.contains("broke off") && ran.stderr.contains("trying again"), "{}", ran.stderr);
}

#[test]
fn a_registry_that_keeps_refusing_gives_quarantine() {
    let registry = Mock::start(|_| too_many_requests("0"));
    scan(&Site::new(), &[&registry.reference()]).exits(3).has_gap("", "429");
    assert_eq!(registry.requests().iter().filter(|request| request.is_for_a_manifest()).count(), 3);
}

#[test]
fn a_registry_that_stalls_runs_into_the_time_limit() {
    let registry = mock_registry::start(&image(), |request| {
        let is_stalled = request.uri.path().ends_with("/stalls") || request.is_for(&leaky("a.env", 1));
        is_stalled.then(|| stalling(b"\x1f"))
    });
    let site = Site::new();
    site.configure("[worker]\njob_timeout_secs = 2");
    let ran = scan(&site, &[&registry.reference(), &registry.reference().replace("v1", "stalls")]).exits(3);
    assert!(column(&ran.json()["reports"], "/gaps").iter().all(|gaps| gaps.contains("worker.job_timeout_secs")));
}

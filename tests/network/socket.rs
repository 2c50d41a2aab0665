//! The `socket` scanner.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{
    advisory, assert_quarantined_for, counting, json_of, osv_at, osv_with, scan, site_with, states, write_apps,
};
use crate::support::mock::{Mock, Request};
use crate::support::site::{Site, column};

const TOKEN: &str = "our-own-word-for-socket";

fn answer(request: &Request, alerts: impl Fn(&str) -> Value) -> Response {
    assert_eq!(request.uri.path(), "/v0/orgs/shop/purl");
    assert!(request.uri.query().unwrap().starts_with("alerts=true&poll=true"));
    if request.header("authorization") != Some(&format!("Bearer {TOKEN}")) {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    let line = |purl: String| format!("{}\n", json!({"type": "pypi", "inputPurl": purl, "alerts": alerts(&purl)}));
    let lines = String::from_iter(column(&json_of(request)["components"], "/purl").into_iter().map(line));
    (lines + r#"{"_type":"summary","value":{}}"#).into_response()
}

fn socket_raising(alerts: Value) -> Mock {
    Mock::start(move |request| answer(request, |_| alerts.clone()))
}

fn site_for(socket: &Mock, per_minute: u32, more: &str) -> Site {
    let settings = format!("url = '{}', organization = 'shop', token_file = 'token'", socket.url());
    let site = site_with(&format!("network.socket = {{ {settings}, per_minute = {per_minute} }}\n{more}"));
    site.write("token", format!("\u{feff}{TOKEN}\r\n"));
    site
}

#[test]
fn alerts_weigh_as_the_organization_says_but_malware_always_denies() {
    for (alert, state, code) in [
        (json!({"type": "malware", "severity": "critical", "action": "ignore"}), "denied", "KNOWN_MALICIOUS"),
        (json!({"type": "gptMalware", "severity": "high"}), "denied", "MALWARE_SIGNAL"),
        (json!({"type": "telemetry", "severity": "low", "action": "error"}), "denied", "SOCKET_ALERT"),
        (json!({"type": "networkAccess", "severity": "middle"}), "warned", "SOCKET_ALERT"),
        (json!({"type": "obfuscatedFile", "severity": "high", "action": "monitor"}), "allowed", "SOCKET_ALERT"),
    ] {
        let socket = socket_raising(json!([alert, alert]));
        let site = site_for(&socket, 0, "");
        let report = scan(&site, "socket", &["app"]).report();
        assert_eq!(
            (&report["verdict"]["state"], column(&report["findings"], "/code")),
            (&json!(state), vec![code.into()])
        );
        assert!(!site.has_stored(TOKEN));
    }
}

#[test]
fn a_cve_is_one_finding_with_what_osv_says_of_it() {
    let props = json!({"ghsaId": "GHSA-1", "cveId": "CVE-2026-1000", "firstPatchedVersionIdentifier": "2.0"});
    let socket = socket_raising(json!([{"type": "cve", "severity": "high", "props": props}]));
    let osv = osv_with(vec![advisory("PYSEC-1", "PyPI", "demo")]);
    let report = scan(&site_for(&socket, 0, &osv_at(&osv)), "osv,socket", &["app"]).exits(1).report();
    assert_eq!(column(&report["findings"], "/fixed_in"), ["2.0"]);
}

#[test]
fn a_pending_answer_is_asked_for_again_and_never_clean() {
    let pending = || json!([{"type": "pendingScan"}]);
    let socket = counting(move |number, request| answer(request, |_| if number == 0 { pending() } else { json!([]) }));
    assert_eq!(states(&scan(&site_for(&socket, 0, ""), "socket", &["app"])), ["allowed"]);
    assert_eq!(socket.requests().len(), 2);

    let alerts = move |purl: &str| if purl.contains("evil") { json!([{"type": "malware"}]) } else { pending() };
    let socket = Mock::start(move |request| answer(request, alerts));
    let site = site_for(&socket, 0, "worker.max_attempts = 1");
    assert_quarantined_for(scan(&site, "socket", &["app"]), "no answer yet about demo 1.0; not tried again");
    site.write("app/requirements.txt", "demo==1.0\nevil==1.0\n");
    let report = scan(&site, "socket", &["app"]).exits(1).report();
    assert_eq!(report["verdict"]["reasons"], json!(["KNOWN_MALICIOUS", "SCANNER_ERROR"]));
}

#[test]
fn a_package_that_socket_does_not_know_warns() {
    let socket = socket_raising(json!([{"type": "notFound"}]));
    let report = scan(&site_for(&socket, 0, ""), "socket", &["app"]).report();
    assert_eq!(report["verdict"], json!({"state": "warned", "reasons": ["NOT_MATCHED"]}));
}

#[test]
fn silence_and_garbage_are_never_clean() {
    for (body, cause) in [("", "no answer yet"), ("{}", "no answer yet"), (r#"{"inputPurl":"pkg:py"#, "makes no sense")]
    {
        let socket = Mock::start(move |_| body);
        assert_quarantined_for(scan(&site_for(&socket, 0, "worker.max_attempts = 1"), "socket", &["app"]), cause);
    }
}

#[test]
fn a_missing_or_wrong_token_is_named() {
    let socket = socket_raising(json!([]));
    let site = site_for(&socket, 0, "");
    for (token, cause) in [("", "a token in TIDEWAITER_SOCKET_TOKEN"), ("another", "401 Unauthorized; check the token")]
    {
        site.write("token", token);
        assert_quarantined_for(scan(&site, "socket", &["app"]), cause);
    }
    assert_eq!(socket.requests().len(), 1);
}

#[test]
fn jobs_that_wait_for_the_rate_limit_go_into_the_next_request_together() {
    let socket = socket_raising(json!([]));
    let site = site_for(&socket, 20, "worker.max_attempts = 1\nworker.pools.network = 2");
    assert_eq!(states(&scan(&site, "socket", &write_apps(&site, 30))), ["allowed"; 30]);
    assert!(socket.requests().len() < 10);
}

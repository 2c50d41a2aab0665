//! The network scanners and the HTTP client, against mocks on loopback.

mod connections;
mod exploitation;
mod forge;
mod osv;
mod provenance;
mod sigstore;
mod socket;
mod waiting;

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::support::mock::{Mock, Request};
use crate::support::site::{Ran, Site, column};

/// Its target `app` needs the PyPI package `demo` 1.0.
fn site_with(toml: &str) -> Site {
    let site = Site::new();
    site.configure(toml);
    site.write("app/requirements.txt", "demo==1.0\n");
    site
}

/// Writes the targets `app0`, `app1` and so on, which need `demo0`, `demo1` and so on.
fn write_apps(site: &Site, count: usize) -> Vec<String> {
    let write = |number| _ = site.write(format!("app{number}/requirements.txt"), format!("demo{number}==1.0\n"));
    (0..count).inspect(|number| write(*number)).map(|number| format!("app{number}")).collect()
}

fn scan(site: &Site, scanners: &str, targets: &[impl AsRef<str>]) -> Ran {
    site.scan(&Vec::from_iter(["--scanners", scanners].into_iter().chain(targets.iter().map(AsRef::as_ref))))
}

fn states(ran: &Ran) -> Vec<String> {
    column(&ran.json()["reports"], "/verdict/state")
}

#[track_caller]
fn assert_quarantined_for(ran: Ran, cause: &str) {
    let report = ran.exits(3).report();
    assert_eq!(report["verdict"]["reasons"][0], "SCANNER_ERROR");
    assert!(report["gaps"].to_string().contains(cause), "{} lacks {cause}", report["gaps"]);
}

fn json_of(request: &Request) -> Value {
    serde_json::from_slice(&request.body).unwrap()
}

/// `answer` also gets the number of the request, from 0.
fn counting(answer: impl Fn(usize, &Request) -> Response + Send + Sync + 'static) -> Mock {
    let count = AtomicUsize::new(0);
    Mock::start(move |request| answer(count.fetch_add(1, SeqCst), request))
}

fn rate_limited(retry_after: &str) -> Response {
    (StatusCode::TOO_MANY_REQUESTS, [("retry-after", retry_after)]).into_response()
}

/// A medium flaw in every version below 2.0.
fn advisory(id: &str, ecosystem: &str, name: &str) -> Value {
    let range = json!({"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": "2.0"}]});
    json!({
        "id": id, "modified": "2026-01-01T00:00:00Z", "summary": "A flaw", "aliases": ["CVE-2026-1000"],
        "database_specific": {"severity": "MODERATE"},
        "affected": [{"package": {"ecosystem": ecosystem, "name": name}, "ranges": [range]}],
    })
}

/// As OSV's API would, but whatever the version.
fn answer_as_osv(records: &[Value], request: &Request) -> Response {
    if let Some(id) = request.uri.path().strip_prefix("/v1/vulns/") {
        let record = records.iter().find(|record| record["id"] == id);
        return record.cloned().map(Json).ok_or(StatusCode::NOT_FOUND).into_response();
    }
    assert_eq!(request.uri.path(), "/v1/querybatch");
    let result = |query: &Value| {
        let names_it = |record: &&Value| {
            let (own, asked) = (&record["affected"][0]["package"], &query["package"]);
            let ecosystem = asked["ecosystem"].as_str().unwrap();
            own["name"] == asked["name"] && own["ecosystem"].as_str().unwrap().starts_with(ecosystem)
        };
        let vulns = Vec::from_iter(
            records.iter().filter(names_it).map(|it| json!({"id": it["id"], "modified": it["modified"]})),
        );
        if vulns.is_empty() { json!({}) } else { json!({"vulns": vulns}) }
    };
    Json(json!({"results": Vec::from_iter(queries_in(request).iter().map(result))})).into_response()
}

fn queries_in(request: &Request) -> Vec<Value> {
    json_of(request)["queries"].as_array().unwrap().clone()
}

fn osv_with(records: Vec<Value>) -> Mock {
    Mock::start(move |request| answer_as_osv(&records, request))
}

fn osv_at(mock: &Mock) -> String {
    format!("network.osv.url = '{}'\n", mock.url())
}

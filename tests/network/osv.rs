//! The `osv` scanner.

use std::time::Duration;

use axum::Json;
use axum::http::{Method, StatusCode};
use axum::response::IntoResponse;
use serde_json::{Value, json};

use super::{
    advisory, answer_as_osv, assert_quarantined_for, counting, osv_at, osv_with, queries_in, scan, site_with, states,
    write_apps,
};
use crate::support::archives::{tgz, zip};
use crate::support::images::write_layout;
use crate::support::mock::Mock;
use crate::support::packages::{PackageRegistries, Version};
use crate::support::site::column;

fn batches(mock: &Mock) -> Vec<Vec<Value>> {
    mock.requests().iter().filter(|request| request.method == Method::POST).map(queries_in).collect()
}

#[test]
fn it_finds_what_the_local_database_finds_and_together_they_give_one_finding() {
    let record = advisory("GHSA-1", "PyPI", "demo");
    let osv = osv_with(vec![record.clone()]);
    let site = site_with(&osv_at(&osv));
    site.write("all.zip", zip(&[("GHSA-1.json", record.to_string())]));
    site.run(&["advisories", "import", "all.zip"]).exits(0);
    let findings = |scanners| {
        let mut findings = scan(&site, scanners, &["app"]).exits(0).report()["findings"].take();
        findings[0]["scanner"].take();
        findings
    };
    let local = findings("vulns");
    assert_eq!((column(&local, "/fixed_in"), osv.requests().len()), (vec!["2.0".to_owned()], 0));
    assert_eq!([findings("osv"), findings("osv,vulns")], [local.clone(), local]);
    assert_eq!(batches(&osv).len(), 2);
}

#[test]
fn a_release_is_asked_about_by_its_own_name_whatever_its_manifest_says() {
    let registries = PackageRegistries::start([Version::npm("cart", "1.0.0", &[("package.json", "{}")])]);
    let osv = osv_with(vec![advisory("MAL-2026-1", "npm", "cart")]);
    let report =
        scan(&site_with(&(osv_at(&osv) + &registries.configuration())), "osv", &["npm:cart"]).exits(1).report();
    assert_eq!(report["verdict"]["reasons"][0], "KNOWN_MALICIOUS");
}

#[test]
fn an_image_is_asked_about_by_release_and_source_package_and_deleted_packages_do_not_count() {
    let records = [("A", "Debian:12", "shop"), ("B", "Debian:11", "shop"), ("C", "PyPI", "demo")];
    let osv = osv_with(records.map(|(id, ecosystem, name)| advisory(id, ecosystem, name)).into());
    let site = site_with(&osv_at(&osv));
    let status = "Package: libshop1\nStatus: install ok installed\nSource: shop\nVersion: 1.0-1\n";
    let base = [
        ("etc/os-release", "ID=debian\nVERSION_ID=11\n"),
        ("var/lib/dpkg/status", status),
        ("app/requirements.txt", "demo==1.0\n"),
    ];
    let upgrade = [("etc/os-release", "ID=debian\nVERSION_ID=12\n"), (".wh.app", "")];
    write_layout(&site, "image", &[tgz(&base), tgz(&upgrade)]);
    let findings = scan(&site, "osv", &["image"]).exits(0).report()["findings"].take();
    assert_eq!(column(&findings, "/rule"), ["A"]);
    assert_eq!(column(&findings, "/locations/0/path"), ["var/lib/dpkg/status"]);
}

#[test]
fn where_the_release_cannot_be_named_the_records_of_other_releases_are_dropped() {
    let records = [("A", "Red Hat:enterprise_linux:9::baseos"), ("B", "Red Hat:enterprise_linux:8::baseos")];
    let mut records = records.map(|(id, ecosystem)| advisory(id, ecosystem, "shop"));
    records[1]["aliases"].take();
    let osv = osv_with(records.into());
    let site = site_with(&osv_at(&osv));
    let components =
        ["pkg:rpm/redhat/shop@1.0-1?distro=rhel-9.4", "pkg:conan/shop@1.0"].map(|purl| json!({"purl": purl}));
    site.write("shop.cdx.json", json!({"bomFormat": "CycloneDX", "components": components}).to_string());
    let report = scan(&site, "osv", &["shop.cdx.json"]).exits(0).report();
    assert_eq!(column(&report["findings"], "/rule"), ["A"]);
    assert_eq!(column(&report["gaps"], "/code"), ["NOT_MATCHED"]);
}

#[test]
fn a_page_with_only_a_token_is_followed() {
    let osv = counting(|number, request| match number {
        0 | 1 => Json(json!({"results": [{"next_page_token": format!("page-{number}")}]})).into_response(),
        _ => answer_as_osv(&[advisory("MAL-1", "PyPI", "demo")], request),
    });
    scan(&site_with(&osv_at(&osv)), "osv", &["app"]).exits(1);
    assert_eq!(column(&batches(&osv).concat().into(), "/page_token"), ["null", "page-0", "page-1"]);
}

#[test]
fn an_answer_that_is_none_is_never_clean() {
    for (status, body, cause) in [
        (200, "<html>Sign in</html>", "makes no sense"),
        (200, "", "makes no sense"),
        (200, "{}", "missing field `results`"),
        (200, r#"{"results":[]}"#, "0 results for 1 queries"),
        (200, r#"{"results":[{"next_page_token":"again"}]}"#, "not ended after 100 pages"),
        (200, r#"{"results":[{"vulns":[{"id":"A"}]}]}"#, "cannot read the advisory A"),
        (400, r#"{"results":[{}]}"#, "400 Bad Request"),
    ] {
        let osv = Mock::start(move |_| (StatusCode::from_u16(status).unwrap(), body));
        assert_quarantined_for(scan(&site_with(&osv_at(&osv)), "osv", &["app"]), cause);
    }
}

#[test]
fn jobs_share_requests_and_each_gets_its_own_answer() {
    let osv = Mock::start(|request| {
        std::thread::sleep(Duration::from_millis(300));
        let records = [advisory("MAL-1", "PyPI", "demo3"), advisory("BROKEN", "PyPI", "demo5")];
        if request.uri.path().ends_with("BROKEN") { "{".into_response() } else { answer_as_osv(&records, request) }
    });
    let site = site_with(&osv_at(&osv));
    let mut expected = ["allowed"; 40];
    (expected[3], expected[5]) = ("denied", "quarantined");
    assert_eq!(states(&scan(&site, "osv", &write_apps(&site, 40))), expected);
    assert_eq!(batches(&osv).concat().len(), 40);
    assert!(batches(&osv).len() < 30);
}

#[test]
fn no_batch_has_more_than_a_thousand_queries() {
    let osv = osv_with(vec![advisory("MAL-1", "PyPI", "demo999")]);
    let site = site_with(&osv_at(&osv));
    site.write("app/requirements.txt", String::from_iter((0..2100).map(|number| format!("demo{number}==1.0\n"))));
    scan(&site, "osv", &["app"]).exits(1);
    let mut sizes = Vec::from_iter(batches(&osv).iter().map(Vec::len));
    sizes.sort();
    assert_eq!(sizes, [100, 1000, 1000]);
}

#[test]
fn no_service_is_called_unless_it_is_named_and_the_run_is_online() {
    let osv = osv_with(Vec::new());
    let site = site_with(&osv_at(&osv));
    site.scan(&["app"]);
    assert_quarantined_for(scan(&site, "osv", &["app", "--offline"]), "offline run, so OSV cannot be asked");
    assert_eq!(osv.requests().len(), 0);
    site.configure(&(osv_at(&osv) + "security.scanners = ['osv']"));
    site.scan(&["app"]).exits(0);
    assert_eq!(osv.requests().len(), 1);
}

#[test]
fn a_scanner_that_does_not_apply_finds_nothing() {
    let site = site_with("");
    write_layout(&site, "image", &[tgz(&[("notes", "none")])]);
    assert_eq!(states(&scan(&site, "osv,socket,forge,provenance,kev,epss", &["image", "--offline"])), ["allowed"]);
}

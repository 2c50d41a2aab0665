use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::json;

use super::*;
use crate::support::archives::zip;
use crate::support::packages::{integrity, sha256};
use crate::support::site::column;

#[test]
fn every_file_of_a_release_is_scanned() {
    let versions = carts(&[(".env", &leak(1))]);
    let (site, _registries) = site_with(versions.clone());
    let reports = site.scan(&CARTS).exits(1).json()["reports"].take();
    assert_eq!(column(&reports, "/release/purl"), ["npm", "pypi", "cargo"].map(|it| format!("pkg:{it}/cart@1.0.0")));
    assert_eq!(reports[0]["digest"], format!("sha256:{}", sha256(versions[0].archive())));
    assert_eq!(column(&reports[0]["findings"][0]["locations"], "/path"), ["package/.env"]);
    assert_eq!(
        column(&reports[1]["findings"][0]["locations"], "/path"),
        ["cart-1.0.0-py3-none-any.whl!.env", "cart-1.0.0.tar.gz!cart-1.0.0/.env"]
    );
    assert_eq!(column(&reports[2]["packages"], "/purl"), ["pkg:cargo/cart@1.0.0"]);
}

#[test]
fn without_a_version_it_is_the_one_that_the_tool_would_install() {
    let yanked = || json!({"yanked": true});
    let (site, _registries) = site_with([
        Version::npm("@shop/cart", "2.0.0", &[]),
        Version::npm("@shop/cart", "1.9.0", &[]),
        Version::pypi("shop-cart", "1.10", &[]),
        Version::pypi("shop-cart", "1.9", &[]),
        Version::pypi("shop-cart", "1.11", &[]).with(yanked()),
        Version::pypi("shop-cart", "2.0rc1", &[]),
        Version::cargo("Fig", "1.10.0+build", &[]),
        Version::cargo("Fig", "1.9.0", &[]),
        Version::cargo("Fig", "1.11.0", &[]).with(yanked()),
        Version::cargo("Fig", "2.0.0-rc.1", &[]),
    ]);
    let cases = [
        ("npm:@shop/cart", "1.9.0"),
        ("npm:@shop/cart@first", "2.0.0"),
        ("pypi:Shop.Cart", "1.10"),
        ("pypi:shop_cart==1.11.0", "1.11"),
        ("cargo:fig", "1.10.0+build"),
        ("pkg:cargo/Fig@1.10.0", "1.10.0+build"),
    ];
    let reports = site.scan(&cases.map(|(target, _)| target)).exits(0).json()["reports"].take();
    assert_eq!(column(&reports, "/release/version"), cases.map(|(_, version)| version));
    assert_mentions(site.run(&["why", "pypi:shop-cart"]).exits(0).stdout, "pypi:shop-cart 1.10\n");
}

#[test]
fn an_unknown_package_or_version_exits_2_and_is_named() {
    let (site, _registries) = site_with(carts(&[]));
    for kind in ["npm", "pypi", "cargo"] {
        let ran = site.run(&["scan", &format!("{kind}:basket"), &format!("{kind}:cart@1.0.1")]).exits(2);
        assert_mentions(&ran.stderr, "has no package `basket`");
        assert_mentions(&ran.stderr, "has no version 1.0.1 of `cart`; its latest is 1.0.0");
    }
    assert_mentions(site.run(&["scan", "npm:cart@^1"]).exits(2).stderr, "not one exact version");
    assert_mentions(site.run(&["scan", "--offline", "npm:cart"]).exits(2).stderr, "--offline forbids");
}

#[test]
fn bytes_that_are_not_the_promised_ones_are_never_clean() {
    let (site, registries) = site_with(carts(&[]));
    let other = Version::npm("other", "1.0.0", &[]).archive().to_vec();
    registries
        .interfere(move |request| request.uri.path().starts_with("/files/").then(|| other.clone().into_response()));
    for target in CARTS {
        let report = site.scan(&[target]).exits(3).report();
        assert_eq!(reasons(&report), ["SCAN_INCOMPLETE"]);
        assert_mentions(&report["gaps"], "fails the integrity check");
    }
    registries.interfere(|_| None);
    site.scan(&CARTS).exits(0);
}

#[test]
fn a_known_archive_is_fetched_again_only_when_it_must_be_read() {
    let (site, registries) = site_with(carts(&[(".env", &leak(1))]));
    site.scan(&[&CARTS[..], &["--scanners", "inventory"]].concat()).exits(0);
    site.scan(&CARTS).exits(1);
    assert_eq!(registries.downloads(), 8);
    let report = site.scan(&[&["npm:cart"], &CARTS[..]].concat()).exits(1).report();
    assert_eq!((registries.downloads(), column(&report["invocations"], "/source")), (8, vec!["reused".to_owned(); 3]));
    site.scan(&["--no-reuse", "npm:cart"]).exits(1);
    assert_eq!(registries.downloads(), 9);
}

#[test]
fn a_weak_or_missing_checksum_never_stands_in_for_the_bytes() {
    for dist in [json!({"integrity": null}), json!({"integrity": null, "shasum": null})] {
        let (site, registries) = site_with([Version::npm("cart", "1.0.0", &[]).with(json!({"dist": dist}))]);
        site.scan(&["npm:cart"]).exits(0);
        assert_eq!(site.scan(&["npm:cart"]).exits(0).report()["invocations"][0]["source"], "reused");
        assert_eq!(registries.downloads(), 2);
    }
}

#[test]
fn listing_a_known_checksum_beside_its_own_hides_no_archive() {
    let (clean, leaky) = (Version::npm("cart", "1.0.0", &[]), Version::npm("cart", "1.0.1", &[(".env", &leak(1))]));
    let both = format!("{} {}", integrity(clean.archive()), integrity(leaky.archive()));
    let (site, _registries) = site_with([clean, leaky.with(json!({"dist": {"integrity": both}}))]);
    site.scan(&["npm:cart@1.0.0"]).exits(0);
    site.scan(&["npm:cart@1.0.1"]).exits(1);
}

#[test]
fn outages_and_garbage_are_never_clean() {
    let (site, registries) = site_with(carts(&[]));
    for (status, body) in [(503, ""), (429, ""), (200, ""), (200, "{}"), (200, "{\"versions\": {\"1.0.0\""), (400, "")]
    {
        registries.interfere(move |_| Some((StatusCode::from_u16(status).unwrap(), body).into_response()));
        let reports = site.scan(&CARTS).exits(3).json()["reports"].take();
        assert_eq!(column(&reports, "/verdict/state"), ["quarantined"; 3], "{status} {body}");
    }
    registries
        .interfere(|request| request.uri.path().starts_with("/files/").then(|| StatusCode::NOT_FOUND.into_response()));
    assert_mentions(site.run(&["scan", "cargo:cart"]).exits(3).stdout, "cart-1.0.0.crate: 127.0.0.1");
}

#[test]
fn an_error_page_in_place_of_an_archive_without_a_checksum_is_not_clean() {
    let (site, registries) = site_with([Version::pypi("cart", "1.0.0", &[]).with(json!({"hashes": null}))]);
    registries.interfere(|request| request.uri.path().starts_with("/files/").then(|| "<p>Sign in".into_response()));
    site.scan(&["pypi:cart"]).exits(3);
}

#[test]
fn a_rate_limit_is_waited_out() {
    let (site, registries) = site_with(carts(&[]));
    let has_refused = AtomicBool::new(false);
    let refusal = || (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]).into_response();
    registries.interfere(move |_| (!has_refused.swap(true, SeqCst)).then(refusal));
    site.configure(&registries.configuration());
    assert_mentions(site.scan(&["--scanners", "secrets", "npm:cart"]).exits(0).stderr, "trying again in 1 s");
}

#[test]
fn a_403_for_a_rate_limit_is_no_wrong_target() {
    let (site, registries) = site_with(carts(&[]));
    registries.interfere(|_| Some((StatusCode::FORBIDDEN, [("retry-after", "1")]).into_response()));
    site.scan(&["npm:cart"]).exits(3);
}

#[test]
fn a_release_with_too_many_files_is_refused_before_any_is_fetched() {
    let mut version = Version::pypi("cart", "1.0.0", &[]);
    version.files = (0..2001).map(|build| (format!("cart-1.0.0-{build}-py3-none-any.whl"), Vec::new())).collect();
    let (site, registries) = site_with([version]);
    assert_mentions(site.run(&["scan", "pypi:cart"]).exits(3).stdout, "more than 2000 files");
    assert_eq!(registries.downloads(), 0);
}

#[test]
fn an_index_that_speaks_only_html_gives_the_same_answer() {
    let (site, registries) = site_with(carts(&[(".env", &leak(1))]));
    let expected = site.scan(&["pypi:cart"]).exits(1).report();
    registries.shelves().is_html_only = true;
    let report = site.scan(&["pypi:cart"]).exits(1).report();
    for field in ["digest", "verdict", "release", "findings"] {
        assert_eq!(report[field], expected[field]);
    }
}

#[test]
fn a_mirror_is_asked_for_archives_that_it_links_to_at_the_public_registry() {
    let passed_on = json!({"dist": {"tarball": "https://public.invalid/cart/-/cart-1.0.0.tgz"}});
    let version = Version::npm("cart", "1.0.0", &[]).with(passed_on);
    let (site, registries) = site_with([version.clone()]);
    let path = "/npm/cart/-/cart-1.0.0.tgz";
    registries
        .interfere(move |request| (request.uri.path() == path).then(|| version.archive().to_vec().into_response()));
    site.scan(&["npm:cart"]).exits(0);
}

#[test]
fn advisories_go_by_the_registrys_name_whatever_the_archive_calls_itself() {
    let disguise = json!({"name": "harmless", "version": "9.0.0"}).to_string();
    let (site, _registries) = site_with([Version::npm("cart", "1.0.0", &[("package.json", &disguise)])]);
    let affected = json!({"package": {"ecosystem": "npm", "name": "cart"}, "versions": ["1.0.0"]});
    let record = json!({"id": "MAL-2026-1", "modified": "2026-01-01T00:00:00Z", "affected": [affected]});
    site.write("all.zip", zip(&[("MAL-2026-1.json", record.to_string())]));
    site.run(&["advisories", "import", "all.zip"]).exits(0);
    let report = site.scan(&["--scanners", "vulns", "npm:cart"]).exits(1).report();
    assert_eq!(reasons(&report), ["KNOWN_MALICIOUS"]);
    assert_eq!(report["findings"][0]["locations"][0]["path"], "cart-1.0.0.tgz");
}

#[test]
fn the_block_list_knows_a_version_however_it_was_asked_for() {
    let (site, registries) = site_with(carts(&[]));
    configure(&site, &registries, "block_list = ['npm:cart@1.0.0', 'pypi:Cart', 'pkg:cargo/cart@1.*']");
    let reports = site.scan(&["npm:cart", "pypi:cart@1.0", "cargo:cart"]).exits(1).json()["reports"].take();
    assert_eq!(column(&reports, "/verdict/reasons/0"), ["BLOCK_LIST"; 3]);
}

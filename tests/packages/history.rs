use std::time::Duration;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::json;
use tidewaiter::model::Moment;

use super::*;
use crate::support::site::column;

/// The codes of its findings, sorted.
#[track_caller]
fn signs(site: &Site, scanner: &str, target: &str) -> Vec<String> {
    let mut codes = column(&site.scan(&["--scanners", scanner, target]).exits(0).report()["findings"], "/code");
    codes.sort();
    codes
}

fn on_npm(version: &str, day: &str, user: &str) -> Version {
    Version::npm("cart", version, &[]).at(format!("{day}T00:00:00Z")).with(json!({"_npmUser": {"name": user}}))
}

fn attested(version: Version) -> Version {
    version.with(json!({"dist": {"attestations": {"url": "/attested"}}, "provenance": "/attested"}))
}

#[test]
fn a_hijacked_npm_package_breaks_with_its_past_in_every_way() {
    let hook = json!({"scripts": {"postinstall": "node setup.js"}});
    let (site, _registries) = site_with([
        attested(on_npm("1.0.0", "2020-01-01", "ali")).kept_in("github:shop/cart"),
        on_npm("1.0.1", "2022-01-01", "bo").kept_in("github:bo/cart").with(hook),
    ]);
    assert_eq!(
        signs(&site, "timeline", "npm:cart"),
        ["DORMANT_RELEASE", "INSTALL_HOOK_ADDED", "PROVENANCE_REMOVED", "PUBLISHER_CHANGED", "REPOSITORY_MOVED"]
    );
    let ran = site.run(&["scan", "--scanners", "timeline", "npm:cart"]).exits(0);
    assert!(ran.stdout.starts_with("WARNED") && ran.stdout.contains("Published by bo"), "{}", ran.stdout);
    assert!(signs(&site, "timeline", "npm:cart@1.0.0").is_empty());
}

#[test]
fn the_ordinary_life_of_a_package_raises_nothing() {
    let (hook, workflow) = (json!({"scripts": {"install": "make"}}), json!({"_npmUser": {"trustedPublisher": {}}}));
    let (site, _registries) = site_with([
        on_npm("1.0.0", "2020-01-01", "ali").kept_in("git://github.com/Shop/cart.git").with(hook.clone()),
        on_npm("1.1.0-rc.1", "2020-02-01", "bo"),
        on_npm("1.1.0", "2020-03-01", "ali").kept_in("shop/cart").with(hook.clone()),
        attested(on_npm("2.0.0", "2020-12-01", "GitHub Actions")).with(workflow),
        on_npm("1.1.1", "2021-06-01", "bo").with(hook),
    ]);
    for version in ["1.1.0", "2.0.0", "1.1.1"] {
        assert_eq!(signs(&site, "timeline", &format!("npm:cart@{version}")), [""; 0], "{version}");
    }
}

#[test]
fn a_silence_alone_warns_only_while_the_release_is_new() {
    for (days, state, severity) in [(89, "warned", "medium"), (91, "allowed", "low")] {
        let published = Moment::now() - Duration::from_secs(days * 86_400);
        let (site, _registries) =
            site_with([Version::npm("cart", "1.0.0", &[]), Version::npm("cart", "1.0.1", &[]).at(published)]);
        let report = site.scan(&["--scanners", "timeline", "npm:cart"]).exits(0).report();
        assert_eq!([&report["verdict"]["state"], &report["findings"][0]["severity"]], [state, severity]);
    }
}

#[test]
fn python_and_cargo_releases_are_compared_by_what_their_registries_tell() {
    let later = |version: Version| version.at("2023-01-01T00:00:00Z").kept_in("https://github.com/bo/cart");
    let [_, mut sdist_only, mut krate] = carts(&[]).map(later).map(|version| version.with(json!({"yanked": true})));
    let [wheel, mut old_crate] =
        [Version::pypi, Version::cargo].map(|it| it("cart", "0.9.0", &[]).kept_in("https://github.com/shop/cart"));
    sdist_only.files.remove(0);
    old_crate.details = json!({"published_by": {"login": "ali"}, "trustpub_data": {}});
    krate.details = json!({"published_by": {"login": "bo"}});
    let (site, _registries) = site_with([attested(wheel), sdist_only, old_crate, krate]);
    assert_eq!(
        signs(&site, "timeline", CARTS[1]),
        ["DORMANT_RELEASE", "INSTALL_HOOK_ADDED", "PROVENANCE_REMOVED", "REPOSITORY_MOVED", "YANKED"]
    );
    assert_eq!(
        signs(&site, "timeline", CARTS[2]),
        ["DORMANT_RELEASE", "PROVENANCE_REMOVED", "PUBLISHER_CHANGED", "REPOSITORY_MOVED", "YANKED"]
    );
}

#[test]
fn a_history_that_cannot_be_had_fails_its_scanner_alone() {
    let (site, registries) = site_with(carts(&[]));
    let is_api = |path: &str| path.starts_with("/api/") || path.ends_with("/json");
    registries.interfere(move |request| is_api(request.uri.path()).then(|| StatusCode::BAD_GATEWAY.into_response()));
    for target in &CARTS[1..] {
        site.scan(&[target]).exits(0);
        assert_eq!(
            reasons(&site.scan(&["--scanners", "secrets,timeline", target]).exits(3).report()),
            ["SCANNER_ERROR"]
        );
    }
}

#[test]
fn a_name_near_a_popular_one_is_suspect_and_the_popular_one_is_not() {
    let names = [
        ("npm", "lodahs", "lodash"),
        ("pypi", "python3-dateutil", "python-dateutil"),
        ("cargo", "serdejson", "serde_json"),
    ];
    let published = [Version::npm, Version::pypi, Version::cargo].into_iter().zip(names);
    let (site, _registries) = site_with(
        published.flat_map(|(version, (_, near, popular))| [near, popular].map(|name| version(name, "1.0.0", &[]))),
    );
    for (kind, near, popular) in names {
        assert_eq!(signs(&site, "typosquat", &format!("{kind}:{near}")), ["TYPOSQUAT_SUSPECT"]);
        assert!(signs(&site, "typosquat", &format!("{kind}:{popular}")).is_empty());
    }
    site.write("requirements.txt", "reqeusts==1.0\nrequests==2.0\n");
    let ran = site.run(&["scan", "--scanners", "typosquat", "requirements.txt"]).exits(0);
    assert_mentions(ran.stdout, "Named like the popular requests, but with two letters swapped");
}

//! The `forge` scanner.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{assert_quarantined_for, counting, json_of, scan, site_with, states};
use crate::support::mock::{Mock, Request};
use crate::support::packages::{PackageRegistries, Version};
use crate::support::site::{Ran, Site, column};

/// Each repository of `shop` is what its name says.
fn answer_as_github(request: &Request) -> Response {
    let segments = Vec::from_iter(request.uri.path().split('/'));
    match segments[1..] {
        ["repos", "shop", "gone"] | [.., ""] => StatusCode::NOT_FOUND.into_response(),
        ["repos", "shop", name] => Json(json!({"archived": name == "archived"})).into_response(),
        ["repos", "shop", "empty", ..] => StatusCode::CONFLICT.into_response(),
        ["repos", "shop", name, "git", "matching-refs", "tags", ref prefix @ ..] => {
            let tag = match name {
                "untagged" => "v1.0.0-rc.1",
                "monorepo" => "monorepo@1.0.0",
                _ => "v1.0.0",
            };
            Json(Value::from_iter(
                tag.starts_with(&prefix.concat()).then(|| json!({"ref": format!("refs/tags/{tag}")})),
            ))
            .into_response()
        }
        _ => panic!("{request:?}"),
    }
}

/// The token is in the file `token`.
fn site_for(registries: &PackageRegistries, github: &Mock, per_minute: u32, more: &str) -> Site {
    let forge = format!("kind = 'github', host = 'github.com', url = '{}', token_file = 'token'", github.url());
    let site = site_with(&format!(
        "network.forges = [{{ {forge}, per_minute = {per_minute} }}]\n{more}\n{}",
        registries.configuration()
    ));
    site.write("token", "our-own-word");
    site
}

fn publish(registries: &PackageRegistries, name: &str) -> String {
    publish_from(registries, name, &format!("git+https://github.com/shop/{name}.git"))
}

/// Gives the target.
fn publish_from(registries: &PackageRegistries, name: &str, repository: &str) -> String {
    registries.shelves().versions.push(Version::npm(name, "1.0.0", &[]).kept_in(repository));
    format!("npm:{name}")
}

fn reasons(ran: Ran) -> Vec<String> {
    column(&ran.exits(0).json()["reports"], "/verdict/reasons/0")
}

#[test]
fn a_repository_must_exist_be_alive_and_have_the_tag() {
    let (registries, github) = (PackageRegistries::start([]), Mock::start(answer_as_github));
    let targets = ["sound", "monorepo", "gone", "archived", "untagged", "empty"].map(|name| publish(&registries, name));
    assert_eq!(
        reasons(scan(&site_for(&registries, &github, 0, ""), "forge", &targets)),
        ["null", "null", "REPOSITORY_MISSING", "REPOSITORY_ARCHIVED", "TAG_MISSING", "TAG_MISSING"]
    );
}

#[test]
fn python_packages_and_crates_are_checked_too() {
    let versions =
        [Version::pypi, Version::cargo].map(|it| it("cart", "1.0.0", &[]).kept_in("https://github.com/shop/archived"));
    let (registries, github) = (PackageRegistries::start(versions), Mock::start(answer_as_github));
    let ran = scan(&site_for(&registries, &github, 0, ""), "forge", &["pypi:cart", "cargo:cart"]);
    assert_eq!(reasons(ran), ["REPOSITORY_ARCHIVED"; 2]);
}

#[test]
fn a_self_hosted_gitlab_is_asked_page_by_page_and_without_a_token() {
    let gitlab = Mock::start(|request| match request.uri.path() {
        "/api/v4/projects/shop%2Fweb%2Fcart" => Json(json!({"id": 1})).into_response(),
        "/api/graphql" if json_of(request)["variables"]["path"] == "shop/web/cart" => {
            Json(json!({"data": {"project": {"archived": true}}})).into_response()
        }
        "/api/v4/projects/shop%2Fweb%2Fcart/repository/tags" if request.uri.query().unwrap().contains("&page=1") => {
            ([("link", "<https://git.test/more>; rel=\"next\"")], Json(json!([{"name": "till-1.0.0"}]))).into_response()
        }
        _ => Json(json!([{"name": "cart-1.0.0"}])).into_response(),
    });
    let (registries, url) = (PackageRegistries::start([]), gitlab.url());
    let site = site_with(&format!(
        "{}[[network.forges]]\nkind = 'GitLab'\nhost = 'Git.test'\nurl = '{url}/api/v4/'",
        registries.configuration()
    ));
    let target = publish_from(&registries, "cart", "git@git.test:shop/web/cart.git");
    let mut command = site.command(&["scan", "--format", "json", "--scanners", "forge", &target]);
    let report = Ran::of(command.env("TIDEWAITER_GITLAB_TOKEN", "for-another-host")).exits(0).report();
    assert_eq!(column(&report["findings"], "/rule"), ["repository-archived"]);
    assert!(gitlab.requests().iter().all(|request| request.header("authorization").is_none()));
}

#[test]
fn a_gitlab_project_that_shows_no_code_has_no_repository() {
    let gitlab = Mock::start(|request| match request.uri.path().strip_suffix("/repository/tags") {
        None => (StatusCode::OK, r#"{"archived":false}"#),
        Some("/projects/shop%2Fclosed") => (StatusCode::FORBIDDEN, r#"{"message":"403 Forbidden"}"#),
        Some("/projects/shop%2Fbare") => (StatusCode::NOT_FOUND, r#"{"message":"404 Not Found"}"#),
        Some(_) => (StatusCode::FORBIDDEN, r#"{"error":"insufficient_scope"}"#),
    });
    let (registries, url) = (PackageRegistries::start([]), gitlab.url());
    let site = site_with(&format!(
        "{}[[network.forges]]\nkind = 'gitlab'\nhost = 'git.test'\nurl = '{url}'",
        registries.configuration()
    ));
    let publish = |name: &str| publish_from(&registries, name, &format!("https://git.test/shop/{name}"));
    assert_eq!(reasons(scan(&site, "forge", &["closed", "bare"].map(publish))), ["REPOSITORY_MISSING"; 2]);
    assert_quarantined_for(scan(&site, "forge", &[publish("cart")]), "check the token");
}

#[test]
fn a_package_cannot_choose_what_is_called() {
    let (registries, github, chosen) =
        (PackageRegistries::start([]), Mock::start(answer_as_github), Mock::start(|_| ()));
    let declared = [
        format!("{}/shop/cart", chosen.url()),
        format!("http://github.com@{}/shop/cart", chosen.address),
        "https://github.com/../user".to_owned(),
        String::new(),
    ];
    let publish = |(number, url): (_, &String)| publish_from(&registries, &format!("cart{number}"), url);
    let targets = Vec::from_iter(declared.iter().enumerate().map(publish));
    let reports = scan(&site_for(&registries, &github, 0, ""), "forge", &targets).exits(0).json()["reports"].take();
    assert_eq!(column(&reports, "/findings/0/code"), ["REPOSITORY_UNCHECKED"; 4]);
    assert_eq!((github.requests().len(), chosen.requests().len()), (0, 0));
}

#[test]
fn a_token_follows_a_renamed_repository_but_not_to_another_host() {
    let (registries, elsewhere) = (PackageRegistries::start([]), Mock::start(answer_as_github));
    let away = format!("{}/repos/shop/cart", elsewhere.url());
    let github = Mock::start(move |request| match request.uri.path() {
        "/repos/shop/cart" => (StatusCode::MOVED_PERMANENTLY, [("location", "/repositories/1")]).into_response(),
        "/repositories/1" => (StatusCode::FOUND, [("location", away.clone())]).into_response(),
        _ => answer_as_github(request),
    });
    let site = site_for(&registries, &github, 0, "");
    assert_eq!(reasons(scan(&site, "forge", &[publish(&registries, "cart")])), ["null"]);
    assert!(github.requests().iter().all(|request| request.header("authorization") == Some("Bearer our-own-word")));
    assert_eq!(elsewhere.requests()[0].header("authorization"), None);
    assert!(!site.has_stored("our-own-word"));
}

#[test]
fn a_spent_quota_is_waited_out() {
    let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1700000000")];
    let github = counting(move |number, request| match number {
        0 => (StatusCode::FORBIDDEN, spent).into_response(),
        _ => answer_as_github(request),
    });
    let registries = PackageRegistries::start([]);
    let report =
        scan(&site_for(&registries, &github, 0, ""), "forge", &[publish(&registries, "cart")]).exits(0).report();
    assert_eq!(column(&report["invocations"], "/attempts"), ["2"]);
}

#[test]
fn jobs_take_turns_under_one_budget_and_spend_no_attempt_on_that() {
    let (registries, github) = (PackageRegistries::start([]), Mock::start(answer_as_github));
    let site = site_for(&registries, &github, 120, "worker.max_attempts = 1");
    let ran =
        scan(&site, "forge", &Vec::from_iter((0..8).map(|number| publish(&registries, &format!("cart{number}")))));
    assert!(ran.stderr.contains("waiting for github.com's rate limit; trying again in"), "{}", ran.stderr);
    assert_eq!((states(&ran), github.requests().len()), (vec!["allowed".to_owned(); 8], 16));
}

#[test]
fn a_refusal_or_garbage_is_never_clean() {
    let registries = PackageRegistries::start([]);
    for (status, body, cause) in [
        (401, "", "check the token"),
        (403, "You have exceeded a secondary rate limit", "for its rate limit; not tried again"),
        (502, "", "502 Bad Gateway"),
        (200, "{}", "does not say whether"),
        (200, r#"{"archived":false}"#, "makes no sense"),
    ] {
        let github = Mock::start(move |_| (StatusCode::from_u16(status).unwrap(), body));
        let site = site_for(&registries, &github, 0, "worker.max_attempts = 1");
        assert_quarantined_for(scan(&site, "forge", &[publish(&registries, "cart")]), cause);
    }
}

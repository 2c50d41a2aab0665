//! Searching, filtering, sorting and paging, as the API and the pages share them.

use serde_json::Value;
use tidewaiter::model::Digest;

use super::safety::{FORM, page};
use super::shop::{CVE, Shop, id_of, leak, listed};
use crate::service::harness::{Service, Shelf, TOKEN, clean};
use crate::support::fakes::{github_token, token};
use crate::support::site::{Site, column};

#[test]
fn artifacts_are_found_by_name_digest_verdict_and_registry() {
    let shop = Shop::scanned();
    let service = Service::console(&shop.site);
    let targets = |query: &str| column(&listed(&service, &format!("artifacts?{query}")), "/target");
    assert_eq!(targets("registry=shelf&sort=name"), shop.images);
    assert_eq!(targets("q=v2+APP&state=&registry="), shop.images[1..2]);
    assert_eq!(targets("state=Allowed&registry=shelf"), shop.images[..1]);
    assert_eq!(targets("reason=vulnerability&sort=name"), shop.images[1..]);
    assert_eq!(targets("sort=oldest&per_page=1"), shop.images[..1]);
    assert_eq!(targets("registry=nowhere"), [""; 0]);
    let first = listed(&service, "artifacts?sort=oldest")[0].take();
    assert_eq!(targets(&format!("q={}", &first["digest"].as_str().unwrap()[..20])), shop.images[..1]);
    for sort in ["newest", "oldest", "name", "verdict", "findings"] {
        let paged = (1..=4).flat_map(|page| targets(&format!("sort={sort}&per_page=2&page={page}")));
        assert_eq!(paged.collect::<Vec<_>>(), targets(&format!("sort={sort}")), "{sort}");
    }
    let report = service.get(&format!("/api/v1/artifacts/{}", first["id"].as_str().unwrap())).json();
    assert_eq!(report, shop.site.run(&["why", "--format", "json", &shop.images[0]]).report());
    let steps = service.get("/api/v1/activity?period=week").json()["steps"].take();
    assert_eq!(steps.as_array().unwrap().iter().filter_map(|step| step["verdicts"].as_u64()).sum::<u64>(), 5);
    assert_eq!(column(&listed(&service, "jobs?per_page=2"), "/id"), ["5", "4"]);
}

#[test]
fn findings_are_found_by_cve_package_rule_and_any_digest() {
    let shop = Shop::scanned();
    let service = Service::console(&shop.site);
    let spread = |query: &str| column(&listed(&service, &format!("findings?{query}")), "/artifacts");
    assert_eq!(spread(""), ["3", "1", "2"]);
    assert_eq!(spread("per_page=2&page=2"), ["2"]);
    for query in [CVE, "demo-1", "Demo", "pkg:pypi/demo@1.0", &id_of(&service, "findings?code=VULNERABILITY")] {
        assert_eq!(spread(&format!("q={query}")), ["2"], "{query}");
    }
    assert_eq!(spread("q=github"), ["3", "1"]);
    assert_eq!(spread("q=github&severity=low"), [""; 0]);
    assert_eq!(spread(&format!("q={}", Digest::of(github_token(2).as_bytes()))), ["1"]);
    let image = listed(&service, "artifacts?q=app:v2")[0].take();
    assert_eq!(spread(&format!("q={}", image["digest"].as_str().unwrap())), ["3", "2"]);
    let layers = service.get(&format!("/api/v1/artifacts/{}", image["id"].as_str().unwrap())).json()["layers"].take();
    assert_eq!(spread(&format!("q={}", layers[1]["digest"].as_str().unwrap())), ["3"]);
    assert_eq!(spread(&format!("q={}", Digest::of(&clean(0)))), [""; 0]);

    let finding = service.get(&format!("/api/v1/findings/{}", id_of(&service, "findings?q=demo"))).json();
    assert_eq!(column(&finding["occurrences"]["items"], "/versions/0/fixed_in"), ["2.0"; 2]);
    assert_eq!(column(&finding["occurrences"]["items"], "/first_places/0/layer"), ["2"; 2]);
}

#[test]
fn a_huge_report_and_a_broad_search_come_a_page_at_a_time() {
    let site = Site::new();
    site.write("keys.env", (0..2100).map(leak).chain(vec![leak(0); 120]).collect::<String>());
    let findings = site.scan(&["keys.env"]).exits(1).report()["findings"].take();
    let service = Service::console(&site);
    let text = |query: &str| {
        page(&service, &format!("/artifacts/{}?{query}", id_of(&service, "artifacts"))).has_status(200).text
    };
    let shown = |query| text(query).matches("<details class=\"finding\"").count();
    assert_eq!(["", "section=findings&page=42", "section=findings&page=43"].map(shown), [25, 50, 0]);
    let repeated = findings[0]["id"].as_str().unwrap();
    assert_eq!(text(&format!("section=places&q={repeated}&page=3")).matches("keys.env:").count(), 21);

    let search = |page: u32| service.get(&format!("/api/v1/findings?q=github&per_page=1000&page={page}")).json();
    let pages = [1, 2, 3].map(search);
    assert_eq!(column(&Value::from(pages.to_vec()), "/is_total_exact"), ["false", "false", "true"]);
    let (mut listed, mut reported) =
        (pages.map(|page| column(&page["items"], "/id")).concat(), column(&findings, "/id"));
    listed.sort();
    reported.sort();
    assert_eq!(listed, reported);
}

#[test]
fn a_filtered_search_finds_what_comes_after_many_findings_that_it_leaves_out() {
    let site = Site::new();
    let tokens: Vec<_> = (0..200).map(github_token).chain([token("gitlab-feed-token", 1)]).collect();
    site.write("tokens.txt", tokens.join("\n"));
    site.scan(&["tokens.txt"]).exits(1);
    let found = listed(&Service::console(&site), "findings?q=git&severity=medium");
    assert_eq!(column(&found, "/rule"), ["gitlab-feed-token"]);
}

#[test]
fn a_pasted_list_of_targets_is_queued_whole_or_not_at_all() {
    let (site, shelf) = (Site::new(), Shelf::start());
    site.configure(&shelf.toml());
    let (service, [one, two]) = (Service::console(&site), ["v1", "v2"].map(|tag| shelf.put(tag, &[])));
    let authorization = format!("Bearer {TOKEN}");
    let submit = |list| service.fetch("POST", "/jobs", &[FORM, ("authorization", &authorization)], list);
    assert!(submit(format!("target={one}+elsewhere.test/app")).has_status(403).text.contains("elsewhere.test/app"));
    submit("target=+,".to_owned()).has_status(400);
    assert_eq!(column(&listed(&service, "jobs"), "/target"), [""; 0]);
    submit(format!("target=%EF%BB%BF{one},%0D%0A{two}%C2%A0")).has_status(303);
    assert_eq!(column(&listed(&service, "jobs"), "/target"), [two, one]);
}

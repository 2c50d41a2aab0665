//! Reports as files.

use super::browser::{Browser, Scripts};
use super::safety::page;
use super::shop::{FORMULA, MARKUP, Shop, id_of};
use crate::service::harness::{Service, run_json};
use crate::support::fakes::github_token;

#[test]
fn a_scan_writes_one_page_that_needs_nothing_else() {
    let shop = Shop::scanned();
    let html =
        shop.site.run(&["scan", "--format", "html", &shop.images[2], &shop.archive, "./missing"]).exits(1).stdout;
    assert!(!html.contains(&github_token(1)) && !html.contains("href=\"/") && !html.contains("<script"));
    let browser = Browser::start(Scripts::On);
    browser.open(&format!("file://{}", shop.site.write("report.html", html).display()));
    assert_eq!(browser.texts("main > .card .badge"), ["Denied", "Denied", "Not scanned"]);
    browser.shows("article h1", MARKUP);
    browser.shows(".finding", FORMULA);
    // Its own policy lets its own stylesheet through.
    assert_eq!(browser.value_of("getComputedStyle(document.body).margin"), "0px");
    browser.assert_sound();
}

#[test]
fn downloads_are_what_the_command_line_prints_and_cells_are_never_formulas() {
    let shop = Shop::scanned();
    let service = Service::console(&shop.site);
    let id = id_of(&service, "artifacts?q=marquee");
    let download = |format: &str| page(&service, &format!("/artifacts/{id}/download?format={format}")).has_status(200);
    assert_eq!(download("json").json(), run_json(&shop.site, &["why", &shop.archive]).json());
    assert_eq!(download("SARIF").json()["version"], "2.1.0");
    assert_eq!(download("cyclonedx").json()["bomFormat"], "CycloneDX");
    assert!(download("spdx").json()["spdxVersion"].is_string());
    assert!(download("html").headers["content-disposition"].to_str().unwrap().starts_with("attachment"));
    let text = download("csv").text;
    let mut paths: Vec<_> =
        csv::Reader::from_reader(text.as_bytes()).records().map(|row| row.unwrap()[7].to_owned()).collect();
    paths.sort();
    assert_eq!(paths, [&format!("'{FORMULA}"), MARKUP, "invoice\\u{202e}gnp.exe"]);
}

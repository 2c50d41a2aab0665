//! An experiment's pages and exports, in a browser.

use serde_json::json;

use super::browser::{Browser, Scripts};
use super::safety::page;
use super::shop::{MARKUP, listed};
use crate::experiment::commands::{drain, follow, planned};
use crate::experiment::lab::Lab;
use crate::service::harness::{Service, clean, leaky};
use crate::support::images::Image;
use crate::support::registry::Registry;

#[test]
fn a_real_experiment_is_followed_from_its_plan_to_its_exported_report() {
    let registry = Registry::start();
    for (day, top) in [(4, clean(4)), (3, leaky(3)), (2, leaky(2)), (1, clean(1))] {
        let image = Image::configured(&[leaky(0), top], json!({"created": format!("2026-01-0{day}T00:00:00Z")}));
        registry.push(&format!("shop/api:v{day}"), &image);
    }
    let site = planned(&registry, &format!("queries = ['shop', {MARKUP:?}]\ndepth = 4"));
    let (service, browser) = (Service::console(&site), Browser::start(Scripts::Off));
    browser.open(&service.url());
    browser.shows(".concerns", "test waits for its plan to be approved");
    browser.follow("Show");
    assert_eq!(browser.texts("[aria-current=step]"), ["Planned"]);
    browser.shows(".command", "tidewaiter experiment plan");
    browser.shows("tbody tr", MARKUP);
    browser.assert_sound();

    follow(&site, &["experiment", "plan"]).exits(0);
    drain(&site);
    browser.follow("Experiments");
    assert_eq!(browser.texts("[aria-current=step]"), ["Completed"]);
    browser.assert_sound();
    browser.follow("Progress");
    browser.shows(".tile", "4 of");
    browser.follow("Report");
    let printed = |format| site.run(&["experiment", "report", "--format", format]).exits(0);
    let report = printed("json").json();
    let assert_is_the_report = || {
        browser.shows(".answer", report["answer"].as_str().unwrap());
        browser.click(".chart summary");
        let ranks = report["ranks"].as_array().unwrap().iter().zip(1..);
        let rows: Vec<_> = ranks.map(|(counts, rank)| format!("{rank} {}", counts["new_findings"])).collect();
        assert_eq!(browser.texts("details[open] tbody tr"), rows);
        assert_eq!(browser.value_of("document.querySelector('.columns').querySelectorAll('rect').length"), 3);
        browser.shows(".bars", MARKUP);
        browser.assert_sound();
    };
    assert_is_the_report();

    let download = |format| page(&service, &format!("/experiments/test/download?format={format}")).has_status(200);
    assert_eq!(download("json").json(), report);
    assert_eq!(download("csv").text, printed("csv").stdout);
    assert!(download("html").text.contains("Yield of each query"));
    browser.open(&format!("file://{}", site.write("report.html", printed("html").stdout).display()));
    assert_is_the_report();
}

#[test]
fn a_held_experiment_says_why_and_what_to_type() {
    let lab = Lab::new(&["a b"]).approved();
    lab.settings.borrow_mut().design.depth += 1;
    let _ = lab.step(0);
    let (service, status) = (Service::console(&lab.site), lab.status());
    let browser = Browser::start(Scripts::Off);
    browser.open(&format!("{}/experiments/lab", service.url()));
    browser.shows("[aria-current=step]", "(held)");
    browser.shows(".notice", &status.held.unwrap().detail);
    browser.shows(".command", &status.next.command);
    browser.assert_sound();
    assert_eq!(listed(&service, "experiments")[0]["state"], "held");
    page(&service, "/experiments/other").has_status(404);
}

//! Signing in, submitting, rescanning, cancelling and waiving, in a browser.

use super::browser::{Browser, Scripts};
use super::shop::{MARKUP, Shop, id_of, leak};
use crate::service::harness::{Service, clean, run_json};
use crate::support::fakes::github_token;
use crate::support::site::Site;

#[test]
fn without_scripts_an_operator_signs_in_and_acts() {
    let shop = Shop::scanned();
    let (service, browser) = (Service::console(&shop.site), Browser::start(Scripts::Off));
    browser.open(&format!("{}/jobs", service.url()));
    browser.follow("Sign in to submit");
    browser.fill("token", "not the token");
    browser.leaving(|| browser.click("form .button"));
    browser.shows("[role=alert]", "not the service's token");
    browser.sign_in("Ada");

    browser.fill("target", "elsewhere.test/app:v1");
    browser.follow("Submit");
    browser.shows("[role=alert]", "no registry of the service's configuration");
    browser.follow("Back to the page");
    browser.fill("target", &shop.shelf.put("v4", &[clean(4)]));
    browser.follow("Submit");
    browser.shows(".badge", "Queued");
    browser.follow("Overview");
    browser.shows("h1", "Nothing is being scanned");
    browser.follow("The queue");
    browser.follow("Cancel");
    browser.shows(".badge", "Cancelled");

    browser.open(&format!("{}/artifacts/{}", service.url(), id_of(&service, "artifacts?q=app:v1")));
    browser.follow("Rescan");
    browser.shows(".heading", "Rescan lane");

    browser.open(&format!("{}/findings/{}", service.url(), id_of(&service, "findings?q=github")));
    browser.fill("reason", &format!("{MARKUP} revoked {}", github_token(1)));
    browser.fill("target", "*/app:*");
    browser.follow("Waive");
    browser.shows(".notice", &format!("{MARKUP} revoked ghp_"));
    assert_eq!(browser.texts("tbody .tag"), ["Waived"; 2]);
    let waiver = run_json(&shop.site, &["waive", "--list"]).json()["waivers"][0].take();
    assert_eq!([&waiver["by"], &waiver["target"]], ["Ada", "*/app:*"]);
    assert!(!shop.site.has_stored(&github_token(1)));

    browser.open(&format!("{}/waivers", service.url()));
    browser.follow("Revoke");
    assert_eq!(browser.texts("tbody .tag"), [""; 0]);
    browser.follow("Sign out");
    browser.shows(".account", "Sign in");
    shop.site.run(&["cache", "verify"]).exits(0);
}

#[test]
fn an_uploaded_file_turns_into_its_report_while_one_watches() {
    let site = Site::new();
    let (service, browser) = (Service::start(&site), Browser::start(Scripts::On));
    browser.open(&format!("{}/sign-in?next=/jobs", service.url()));
    browser.sign_in("");
    browser.fill("file", site.write("keys.env", leak(1)).to_str().unwrap());
    browser.assert_sound();
    browser.follow("Upload and scan");
    browser.wait_for(".verdict", "It holds a credential");
    browser.assert_sound();
}

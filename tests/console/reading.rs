//! Finding one's way about, in a browser.

use super::browser::{Browser, ENTER, Scripts, TAB};
use super::shop::{CVE, MARKUP, Shop, id_of, leak};
use crate::service::harness::{Service, clean};
use crate::support::fakes::github_token;
use crate::support::site::Site;

#[test]
fn without_scripts_links_lead_from_the_overview_to_every_place_of_a_finding() {
    let shop = Shop::scanned();
    let (service, browser) = (Service::console(&shop.site), Browser::start(Scripts::Off));
    browser.open(&service.url());
    assert_eq!(browser.texts(".tile"), ["Denied 3", "Quarantined 0", "Warned 0", "Allowed 2"]);
    browser.shows(".chart", "5 verdicts");
    assert_eq!(browser.value_of("document.getElementById('live').hidden"), true);
    browser.assert_sound();

    browser.follow("Denied");
    assert_eq!(browser.texts("tbody tr").len(), 3);
    browser.shows("tbody .name", MARKUP);
    browser.assert_sound();
    browser.fill("q", " APP:v3 ");
    browser.follow("Search");
    assert_eq!(browser.texts("tbody .name"), [shop.images[2].as_str()]);

    browser.follow("app:v3");
    browser.shows(".verdict", "It holds a credential");
    browser.shows(".finding[open]", "app/.env:1 layer 2 gone from the final image");
    browser.shows(".finding", &format!("A flaw {MARKUP} {CVE} · demo 1.0 Fixed in 2.0"));
    browser.shows(".layers li", "2 RUN step-2 2 high 1 package");
    browser.shows("#history", "Its first verdict");
    browser.assert_sound();
    browser.follow("Invocations");
    browser.shows("tbody tr", "Reused from job 1");
    browser.follow("Packages");
    browser.shows("tbody tr", "demo pkg:pypi/demo@1.0 1.0 MIT");

    browser.follow("All versions");
    let marks = "[...document.querySelectorAll('tbody tr')].filter(row => row.innerText.includes('.env'))
        .flatMap(row => [...row.querySelectorAll('.mark')]).map(mark => mark.classList[1]).join()";
    assert_eq!(browser.value_of(marks), "absent,present,buried");
    browser.assert_sound();

    browser.follow("GitHub");
    browser.shows("h2", "Occurs in 3 artifacts");
    browser.shows("tbody tr", "invoice\\u{202e}gnp.exe:1");
    browser.assert_sound();
    browser.follow("Findings");
    browser.fill("q", "cve-2030");
    browser.follow("Search");
    assert_eq!(browser.texts("tbody .number:not(.faint)"), ["2 artifacts"]);
    browser.assert_sound();

    browser.follow("Cache");
    browser.fill("digest", &tidewaiter::model::Digest::of(&clean(0)).to_string());
    browser.follow("Look up");
    browser.shows("tbody tr", &shop.images[0]);
    browser.assert_sound();

    for (query, selector) in [("marquee", "h1"), ("steps", ".step")] {
        browser.open(&format!("{}/artifacts/{}", service.url(), id_of(&service, &format!("artifacts?q={query}"))));
        browser.shows(selector, MARKUP);
        browser.assert_sound();
        let page = browser.value_of("document.documentElement.outerHTML").to_string();
        assert!(!page.contains(&github_token(1)) && !page.contains(&github_token(2)));
    }
}

#[test]
fn empty_pages_say_what_to_do_and_fill_by_themselves() {
    let site = Site::new();
    let (service, browser) = (Service::console(&site), Browser::start(Scripts::On));
    for page in ["/", "/findings", "/jobs", "/experiments", "/cache", "/artifacts"] {
        browser.open(&(service.url() + page));
        browser.shows(".empty .command", "tidewaiter ");
        browser.assert_sound();
    }
    browser.press(TAB);
    browser.press(ENTER);
    assert_eq!(browser.value_of("document.activeElement.id"), "main");

    site.write("keys.env", leak(1));
    site.scan(&["keys.env"]).exits(1);
    browser.value_of("window.isTheSameVisit = true");
    browser.wait_for("tbody tr", "keys.env");
    assert_eq!(browser.value_of("window.isTheSameVisit"), true);
    browser.assert_sound();
}

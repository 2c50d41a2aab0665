//! What the console refuses.

use super::shop::leak;
use crate::service::harness::{Reply, Service, TOKEN};
use crate::support::fakes::github_token;
use crate::support::site::Site;

const PAGES: [&str; 8] = ["/", "/artifacts", "/findings", "/waivers", "/jobs", "/jobs/1", "/experiments", "/cache"];
const FINDING: &str = "/findings/0123456789abcdef01234567";
pub const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");

pub fn page(service: &Service, path: &str) -> Reply {
    service.fetch("GET", path, &[], "")
}

fn sign_in(service: &Service, next: &str) -> Reply {
    service.fetch("POST", "/sign-in", &[FORM], format!("token=+{TOKEN}%0A&next={next}")).has_status(303)
}

fn cookie(service: &Service) -> String {
    sign_in(service, "/").headers["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned()
}

fn waive(service: &Service, headers: &[(&str, &str)]) -> u16 {
    service.fetch("POST", &format!("{FINDING}/waive"), &[headers, &[FORM]].concat(), "reason=why&expires=1d").status
}

#[test]
fn off_loopback_every_page_needs_a_sign_in_until_it_is_ended() {
    let site = Site::new();
    site.write("private.env", leak(1));
    site.scan(&["private.env"]).exits(1);
    let service = Service::of(site.command(&["serve", "--listen", "0.0.0.0:0"]).env("TIDEWAITER_TOKEN", TOKEN));
    let cookie = cookie(&service);
    let signed_in = |method, path| service.fetch(method, path, &[("cookie", &format!("other=1; {cookie}"))], "").status;
    for path in PAGES {
        let text = page(&service, path).has_status(401).text;
        assert!(text.contains("type=\"password\"") && !text.contains("private.env"));
        assert_eq!(signed_in("GET", path), 200, "{path}");
    }
    assert!(!cookie.contains(TOKEN));
    assert_eq!([signed_in("POST", "/sign-out"), signed_in("GET", "/")], [303, 401]);
}

#[test]
fn on_loopback_acting_needs_a_sign_in() {
    let site = Site::new();
    let service = Service::console(&site);
    let rescan = format!("/artifacts/{}/rescan", "0".repeat(64));
    for path in ["/jobs", "/jobs/1/cancel", &rescan, &format!("{FINDING}/waive"), &format!("{FINDING}/revoke")] {
        service.fetch("POST", path, &[FORM], "target=a&reason=why&expires=1d").has_status(401);
    }
    assert_eq!(waive(&service, &[("cookie", &format!("tidewaiter-{}=made-up", service.port))]), 401);
    service.fetch("GET", "/", &[("x-forwarded-for", "192.0.2.1")], "").has_status(401);
}

#[test]
fn a_post_from_another_site_does_nothing_even_when_signed_in() {
    let site = Site::new();
    let service = Service::console(&site);
    let (cookie, own) = (cookie(&service), service.url());
    for from in [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "http://page.test"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
    ] {
        assert_eq!(waive(&service, &[("cookie", &cookie), from]), 403, "{from:?}");
        service.ask("POST", "/api/v1/uploads", &[("cookie", &cookie), from], "text").has_status(403);
        service.fetch("POST", "/sign-in", &[FORM, from], format!("token={TOKEN}")).has_status(403);
    }
    assert!(page(&service, "/waivers").text.contains("No waiver is in force"));
    assert_eq!(waive(&service, &[("cookie", &cookie), ("origin", &own)]), 303);
}

#[test]
fn pages_answer_only_under_known_names() {
    let site = Site::new();
    site.configure("server.hosts = ['https://Console.example.test:8443/']");
    let service = Service::console(&site);
    let status = |host, path| service.fetch("GET", path, &[("host", host)], "").status;
    for host in ["page.test", "localhost.page.test", "192.0.2.1"] {
        assert_eq!([status(host, "/"), status(host, "/sign-in")], [403; 2], "{host}");
    }
    assert_eq!(["localhost:1", "[::1]", "console.example.test"].map(|host| status(host, "/")), [200, 200, 401]);
}

#[test]
fn signing_in_leads_to_no_other_site() {
    let site = Site::new();
    let service = Service::console(&site);
    for next in ["//page.test", "/%5Cpage.test", "http://page.test", "/%09/page.test", ""] {
        assert_eq!(sign_in(&service, next).headers["location"], "/", "{next}");
    }
    let reply = sign_in(&service, "/jobs%3Fshow%3Dopen");
    assert_eq!(reply.headers["location"], "/jobs?show=open");
    assert!(reply.headers["set-cookie"].to_str().unwrap().contains("HttpOnly; SameSite="));
}

#[test]
fn a_bad_parameter_gets_a_page_that_names_it() {
    let site = Site::new();
    let service = Service::console(&site);
    for (path, status, cause) in [
        ("/artifacts?state=fine", 400, "<code>allowed</code>, <code>warned</code>"),
        ("/artifacts?sate=denied", 400, "the parameters are: q, state"),
        ("/artifacts?page=0", 400, "a number from 1"),
        ("/artifacts?page=99999999999999999999999", 400, "a number from 1"),
        ("/artifacts?q=a&q=b", 400, "given twice"),
        ("/artifacts/%3Cb%3E", 400, "64 hexadecimal digits"),
        ("/findings?severity=%3Cb%3E", 400, "&#60;b&#62;"),
        ("/findings/xyz", 400, "24 hexadecimal digits"),
        (FINDING, 404, "No artifact has this finding"),
        ("/jobs/7", 404, "no such job"),
        ("/jobs/1/cancel", 405, "another method"),
        ("/cache?digest=%C3%A9", 400, "8 to 64 hexadecimal digits"),
        ("/?period=year", 400, "<code>hour</code>"),
        ("/nowhere", 404, "no such page"),
    ] {
        let reply = page(&service, path).has_status(status);
        assert!(reply.text.contains("<h1>") && reply.text.contains(cause), "{path}: {}", reply.text);
        assert!(reply.headers["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));
    }
}

#[test]
fn a_secret_in_a_name_or_a_search_is_neither_shown_nor_spelt_out() {
    let (site, token) = (Site::new(), github_token(1));
    site.write(&token, "text");
    site.scan(&[&format!("./{token}")]);
    let service = Service::console(&site);
    for path in PAGES.into_iter().chain([format!("/artifacts?q={token}").as_str(), &format!("/cache?{token}=1")]) {
        assert!(!page(&service, path).text.contains(&token), "{path}");
    }
    assert_eq!(service.get("/api/v1/artifacts").json()["total"], 0);
}

#[test]
fn each_stated_limit_holds_at_its_edge() {
    let site = Site::new();
    let service = Service::console(&site);
    let at_and_past = |most: usize, status: &dyn Fn(usize) -> u16| [status(most), status(most + 1)];
    let reading = |path: String| page(&service, &path).status;
    assert_eq!(at_and_past(1000, &|it| reading(format!("/findings?per_page={it}"))), [200, 400]);
    assert_eq!(at_and_past(1_000_000, &|it| reading(format!("/artifacts?page={it}"))), [200, 400]);
    assert_eq!(at_and_past(1000, &|it| reading(format!("/findings?q={}", "x".repeat(it)))), [200, 400]);
    assert_eq!(at_and_past(200, &|it| reading(format!("/repositories/{}?tags={it}", "0".repeat(64)))), [404, 400]);
    let (cookie, address) = (cookie(&service), format!("{FINDING}/waive"));
    let with_reason = |length| {
        let form = format!("expires=1d&reason={}", "x".repeat(length));
        service.fetch("POST", &address, &[FORM, ("cookie", &cookie)], form).status
    };
    assert_eq!(at_and_past(2000, &with_reason), [303, 400]);
}

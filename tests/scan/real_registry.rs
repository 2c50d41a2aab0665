//! Pulls from Debian's `docker-registry`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::{leaky, noise, scan, scan_command, stand_in};
use crate::support::archives::tgz;
use crate::support::images::Image;
use crate::support::registry::{Options, Registry};
use crate::support::site::{Ran, Site};

const PASSWORD: &str = "open:sesame";

#[test]
fn a_pull_gives_the_same_report_as_the_layout() {
    let (registry, site) = (Registry::start(), Site::new());
    let image = Image::new(&[tgz(&[("noise", noise(3 << 20))]), leaky("a.env", 1), tgz(&[(".wh.a.env", "")])]);
    let pulled = site.scan(&[&registry.push("shop/app:v1", &image)]).exits(1).has_no_gap();
    assert_eq!(pulled.places(1), ["a.env in 2, gone"]);
    image.write(&site, "image");
    assert_eq!(pulled.answer(), site.scan(&["--no-reuse", "image"]).answer());
    let by_digest = scan(&site, &[&format!("docker://{}/shop/app@{}", registry.host, image.digest())]);
    assert_eq!(by_digest.sources(), ["reused"; 4]);
    scan(&site, &[&format!("{}/shop/app:v2", registry.host)]).refuses_with("has no such image");
}

#[test]
fn a_moved_tag_is_followed_and_a_platform_chosen() {
    let (registry, site) = (Registry::start(), Site::new());
    let [amd, arm] = ["amd", "arm"].map(|name| Image::new(&[leaky(name, 1)]));
    let name = registry.push("app:latest", &Image::new(&[tgz(&[("a", "")])]));
    scan(&site, &[&name]).exits(0);
    registry.push("app:latest", &Image::index(&[("linux/arm64/v8", &arm), ("linux/amd64", &amd)]));
    scan(&site, &[name.trim_end_matches(":latest")]).exits(1);
    assert_eq!(scan(&site, &[&name, "--platform", "linux/arm64"]).places(1), ["arm in 1"]);
    assert_eq!(scan(&site, &[&name, "--platform", "linux/amd64"]).places(1), ["amd in 1"]);
}

#[test]
fn logins_come_from_dockers_configuration_and_helpers() {
    let registry = Registry::with(Options { login: Some(("ali".into(), PASSWORD.into())), ..Options::default() });
    let (name, host, site) = (registry.push("app:v1", &Image::new(&[leaky("a", 1)])), &registry.host, Site::new());
    let answer = json!({"Username": "ali", "Secret": PASSWORD});
    stand_in(&site, "docker-credential-good", &format!(r#"[ "$1 $(cat)" = "get {host}" ] && echo '{answer}'"#));
    stand_in(&site, "docker-credential-locked", &format!("cat; echo {PASSWORD}; exit 1"));
    let pull = |config: serde_json::Value| {
        site.write("home/.docker/config.json", config.to_string());
        let ran = Ran::of(scan_command(&site, &["--no-reuse", &name]).env("PATH", site.path("bin")));
        assert!(!format!("{ran:?}").contains(PASSWORD));
        ran
    };
    let auth = |password: &str| json!({"auth": STANDARD.encode(format!("ali:{password}"))});
    pull(json!({})).refuses_with("try `docker login");
    pull(json!({"auths": {"other.test": auth(PASSWORD)}})).refuses_with("try `docker login");
    pull(json!({"auths": {host: auth("wrong")}})).refuses_with(".docker/config.json");
    pull(json!({"credsStore": "locked"})).refuses_with("docker-credential-locked gave none");
    for config in [
        json!({"auths": {host: auth(PASSWORD)}}),
        json!({"auths": {format!("http://{host}/v2/"): auth(PASSWORD)}}),
        json!({"auths": {host: {}}, "credsStore": "good"}),
        json!({"auths": {host: {"auth": "", "identitytoken": ""}}, "credsStore": "good"}),
        json!({"credHelpers": {host: "good"}, "credsStore": "locked"}),
    ] {
        assert_eq!(pull(config).has_no_gap().places(1), ["a in 1"]);
    }
    site.write("home/.docker/config.json", "{");
    scan(&site, &[&name]).refuses_with("config.json is no JSON");
    site.write("home/.config/containers/auth.json", format!("\u{feff}{}", json!({"auths": {host: auth(PASSWORD)}})));
    scan(&site, &[&name]).exits(1);
    assert!(!site.has_stored(PASSWORD));
}

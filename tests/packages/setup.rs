use std::os::unix::fs::PermissionsExt;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use super::*;
use crate::support::site::Ran;

const PASSWORD: &str = "open/sesame:77";

fn basic() -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("ali:{PASSWORD}")))
}

/// It serves only those who send this header.
fn private(authorization: &str, versions: impl IntoIterator<Item = Version>) -> PackageRegistries {
    let (registries, expected) = (PackageRegistries::start(versions), authorization.to_owned());
    let refusal = || StatusCode::UNAUTHORIZED.into_response();
    registries.interfere(move |request| (request.header("authorization") != Some(&expected)).then(refusal));
    registries
}

/// With none of this machine's tools, so that no real registry is ever found. Nothing keeps or shows the password.
#[track_caller]
fn scan(site: &Site, target: &str, variables: &[(&str, &str)]) -> Ran {
    let mut command = site.command(&["scan", "--no-reuse", "--scanners", "secrets", "--log-level", "info", target]);
    let ran = Ran::of(command.env("PATH", site.path("bin")).envs(variables.iter().copied()));
    assert!(!format!("{ran:?}").contains("sesame") && !site.has_stored("sesame") && !site.has_stored(&basic()[6..]));
    ran
}

fn install(site: &Site, program: &str, script: &str) {
    let path = site.write(format!("bin/{program}"), format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn npmrc_gives_the_registry_of_each_scope_and_its_token() {
    let (site, public) = (Site::new(), PackageRegistries::start(carts(&[])));
    let own = private(&format!("Bearer {PASSWORD}"), [Version::npm("@shop/cart", "1.0.0", &[])]);
    let (url, host) = (own.url("npm"), own.mock.address);
    site.write(
        "home/.npmrc",
        format!(
            "\u{feff}; ours\r\nregistry = {} # mirror\r\n//{host}/npm/:_authToken=\"${{NPM_TOKEN}}\"\r\n",
            public.url("npm")
        ),
    );
    site.write(".npmrc", format!("@shop:registry={}", url.trim_end_matches('/')));
    scan(&site, "npm:@shop/cart", &[("NPM_TOKEN", PASSWORD)]).exits(0);
    scan(&site, "npm:cart", &[("NPM_TOKEN", PASSWORD)]).exits(0);
    assert!(public.mock.requests().iter().all(|request| request.header("authorization").is_none()));
    assert_mentions(scan(&site, "npm:@shop/cart", &[]).exits(2).stderr, "denies access with your credentials");
    assert_mentions(scan(&site, "npm:cart", &[("npm_config_registry", &url)]).exits(2).stderr, &host.to_string());
}

#[test]
fn a_projects_npmrc_sends_no_variable_to_a_host_that_only_it_names() {
    let (site, own) = (Site::new(), private(&format!("Bearer {PASSWORD}"), carts(&[])));
    let (variables, host) = ([("SECRET", PASSWORD)], own.mock.address);
    site.write(".npmrc", "registry=https://stranger.invalid\n//stranger.invalid/:_authToken=${SECRET}");
    assert_mentions(scan(&site, "npm:cart", &variables).exits(2).stderr, "a secret of yours to stranger.invalid");
    site.write(".npmrc", format!("registry=http://{host}/${{SECRET}}"));
    assert_mentions(scan(&site, "npm:cart", &variables).exits(2).stderr, "holds a variable");
    assert!(own.mock.requests().is_empty());
    site.write(".npmrc", format!("registry=${{OWN}}\n//{host}/:_authToken=${{SECRET}}"));
    scan(&site, "npm:cart", &[variables[0], ("OWN", &own.url("npm"))]).exits(0);
}

#[test]
fn npms_other_credentials_work_with_a_configured_registry_too() {
    let (site, own) = (Site::new(), private(&basic(), carts(&[])));
    let (host, encoded) = (own.mock.address, BASE64_STANDARD.encode(PASSWORD));
    site.configure(&own.configuration());
    for npmrc in
        [format!("//{host}/:_auth={}", &basic()[6..]), format!("//{host}/:username=ali\n//{host}/:_password={encoded}")]
    {
        let path = site.write("elsewhere", npmrc);
        scan(&site, "npm:cart", &[("NPM_CONFIG_USERCONFIG", path.to_str().unwrap())]).exits(0);
    }
    assert_mentions(scan(&site, "npm:cart", &[]).exits(2).stderr, "denies access without credentials");
}

#[test]
fn credentials_follow_neither_a_link_nor_a_redirect_to_another_host() {
    let (site, store) = (Site::new(), PackageRegistries::start(carts(&[])));
    let elsewhere = format!("{}/files/cart-1.0.0.tgz", store.mock.url());
    let linking = PackageRegistries::start([carts(&[])[0].clone().with(json!({"dist": {"tarball": elsewhere}}))]);
    let redirecting = PackageRegistries::start(carts(&[]));
    let redirect = move || Redirect::temporary(&elsewhere).into_response();
    redirecting.interfere(move |request| request.uri.path().starts_with("/files/").then(&redirect));
    for own in [linking, redirecting] {
        site.write(
            "home/.npmrc",
            format!("registry={}\n//{}/:_authToken={PASSWORD}", own.url("npm"), own.mock.address),
        );
        scan(&site, "npm:cart", &[]).exits(0);
        assert!(own.mock.requests()[0].header("authorization").is_some());
    }
    assert_eq!(
        Vec::from_iter(store.mock.requests().iter().map(|it| it.headers.contains_key("authorization"))),
        [false; 2]
    );
}

#[test]
fn pip_is_set_up_by_its_variables_its_files_and_netrc() {
    let (site, own) = (Site::new(), private(&basic(), carts(&[])));
    let with_login = own.url("pypi").replace("://", "://ali:open%2Fsesame%3A77@");
    scan(&site, "pypi:cart", &[("PIP_INDEX_URL", &with_login)]).exits(0);
    site.write(
        "home/.config/pip/pip.conf",
        format!("[install]\r\nindex_url: {}\r\n[global]\r\nindex-url = ftp:", own.url("pypi")),
    );
    site.write("home/.netrc", format!("default login ali password {PASSWORD}\n"));
    scan(&site, "pypi:cart", &[]).exits(2);
    site.write(
        "home/.netrc",
        format!("machine other login x password y\nmachine 127.0.0.1\n\tlogin ali password \"{PASSWORD}\""),
    );
    scan(&site, "pypi:cart", &[]).exits(0);
    let wrong = [("PIP_INDEX_URL", "ftp://ali:sesame@index.invalid")];
    assert_mentions(scan(&site, "pypi:cart", &wrong).exits(2).stderr, "pip's index-url must be an address");
}

#[test]
fn what_an_extra_index_offers_under_the_same_version_is_scanned_too() {
    let (site, main, empty) = (Site::new(), PackageRegistries::start(carts(&[])), PackageRegistries::start([]));
    let extra = PackageRegistries::start(carts(&[(".env", &leak(1))]));
    let [main, empty, extra] = [&main, &empty, &extra].map(|registries| registries.url("pypi"));
    site.write("home/.pip/pip.conf", format!("[global]\nindex-url={main}\nextra-index-url =\n  {empty}\n  {extra}\n"));
    assert_mentions(scan(&site, "pypi:cart", &[]).exits(1).stdout, "Read 4 blobs");
}

#[test]
fn cargo_follows_source_replacement_and_sends_a_token_only_when_asked() {
    let (site, public, own) = (Site::new(), PackageRegistries::start(carts(&[])), private(PASSWORD, carts(&[])));
    let [mirror, index] = [&public, &own].map(|registries| format!("'sparse+{}'", registries.url("cargo")));
    site.write(".cargo/config.toml", "[source.crates-io]\nreplace-with = 'mirror'");
    site.write("home/.cargo/config.toml", format!("[registries]\nmirror.index = {mirror}\nin-house.index = {index}"));
    scan(&site, "cargo:in-house/cart", &[]).exits(2);
    scan(&site, "cargo:in-house/cart", &[("CARGO_REGISTRIES_IN_HOUSE_TOKEN", PASSWORD)]).exits(0);
    site.write(
        "home/.cargo/credentials.toml",
        format!("[registries]\nmirror.token = 'x'\nin-house.token = '{PASSWORD}'"),
    );
    scan(&site, "cargo:in-house/cart", &[]).exits(0);
    scan(&site, "cargo:cart", &[]).exits(0);
    assert!(public.downloads() == 1 && public.mock.requests().iter().all(|it| it.header("authorization").is_none()));
    site.write(".cargo/config.toml", "[source]\ncrates-io.replace-with = 'vendored'\nvendored.directory = 'vendor'");
    assert_mentions(scan(&site, "cargo:cart", &[]).exits(2).stderr, "no sparse index for `vendored`");
}

#[test]
fn a_projects_cargo_settings_cannot_lead_the_users_token_elsewhere() {
    let (site, proxy) = (Site::new(), private(PASSWORD, carts(&[])));
    let address = proxy.mock.url();
    let variables = [("HTTP_PROXY", address.as_str()), ("CARGO_REGISTRIES_OWN_TOKEN", PASSWORD)];
    let settings = "registries.own.index = 'sparse+http://crates.invalid/cargo/'";
    site.write(".cargo/config.toml", settings);
    assert_mentions(scan(&site, "cargo:own/cart", &variables).exits(2).stderr, "a secret of yours to crates.invalid");
    assert!(proxy.mock.requests().iter().all(|request| request.header("authorization").is_none()));
    site.write("home/.cargo/config.toml", settings);
    scan(&site, "cargo:own/cart", &variables).exits(0);
}

#[test]
fn only_the_users_own_cargo_settings_may_name_a_command() {
    let (site, own) = (Site::new(), private(PASSWORD, carts(&[])));
    install(&site, "print-token", &format!("echo '{PASSWORD}'"));
    let provider = "credential-provider = 'cargo:token-from-stdout print-token'";
    let settings = format!("[registries.own]\nindex = 'sparse+{}'\n{provider}", own.url("cargo"));
    site.write(".cargo/config.toml", &settings);
    scan(&site, "cargo:own/cart", &[]).exits(2);
    site.write("home/.cargo/config.toml", &settings);
    scan(&site, "cargo:own/cart", &[]).exits(0);
}

#[test]
fn with_no_set_up_the_tool_is_asked_and_with_no_tool_the_message_says_what_to_set() {
    let (site, registries) = (Site::new(), PackageRegistries::start(carts(&[])));
    let no_files = [("PIP_CONFIG_FILE", "/dev/null")];
    for (target, setting) in CARTS.into_iter().zip(["NPM_CONFIG_REGISTRY", "PIP_INDEX_URL", "source replacement"]) {
        assert_mentions(scan(&site, target, &no_files).exits(2).stderr, setting);
    }
    install(&site, "npm", &format!("echo {}", registries.url("npm")));
    install(
        &site,
        "pip3",
        &format!("echo '  -i, --index-url <url>  Base URL (default {}). More'", registries.url("pypi")),
    );
    scan(&site, "npm:cart", &[]).exits(0);
    scan(&site, "pypi:cart", &no_files).exits(0);
}

#[test]
fn a_registry_for_some_names_has_its_own_policy() {
    let leaky = |name| Version::npm(name, "1.0.0", &[(".env", &leak(1))]);
    let ((site, all), own) = (site_with([leaky("cart")]), PackageRegistries::start([leaky("@shop/cart")]));
    let entry =
        format!("[[registries]]\nname = 'shop'\nkind = 'NPM'\nurl = '{}'\nsecurity.mode = 'warn'\n", own.url("npm"));
    configure(&site, &all, &entry);
    assert_mentions(site.scan(&["npm:cart"]).exits(2).stderr, "narrow one with `packages`");
    configure(&site, &all, &format!("{entry}packages = ['@shop/*']"));
    site.scan(&["npm:@shop/cart"]).exits(0);
    site.scan(&["npm:cart"]).exits(1);
}

#[test]
fn cargos_settings_include_other_files() {
    let (site, mirror) = (Site::new(), PackageRegistries::start(carts(&[])));
    let source = format!("source.mirror.registry = 'sparse+{}'", mirror.url("cargo"));
    let includes = "include = ['first.toml', 'more/last.toml', { path = 'none.toml', optional = true }]";
    site.write("home/.cargo/config.toml", includes);
    site.write("home/.cargo/first.toml", format!("source.crates-io.replace-with = 'overridden'\n{source}"));
    assert_mentions(scan(&site, "cargo:cart", &[]).exits(2).stderr, "includes `more/last.toml`, which is not there");
    site.write("home/.cargo/more/last.toml", "source.crates-io.replace-with = 'mirror'");
    scan(&site, "cargo:cart", &[]).exits(0);
    site.write("home/.cargo/more/last.toml", "include = ['last.toml']");
    assert_mentions(scan(&site, "cargo:cart", &[]).exits(2).stderr, "include each other");
}

#[test]
fn a_pip_conf_that_pip_refuses_leads_to_no_other_index() {
    let (site, own) = (Site::new(), PackageRegistries::start(carts(&[])));
    let setting = format!("index-url = {}", own.url("pypi"));
    site.write("home/.pip/pip.conf", format!("# ours\r\n{setting}"));
    assert_mentions(scan(&site, "pypi:cart", &[]).exits(2).stderr, "pip.conf: line 2 is no `key = value` under a");
    site.write("home/.pip/pip.conf", format!("[global]\n{setting} # ours"));
    assert_mentions(scan(&site, "pypi:cart", &[]).exits(2).stderr, "without quotes or a comment");
    site.write("home/.pip/pip.conf", format!("[global] # ours\n{setting}"));
    scan(&site, "pypi:cart", &[]).exits(0);
}

#[test]
fn a_token_in_npmrc_may_hold_the_marks_of_a_comment() {
    let (site, own) = (Site::new(), private("Bearer a#b;c", carts(&[])));
    let token = format!(r"//{}/:_authToken=a\#b\;c ; ours", own.mock.address);
    site.write("home/.npmrc", format!("registry={}\n{token}", own.url("npm")));
    scan(&site, "npm:cart", &[]).exits(0);
}

#[test]
fn a_registry_in_capitals_does_not_lead_to_the_default_one() {
    let site = Site::new();
    site.write("home/.npmrc", "Registry=https://own.invalid");
    assert_mentions(scan(&site, "npm:cart", &[]).exits(2).stderr, "npm reads `Registry` only in lower case");
}

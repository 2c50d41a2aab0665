use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::{BUDGET, bolt, sorted, wait_until};
use crate::support::archives::tgz;
use crate::support::images::write_layout;
use crate::support::mock::Mock;
use crate::support::site::{Ran, Site, column};

const OF_PAD: &str = "CVE-2026-0001";
const OF_CART: &str = "CVE-2026-0002";
const OLD_PAD: &str = r#"{"name": "pad", "version": "1.0.0"}"#;
const LOCK: &str = r#"{"lockfileVersion": 3, "packages": {"": {}, "node_modules/pad": {"version": "1.0.0"}}}"#;

fn write_database(site: &Site, pad_fixed_in: &str, built: &str) {
    let of_pad = json!({"PatchedVersions": [pad_fixed_in], "VulnerableVersions": [format!("<{pad_fixed_in}")]});
    let details = json!({"Title": "A flaw", "Severity": "HIGH", "CVSS": {"nvd": {"V3Score": 7.5}}}).to_string();
    let buckets = json!({
        "npm::example": {"pad": {OF_PAD: of_pad.to_string()}},
        "debian 12": {"cart": {OF_CART: json!({"FixedVersion": "1:2.0-2"}).to_string()}},
        "vulnerability": {OF_PAD: details, OF_CART: details},
    });
    site.write("cache/db/trivy.db", bolt::file(&buckets));
    let metadata = json!({"Version": 2, "UpdatedAt": built, "NextUpdate": built, "DownloadedAt": built});
    site.write("cache/db/metadata.json", metadata.to_string());
}

fn configure(site: &Site, settings: &str) {
    site.configure(&format!("{BUDGET}[scanners.trivy]\ncommand = 'trivy'\ndatabase = 'cache'\n{settings}"));
}

fn site_with(settings: &str) -> Site {
    let site = Site::new();
    write_database(&site, "1.3.0", "2026-01-01T00:00:00Z");
    configure(&site, settings);
    site.write("pad.tgz", tgz(&[("package/package.json", OLD_PAD)]));
    site
}

fn scan(site: &Site, target: &str) -> Ran {
    site.scan(&["--scanners", "trivy", target])
}

fn source(report: &Value) -> String {
    let invocations = report["invocations"].as_array().unwrap();
    invocations.iter().find(|it| it["scanner"] == "trivy").unwrap()["source"].as_str().unwrap().to_owned()
}

fn debian() -> Vec<u8> {
    tgz(&[("etc/debian_version", "12.5\n"), ("usr/lib/os-release", "ID=debian\nVERSION_ID=\"12\"\n")])
}

/// Only its source package is named in the advisory.
fn installs_cart(version: &str) -> Vec<u8> {
    let status = format!(
        "Package: libcart1\nStatus: install ok installed\nArchitecture: amd64\nSource: cart\nVersion: {version}\n\n"
    );
    tgz(&[("var/lib/dpkg/status", status.as_str()), ("app/node_modules/pad/package.json", OLD_PAD)])
}

#[test]
fn an_answer_is_reused_until_the_database_changes() {
    let site = site_with("");
    let report = scan(&site, "pad.tgz").exits(1).report();
    let finding = &report["findings"][0];
    assert_eq!([&finding["rule"], &finding["package"]["purl"]], [OF_PAD, "pkg:npm/pad@1.0.0"]);
    assert_eq!([&finding["fixed_in"], &finding["locations"][0]["path"]], ["1.3.0", "package/package.json"]);
    assert_eq!(finding["cvss_score"], 7.5);
    assert_eq!(source(&scan(&site, "pad.tgz").exits(1).report()), "reused");
    write_database(&site, "0.9.0", "2026-01-02T00:00:00Z");
    assert_eq!(source(&scan(&site, "pad.tgz").exits(0).report()), "ran");
}

#[test]
fn a_flaw_that_is_known_to_be_exploited_is_critical() {
    let site = site_with("");
    site.write("kev.json", json!({"vulnerabilities": [{"cveID": OF_PAD, "dateAdded": "2026-02-03"}]}).to_string());
    site.run(&["advisories", "import", "kev.json"]).exits(0);
    let finding = site.scan(&["--scanners", "trivy,kev", "pad.tgz"]).exits(1).report()["findings"][0].take();
    assert_eq!([&finding["severity"], &finding["kev"]["added_on"]], ["critical", "2026-02-03"]);
}

#[test]
fn lock_files_are_read_and_ignore_files_are_not() {
    let site = site_with("");
    site.write("project/package-lock.json", LOCK);
    site.write("project/.trivyignore", OF_PAD);
    site.write("project/trivy.yaml", "severity: [LOW]");
    let findings = &scan(&site, "project").exits(1).report()["findings"];
    assert_eq!(column(findings, "/locations/0/path"), ["package-lock.json"]);
}

#[test]
fn an_image_is_judged_as_its_layers_stack_up() {
    for settings in ["", "input = 'sbom'"] {
        let site = site_with(settings);
        let removes_pad = tgz(&[("app/.wh.node_modules", "")]);
        write_layout(&site, "old", &[debian(), installs_cart("1:2.0-1")]);
        write_layout(&site, "mended", &[debian(), installs_cart("1:2.0-1"), installs_cart("1:2.0-2"), removes_pad]);
        let report = site.scan(&["--scanners", "trivy,inventory", "old"]).exits(1).report();
        assert_eq!(sorted(&report["findings"], "/rule"), [OF_PAD, OF_CART]);
        assert_eq!(column(&report["findings"], "/locations/0/layer/position"), ["2", "2"]);
        assert_eq!(sorted(&report["findings"], "/package/purl"), sorted(&report["packages"], "/purl"));
        assert_eq!(source(&scan(&site, "old").exits(1).report()), "reused");
        assert_eq!(scan(&site, "mended").exits(0).report()["findings"], json!([]));
        site.scan(&["--scanners", "secrets", "old"]).exits(0);
        site.run(&["why", "old"]).exits(1);
    }
}

#[test]
fn other_bytes_with_the_same_packages_share_the_answer_about_their_sbom() {
    let site = site_with("input = 'sbom'");
    site.write("one.tgz", tgz(&[("one/package-lock.json", LOCK)]));
    site.write("two.tgz", tgz(&[("two/package-lock.json", LOCK), ("README", "other bytes")]));
    assert_eq!(source(&scan(&site, "one.tgz").exits(1).report()), "ran");
    let report = scan(&site, "two.tgz").exits(1).report();
    assert_eq!(source(&report), "reused");
    assert_eq!(column(&report["findings"], "/locations/0/path"), ["two/package-lock.json"]);
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn a_servers_answer_is_never_reused() {
    let site = site_with("");
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut command = Command::new("trivy");
    command.args(["server", "--skip-db-update", "--token", "let-me-in", "--listen", &address, "--cache-dir"]);
    let _server =
        Server(command.arg(site.path("cache")).env("HOME", site.path("")).stderr(Stdio::null()).spawn().unwrap());
    wait_until(|| TcpStream::connect(&address).is_ok());
    let client = format!("{BUDGET}[scanners.trivy]\ncommand = 'trivy'\nserver = 'http://{address}'\n");
    site.configure(&client);
    scan(&site, "pad.tgz").exits(3);
    site.write("token", "let-me-in\r\n");
    site.configure(&format!("{client}token_file = 'token'"));
    for _ in 0..2 {
        assert_eq!(source(&scan(&site, "pad.tgz").exits(1).report()), "ran");
    }
}

#[test]
fn a_server_that_is_out_is_tried_again_and_offline_not_at_all() {
    let server = Mock::start(|_| (StatusCode::SERVICE_UNAVAILABLE, [("retry-after", "0")]));
    let site = site_with(&format!("server = '{}'", server.url()));
    site.scan(&["--offline", "--scanners", "trivy", "pad.tgz"]).exits(3);
    assert!(server.requests().is_empty());
    let report = scan(&site, "pad.tgz").exits(3).report();
    assert_eq!(report["invocations"][0]["attempts"], 3);
    assert_eq!(report["verdict"]["reasons"], json!(["SCANNER_ERROR"]));
    assert!(report["gaps"][0]["reason"].as_str().unwrap().contains("503"), "{report}");
}

#[test]
fn doctor_and_scan_say_what_is_wrong_with_the_database() {
    let site = site_with("");
    assert!(site.run(&["doctor"]).exits(1).stdout.contains("days old"));
    write_database(&site, "1.3.0", &jiff::Timestamp::now().to_string());
    assert!(site.run(&["doctor"]).exits(0).stdout.contains("scanner trivy: answers"));
    std::fs::remove_dir_all(site.path("cache")).unwrap();
    assert!(scan(&site, "pad.tgz").exits(3).stdout.contains("trivy image --download-db-only"));
}

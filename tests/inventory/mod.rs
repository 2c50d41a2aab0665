//! Which packages a target has, the SBOMs that say so, and the licence gate.

pub mod binaries;
mod damage;
pub mod installed;
mod layers;
mod licences;
pub mod locks;
pub mod rpm;
pub mod sbom;

use serde_json::Value;

use crate::support::archives::tgz;
use crate::support::images::write_layout;
use crate::support::site::{Ran, Site, column};

const DEBIAN: (&str, &str) = ("usr/lib/os-release", "NAME=\"Debian\"\nID=debian\nVERSION_ID=\"12\"\n");
const DPKG_STATUS: &str = "var/lib/dpkg/status";

fn scan(site: &Site, target: &str) -> Ran {
    site.scan(&["--scanners", "inventory", target])
}

/// Of a scan that had nothing to complain of.
#[track_caller]
fn purls(ran: Ran) -> Vec<String> {
    let report = ran.exits(0).report();
    assert_eq!(report["gaps"], Value::Array(Vec::new()));
    column(&report["packages"], "/purl")
}

fn scan_directory(files: &[(&str, impl AsRef<[u8]>)]) -> Ran {
    let site = Site::new();
    for (path, content) in files {
        site.write(format!("target/{path}"), content);
    }
    scan(&site, "target")
}

fn scan_file(name: &str, content: impl AsRef<[u8]>) -> Ran {
    let site = Site::new();
    site.write(name, content);
    scan(&site, name)
}

fn scan_image(layers: &[&[(&str, &str)]]) -> Ran {
    let site = Site::new();
    write_layout(&site, "image", &layers.iter().map(|files| tgz(files)).collect::<Vec<_>>());
    scan(&site, "image")
}

fn deb_entry(name: &str, version: &str) -> String {
    format!("Package: {name}\nStatus: install ok installed\nVersion: {version}\nDescription: a\n b\n .\n c\n\n")
}

fn package_json(name: &str, version: &str, licence: &str) -> String {
    serde_json::json!({"name": name, "version": version, "license": licence}).to_string()
}

//! A small registry that has been scanned, with hostile names wherever a name can be.

use serde_json::{Value, json};

use crate::service::harness::{Service, Shelf, clean};
use crate::support::archives::{tgz, zip};
use crate::support::fakes::github_token;
use crate::support::images::Image;
use crate::support::site::Site;

pub const MARKUP: &str = "<img src=x onerror=alert(1)>\"'<marquee>";
pub const FORMULA: &str = "=cmd|' C calc'!A0";
/// It would read `gnp.exe` backwards.
pub const TURNED: &str = "invoice\u{202e}gnp.exe";
pub const CVE: &str = "CVE-2030-0001";

/// `v1` is clean. `v2` adds token 1 and a flawed package. `v3` deletes that token's file. The upload-like archive
/// `MARKUP.tgz` holds tokens 1 and 2, and the layout `steps` a hostile build step.
pub struct Shop {
    pub site: Site,
    pub shelf: Shelf,
    pub images: [String; 3],
    pub archive: String,
}

impl Shop {
    pub fn scanned() -> Self {
        let (site, shelf) = (Site::new(), Shelf::start());
        site.configure(&shelf.toml());
        import_flaw(&site, "2.0", "2030-01-01");
        let metadata = "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\nLicense: MIT\n".to_owned();
        let app = tgz(&[("app/.env", leak(1)), ("lib/site-packages/demo-1.0.dist-info/METADATA", metadata)]);
        let layers = [clean(0), app, tgz(&[("app/.wh..env", "")])];
        let images = [1, 2, 3].map(|count| shelf.put(&format!("v{count}"), &layers[..count]));
        let archive = format!("{MARKUP}{}.tgz", "long".repeat(40));
        site.write(
            &archive,
            tgz(&[(MARKUP, leak(2)), (FORMULA, leak(2)), (TURNED, leak(1)), ("a.zip", "PK\x03\x04".into())]),
        );
        Image::configured(&[clean(1)], json!({"history": [{"created_by": format!("RUN {MARKUP}")}]}))
            .write(&site, "steps");
        site.scan(&[&images[0]]).exits(0);
        site.scan(&[&images[1], &images[2], &archive, "oci:steps:latest"]).exits(1);
        Self { archive: site.path(archive).canonicalize().unwrap().display().to_string(), site, shelf, images }
    }
}

pub fn leak(number: u64) -> String {
    format!("TOKEN={}\n", github_token(number))
}

/// About the package `demo` below the version `fixed`.
pub fn import_flaw(site: &Site, fixed: &str, day: &str) {
    let range = json!({"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": fixed}]});
    let record = json!({
        "id": "DEMO-1", "aliases": [CVE], "modified": format!("{day}T00:00:00Z"), "summary": format!("A flaw {MARKUP}"),
        "affected": [{"package": {"ecosystem": "PyPI", "name": "demo"}, "ranges": [range]}],
    });
    site.write("all.zip", zip(&[("DEMO-1.json", record.to_string())]));
    site.run(&["advisories", "import", "all.zip"]).exits(0);
}

/// The items of one of the API's lists.
#[track_caller]
pub fn listed(service: &Service, list: &str) -> Value {
    service.get(&format!("/api/v1/{list}")).has_status(200).json()["items"].take()
}

/// The id of the first item.
#[track_caller]
pub fn id_of(service: &Service, list: &str) -> String {
    listed(service, list)[0]["id"].as_str().unwrap().to_owned()
}

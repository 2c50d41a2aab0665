//! The mirror in PostgreSQL, and `restore`.

mod connecting;
mod lineage;
mod outages;
mod restoring;
mod tables;

use std::process::Command;

use serde_json::{Value, json};

use crate::service::harness::{clean, leaky, status};
use crate::support::archives::tgz;
use crate::support::images::write_layout;
use crate::support::postgres::Postgres;
use crate::support::site::{Ran, Site};

/// What [`stock`] writes.
const TARGETS: [&str; 4] = ["clean.tgz", "leaky.tgz", "app.tgz", "oci:image"];

fn point_at(site: &Site, postgres: &Postgres) {
    site.configure(&format!("database_url = '{}'", postgres.url()));
}

fn mirrored_site(postgres: &Postgres) -> Site {
    let site = Site::new();
    point_at(&site, postgres);
    site
}

/// Targets with secrets, a password, packages and a vulnerability.
fn stock(site: &Site) {
    site.write("clean.tgz", clean(0));
    site.write("leaky.tgz", leaky(1));
    site.write(
        "app.tgz",
        tgz(&[("requirements.txt", "demo==1.0\nother==2.0\n"), (".env", "DB_PASSWORD=Kestrel@2041")]),
    );
    write_layout(site, "image", &[leaky(1), tgz(&[("app/.wh..env", "")])]);
    import_advisory(site, "FLAW-1");
}

fn import_advisory(site: &Site, id: &str) {
    let range = json!({"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": "2.0"}]});
    let affected = json!({"package": {"ecosystem": "PyPI", "name": "demo"}, "ranges": [range]});
    let advisory = json!({"id": id, "aliases": [], "modified": "2026-01-01T00:00:00Z", "affected": [affected]});
    site.write("advisory.json", advisory.to_string());
    site.run(&["advisories", "import", "advisory.json"]).exits(0);
}

/// Scans a new clean archive.
fn scan_another(site: &Site, number: u64) -> Ran {
    site.scan(&[site.write(format!("{number}.tgz"), clean(number)).to_str().unwrap()])
}

fn waive(site: &Site, finding: &Value) {
    site.run(&["waive", finding["id"].as_str().unwrap(), "--reason", "known", "--expires", "30d"]).exits(0);
}

fn copy_data(from: &Site, to: &Site) {
    let _ = std::fs::remove_dir_all(to.data_dir());
    Ran::of(Command::new("cp").arg("-a").arg(from.data_dir()).arg(to.data_dir())).exits(0);
}

fn is_up_to_date(site: &Site) -> bool {
    let mirror = &status(site)["mirror"];
    mirror["pending_commits"] == 0 && mirror["error"].is_null()
}

#[track_caller]
fn assert_refused(ran: Ran, cause: &str) {
    assert!(ran.stderr.contains(cause), "{ran:?}");
    assert!(!format!("{ran:?}").contains(crate::support::postgres::PASSWORD), "{ran:?}");
    ran.exits(2);
}

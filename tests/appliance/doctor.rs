//! Each thing that `doctor` finds comes with the way to mend it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::service::harness::{clean, run_json};
use crate::support::site::{Site, column};

/// The one check that fails must be this one. Gives what it says.
#[track_caller]
fn failure(site: &Site, name: &str) -> String {
    let checkup = run_json(site, &["doctor"]).exits(1).json();
    let failed: Vec<_> = checkup["checks"].as_array().unwrap().iter().filter(|it| it["is_fine"] == false).collect();
    assert!(failed.len() == 1 && failed[0]["name"] == name, "{checkup:#}");
    failed[0]["detail"].as_str().unwrap().to_owned()
}

fn in_use() -> Site {
    let site = Site::new();
    site.write("app.tgz", clean(1));
    site.scan(&["app.tgz"]).exits(0);
    site
}

#[test]
fn a_new_machine_is_fine_and_is_left_as_it_is() {
    let site = Site::new();
    let names = column(&run_json(&site, &["doctor"]).exits(0).json()["checks"], "/name");
    assert_eq!(names[2..], ["memory", "permissions", "disk", "data file", "advisories"]);
    assert!(!site.data_dir().exists());
}

#[test]
fn too_little_disk_or_memory_is_found() {
    let site = in_use();
    site.configure("queue.min_free_disk_mb = 1000000000000");
    assert!(failure(&site, "disk").contains("make room"));
    site.configure("worker.pools.memory_budget_mb = 300");
    assert!(failure(&site, "memory").contains("Give it more"));
}

#[test]
fn a_key_that_others_can_read_is_found() {
    let site = in_use();
    fs::set_permissions(site.data_dir().join("identity.key"), Permissions::from_mode(0o644)).unwrap();
    site.run(&["doctor"]).exits(0);
    fs::set_permissions(site.data_dir(), Permissions::from_mode(0o755)).unwrap();
    assert!(failure(&site, "permissions").contains("chmod 600"));
}

#[test]
fn damaged_advisories_and_a_damaged_data_file_are_found() {
    let site = in_use();
    let advisories = site.write("data/advisories/npm.db", "no database");
    assert!(failure(&site, "advisories").contains("advisories import"));
    fs::remove_file(advisories).unwrap();
    site.write("data/tidewaiter.redb", "no data file".repeat(1000));
    assert!(failure(&site, "data file").contains("restore"));
}

//! Lock files and databases that cannot be read.

use super::locks::{LOCKS, fixture};
use super::{DPKG_STATUS, deb_entry, purls, scan_directory, scan_file};
use crate::support::fakes::github_token;
use crate::support::site::column;

#[test]
fn a_merge_conflict_in_any_lock_file_is_a_gap_that_names_the_line() {
    let conflicted = |path| fixture(path).replacen('\n', "\n<<<<<<< HEAD\n=======\n>>>>>>> theirs\n", 1);
    let mut files = LOCKS.map(|(path, _)| (path, conflicted(path))).to_vec();
    files.push(("whole/requirements.txt", "whole==1.0".to_owned()));
    let report = scan_directory(&files).exits(3).report();
    let mut paths = LOCKS.map(|(path, _)| path);
    paths.sort_by_key(|path| path.to_owned());
    assert_eq!(column(&report["gaps"], "/path"), paths);
    for reason in column(&report["gaps"], "/reason") {
        assert!(reason.starts_with("cannot read this lock file: ") && reason.contains("line "), "{reason}");
    }
    assert!(column(&report["packages"], "/name").contains(&"whole".to_owned()));
}

#[test]
fn the_whole_entries_of_a_damaged_database_still_count() {
    let status = format!("{}Package: cut\n\n{}", deb_entry("cart", "1"), deb_entry("till", "2"));
    let apk = "P:basket\nV:1-r0\n\nP:cut\n";
    let report = scan_directory(&[(DPKG_STATUS, status.as_str()), ("lib/apk/db/installed", apk)]).exits(3).report();
    assert_eq!(column(&report["packages"], "/name"), ["cart", "till", "basket"]);
    assert_eq!(
        column(&report["gaps"], "/reason"),
        [
            "cannot read this package database: line 4: an entry lacks its name (`P`) or version (`V`)",
            "cannot read this package database: line 9: an entry lacks its `Package` or `Version`",
        ]
    );
}

#[test]
fn damage_that_hides_nothing_installed_holds_no_scan() {
    let ignored = ["node_modules/a/yarn.lock", "vendor/a/Cargo.lock", "src/testdata/go.mod", "skeleton/package.json"];
    assert_eq!(purls(scan_directory(&ignored.map(|path| (path, "{{ broken")))), [""; 0]);
    for path in ["tests/e2e/package-lock.json", "node_modules/a/package.json", "system-requirements.txt"] {
        let report = scan_directory(&[(path, "{{ broken")]).exits(0).report();
        assert_eq!(report["verdict"]["reasons"][0], "METADATA_UNREADABLE", "{path}");
    }
}

#[test]
fn a_cause_quotes_no_secret() {
    let token = github_token(1);
    let ran = scan_file("package-lock.json", format!(r#"{{"packages": "{token}"}}"#)).exits(3);
    assert!(ran.stdout.contains("invalid type") && !ran.stdout.contains(&token));
}

#[test]
fn a_file_past_the_limit_is_a_gap() {
    let report = scan_file("uv.lock", "\n".repeat(17 << 20)).exits(3).report();
    assert_eq!(report["gaps"][0]["reason"], "cannot read this lock file: it is larger than 16 MiB");
}

#[test]
fn yaml_that_is_nested_too_deeply_is_a_gap() {
    let report = scan_file("pnpm-lock.yaml", "- ".repeat(100)).exits(3).report();
    assert_eq!(report["gaps"][0]["reason"], "cannot read this lock file: line 1: it is nested more than 64 deep");
}

//! Past a limit the scan is quarantined, says which limit, and is not cached.

use std::fs::File;

use serde_json::json;
use tar::EntryType::XHeader;

use super::{entry, file, leak, noise, scan, scan_command, scan_file, scan_image, scan_layers, shell, tar_of};
use crate::support::archives::{tar, tgz, zip};
use crate::support::images::Image;
use crate::support::site::{Ran, Site};

#[track_caller]
fn assert_stopped_by(key: &str, value: u64, site: &Site) {
    site.configure(&format!("[limits]\n{key} = {value}"));
    let ran = scan(site, &["input"]);
    let report = ran.report();
    assert!(report["gaps"].to_string().contains(&format!("limits.{key}")), "{report}");
    assert!(ran.code != 0 && report["invocations"][0]["outcome"] == "exhausted", "{report}");
    assert_eq!(scan(site, &["input"]).sources()[0], "ran");
}

fn site_with(input: Vec<u8>) -> Site {
    let site = Site::new();
    site.write("input", input);
    site
}

fn zeros_in_zstd(mebibytes: usize) -> Vec<u8> {
    zstd::encode_all(&vec![0; 16 << 20][..], 1).unwrap().repeat(mebibytes / 16)
}

#[test]
fn nesting() {
    let nested = |depth| (0..depth).fold(leak(1), |inner, _| tar(&[("a", inner)]));
    assert_eq!(scan_file("input", nested(16)).has_no_gap().places(1).len(), 1);
    assert_stopped_by("max_nesting", 16, &site_with(nested(17)));
}

#[test]
fn entries() {
    let names: Vec<_> = (0..20).map(|number| number.to_string()).collect();
    let files: Vec<_> = names.iter().map(|name| (name.as_str(), "")).collect();
    for input in [tgz(&files), zip(&files), tgz(&[("inner", zip(&files[1..]))])] {
        let site = site_with(input);
        assert_stopped_by("max_entries", 19, &site);
        site.configure("[limits]\nmax_entries = 20");
        scan(&site, &["input"]).exits(0).has_no_gap();
    }
    let site = Site::new();
    names.iter().for_each(|name| drop(site.write(format!("input/{name}"), "")));
    assert_stopped_by("max_entries", 10, &site);
}

#[test]
fn findings() {
    let site = site_with((0..20).flat_map(leak).collect());
    assert_stopped_by("max_findings", 10, &site);
    assert_eq!(scan(&site, &["input"]).exits(1).report()["findings"].as_array().unwrap().len(), 10);
}

#[test]
fn expansion() {
    assert_stopped_by("expansion_allowance_mb", 8, &site_with(zeros_in_zstd(64)));
    assert_stopped_by("max_expanded_gb", 1, &site_with(zeros_in_zstd(1040)));
}

#[test]
fn a_bomb_is_refused_by_default_and_the_rest_is_read() {
    let bomb = zstd::encode_all(&zeros_in_zstd(1 << 20)[..], 1).unwrap();
    let ran = scan_file("bomb.tgz", tgz(&[("package/x", bomb), ("package/after.env", leak(1))]));
    assert_eq!(ran.has_gap("package/x", "decompression bomb").places(1), ["package/after.env"]);
}

#[test]
fn a_layer_may_hold_more_zeros_than_a_package() {
    let mut header = tar::Header::new_gnu();
    header.set_path("zeros").unwrap();
    header.set_size(3 << 30);
    header.set_cksum();
    let zstd = |bytes: &[u8]| zstd::encode_all(bytes, 1).unwrap();
    let layer = [zstd(header.as_bytes()), zeros_in_zstd(3 << 10), zstd(&tar(&[("a.env", leak(1))]))].concat();
    assert_eq!(scan_layers(&[layer]).has_no_gap().places(1), ["a.env in 1"]);
}

#[test]
fn spill() {
    let site = Site::new();
    site.configure("[limits]\nmax_spill_gb = 1");
    File::create(site.path("zeros")).unwrap().set_len((1 << 30) + 1).unwrap();
    let ran = Ran::of(scan_command(&site, &["-"]).stdin(File::open(site.path("zeros")).unwrap()));
    ran.exits(3).has_gap("", "limits.max_spill_gb");
}

#[test]
fn memory() {
    let site = site_with(noise(1000));
    shell(&site, "zstd --long=27 < input > wide; mv wide input");
    scan(&site, &["input"]).exits(0);
    assert_stopped_by("max_memory_mb", 64, &site);
}

#[test]
fn layers() {
    scan_layers(&vec![Vec::new(); 1000]).exits(0);
    scan_layers(&vec![Vec::new(); 1001]).exits(3).has_gap("", "more than 1000 layers");
}

#[test]
fn an_image_config() {
    let image = Image::configured(&[], json!({"comment": "\0".repeat((32 << 20) / "\\u0000".len())}));
    scan_image(&image).exits(3).has_gap("config", "larger than 32 MiB");
}

#[test]
fn a_tar_header() {
    let with_a_comment = |size: usize| tar_of(&[entry(XHeader, "x", &vec![0; size]), file("a.env", &leak(1))]);
    assert_eq!(scan_file("input", with_a_comment((4 << 20) - 512)).has_no_gap().places(1), ["a.env"]);
    scan_file("input", with_a_comment(4 << 20)).has_gap("input", "longer than 4 MiB");
}

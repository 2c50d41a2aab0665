//! Files, directories and layouts, and the exit code of several targets.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde_json::json;

use super::{leak, leaky, scan, scan_command, shell};
use crate::support::images::Image;
use crate::support::site::{Ran, Site, column};

#[test]
fn a_directory_is_read_whole_and_links_are_not_followed() {
    let site = Site::new();
    site.write("outside/b.env", leak(2));
    site.write("tree/.hidden/a.env", leak(1));
    site.write("tree/.gitignore", "*");
    site.write("tree/manifest.json", r#"{"name": "a web application"}"#);
    site.write("tree/vendor/a.tgz", leaky("a.env", 1));
    shell(&site, "cd tree; ln -s ../outside folder; ln -s ../outside/b.env file; ln -s . loop; mkfifo pipe");
    shell(&site, "ln -s tree link");
    for target in ["tree", "./tree/", "link"] {
        let ran = scan(&site, &[target]).exits(1).has_no_gap();
        assert_eq!(ran.places(1), [".hidden/a.env", "vendor/a.tgz!a.env"]);
        assert_eq!((ran.places(2).len(), ran.sources()), (0, vec!["ran".to_owned()]));
    }
}

#[test]
fn a_path_that_exists_is_a_path_whatever_its_name() {
    let site = Site::new();
    for name in [&b"alpine:3.20"[..], b"oci:a", b"docker:a", b"with space", b"caf\xe9"].map(OsStr::from_bytes) {
        site.write(name, leak(1));
        let ran = Ran::of(scan_command(&site, &["--offline"]).arg(name)).exits(1);
        assert_eq!(ran.places(1), [name.to_string_lossy()]);
    }
}

#[test]
fn an_index_gives_the_platform_asked_for_and_never_an_attestation() {
    let (site, statement) = (Site::new(), Image::new(&[br#"{"predicateType":"x"}"#.to_vec()]));
    let [amd, arm, old_arm] = ["amd", "arm", "old"].map(|name| Image::new(&[leaky(name, 1)]));
    let images = [("unknown/unknown", &statement), ("linux/arm/v6", &old_arm), ("linux/arm/v7", &arm)];
    Image::index(&[&images[..], &[("linux/amd64", &amd)]].concat()).write(&site, "many");
    for (platform, place) in [("linux/amd64", "amd in 1"), ("linux/arm", "arm in 1"), ("linux/arm/v6", "old in 1")] {
        assert_eq!(scan(&site, &["many", "--platform", platform]).has_no_gap().places(1), [place]);
    }
    scan(&site, &["many", "--platform", "linux/s390x"]).refuses_with("linux/arm/v6, linux/arm/v7, linux/amd64");
    Image::index(&images[..2]).write(&site, "one");
    assert_eq!(scan(&site, &["oci:one:latest"]).has_no_gap().places(1), ["old in 1"]);
    amd.write(&site, "plain");
    scan(&site, &["plain", "--platform", "linux/arm64"]).refuses_with("is for linux/amd64, not linux/arm64");
}

#[test]
fn an_index_may_list_an_entry_of_an_unknown_type() {
    let (site, image) = (Site::new(), Image::new(&[leaky("a.env", 1)]));
    image.write(&site, "image");
    let mut other = image.descriptor();
    other["mediaType"] = "application/xml".into();
    other["digest"] = tidewaiter::model::Digest::of(b"<a/>").to_string().into();
    site.write("image/index.json", json!({"schemaVersion": 2, "manifests": [other, image.descriptor()]}).to_string());
    assert_eq!(scan(&site, &["image"]).has_no_gap().places(1), ["a.env in 1"]);
}

#[test]
fn an_artifact_that_is_no_image_is_read_as_files() {
    let (site, mut chart) = (Site::new(), Image::new(&[leaky("values.yaml", 1), leak(2)]));
    let layers = &mut chart.manifests[0]["layers"];
    layers[0]["mediaType"] = "application/vnd.cncf.helm.chart.content.v1.tar+gzip".into();
    layers[1]["mediaType"] = "text/plain".into();
    layers[1]["annotations"] = json!({"org.opencontainers.image.title": "notes.txt"});
    chart.write(&site, "chart");
    let ran = scan(&site, &["chart"]).has_no_gap();
    assert_eq!([ran.places(1), ran.places(2)], [["blob!values.yaml"], ["notes.txt"]]);
}

#[test]
fn a_wrong_target_refuses_with_its_cause() {
    let site = Site::new();
    site.write("conf.d/a", "");
    for (target, cause) in [
        ("./missing", "no such file or directory\n"),
        ("missing.env", "no such file or directory\n"),
        ("conf.d/missing", "no such file or directory\n"),
        ("oci:missing:v1", "no such file or directory\n"),
        ("oci:conf.d", "no index.json or manifest.json"),
        ("/dev/null", "not a file, a directory or a pipe"),
        ("Upper/Case", "not an image reference"),
        ("alpine:3.20", "--offline forbids"),
        ("", "the target is empty"),
    ] {
        scan(&site, &["--offline", target]).refuses_with(cause);
    }
}

#[test]
fn every_target_is_scanned_and_the_gravest_exit_code_wins() {
    let site = Site::new();
    site.write("clean", "hello");
    site.write("leak", leak(1));
    site.write("cut.tgz", &leaky("a", 1)[..20]);
    site.scan(&["clean", "clean"]).exits(0);
    site.scan(&["clean", "cut.tgz"]).exits(3);
    site.scan(&["./missing", "cut.tgz", "clean"]).exits(2);
    let all = site.scan(&["cut.tgz", "./missing", "leak", "clean"]).exits(1).json();
    assert_eq!(column(&all["reports"], "/target"), ["cut.tgz", "leak", "clean"]);
    assert_eq!(column(&all["reports"], "/verdict/state"), ["quarantined", "denied", "allowed"]);
    assert_eq!(column(&all["errors"], "/target"), ["./missing"]);
}

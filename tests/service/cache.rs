//! Looking into the cache: beside a service, on a copy, and after a crash.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use tidewaiter::host::DataDir;
use tidewaiter::model::Digest;
use tidewaiter::store::{Store, Transaction, tables};

use super::harness::{Service, clean, drain, leaky, run_json};
use crate::support::fakes::github_token;
use crate::support::images::Image;
use crate::support::site::{Ran, Site, column};

const DATA_FILE: &str = "data/tidewaiter.redb";

fn cache(site: &Site, arguments: &[&str]) -> Value {
    run_json(site, &[&["cache"], arguments].concat()).exits(0).json()
}

/// A running service that has scanned one archive under two names.
fn in_use() -> (Site, Service) {
    let site = Site::new();
    let service = Service::start(&site);
    for name in ["a.tgz", "b.tgz"] {
        site.write(name, leaky(1));
        site.run(&["submit", name]).exits(0);
        site.run(&["wait", name]).exits(1);
    }
    (site, service)
}

#[track_caller]
fn assert_tells_all(site: &Site) {
    let (stats, digest, size) = (cache(site, &["stats"]), Digest::of(&leaky(1)), leaky(1).len());
    let counts = ["results", "runs", "reuses", "bytes_read", "bytes_saved"].map(|key| &stats[key]);
    assert_eq!(json!(counts), json!([3, 3, 3, size, size]));
    assert_eq!(
        column(&cache(site, &["list", "--limit", "2"])["results"], "/digest"),
        [(); 2].map(|()| digest.to_string())
    );
    let shown = &cache(site, &["show", &digest.to_string()])["results"][0];
    assert_eq!((&shown["job"], &shown["is_expired"]), (&json!(1), &json!(false)));
    assert!(
        column(&shown["names"], "").iter().zip(["/a.tgz", "/b.tgz"]).filter(|(name, end)| name.ends_with(end)).count()
            == 2
    );
    assert!(site.run(&["cache", "show", &digest.hex()[..9].to_uppercase()]).exits(0).stdout.contains("in job 1"));
    assert_eq!(cache(site, &["verify"])["problems"], json!([]));
    site.run(&["status"]).exits(0);
}

#[test]
fn it_answers_beside_a_service_and_after_its_crash() {
    let (site, service) = in_use();
    assert_tells_all(&site);
    assert_eq!(cache(&site, &["prune", "--all"])["results"], 0);
    drop(service);
    let crashed = fs::read(site.path(DATA_FILE)).unwrap();
    assert_tells_all(&site);
    assert!(fs::read(site.path(DATA_FILE)).unwrap() == crashed);
    assert_eq!(cache(&site, &["prune"])["results"], 0);
}

#[test]
fn it_answers_on_a_read_only_copy_and_writes_nothing_there() {
    let (site, service) = in_use();
    let while_running = fs::read(site.path(DATA_FILE)).unwrap();
    service.stop();
    for bytes in [while_running, fs::read(site.path(DATA_FILE)).unwrap()] {
        let copy = Site::new();
        fs::set_permissions(copy.write(DATA_FILE, &bytes), fs::Permissions::from_mode(0o400)).unwrap();
        assert_tells_all(&copy);
        assert!(fs::read(copy.path(DATA_FILE)).unwrap() == bytes);
        assert_eq!(fs::read_dir(copy.data_dir()).unwrap().count(), 1);
    }
}

#[test]
fn an_images_digest_shows_all_its_blobs() {
    let (site, image) = (Site::new(), Image::new(&[clean(1), clean(2)]));
    image.write(&site, "image");
    site.scan(&["image", "--scanners", "secrets"]).exits(0);
    let mut roles = column(&cache(&site, &["show", &image.digest().to_string()])["results"], "/role");
    roles.sort();
    assert_eq!(roles, ["config", "layer", "layer"]);
    assert!(site.run(&["cache", "show", "00000000"]).exits(2).stderr.contains("nothing is cached"));
    assert!(site.run(&["cache", "show", "00000000z"]).exits(2).stderr.contains("hexadecimal"));
}

#[test]
fn pruning_all_keeps_the_current_verdict_and_gives_the_space_back() {
    let site = Site::new();
    let tokens = Vec::from_iter((0..2000).map(github_token)).join("\n");
    for bytes in [tokens.into_bytes(), leaky(1)] {
        site.write("a.tgz", bytes);
        site.run(&["submit", "a.tgz", "--scanners", "secrets"]).exits(0);
        drain(&site);
    }
    let (why, size) =
        (|| run_json(&site, &["why", "a.tgz"]).exits(1).json(), || cache(&site, &["stats"])["file_bytes"].as_u64());
    let before = (why(), size());
    assert_eq!(cache(&site, &["prune"])["jobs"], 0);
    let pruned = cache(&site, &["prune", "--all"]);
    assert_eq!([&pruned["jobs"], &pruned["results"]], [1, 1]);
    assert!(why() == before.0 && size() < before.1);
    cache(&site, &["verify"]);
}

#[test]
fn verify_finds_damage() {
    let (site, service) = in_use();
    service.stop();
    let mut bytes = fs::read(site.path(DATA_FILE)).unwrap();
    for place in Vec::from_iter(memchr::memmem::find_iter(&bytes, "github-pat")) {
        bytes[place] ^= 1;
    }
    for damaged in [&bytes[..], &bytes[..bytes.len() / 2], b"not a data file"] {
        site.write(DATA_FILE, damaged);
        assert!(site.run(&["cache", "verify"]).exits(1).stdout.contains("1 problem"));
    }
    assert!(site.run(&["cache", "stats"]).exits(2).stderr.contains("cannot open"));
}

#[tokio::test]
async fn verify_reads_every_table_and_knows_them_all() {
    let (site, service) = in_use();
    service.stop();
    let counts = &cache(&site, &["verify"])["tables"];
    assert!(tables::all().all(|table| counts[table.name].is_u64()) && counts["jobs"] == 2, "{counts}");

    let spoil = |data: &Transaction| {
        data.put_unlisted(tables::TURNS.name, b"key", b"no number")?;
        data.put_unlisted("stray", b"key", b"value")
    };
    Store::open(&DataDir::at(site.data_dir())).unwrap().write(spoil).await.unwrap();
    let said = site.run(&["cache", "verify"]).exits(1).stdout;
    assert!(said.contains("`turns` cannot be read") && said.contains("`stray` is none of"), "{said}");
}

#[test]
fn a_crashed_file_is_copied_only_if_its_last_commit_was_cut_off() {
    // redb's flags, in the tenth byte of its header.
    const NOT_CLOSED: u8 = 2;
    const NOT_FLUSHED: u8 = 8;
    let (site, service) = in_use();
    service.stop();
    let mut bytes = fs::read(site.path(DATA_FILE)).unwrap();
    let without_room_for_a_copy = || Ran::of(site.command(&["why", "b.tgz"]).env("TMPDIR", "/absent"));
    bytes[9] |= NOT_CLOSED;
    site.write(DATA_FILE, &bytes);
    without_room_for_a_copy().exits(1);

    bytes[9] |= NOT_FLUSHED;
    site.write(DATA_FILE, &bytes);
    without_room_for_a_copy().exits(2);
    assert_tells_all(&site);
    Ran::of(site.command(&["submit", "a.tgz"]).env("TMPDIR", "/absent")).exits(0);
}

#[test]
fn an_unused_data_directory_reads_as_empty_and_is_not_made() {
    let site = Site::new();
    assert_eq!(cache(&site, &["stats"])["results"], 0);
    assert!(site.run(&["cache", "list"]).exits(0).stdout.contains("Nothing is cached"));
    assert!(site.run(&["cache", "verify"]).exits(2).stderr.contains("no data file"));
    assert!(!site.data_dir().exists());
}

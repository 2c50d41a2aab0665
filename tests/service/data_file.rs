//! A data file that is from a newer release, or damaged.

use std::fs;

use tidewaiter::host::DataDir;
use tidewaiter::store::tables::FORMAT;
use tidewaiter::store::{FORMAT_VERSION, Store};

use super::harness::{clean, leaky};
use crate::support::site::Site;

const DATA_FILE: &str = "data/tidewaiter.redb";
const WAY_BACK: &str = "move the file away";
const PAGE: usize = 4096;
const COMMANDS: [&[&str]; 7] = [
    &["status"],
    &["why", "leaky.tgz"],
    &["cache", "list"],
    &["submit", "clean.tgz"],
    &["scan", "leaky.tgz"],
    &["serve", "--drain"],
    &["cache", "prune", "--all"],
];

/// With the bytes of its data file.
fn used_site() -> (Site, Vec<u8>) {
    let site = Site::new();
    site.write("clean.tgz", clean(1));
    site.write("leaky.tgz", leaky(1));
    site.scan(&["clean.tgz", "leaky.tgz"]).exits(1);
    let bytes = fs::read(site.path(DATA_FILE)).unwrap();
    (site, bytes)
}

#[track_caller]
fn assert_refused_untouched(site: &Site, bytes: &[u8], cause: &str) {
    site.write(DATA_FILE, bytes);
    for command in COMMANDS {
        let said = site.run(command).exits(2).stderr;
        assert!(said.contains(cause), "{command:?}: {said}");
        assert!(fs::read(site.path(DATA_FILE)).unwrap() == bytes, "{command:?} changed it");
    }
}

#[tokio::test]
async fn a_newer_format_is_refused_untouched_however_it_was_closed() {
    let (site, _) = used_site();
    let store = Store::open(&DataDir::at(site.data_dir())).unwrap();
    store.write(|data| data.put(FORMAT, &(), &(FORMAT_VERSION + 1))).await.unwrap();
    let as_after_a_kill = fs::read(site.path(DATA_FILE)).unwrap();
    drop(store);
    for bytes in [fs::read(site.path(DATA_FILE)).unwrap(), as_after_a_kill] {
        assert_refused_untouched(&site, &bytes, "upgrade Tidewaiter");
    }
}

#[test]
fn a_file_that_cannot_be_opened_is_refused_untouched_with_the_way_back() {
    let (site, whole) = used_site();
    let without_header = [&[0; PAGE], &whole[PAGE..]].concat();
    for bytes in [&whole[..whole.len() / 2], &whole[..100], &without_header, b"not a data file"] {
        assert_refused_untouched(&site, bytes, WAY_BACK);
    }
}

#[test]
fn a_ruined_page_is_either_not_needed_or_told_with_the_way_back() {
    let ((site, whole), mut random, mut told) = (used_site(), fastrand::Rng::with_seed(1), 0);
    let is_used = |start: &usize| whole[*start..*start + PAGE].iter().any(|byte| *byte != 0);
    let pages: Vec<_> = (PAGE..whole.len()).step_by(PAGE).filter(is_used).collect();
    for (round, start) in pages.into_iter().cycle().take(140).enumerate() {
        let mut bytes = whole.clone();
        // Its first bytes say what kind of page it is, and are spared every other time.
        random.fill(&mut bytes[start + round % 2 * 4..start + PAGE]);
        site.write(DATA_FILE, bytes);
        let ran = site.run(COMMANDS[round % COMMANDS.len()]);
        assert!(!ran.stderr.contains("panicked"), "{ran:?}");
        assert!([0, 1, 3].contains(&ran.code) || (ran.code == 2 && ran.stderr.contains(WAY_BACK)), "{ran:?}");
        told += usize::from(ran.code == 2);
    }
    assert!(told > 0);
}

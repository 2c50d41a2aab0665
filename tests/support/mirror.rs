//! Compares a mirror with the data file that it mirrors.

use std::collections::BTreeSet;

use tidewaiter::host::DataDir;
use tidewaiter::store::tables::{ARTIFACTS, INVOCATIONS, JOBS, RESULTS, WAIVERS};
use tidewaiter::store::{Checksums, Reader, Viewer};

use super::postgres::Postgres;
use super::site::Site;

/// The mirror equals redb, byte for byte, and has a typed row for each stored one.
///
/// It delivers nothing itself, so call it after a drain, or once `status` shows no pending commits.
#[track_caller]
pub fn assert_mirrored(site: &Site, postgres: &Postgres) {
    let viewer = Viewer::open(&DataDir::at(site.data_dir()), Checksums::Trust).unwrap();
    let (data, mut stored) = (&viewer.data, BTreeSet::new());
    data.each_mirrored_row(|row| {
        stored.insert(format!("{}|\\x{}|\\x{}", row.table, hex::encode(row.key), hex::encode(row.value.unwrap())));
        Ok(())
    })
    .unwrap();
    let mirrored = postgres.query("SELECT table_name, key, value FROM stored_rows");
    let (count, mirrored) = (mirrored.len(), BTreeSet::from_iter(mirrored));
    let differing: Vec<_> = stored.symmetric_difference(&mirrored).take(5).collect();
    assert!(differing.is_empty(), "only one side has {differing:#?}");
    assert_eq!(count, stored.len(), "the mirror has a row twice");
    let counts = [
        ("jobs", data.count(JOBS)),
        ("invocations", data.count(INVOCATIONS)),
        ("results", data.count(RESULTS)),
        ("verdicts", data.count(ARTIFACTS)),
        ("waivers", data.count(WAIVERS)),
    ];
    let questions = counts.each_ref().map(|(table, _)| format!("SELECT '{table}', count(*) FROM {table}"));
    let expected = counts.map(|(table, count)| format!("{table}|{}", count.unwrap()));
    assert_eq!(BTreeSet::from_iter(postgres.query(&questions.join(" UNION "))), expected.into());
}

//! One mirror has one history.

use super::{assert_refused, copy_data, mirrored_site, scan_another};
use crate::service::harness::{drain, status};
use crate::support::mirror::assert_mirrored;
use crate::support::postgres::Postgres;
use crate::support::site::Site;

#[test]
fn a_second_box_is_refused_until_it_takes_over() {
    let postgres = Postgres::start();
    let (first, second) = (mirrored_site(&postgres), mirrored_site(&postgres));
    scan_another(&first, 1).exits(0);
    assert_refused(second.run(&["serve", "--drain"]), first.data_dir().to_str().unwrap());
    assert_refused(second.run(&["mirror", "take-over"]), "is empty; `tidewaiter restore`");
    assert_refused(scan_another(&second, 2), "mirror take-over");
    assert_mirrored(&first, &postgres);

    second.run(&["mirror", "take-over"]).exits(0);
    assert_refused(scan_another(&first, 3), "the mirror of another data directory");
    assert!(status(&first)["mirror"]["error"].is_string());
    assert_mirrored(&second, &postgres);
}

#[test]
fn a_store_that_was_rolled_back_is_refused_however_much_it_has_done_since() {
    let postgres = Postgres::start();
    let (site, backup) = (mirrored_site(&postgres), Site::new());
    scan_another(&site, 1).exits(0);
    copy_data(&site, &backup);
    scan_another(&site, 2).exits(0);
    copy_data(&backup, &site);
    assert_refused(site.run(&["serve", "--drain"]), "rolled back");
    for number in 3..6 {
        assert_refused(scan_another(&site, number), "rolled back");
    }
    assert_eq!(postgres.query("SELECT count(*) FROM verdicts"), ["2"]);
}

#[test]
fn of_two_copies_only_one_is_ever_accepted() {
    let postgres = Postgres::start();
    let (original, copy) = (mirrored_site(&postgres), mirrored_site(&postgres));
    scan_another(&original, 1).exits(0);
    copy_data(&original, &copy);
    (2..5).for_each(|number| drop(scan_another(&original, number).exits(0)));
    assert_refused(scan_another(&copy, 2), "one of two copies");
    copy.run(&["mirror", "take-over"]).exits(0);
    assert_refused(scan_another(&original, 5), "another data directory");
    assert_mirrored(&copy, &postgres);
}

#[test]
fn a_mirror_that_was_set_back_or_wiped_is_filled_again() {
    let postgres = Postgres::start();
    let site = mirrored_site(&postgres);
    scan_another(&site, 1).exits(0);
    postgres.query("CREATE TABLE backup AS TABLE mirror_state");
    scan_another(&site, 2).exits(0);
    postgres.query("TRUNCATE mirror_state, stored_rows, jobs; INSERT INTO mirror_state TABLE backup");
    drain(&site);
    assert_mirrored(&site, &postgres);

    postgres.query("DROP SCHEMA public CASCADE; CREATE SCHEMA public AUTHORIZATION tidewaiter");
    drain(&site);
    assert_mirrored(&site, &postgres);
}

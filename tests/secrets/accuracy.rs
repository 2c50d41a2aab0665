//! Recall and precision on the labelled sets, counted by file.

use std::path::Path;

use super::labelled::{self, Case};
use crate::support::site::Site;

fn holds_recall_and_precision(set: &str, least_of_each_label: usize, least_recall: f64) {
    let cases = labelled::cases(set, 1);
    // `score-peers` runs other scanners on what is left there.
    if let Some(folder) = std::env::var_os("KEEP_LABELLED_SETS_IN") {
        labelled::write(&cases, &Path::new(&folder).join(set));
    }
    let findings = labelled::scan(&Site::new(), &cases);
    let flagged = labelled::flagged_paths(&findings);
    let paths = |has_credential: bool, is_flagged: bool| -> Vec<&str> {
        let is_wanted =
            |case: &&Case| case.has_credential() == has_credential && flagged.contains(&*case.path) == is_flagged;
        cases.iter().filter(is_wanted).map(|case| case.path.as_str()).collect()
    };
    let (found, missed, false_alarms) = (paths(true, true).len(), paths(true, false), paths(false, true));
    assert!((found + missed.len()).min(cases.len() - found - missed.len()) >= least_of_each_label);
    let recall = found as f64 / (found + missed.len()) as f64;
    let precision = found as f64 / (found + false_alarms.len()) as f64;
    println!("{set}: recall {recall:.3}, precision {precision:.3}\nmissed {missed:#?}\nflagged {false_alarms:#?}");
    assert!(recall >= least_recall && precision >= 0.9);
}

#[test]
fn the_first_set_is_told_apart() {
    holds_recall_and_precision("first", 300, 0.9);
}

#[test]
fn the_second_set_is_told_apart() {
    holds_recall_and_precision("second", 100, 0.9);
}

#[test]
fn the_third_set_is_told_apart() {
    holds_recall_and_precision("third", 100, 0.9);
}

#[test]
fn most_of_the_fourth_set_is_told_apart() {
    holds_recall_and_precision("fourth", 50, 0.8);
}

//! Drift and changed evidence hold an experiment, and putting things back lets it go on with nothing lost.

use serde::Serialize;
use serde::de::DeserializeOwned;
use tidewaiter::experiment::{Seat, Settings};
use tidewaiter::model::Digest;
use tidewaiter::report::experiment::ReportView;
use tidewaiter::store::tables::experiments::{EVENTS, EXPERIMENTS, HOLDS, MEMBERS, QUERY_PLANS, SCANS};
use tidewaiter::store::{Key, Reader, Store, Table};

use super::lab::{Lab, run};

const FIRST: Seat = Seat { slot: 0, query: 0 };

/// The first member's repository is empty, so it has skip evidence.
fn scanning_lab() -> Lab {
    let lab = Lab::new(&["empty a spare held"]).approved();
    lab.resolve(|name| if name == "empty" { 0 } else { 5 });
    lab
}

fn set<K: Key + Send + 'static, V: Serialize + Send + 'static>(lab: &Lab, table: Table<K, V>, key: K, row: Option<V>) {
    let store = Store::open(lab.ledger.data_dir()).unwrap();
    run(store.write(move |data| data.set(table, &key, row.as_ref()))).unwrap();
}

/// Changes a row, expects `notice` to hold the experiment, and puts the row back.
#[track_caller]
fn assert_noticed<K, V>(lab: &Lab, (table, key): (Table<K, V>, K), change: fn(V) -> Option<V>, notice: fn(&Lab))
where
    K: Key + Clone + Send + 'static,
    V: Serialize + DeserializeOwned + Clone + Send + 'static,
{
    let row = lab.ledger.read().unwrap().require(table, &key).unwrap();
    set(lab, table, key.clone(), change(row.clone()));
    notice(lab);
    assert_eq!(lab.state(), "held: evidence_changed");
    assert!(lab.resume().is_err());
    assert!(ReportView::of(&lab.ledger.read().unwrap(), &lab.experiment()).is_err());
    set(lab, table, key, Some(row));
    lab.resume().unwrap();
}

fn claim(lab: &Lab) {
    assert!(lab.step(1).is_err());
    assert!(lab.lease(9).is_empty());
}

fn audit(lab: &Lab) {
    run(lab.ledger.audit_experiment(lab.id, lab.now())).unwrap();
}

fn after<T>(mut row: T, change: impl FnOnce(&mut T)) -> Option<T> {
    change(&mut row);
    Some(row)
}

#[test]
fn drift_holds_it_until_the_file_is_as_it_was() {
    let lab = Lab::new(&["a b", "c"]).approved();
    let original = lab.settings.borrow().clone();
    let changes: [(fn(&mut Settings), _, _); 4] = [
        (|settings| settings.design.depth = 6, "config_drift", "depth"),
        (|settings| settings.design.generation += 1, "config_drift", "generation"),
        (|settings| settings.design.queries.reverse(), "query_drift", "order"),
        (|settings| settings.operation.enabled = false, "disabled", "enabled = false"),
    ];
    for (change, reason, detail) in changes {
        change(&mut lab.settings.borrow_mut());
        assert!(lab.step(1).is_err() && lab.resume().is_err());
        assert_eq!(lab.state(), format!("held: {reason}"));
        assert!(lab.status().held.unwrap().detail.contains(detail));
        lab.settings.replace(original.clone());
        assert!(lab.step(1).unwrap().claims.is_empty(), "only a person resumes it");
        assert_eq!(lab.status().next.command, "tidewaiter experiment resume");
        lab.resume().unwrap();
    }
    lab.settings.borrow_mut().operation.scans_at_once = 1;
    assert_eq!(lab.resolve(|_| 1), ["a", "c", "b"]);
}

#[test]
fn another_selector_holds_it() {
    let lab = Lab::new(&["a"]);
    set(&lab, EXPERIMENTS, lab.id, after(lab.experiment(), |it| it.hashes.selector = Digest::of(b"")));
    claim(&lab);
    assert_eq!(lab.state(), "held: selector_drift");
}

#[test]
fn every_claim_checks_the_cohort_and_the_selection() {
    let lab = Lab::new(&["a b"]).approved();
    assert_noticed(&lab, (MEMBERS, (lab.id, FIRST)), |row| after(row, |it| it.value.found.search_rank = 9), claim);
    set(
        &lab,
        EXPERIMENTS,
        lab.id,
        after(lab.experiment(), |it| it.approval.as_mut().unwrap().cohort = Digest::of(b"")),
    );
    claim(&lab);
    assert_eq!(lab.state(), "held: evidence_changed");

    let lab = scanning_lab();
    assert_noticed(&lab, (MEMBERS, (lab.id, FIRST)), |row| after(row, |it| it.value.skips.clear()), claim);
    assert_noticed(&lab, (MEMBERS, (lab.id, FIRST)), |row| after(row, |it| it.value.is_deep ^= true), claim);
    assert_noticed(&lab, (MEMBERS, (lab.id, FIRST)), |_| None, claim);
    set(&lab, EXPERIMENTS, lab.id, after(lab.experiment(), |it| it.selection = Some(Digest::of(b""))));
    claim(&lab);
    assert_eq!(lab.state(), "held: evidence_changed");
}

#[test]
fn the_audit_finds_what_no_claim_reads() {
    let lab = scanning_lab();
    let (id, held) = (lab.id, ("images.test/held".to_owned(), lab.id));
    assert_noticed(&lab, (HOLDS, held.clone()), |_| None, audit);
    assert_noticed(&lab, (HOLDS, held), |row| after(row, |it| it.released_by = Some(it.placed_by)), audit);
    assert_noticed(&lab, (QUERY_PLANS, (id, 0)), |row| after(row, |it| it.value.spares.reverse()), audit);
    assert_noticed(&lab, (EVENTS, (id, 2)), |row| after(row, |it| it.by = None), audit);
    lab.scan();
    let (report, job) = (lab.report(), lab.rows().scans[0].job);
    assert_noticed(&lab, (SCANS, (id, job)), |_| None, audit);
    assert_eq!(lab.report(), report);
    assert_eq!(report["totals"]["scanned"], 6);
}

#[test]
fn a_row_that_cannot_be_read_holds_it_and_the_status_still_says_so() {
    let lab = scanning_lab();
    set(&lab, Table::new(MEMBERS.name), (lab.id, FIRST), Some("nonsense"));
    claim(&lab);
    assert_eq!(lab.status().held.unwrap().reason, "evidence_changed");
}

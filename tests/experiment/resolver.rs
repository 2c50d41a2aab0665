//! Leases, attempts, and the reviewed way back.

use std::time::Duration;

use tidewaiter::experiment::{Cooldown, MemberState, Remedy};
use tidewaiter::host::Presence;
use tidewaiter::ledger::experiment::{Resolving, Wish, events};
use tidewaiter::model::{Code, Gap, Lane};
use tidewaiter::queue::Ending;

use super::lab::{Lab, image, name_of, open, run};
use crate::support::site::column;

fn use_up_attempts(lab: &Lab) {
    for _ in 0..3 {
        lab.fail(lab.claim()).unwrap();
        lab.pass(3600);
    }
}

fn lab_of_one(results: &str) -> Lab {
    Lab::with(&[results], "", |settings| settings.design.repositories_per_query = 1).approved()
}

#[test]
fn a_failing_repository_backs_off_and_then_ends_alone() {
    let lab = Lab::new(&["down up spare"]).approved();
    let down = lab.claim();
    lab.answer(lab.claim(), 1).unwrap();
    lab.fail(down).unwrap();
    for wait in [300, 600] {
        lab.pass(wait - 1);
        assert!(lab.step(1).unwrap().claims.is_empty());
        lab.pass(1);
        lab.fail(lab.claim()).unwrap();
    }
    assert!(lab.resolve(|_| 1).is_empty(), "no spare takes its place without a review");
    lab.scan();
    assert_eq!(lab.report()["scarcity"]["remote_unavailable_after_attempt_limit"], 1);
    assert!(lab.status().notes.iter().any(|note| note.contains("experiment recover refund")));
}

#[test]
fn a_cooldown_stops_every_claim_and_costs_no_attempt() {
    let lab = Lab::new(&["a b"]).approved();
    for _ in 0..5 {
        let cooldown = Cooldown { until: lab.now() + Duration::from_secs(100), reason: "no pulls are left".into() };
        lab.end(lab.claim(), Resolving::Cooldown(cooldown)).unwrap();
        assert!(lab.step(9).unwrap().claims.is_empty());
        lab.pass(100);
    }
    assert_eq!(lab.resolve(|_| 1), ["a", "b"]);
}

#[test]
fn its_waits_end_when_the_clock_is_set_back() {
    let lab = Lab::new(&["failed limited"]).approved();
    lab.pass(86_400);
    let (failed, limited) = (lab.claim(), lab.claim());
    lab.fail(failed).unwrap();
    let cooldown = Cooldown { until: lab.now() + Duration::from_secs(100), reason: "no pulls are left".into() };
    lab.end(limited, Resolving::Cooldown(cooldown)).unwrap();
    lab.set_the_clock_right();
    assert_eq!(lab.resolve(|_| 1), ["limited", "failed"]);
}

#[test]
fn a_deep_probe_that_keeps_failing_closes_at_the_depth_it_has() {
    let lab = Lab::with(&["a"], "", |settings| settings.design.breadth_candidates = 2).approved();
    lab.answer(lab.claim(), 9).unwrap();
    lab.step(0).unwrap();
    use_up_attempts(&lab);
    lab.resolve(|_| unreachable!());
    assert_eq!(column(&lab.report()["queries"], "/depth"), ["2"]);
}

#[test]
fn a_lease_that_ran_out_writes_nothing_and_its_hold_lifts_once_no_fence_is_left() {
    let lab = Lab::new(&["slow renewed"]).approved();
    let (slow, renewed) = (lab.claim(), lab.claim());
    lab.pass(100);
    assert!(run(lab.ledger.renew_claim(renewed.token, lab.now())).unwrap());
    lab.pass(100);
    assert!(!run(lab.ledger.renew_claim(slow.token, lab.now())).unwrap());
    assert!(!lab.answer(slow, 5).unwrap());
    assert!(lab.step(9).is_err());
    assert!(lab.step(9).unwrap().claims.is_empty());
    assert_eq!(lab.state(), "held: stale_resolver_fence");

    assert!(lab.answer(renewed, 1).unwrap());
    lab.step(9).unwrap();
    assert_eq!((lab.state().as_str(), lab.rows().members[0].attempts, lab.rows().images.len()), ("resolving", 1, 0));
    lab.pass(300);
    assert_eq!(lab.resolve(|_| 1), ["slow"], "what was read while it was held is not read again");
}

#[test]
fn a_dead_resolver_costs_its_member_no_attempt() {
    let lab = lab_of_one("a");
    let orphan = lab.step_on(&open(&lab.site, ""), 1).unwrap().claims.remove(0);
    // A child that another test is starting may hold the dead one's lock for a moment.
    while Presence::is_anyone_there_as(lab.ledger.data_dir(), orphan.token.owner) {
        std::thread::yield_now();
    }
    assert!(lab.step(1).is_err());
    lab.step(1).unwrap();
    let successor = lab.claim();
    assert!(!lab.answer(orphan, 5).unwrap());
    assert_eq!((lab.rows().members[0].state, lab.rows().members[0].attempts), (MemberState::Resolving, 0));
    assert!(lab.answer(successor, 1).unwrap());
}

#[test]
fn a_reviewed_refund_reopens_a_completed_experiment_and_its_hash_works_once() {
    let lab = lab_of_one("down spare");
    assert!(lab.recover(Remedy::Refund).is_err(), "nothing has failed");
    use_up_attempts(&lab);
    lab.scan();
    let sha256 = lab.recover(Remedy::Refund).unwrap();
    use_up_attempts(&lab);
    let wish = Wish { remedy: Remedy::Refund, repository: None };
    assert!(run(lab.ledger.recover_experiment(lab.id, wish, sha256, "tester".into(), lab.now())).is_err());
    lab.recover(Remedy::Refund).unwrap();
    assert_eq!(lab.resolve(|_| 5), ["down"]);
    lab.scan();
    assert_eq!(lab.report()["totals"]["scanned"], 5);
    let log = events(&lab.ledger.read().unwrap(), lab.id).unwrap();
    assert_eq!(log.iter().find(|event| event.manifest == Some(sha256)).unwrap().by.as_deref(), Some("tester"));
}

#[test]
fn a_reviewed_replacement_seats_the_next_spare_or_records_that_there_is_none() {
    let lab = lab_of_one("down spare");
    lab.fail(lab.claim()).unwrap();
    lab.recover(Remedy::Replace).unwrap();
    let claim = lab.claim();
    assert_eq!(name_of(&claim.repository), "spare");
    lab.fail(claim).unwrap();
    lab.recover(Remedy::Replace).unwrap();
    lab.scan();
    assert_eq!(lab.report()["scarcity"]["no_eligible_physical_target"], 1);
}

#[test]
fn an_interrupted_scan_is_refunded_twice_and_then_needs_a_review() {
    let lab = lab_of_one("a");
    lab.resolve(|_| 2);
    for _ in 0..3 {
        lab.pass(3600);
        lab.step(0).unwrap();
        let job = lab.lease(9).remove(0);
        assert_eq!(job.order.target, image("a", 2), "the second wave waits");
        lab.finish(&job, Ending::Deferred { until: lab.now(), reason: "502".into(), while_resolving: true });
        lab.finish(&lab.lease(1)[0], Ending::Failed(Gap::of_whole_input(Code::ScanIncomplete, "502".into())));
        lab.step(0).unwrap();
    }
    lab.scan();
    assert_eq!(column(&lab.report()["ranks"], "/incomplete")[..2], ["1", "0"]);
    lab.recover(Remedy::Refund).unwrap();
    lab.scan();
    assert_eq!(lab.report()["totals"]["scanned"], 2);
}

#[test]
fn someone_elses_scan_of_an_image_never_stands_in_for_the_experiments() {
    let lab = lab_of_one("a");
    lab.resolve(|_| 1);
    lab.submit(image("a", 1), Lane::FirstSeen);
    let theirs = lab.lease(1).remove(0);
    lab.step(0).unwrap();
    lab.decide(&theirs);
    lab.pass(5);
    lab.scan();
    assert_ne!(lab.rows().scans[0].job, theirs.id);
}

#[test]
fn a_full_queue_holds_it_in_the_step_that_is_refused() {
    let lab = Lab::with(&["a b"], "queue.max_open_jobs = 1", |_| ()).approved();
    lab.resolve(|_| 1);
    assert!(lab.step(0).is_err());
    assert_eq!(lab.state(), "held: no_capacity");
    lab.decide(&lab.lease(9)[0]);
    lab.resume().unwrap();
    lab.scan();
    assert_eq!(lab.report()["totals"]["scanned"], 2);
}

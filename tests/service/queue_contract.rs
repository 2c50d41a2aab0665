//! What the worker's loop relies on. Every case runs against the local queue and against a fleet's.

use std::time::Duration;

use tidewaiter::model::Lane::{Backfill, FirstSeen, Webhook};
use tidewaiter::model::{Code, Gap, Job, JobState, Outcome, ResultId, Source, State};
use tidewaiter::queue::{Ending, Lease, Queue, Record};

use super::harness::answers::{key, ran, reused, scanned};
use super::harness::rigs::{FleetRig, LocalRig, Rig};
use super::harness::{names, wait_until};

macro_rules! against_both_queues {
    ($($case:ident),+ $(,)?) => {
        mod local {
            $(#[test] fn $case() { super::$case(&super::LocalRig::new()) })+
        }
        mod fleet {
            $(#[test] fn $case() { super::$case(&super::FleetRig::new()) })+
        }
    };
}

against_both_queues!(
    jobs_come_by_urgency_and_each_to_one_worker,
    a_job_that_waits_can_still_be_promoted,
    the_next_lease_resumes_from_what_was_recorded,
    only_whole_answers_under_the_same_fingerprint_are_found,
    a_row_that_reuses_a_result_which_is_gone_is_refused,
    a_lease_that_has_run_out_gives_no_right,
    a_cancelled_job_takes_no_result,
    a_deferred_job_stays_away,
    the_first_ending_counts,
    news_during_a_lease_makes_the_job_look_again,
    a_submission_wakes_a_waiting_worker,
);

fn jobs(leases: Vec<Lease>) -> Vec<Job> {
    leases.into_iter().map(|lease| lease.job).collect()
}

/// A worker, and the one job that it holds.
fn at_work<R: Rig>(rig: &R) -> (R::Queue, Job) {
    let worker = rig.worker();
    rig.home().submit("app", FirstSeen);
    let job = rig.lease(&worker, 1).remove(0).job;
    (worker, job)
}

fn jobs_come_by_urgency_and_each_to_one_worker(rig: &impl Rig) {
    let (first, second) = (rig.worker(), rig.worker());
    for (name, lane) in [("c", Backfill), ("b", Webhook), ("a", FirstSeen)] {
        rig.home().submit(name, lane);
    }
    assert_eq!(names(&jobs(rig.lease(&first, 2))), ["a", "b"]);
    assert_eq!(names(&jobs(rig.lease(&second, 9))), ["c"]);
    assert_eq!(jobs(rig.lease(&first, 9)), []);
}

fn a_job_that_waits_can_still_be_promoted(rig: &impl Rig) {
    let (worker, _) = at_work(rig);
    for (name, lane) in [("early", Backfill), ("late", Backfill), ("late", Webhook)] {
        rig.home().submit(name, lane);
        rig.settle();
    }
    assert_eq!(names(&jobs(rig.lease(&worker, 1))), ["late"]);
}

fn the_next_lease_resumes_from_what_was_recorded(rig: &impl Rig) {
    let ((first, job), second) = (at_work(rig), rig.worker());
    let Record { rows, results, .. } = ran(&job, key("layer", "v1"));
    assert!(rig.run(first.record(job.token(), Record { rows: rows.clone(), results: results.clone(), outline: None })));
    assert_eq!(rig.run(first.results(job.id, "secrets")), results);
    rig.run(first.finish(job.token(), Ending::Released));
    assert_eq!(rig.lease(&second, 1).remove(0).rows, rows);
    assert_eq!(
        (rig.run(second.results(job.id, "secrets")), rig.run(second.results(job.id, "malware"))),
        (results, vec![])
    );
}

fn only_whole_answers_under_the_same_fingerprint_are_found(rig: &impl Rig) {
    let (worker, job) = at_work(rig);
    let (whole, mut cut_short) = (ran(&job, key("whole", "v1")), ran(&job, key("cut short", "v1")));
    cut_short.results[0].gaps.push(Gap::of_whole_input(Code::ScanIncomplete, "cut short".to_owned()));
    cut_short.rows[0].outcome = Outcome::Exhausted;
    let run = whole.results[0].run.clone();
    assert!(rig.run(worker.record(job.token(), whole)) && rig.run(worker.record(job.token(), cut_short)));
    let keys = [key("whole", "v2"), key("whole", "v1"), key("cut short", "v1")];
    for asker in [&worker, &rig.worker()] {
        assert_eq!(rig.run(asker.look_up(&keys)), [None, Some(run.clone()), None]);
    }
}

fn a_row_that_reuses_a_result_which_is_gone_is_refused(rig: &impl Rig) {
    let (worker, job) = at_work(rig);
    assert!(!rig.run(worker.record(job.token(), reused(key("layer", "v1"), ResultId(7)))));
    let record = ran(&job, key("layer", "v1"));
    let id = record.results[0].run.id;
    assert!(rig.run(worker.record(job.token(), record)));
    rig.home().submit("twin", FirstSeen);
    let twin = rig.lease(&worker, 1).remove(0).job;
    assert!(rig.run(worker.record(twin.token(), reused(key("layer", "v1"), id))));
    rig.run(worker.finish(twin.token(), Ending::Released));
    rig.settle();
    assert_eq!(Vec::from_iter(rig.home().rows(twin.id).iter().map(|row| row.source)), [Source::Reused]);
    rig.home().assert_sound();
}

fn a_lease_that_has_run_out_gives_no_right(rig: &impl Rig) {
    let ((stalled, old), other) = (at_work(rig), rig.worker());
    assert_eq!(rig.run(stalled.renew(vec![old.token()])), []);
    assert_eq!(jobs(rig.lease(&other, 1)), []);
    rig.let_leases_run_out();
    let new = rig.lease(&other, 1).remove(0).job;
    assert_eq!(rig.run(stalled.renew(vec![old.token()])), [old.token()]);
    assert!(!rig.run(stalled.record(old.token(), ran(&old, key("layer", "v1")))));
    rig.run(stalled.finish(old.token(), scanned("layer")));
    rig.settle();
    assert_eq!((rig.home().rows(new.id), rig.home().job(new.id)), (vec![], Some(new)));
}

fn a_cancelled_job_takes_no_result(rig: &impl Rig) {
    let (worker, job) = at_work(rig);
    rig.run(rig.home().ledger.cancel(job.id, rig.home().now()));
    rig.settle();
    assert_eq!(rig.run(worker.renew(vec![job.token()])), [job.token()]);
    assert!(!rig.run(worker.record(job.token(), ran(&job, key("layer", "v1")))));
    assert_eq!(jobs(rig.lease(&worker, 1)), []);
}

fn a_deferred_job_stays_away(rig: &impl Rig) {
    let ((worker, job), until) = (at_work(rig), rig.home().now() + Duration::from_secs(300));
    rig.run(worker.finish(job.token(), Ending::Deferred { until, reason: "429".to_owned(), while_resolving: true }));
    assert_eq!(jobs(rig.lease(&worker, 1)), []);
    let job = rig.home().job(job.id).unwrap();
    assert_eq!((job.state, job.failed_resolves), (JobState::Deferred { until, reason: "429".to_owned() }, 1));
}

fn the_first_ending_counts(rig: &impl Rig) {
    let (worker, job) = at_work(rig);
    assert!(rig.run(worker.record(job.token(), ran(&job, key("layer", "v1")))));
    rig.run(worker.finish(job.token(), scanned("layer")));
    rig.run(worker.finish(job.token(), Ending::Rejected("too late".to_owned())));
    rig.settle();
    assert_eq!(rig.home().job(job.id).unwrap().decision().unwrap().verdict.state, State::Allowed);
    rig.home().assert_sound();
}

fn news_during_a_lease_makes_the_job_look_again(rig: &impl Rig) {
    let (worker, job) = at_work(rig);
    rig.home().submit("app", Webhook);
    rig.run(worker.finish(job.token(), scanned("layer")));
    assert_eq!(rig.lease(&worker, 1)[0].job.id, job.id);
}

fn a_submission_wakes_a_waiting_worker(rig: &impl Rig) {
    let worker = rig.worker();
    let is_woken = || {
        let waiting = async { tokio::time::timeout(Duration::from_millis(100), worker.wait(Duration::MAX)).await };
        rig.run(async { Ok(waiting.await.is_ok()) })
    };
    assert_eq!(jobs(rig.lease(&worker, 1)), []);
    wait_until(|| !is_woken());
    rig.home().submit("app", FirstSeen);
    rig.settle();
    wait_until(is_woken);
}

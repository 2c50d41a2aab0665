//! Clocks that are set back, or that disagree.

use std::time::Duration;

use tidewaiter::model::Lane::FirstSeen;
use tidewaiter::model::{JobState, Moment, ScanError};
use tidewaiter::queue::{Ending, Queue};

use crate::service::harness::answers::{key, ran};
use crate::service::harness::rigs::{FleetRig, Rig};
use crate::service::harness::{Desk, Stub, clean, names, wait_until};

const DAY: u64 = 86_400;

fn answer_after(seconds: u64) -> std::sync::Arc<Stub> {
    let retry_after = Some(Duration::from_secs(seconds));
    let refusal = ScanError::Upstream { message: "answered 429".to_owned(), retry_after };
    Stub::new("limited", move |call| if call == 1 { Err(refusal.clone()) } else { Ok(()) })
}

#[test]
fn a_wait_does_not_grow_when_the_clock_is_set_back() {
    let (desk, limited) = (Desk::new(""), answer_after(300));
    desk.pass(DAY);
    let job = desk.submit_file("a.tgz", &clean(1), &["limited"]);
    let working = desk.work(1, &[&limited]);
    wait_until(|| matches!(desk.job(job).unwrap().state, JobState::Deferred { .. }));
    desk.set_the_clock_right();
    working.finish();
    assert_eq!((limited.calls(), desk.report(job)["verdict"]["state"].as_str()), (2, Some("warned")));
}

#[test]
fn a_lease_from_before_the_clock_was_set_back_ends_at_no_cost() {
    let desk = Desk::new("");
    let stalled = desk.neighbour("");
    desk.pass(DAY);
    desk.submit("app", FirstSeen);
    let old = stalled.lease(1).remove(0);
    assert!(desk.run(stalled.queue().record(old.token(), ran(&old, key("layer", "v1")))));
    desk.set_the_clock_right();
    let new = desk.lease(1);
    assert_eq!(names(&new), ["app"]);
    assert_eq!((new[0].expired_leases, new[0].deaths, desk.rows(old.id).len()), (0, 0, 1));
}

#[test]
fn a_process_takes_back_its_own_lease_once_it_has_plainly_stopped_renewing_it() {
    let desk = Desk::new("");
    desk.submit("app", FirstSeen);
    desk.lease(1);
    desk.pass(DAY);
    assert_eq!(desk.lease(1), []);
    desk.pass(61);
    assert_eq!(names(&desk.lease(1)), ["app"]);
}

#[test]
fn a_retry_is_dated_by_the_queues_clock_and_not_by_the_workers() {
    let (desk, limited) = (Desk::new(""), answer_after(300));
    desk.pass(DAY);
    let (job, before) = (desk.submit_file("a.tgz", &clean(1), &["limited"]), desk.now());
    let _working = desk.work(1, &[&limited]);
    wait_until(|| limited.calls() > 0 && !desk.job(job).unwrap().is_running());
    let JobState::Deferred { until, .. } = desk.job(job).unwrap().state else { panic!("it is not deferred") };
    assert!((before..=desk.now()).contains(&(until - Duration::from_secs(300))));
}

#[test]
fn no_worker_puts_a_job_off_for_long() {
    let rig = FleetRig::new();
    let (worker, until) = (rig.worker(), Moment::now() + Duration::from_secs(365 * DAY));
    rig.home().submit("app", FirstSeen);
    let job = rig.lease(&worker, 1).remove(0).job;
    rig.run(worker.finish(job.token(), Ending::Deferred { until, reason: String::new(), while_resolving: true }));
    rig.settle();
    let state = rig.home().job(job.id).unwrap().state;
    assert!(matches!(state, JobState::Deferred { until, .. } if until <= rig.home().now() + Duration::from_hours(1)));
}

#[test]
fn a_silent_workers_job_comes_home_although_postgresqls_clock_was_set_back() {
    let rig = FleetRig::new();
    rig.home().submit("app", FirstSeen);
    rig.lease(&rig.worker(), 1);
    rig.postgres.query("UPDATE fleet_jobs SET until = now() + interval '1 day'");
    wait_until(|| {
        rig.settle();
        rig.postgres.query("SELECT job FROM fleet_jobs WHERE generation = 1").is_empty()
    });
}

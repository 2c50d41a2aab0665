//! Crashes between the data file and PostgreSQL, and what a worker should never send.

use tidewaiter::fleet::FleetQueue;
use tidewaiter::host::{Budget, DataDir};
use tidewaiter::model::Lane::FirstSeen;
use tidewaiter::model::{Code, Digest, Job, JobState, ScanError, State, Subject};
use tidewaiter::postgres::fleet::SharedBudgets;
use tidewaiter::queue::{Ending, Queue, Record};
use tidewaiter::store::Reader;
use tidewaiter::store::tables::{COUNTERS, Counter};

use crate::service::harness::answers::{key, ran, scanned};
use crate::service::harness::rigs::{FleetRig, Rig};
use crate::service::harness::{names, wait_until};

fn lease(rig: &FleetRig, worker: &FleetQueue, name: &str) -> Job {
    rig.home().submit(name, FirstSeen);
    rig.lease(worker, 1).remove(0).job
}

#[test]
fn a_lease_that_never_reached_postgresql_is_sent_again() {
    let rig = FleetRig::new();
    let worker = rig.worker();
    rig.lease(&worker, 1);
    let job = rig.home().submit("app", FirstSeen);
    rig.settle();
    assert_eq!(rig.postgres.query("DELETE FROM fleet_jobs RETURNING job"), [job.to_string()]);
    assert_eq!(rig.lease(&worker, 1)[0].job, rig.home().job(job).unwrap());
}

#[test]
fn records_and_endings_that_are_read_twice_count_once() {
    let rig = FleetRig::new();
    let (worker, sql) = (rig.worker(), |sql: &str| rig.postgres.query(sql));
    let job = lease(&rig, &worker, "app");
    rig.run(worker.record(job.token(), ran(&job, key("layer", "v1"))));
    sql("CREATE TABLE copy AS SELECT * FROM fleet_records");
    for is_last in [false, false, true] {
        rig.settle();
        sql("INSERT INTO fleet_records OVERRIDING SYSTEM VALUE SELECT * FROM copy");
        if is_last {
            rig.run(worker.finish(job.token(), scanned("layer")));
            sql("CREATE TABLE ended AS SELECT job, generation, needs, lease, worker, until, ending FROM fleet_jobs");
        }
    }
    rig.settle();
    let decided = rig.home().job(job.id).unwrap();
    sql("INSERT INTO fleet_jobs (job, generation, needs, lease, worker, until, ending) SELECT * FROM ended");
    rig.settle();
    assert_eq!(decided.decision().unwrap().verdict.state, State::Allowed);
    assert_eq!(rig.home().job(job.id), Some(decided));
    assert_eq!(rig.home().ledger.read().unwrap().get(COUNTERS, &Counter::Runs).unwrap(), Some(1));
    assert_eq!(sql("SELECT job FROM fleet_jobs UNION SELECT job FROM fleet_records"), [""; 0]);
}

#[test]
fn an_ending_waits_for_more_records_than_one_round_reads() {
    let rig = FleetRig::new();
    let worker = rig.worker();
    let job = lease(&rig, &worker, "app");
    rig.postgres
        .query("INSERT INTO fleet_records (job, generation, body) SELECT 0, 0, '' FROM generate_series(1, 2500)");
    rig.run(worker.record(job.token(), ran(&job, key("layer", "v1"))));
    rig.run(worker.finish(job.token(), scanned("layer")));
    rig.settle();
    assert_eq!(rig.home().job(job.id).unwrap().decision().unwrap().verdict.state, State::Allowed);
}

#[test]
fn without_a_dispatcher_jobs_come_home_and_late_results_are_still_reused() {
    let rig = FleetRig::new();
    let worker = rig.worker();
    let job = lease(&rig, &worker, "app");
    assert_eq!(rig.home().lease(1), []);
    rig.stop_dispatcher();
    assert!(rig.run(worker.record(job.token(), ran(&job, key("layer", "v1")))));
    wait_until(|| names(&rig.home().lease(1)) == ["app"]);
    rig.start_dispatcher();
    rig.settle();
    assert_eq!(rig.home().rows(job.id), []);
    assert!(rig.run(rig.home().queue().look_up(&[key("layer", "v1")]))[0].is_some());
    assert_eq!(rig.run(worker.renew(vec![job.token()])), [job.token()]);
    rig.home().assert_sound();
}

#[test]
fn nonsense_from_a_worker_quarantines_its_job_and_no_other() {
    let rig = FleetRig::new();
    let worker = rig.worker();
    let spoilers: [fn(&mut Record); 4] = [
        |record| record.results.clear(),
        |record| record.results[0].run.outline = Some(Digest::of(b"not sent")),
        |record| record.results[0].run.key = key("another", "v1"),
        |record| (record.rows[0].key.scanner, record.results[0].run.key.scanner) = ("other".into(), "other".into()),
    ];
    let jobs = Vec::from_iter((0..8).map(|number| lease(&rig, &worker, &format!("app{number}"))));
    for (job, spoil) in jobs.iter().zip(spoilers) {
        let mut record = ran(job, key("spoiled", "v1"));
        spoil(&mut record);
        rig.run(worker.record(job.token(), record));
    }
    rig.run(worker.finish(jobs[4].token(), Ending::Scanned(Subject::default())));
    rig.postgres.query(&format!(r"UPDATE fleet_jobs SET ending = '\xffff' WHERE job = {}", jobs[5].id));
    rig.postgres
        .query(&format!(r"INSERT INTO fleet_records VALUES (DEFAULT, {}, 1, '\xfdffffffffffffff7f')", jobs[6].id));
    rig.run(worker.record(jobs[7].token(), ran(&jobs[7], key("layer", "v1"))));
    rig.run(worker.finish(jobs[7].token(), scanned("layer")));
    rig.settle();
    let reasons = jobs.iter().map(|job| rig.home().job(job.id).unwrap().decision().unwrap().verdict.reasons.clone());
    assert_eq!(Vec::from_iter(reasons), [vec![vec![Code::ScanIncomplete]; 7], vec![vec![]]].concat());
    rig.home().assert_sound();
}

#[test]
fn scan_adopts_a_job_that_waits_and_awaits_one_that_is_out() {
    let rig = FleetRig::new();
    let (worker, scan) = (rig.worker(), rig.home().neighbour(""));
    let (out, waiting) = (lease(&rig, &worker, "out"), rig.home().submit("waiting", FirstSeen));
    rig.settle();
    let orders = ["out", "waiting"].map(|name| scan.order(name, FirstSeen, &["secrets"]));
    assert_eq!(scan.run(scan.ledger.reserve(orders.to_vec(), scan.now())), [None, Some(waiting)]);
    assert!(rig.lease(&worker, 9).is_empty());
    assert!(matches!(rig.home().job(out.id).unwrap().state, JobState::Running { .. }));
}

#[test]
fn all_machines_draw_on_one_budget_and_on_their_own_while_postgresql_is_down() {
    let mut rig = FleetRig::new();
    let machines = ["a", "b"].map(|name| {
        let data_dir = DataDir::at(rig.home().site.path(name));
        data_dir.create().unwrap();
        rig.run(async { Ok(SharedBudgets::new(&rig.database, data_dir)) })
    });
    let turns = |rig: &FleetRig| {
        let take = async |budgets| Budget { budgets, name: "service", per_minute: 1 }.take_turn().await;
        let turns = rig.run(async { Ok(tokio::join!(take(&machines[0]), take(&machines[1]))) });
        [turns.0, turns.1].iter().filter(|turn| !matches!(turn, Err(ScanError::Postponed { .. }))).count()
    };
    assert_eq!([turns(&rig), turns(&rig)], [1, 0]);
    rig.postgres.stop();
    assert_eq!([turns(&rig), turns(&rig)], [2, 0]);
}

#[test]
fn results_from_before_an_outage_stay_in_sight_until_the_mirror_has_had_its_time() {
    let rig = FleetRig::new();
    let worker = rig.worker();
    let job = lease(&rig, &worker, "app");
    rig.run(worker.record(job.token(), ran(&job, key("layer", "v1"))));
    rig.postgres.query("UPDATE fleet_fresh SET at = now() - interval '1 hour'");
    rig.stop_dispatcher();
    rig.start_dispatcher();
    rig.settle();
    assert!(rig.run(rig.worker().look_up(&[key("layer", "v1")]))[0].is_some());
}

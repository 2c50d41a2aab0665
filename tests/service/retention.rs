//! What is forgotten, and what never is.

use tidewaiter::ledger::{Keep, LocalQueue, Pruned, cache};
use tidewaiter::model::{JobId, Lane, Moment, ReuseKey};
use tidewaiter::queue::{Ending, Queue};
use tidewaiter::store::Reader;
use tidewaiter::store::tables::{ARTIFACTS, JOBS};

use super::harness::answers::{key, ran, reused, scanned};
use super::harness::{Desk, leaky};

const DAY: u64 = 86_400;

fn prune_after(desk: &Desk, seconds: u64) -> Pruned {
    desk.pass(seconds);
    let pruned = desk.run(desk.ledger.prune(Keep::as_configured(desk.ledger.config()), desk.now()));
    desk.assert_sound();
    pruned
}

fn decide(desk: &Desk, name: &str) -> JobId {
    let job = desk.submit(name, Lane::FirstSeen);
    desk.decide(&desk.lease(1)[0]).unwrap();
    job
}

#[test]
fn old_jobs_and_their_results_go_and_the_current_verdict_stays_whole() {
    let desk = Desk::new("");
    let [replaced, current] = [1, 2].map(|version| {
        let job = desk.submit_file("a.tgz", &leaky(version), &["secrets"]);
        desk.drain(&[]);
        job
    });
    let report = desk.report(current);
    assert_eq!(prune_after(&desk, 29 * DAY), Pruned::default());
    assert_eq!(prune_after(&desk, 2 * DAY), Pruned { jobs: 1, results: 1, changes: 1, uploads: 0 });
    assert_eq!(prune_after(&desk, 3650 * DAY), Pruned::default());
    assert_eq!((desk.job(replaced), desk.report(current)), (None, report));
    assert_eq!(cache::totals(&desk.ledger.read().unwrap()).unwrap().results, 1);
}

#[test]
fn the_cap_on_history_spares_jobs_that_have_only_just_ended() {
    let desk = Desk::new("retention.max_history_jobs = 2");
    let jobs = [(); 6].map(|()| decide(&desk, "app"));
    assert_eq!(prune_after(&desk, 0).jobs, 0);
    assert_eq!(prune_after(&desk, 3601).jobs, 3);
    assert_eq!(jobs.map(|job| desk.job(job).is_some()), [false, false, false, true, true, true]);
}

#[test]
fn a_change_is_kept_until_its_webhook_has_it_or_has_long_been_gone() {
    let desk = Desk::new("webhooks = [{ url = 'https://hooks.test' }]");
    desk.run(desk.ledger.subscribe_webhooks(desk.now()));
    decide(&desk, "app");
    assert_eq!(prune_after(&desk, 365 * DAY).changes, 0);
    let without = desk.neighbour("");
    without.run(without.ledger.subscribe_webhooks(desk.now()));
    assert_eq!(prune_after(&without, 29 * DAY).changes, 0);
    assert_eq!(prune_after(&without, 2 * DAY).changes, 1);
}

#[test]
fn a_job_is_not_folded_without_a_result_that_was_pruned_under_it() {
    let desk = Desk::new("");
    let (queue, earlier) = (desk.queue(), desk.submit("earlier", Lane::FirstSeen));
    let lease = desk.lease(1).remove(0);
    let record = ran(&lease, key("layer", "v1"));
    let result = record.results[0].run.id;
    assert!(desk.run(queue.record(lease.token(), record)));
    desk.run(desk.ledger.cancel(earlier, desk.now()));

    let later = desk.submit("later", Lane::FirstSeen);
    let token = desk.lease(1)[0].token();
    assert!(desk.run(queue.record(token, reused(key("layer", "v1"), result))));
    assert_eq!(desk.run(desk.ledger.prune(Keep::NOTHING, desk.now())).results, 1);
    assert_eq!(desk.run(queue.finish(token, scanned("layer"))), None);
    assert_eq!(desk.lease(1)[0].id, later);
    desk.assert_sound();
}

#[test]
fn the_last_decision_about_some_bytes_is_carried_on_whatever_the_clock_said() {
    let desk = Desk::new("");
    let mut last = JobId(0);
    for (scanner, now) in [("secrets", 3000), ("malware", 2000), ("inventory", 1000)] {
        last = desk.submit_for(scanner, Lane::FirstSeen, &[scanner]);
        let job = desk.lease(1).remove(0);
        let queue = LocalQueue { clock: Box::new(move || Moment(now)), ..desk.queue() };
        let key = ReuseKey { scanner: scanner.to_owned(), ..key("layer", "v1") };
        desk.run(queue.record(job.token(), ran(&job, key)));
        desk.run(queue.finish(job.token(), scanned("layer")));
    }
    assert_eq!(desk.rows(last).len(), 3);
}

#[test]
fn an_upload_without_a_job_goes_at_once_unless_it_is_still_arriving() {
    let desk = Desk::new("");
    let (killed, arriving) = (desk.neighbour(""), desk.ledger.new_upload().unwrap());
    killed.ledger.new_upload().unwrap().keep().unwrap();
    killed.die();
    std::fs::write(desk.ledger.data_dir().upload(JobId(7)), "named just before a crash").unwrap();
    assert_eq!(prune_after(&desk, 0).uploads, 2);
    assert!(arriving.path().exists());
}

#[test]
fn no_sequence_of_steps_loses_a_job_or_breaks_an_index() {
    const TOML: &str = "security.rescan.interval_secs = 5000";
    let (desk, mut random) = (Desk::new(TOML), fastrand::Rng::with_seed(3));
    let (mut owner, mut leased) = (desk.neighbour(TOML), Vec::new());
    for _ in 0..400 {
        let name = format!("host{}.test/app{}", random.u8(..2), random.u8(..4));
        let job = (!leased.is_empty()).then(|| leased.swap_remove(random.usize(..leased.len())));
        let deferred = Ending::Deferred { until: desk.now(), reason: String::new(), while_resolving: true };
        match (random.u8(..12), job) {
            (0..=2, Some(job)) => drop(owner.decide(&job)),
            (3, Some(job)) => drop(owner.run(owner.queue().finish(job.token(), deferred))),
            (4, Some(job)) => drop(desk.run(desk.ledger.cancel(job.id, desk.now()))),
            (5, _) => std::mem::replace(&mut owner, desk.neighbour(TOML)).die(),
            (6, _) => desk.pass(random.u64(..3000)),
            (7, _) => drop(desk.run(desk.ledger.prune(Keep::NOTHING, desk.now()))),
            (8, _) => drop(desk.run(desk.ledger.queue_due_rescans(desk.now()))),
            _ => drop(desk.submit(&name, random.choice(Lane::ALL).unwrap())),
        }
        leased.extend(owner.lease(random.usize(..3)));
        desk.assert_sound();
    }
    owner.die();
    desk.pass(1);
    desk.lease(99).iter().for_each(|job| drop(desk.decide(job)));
    assert!(desk.status().lanes.iter().all(|(_, open, _)| *open == 0));
    desk.run(desk.ledger.prune(Keep::NOTHING, desk.now()));
    let (data, verdicts) = (desk.ledger.read().unwrap(), desk.status().verdicts.iter().map(|(_, count)| count).sum());
    assert_eq!([data.count(JOBS).unwrap(), data.count(ARTIFACTS).unwrap(), verdicts], [8; 3]);
}

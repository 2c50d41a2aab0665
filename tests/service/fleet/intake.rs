//! Queueing work with an INSERT.

use serde_json::json;

use super::Fleet;
use crate::service::harness::{leaky, status, wait_until};

fn answers(fleet: &Fleet) -> Vec<String> {
    wait_until(|| fleet.postgres.query("SELECT id FROM intake WHERE answered_at IS NULL").is_empty());
    fleet.postgres.query("SELECT coalesce(job::text, refusal) FROM intake ORDER BY id")
}

#[test]
fn an_insert_from_another_connection_wakes_a_worker_that_never_polls() {
    let fleet = Fleet::new("");
    let (home, _worker) = (fleet.serve("console"), fleet.worker());
    fleet.wait_for_workers(1);
    let target = fleet.shelf.put("app", &[leaky(1)]);
    fleet.postgres.query(&format!("INSERT INTO intake (target) VALUES ('{target}')"));
    assert_eq!(answers(&fleet), ["1"]);
    assert_eq!(fleet.states(&[target]), ["denied"]);
    fleet.assert_sound(home);
}

#[test]
fn each_row_gets_the_answer_that_the_api_gives() {
    let fleet = Fleet::new("queue.max_open_jobs = 2");
    let (home, image) = (fleet.serve("console"), |tag: &str| format!("{}/app:{tag}", fleet.shelf.mock.address));
    let submissions = [
        (image("a"), "backfill", "secrets"),
        (format!(" {}\r\n", image("a")), "First-Seen", "Secrets"),
        (image("b"), "rescan", "secrets, malware"),
        (image("c"), "rescan", "secrets"),
        (image("a"), "urgent", "secrets"),
        (image("a"), "rescan", "secret"),
        (image("a"), "rescan", ""),
        ("elsewhere.test/app".to_owned(), "rescan", "secrets"),
        (fleet.site.path("identity.key").display().to_string(), "rescan", "secrets"),
        (String::new(), "rescan", "secrets"),
    ];
    let rows = submissions.each_ref().map(|(target, lane, scanners)| format!("('{target}', '{lane}', '{scanners}')"));
    fleet.postgres.query(&format!("INSERT INTO intake (target, lane, scanners) VALUES {}", rows.join(", ")));
    let by_insert = answers(&fleet);
    assert_eq!(by_insert[..3], ["1", "1", "2"]);
    assert_eq!(status(&fleet.site)["lanes"][0]["open"], 1);
    for ((target, lane, scanners), answer) in submissions.iter().zip(by_insert).skip(3) {
        let reply = home.post("/api/v1/jobs", json!({ "target": target, "lane": lane, "scanners": [scanners] }));
        assert_eq!(reply.json()["error"], answer);
    }
}

#[test]
fn rows_wait_for_the_home_box_however_many_they_are() {
    let fleet = Fleet::new("");
    fleet.serve("console").stop();
    let prefix = format!("{}/app:", fleet.shelf.mock.address);
    fleet
        .postgres
        .query(&format!("INSERT INTO intake (target) SELECT '{prefix}' || n FROM generate_series(1, 2100) n"));
    let _home = fleet.serve("console");
    assert_eq!(answers(&fleet), Vec::from_iter((1..=2100).map(|job| job.to_string())));
}

#[test]
fn a_row_whose_answer_was_lost_keeps_its_job_but_a_new_row_with_its_id_does_not() {
    let fleet = Fleet::new("");
    let (_home, target) = (fleet.serve("console,worker"), [fleet.shelf.put("app", &[leaky(1)])]);
    let insert = format!("INSERT INTO intake (target) VALUES ('{}')", target[0]);
    fleet.postgres.query(&insert);
    assert_eq!((answers(&fleet), fleet.states(&target)), (vec!["1".to_owned()], vec!["denied".to_owned()]));
    fleet.postgres.query("UPDATE intake SET answered_at = NULL, job = NULL");
    assert_eq!(answers(&fleet), ["1"]);
    fleet.postgres.query(&format!("TRUNCATE intake RESTART IDENTITY; {insert}"));
    assert_eq!(answers(&fleet), ["2"]);
}

#[test]
fn each_text_may_have_4096_characters() {
    let fleet = Fleet::new("");
    let _home = fleet.serve("console");
    for column in ["platform", "lane", "scanners"] {
        let insert =
            |length| format!("INSERT INTO intake (target, {column}) VALUES (repeat('é', 4096), repeat('é', {length}))");
        fleet.postgres.query(&insert(4096));
        fleet.postgres.query(&format!("DO $$ BEGIN {}; EXCEPTION WHEN check_violation THEN END $$", insert(4097)));
    }
    let refusals = answers(&fleet);
    assert!(refusals.len() == 3 && refusals.iter().all(|refusal| refusal.len() < 4096), "{refusals:?}");
}

//! Starting a worker, rightly and wrongly.

use std::fs;

use super::Fleet;
use crate::service::harness::{Service, leaky, wait_until};
use crate::support::postgres::PASSWORD;
use crate::support::site::Site;

/// The page's block of SQL that makes the roles.
fn documented_roles() -> String {
    let blocks = include_str!("../../../docs/fleet.md").split("```").filter_map(|block| block.strip_prefix("sql"));
    blocks.filter(|block| block.contains("GRANT")).collect::<String>().replace('…', PASSWORD)
}

#[test]
fn the_documented_privileges_are_enough() {
    let fleet = Fleet::new("");
    let home = fleet.serve("console");
    fleet.postgres.query(&documented_roles());
    let url = fleet.postgres.url_for("tidewaiter_worker", "tidewaiter");
    let worker = fleet.worker_with(|_, command| _ = command.env("TIDEWAITER_DATABASE_URL", url));
    let targets = ["a", "b"].map(|tag| fleet.shelf.put(tag, &[leaky(1)]));
    for target in &targets {
        let insert = format!("INSERT INTO intake (target) VALUES ('{target}') RETURNING id");
        let id = fleet.postgres.query(&format!("SET ROLE tidewaiter_client; {insert}")).remove(0);
        let answer = format!("SET ROLE tidewaiter_client; SELECT job FROM intake WHERE id = {id}");
        wait_until(|| fleet.postgres.query(&answer) == [id.clone()]);
        assert_eq!(fleet.states(std::slice::from_ref(target)), ["denied"]);
    }
    let log = worker.process.stop();
    assert!(!log.contains("WARN") && !log.contains("ERROR"), "{log}");
    fleet.assert_sound(home);
}

#[test]
fn a_worker_that_cannot_work_says_why_and_never_shows_the_password() {
    let (fleet, site) = (Fleet::new(""), Site::new());
    fleet.serve("console").stop();
    fleet.postgres.query(&(documented_roles() + "REVOKE INSERT ON fleet_records FROM tidewaiter_worker"));
    let refuses = |arguments: &[&str], cause: &str| {
        let stderr = site.run(&[&["worker"], arguments].concat()).exits(2).stderr;
        assert!(stderr.contains(cause) && !stderr.contains(PASSWORD), "{stderr}");
    };
    let url = fleet.postgres.url();
    refuses(&[], "--database-url");
    refuses(&["--database-url", &url, "--offline"], "--offline");
    refuses(&["--database-url", &format!("{url}/nowhere")], "cannot reach it");
    refuses(&["--database-url", &fleet.postgres.url_for("nobody", "tidewaiter")], "check the user and the password");
    refuses(&["--database-url", &fleet.postgres.url_for("tidewaiter_worker", "tidewaiter")], "table fleet_records");
    fleet.postgres.query("UPDATE tidewaiter_migrations SET version = 1000 WHERE version = 1");
    refuses(&["--database-url", &url], "upgrade Tidewaiter");
}

#[test]
fn a_damaged_cache_is_thrown_away() {
    let fleet = Fleet::new("");
    let (_home, worker) = (fleet.serve("console"), fleet.worker());
    fleet.scan(&fleet.shelf.put("first", &[leaky(1)]));
    worker.process.stop();
    let cache = worker.site.data_dir().join("worker-cache/tidewaiter.redb");
    fs::write(&cache, vec![7; fs::read(&cache).unwrap().len()]).unwrap();
    let arguments = ["worker", "--listen", "127.0.0.1:0", "--database-url", &fleet.postgres.url()];
    let _again = Service::of(&mut worker.site.command(&arguments));
    assert_eq!(fleet.scan(&fleet.shelf.put("second", &[leaky(1)]))["verdict"]["state"], "denied");
    assert_eq!(fleet.shelf.downloads(&leaky(1)), 1);
}

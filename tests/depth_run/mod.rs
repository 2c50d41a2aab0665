//! A whole depth experiment, against planted truth. `tests/bench/experiment` runs it at full size.

mod truth;
mod world;

use std::process::Stdio;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::hub::Hub;
use crate::support::postgres::Postgres;
use crate::support::site::Site;
use world::{DEPTH, REACH, REPOSITORIES_FOR_EACH_QUERY, World};

const KILLS_IN_EACH_HALF: [usize; 2] = [3, 12];
const PATIENCE: Duration = Duration::from_secs(600);

struct Run<'a> {
    site: Site,
    hub: &'a Hub,
}

#[test]
fn an_experiment_reports_the_planted_truth_even_if_it_is_killed_and_sql_agrees() {
    let queries = std::env::var("EXPERIMENT_QUERIES").ok().map(|count| count.parse::<usize>().unwrap());
    let world = queries.map_or_else(|| World::plentiful(3).with_scarcity(), World::plentiful);
    let (hub, postgres) = (Hub::start(), Postgres::start());
    world.publish(&hub);
    {
        let mut hub = hub.state();
        (hub.anonymous_depth, hub.refuses_every, hub.undercounts) = (Some(REACH), Some(13), 1);
        hub.pull_limit = Some(1_000_000);
    }

    let (run, started) = (Run::new(&hub, &world, &format!("database_url = '{}'", postgres.url())), Instant::now());
    let mut requests = Vec::new();
    let report = run.conduct(|_| requests.push(run.serve(None).unwrap()));
    let (seconds, pulls) = (started.elapsed().as_secs_f64(), hub.state().pulls);
    println!("{}\n{} images in {seconds:.1} s, for {pulls} pulls", report["answer"], report["totals"]["images"]);
    assert_holds(&report, &truth::report(&world), "the planted truth");
    assert_holds(&report, &serde_json::from_str(&postgres.query(include_str!("report.sql"))[0]).unwrap(), "SQL");
    assert!(report["buckets"][1]["new_findings"] != 0 && report["layers"]["unattributed_findings"] != 0);
    assert!(pulls as usize <= world.repositories.values().map(Vec::len).sum(), "a manifest was pulled twice");
    if let Some(queries) = queries {
        assert_eq!(report["totals"]["images"], queries * (REPOSITORIES_FOR_EACH_QUERY + DEPTH - 1));
    }

    // Kills are spaced by requests rather than by time, so they fall all over the run on any machine.
    let (run, mut random, mut kills) = (Run::new(&hub, &world, ""), Rng::with_seed(2), 0);
    let after_kills = run.conduct(|half| {
        let spacing = 2 * requests[half] / (KILLS_IN_EACH_HALF[half] + 1);
        for _ in 0..KILLS_IN_EACH_HALF[half] {
            kills += usize::from(run.serve(Some(random.usize(1..=spacing))).is_none());
        }
        run.serve(None);
    });
    println!("killed {kills} times");
    assert!(kills >= 6, "only {kills} kills landed");
    assert_eq!(after_kills, report);
}

impl<'a> Run<'a> {
    fn new(hub: &'a Hub, world: &World, configuration: &str) -> Self {
        let (site, queries) = (Site::new(), json!(Vec::from_iter(world.searches.iter().map(|(query, _)| query))));
        site.configure(&format!("{configuration}\n{}", hub.configuration()));
        let host = &hub.host;
        site.write(
            "experiment.toml",
            format!("name = 'depth'\nregistry = '{host}'\nqueries = {queries}\nbackoff_secs = 1"),
        );
        Self { site, hub }
    }

    /// `serve` is called for the searches, and again for all that follows the approval.
    fn conduct(&self, mut serve: impl FnMut(usize)) -> Value {
        self.site.run(&["experiment", "start"]).exits(0);
        serve(0);
        let plan = self.site.run(&["experiment", "plan", "--format", "json"]).exits(0).json();
        self.site.run(&["experiment", "approve", plan["sha256"].as_str().unwrap()]).exits(0);
        serve(1);
        self.site.run(&["experiment", "report", "--format", "json"]).exits(0).json()
    }

    /// Gives the number of requests that it made, or None if it was killed on reaching `fatal` of them.
    fn serve(&self, fatal: Option<usize>) -> Option<usize> {
        let (before, started) = (self.hub.state().requests, Instant::now());
        let mut command = self.site.command(&["serve", "--drain", "--log-level", "error"]);
        let mut service = command.stdout(Stdio::null()).spawn().unwrap();
        loop {
            let (status, requests) = (service.try_wait().unwrap(), self.hub.state().requests - before);
            if let Some(status) = status {
                assert!(status.success());
                return Some(requests);
            }
            if fatal.is_some_and(|fatal| requests >= fatal) || started.elapsed() > PATIENCE {
                service.kill().and_then(|()| service.wait()).unwrap();
                assert!(started.elapsed() < PATIENCE, "{}", self.site.run(&["experiment", "status"]).stdout);
                return None;
            }
            std::thread::sleep(Duration::from_millis(3));
        }
    }
}

/// The report may have more fields than are expected of it.
fn assert_holds(report: &Value, expected: &Value, place: &str) {
    match expected {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, it)| assert_holds(&report[key], it, &format!("{place}.{key}")))
        }
        Value::Array(items) => {
            assert_eq!(report.as_array().map(Vec::len), Some(items.len()), "{place}");
            items.iter().enumerate().for_each(|(at, it)| assert_holds(&report[at], it, &format!("{place}[{at}]")));
        }
        _ => assert_eq!(report, expected, "{place}"),
    }
}

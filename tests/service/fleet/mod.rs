//! A home box, a real PostgreSQL and workers, each a process with a data directory of its own.

mod clocks;
mod handoffs;
mod intake;
mod joining;
mod sharing;
mod surviving;

use std::process::Command;

use serde_json::Value;

use super::harness::{Service, Shelf, TOKEN, run_json, status, wait_until};
use crate::support::mirror::assert_mirrored;
use crate::support::postgres::Postgres;
use crate::support::site::{Site, column};

const IDENTITY_KEY: &str = "one key for the whole fleet";

struct Fleet {
    postgres: Postgres,
    shelf: Shelf,
    site: Site,
    toml: String,
}

struct Worker {
    process: Service,
    site: Site,
}

impl Fleet {
    /// All get this configuration, and none polls.
    fn new(toml: &str) -> Self {
        let (postgres, shelf, site) = (Postgres::start(), Shelf::start(), Site::new());
        let key = site.write("identity.key", IDENTITY_KEY);
        let toml = format!("identity_key_file = {key:?}\nworker.idle_poll_secs = 86400\n{toml}\n{}", shelf.toml());
        site.configure(&toml);
        Self { postgres, shelf, site, toml }
    }

    fn serve(&self, roles: &str) -> Service {
        let arguments = ["serve", "--listen", "127.0.0.1:0", "--roles", roles, "--database-url", &self.postgres.url()];
        let home = Service::of(self.site.command(&arguments).env("TIDEWAITER_TOKEN", TOKEN));
        wait_until(|| self.postgres.query("SELECT count(*) FROM fleet_home") == ["1"]);
        home
    }

    fn worker(&self) -> Worker {
        self.worker_with(|_, _| ())
    }

    fn worker_with(&self, change: impl FnOnce(&Site, &mut Command)) -> Worker {
        let site = Site::new();
        site.configure(&self.toml);
        let mut command = site.command(&["worker", "--listen", "127.0.0.1:0"]);
        change(&site, command.env("TIDEWAITER_DATABASE_URL", self.postgres.url()));
        Worker { process: Service::of(&mut command), site }
    }

    fn wait_for_workers(&self, count: usize) {
        let members = || status(&self.site)["fleet"].as_array().cloned().unwrap_or_default();
        wait_until(|| members().iter().filter(|member| member["places"] != 0).count() == count);
    }

    fn submit(&self, targets: &[String]) {
        self.site.run(&with(&["submit"], targets)).exits(0);
    }

    /// Waits for them.
    fn reports(&self, targets: &[String]) -> Value {
        run_json(&self.site, &with(&["wait", "--timeout", "90"], targets)).json()["reports"].take()
    }

    fn states(&self, targets: &[String]) -> Vec<String> {
        column(&self.reports(targets), "/verdict/state")
    }

    fn scan(&self, target: &str) -> Value {
        self.submit(&[target.to_owned()]);
        self.reports(&[target.to_owned()])[0].take()
    }

    /// Stops the home box.
    fn assert_sound(&self, home: Service) {
        home.stop();
        self.site.run(&["cache", "verify"]).exits(0);
        assert_mirrored(&self.site, &self.postgres);
    }
}

impl Worker {
    fn invocations(&self, source: &str) -> u64 {
        invocations_of(&self.process, source)
    }
}

/// Those that this very process has landed.
fn invocations_of(process: &Service, source: &str) -> u64 {
    let metrics = process.get("/metrics").has_status(200).text;
    let series = metrics.lines().filter(|line| line.starts_with("tidewaiter_scan_invocations_total"));
    let of_source = series.filter(|line| line.contains(&format!("source=\"{source}\"")));
    of_source.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
}

fn with<'a>(arguments: &[&'a str], targets: &'a [String]) -> Vec<&'a str> {
    arguments.iter().copied().chain(targets.iter().map(String::as_str)).collect()
}

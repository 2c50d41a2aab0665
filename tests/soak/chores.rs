//! What users do while things go wrong. Any of it may be refused; only what is acknowledged must hold.

use fastrand::Rng;
use serde_json::json;
use tidewaiter::experiment::Phase;
use tidewaiter::ledger::experiment;

use super::schedule::Chore;
use super::stage::Stage;
use crate::service::harness::{Reply, TOKEN};

const MOST_COMMANDS: usize = 4;
const LANES: [&str; 4] = ["first_seen", "webhook", "rescan", "backfill"];
/// A target that is asked for again is one of the latest, so its job may well be open.
const RECENT: usize = 10;
pub const PAGES: [&str; 10] = [
    "/",
    "/artifacts",
    "/findings",
    "/jobs",
    "/experiments",
    "/cache",
    "/metrics",
    "/api/v1/status",
    "/api/v1/findings",
    "/api/v1/jobs",
];

impl Stage {
    pub fn do_chore(&mut self, chore: Chore, random: &mut Rng) {
        let lane = random.choice(LANES).unwrap();
        match chore {
            Chore::Scan | Chore::Submit if self.commands.len() >= MOST_COMMANDS => {}
            Chore::Scan => {
                let target = self.any_target(random);
                self.spawn(&["scan", &target]);
            }
            Chore::Submit => {
                let targets = [self.any_target(random), self.any_target(random)];
                self.spawn(&["submit", "--lane", lane, &targets[0], &targets[1]]);
            }
            Chore::Post => {
                let target = self.world.new_remote(random);
                self.post("/api/v1/jobs", json!({"target": target, "lane": lane}).to_string().into());
            }
            Chore::Upload => {
                let upload = self.world.new_upload(random);
                self.post("/api/v1/uploads", upload);
            }
            Chore::Insert if self.is_postgres_up => {
                // Nothing else asks for it, so a second job for it means that its row was submitted twice.
                self.world.new_remote(random);
                let target = self.world.targets.pop().unwrap();
                self.postgres.query(&format!("INSERT INTO intake (target, lane) VALUES ('{target}', '{lane}')"));
                self.witness.inserted += 1;
            }
            Chore::Insert => {}
            Chore::Experiment => drop(self.tend_experiments(true)),
            Chore::Browse => self.browse(random),
        }
    }

    fn any_target(&mut self, random: &mut Rng) -> String {
        match (random.u8(..4), self.recent_target(random)) {
            (0, Some(recent)) => recent,
            (1, _) => self.world.new_local(&self.home.site, random),
            _ => self.world.new_remote(random),
        }
    }

    fn recent_target(&self, random: &mut Rng) -> Option<String> {
        self.world.targets.iter().rev().nth(random.usize(..RECENT)).cloned()
    }

    fn post(&mut self, path: &str, body: Vec<u8>) {
        if let Some(reply) = self.ask("POST", path, body).filter(|reply| reply.status == 202) {
            self.witness.acknowledge(&reply.json());
        }
    }

    pub fn get(&mut self, path: &str) -> Option<Reply> {
        self.ask("GET", path, Vec::new()).filter(|reply| reply.status == 200).inspect(|_| self.witness.pages += 1)
    }

    fn ask(&mut self, method: &str, path: &str, body: Vec<u8>) -> Option<Reply> {
        let token = format!("Bearer {TOKEN}");
        let reply = self.service.as_ref()?.try_fetch(method, path, &[("authorization", &token)], body).ok()?;
        self.witness.search_for_secrets(&self.world, reply.text.as_bytes(), &format!("the page {path}"));
        Some(reply)
    }

    fn browse(&mut self, random: &mut Rng) {
        self.get(random.choice(PAGES).unwrap());
        let Some(target) = self.recent_target(random) else { return };
        if random.u8(..4) == 0 {
            self.spawn(&["why", &target]);
        } else if let Some(reply) = self.get(&format!("/api/v1/verdict?target={target}")) {
            self.witness.judge_report(&self.world, &reply.json(), "the API");
        }
    }

    /// Takes the step that an experiment waits for, if any. Gives whether all that were started are completed.
    pub fn tend_experiments(&mut self, may_start_another: bool) -> bool {
        let experiments = self.look(experiment::all);
        match experiments.first().filter(|newest| newest.phase != Phase::Completed) {
            Some(newest) if newest.is_under_way() => {}
            Some(newest) if newest.held.is_some() => drop(self.run(&["experiment", "resume"])),
            Some(_) => {
                if let Some(sha256) = self.run(&["experiment", "plan"])["sha256"].as_str() {
                    self.run(&["experiment", "approve", sha256]);
                }
            }
            None if may_start_another && experiments.len() < self.world.labs => {
                let file = format!("lab{}.toml", experiments.len());
                self.home.site.write(&file, self.world.experiment(experiments.len()));
                self.run(&["experiment", "start", &file]);
            }
            None => return true,
        }
        false
    }
}

//! Notes what the programs promise, record and say, and every breach of a property that it sees.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use serde_json::Value;
use tidewaiter::model::{Digest, JobId, Outcome, ResultId};
use tidewaiter::store::tables::{INVOCATIONS, JOBS, OPEN_JOBS};
use tidewaiter::store::{Reader, Snapshot, Span};

use super::world::{Planted, World};
use crate::support::site::column;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breach {
    LostJob,
    RanAgain,
    WrongVerdict,
    UnsoundStore,
    Leftover,
    LeakedSecret,
    Crash,
}

pub struct Witness {
    pub breaches: BTreeSet<(Breach, String)>,
    /// Each job with its target.
    pub acknowledged: Vec<(JobId, String)>,
    /// How many rows went into the intake table.
    pub inserted: usize,
    /// The whole answers that open jobs were seen to have, by a hash of the question, with the lease at that time.
    pub recorded: HashMap<(JobId, Digest), (ResultId, u32)>,
    pub verdicts: usize,
    pub pages: usize,
    /// The steps, and all that the programs logged.
    pub diary_path: PathBuf,
    diary: File,
}

impl Witness {
    pub fn new(diary_path: PathBuf) -> Self {
        let (breaches, acknowledged, recorded) = Default::default();
        let diary = File::create(&diary_path).unwrap();
        Self { breaches, acknowledged, inserted: 0, recorded, verdicts: 0, pages: 0, diary_path, diary }
    }

    pub fn note(&mut self, text: &str) {
        writeln!(self.diary, "{text}").unwrap();
    }

    pub fn require(&mut self, holds: bool, breach: Breach, otherwise: impl FnOnce() -> String) {
        if !holds {
            self.breaches.insert((breach, otherwise()));
        }
    }

    /// Takes a job as `submit` and the API show it.
    pub fn acknowledge(&mut self, job: &Value) {
        self.acknowledged.push((JobId(job["id"].as_u64().unwrap()), job["target"].as_str().unwrap().to_owned()));
    }

    pub fn note_recorded_rows(&mut self, data: &Snapshot) {
        for job in data.all(OPEN_JOBS, &Span::all()).unwrap() {
            let lease = data.require(JOBS, &job).unwrap().generation;
            let rows = data.all(INVOCATIONS, &Span::under(&job)).unwrap();
            // A directory has no digest to show that it is still the same, so every lease reads it.
            for row in rows.iter().filter(|row| row.key.content().is_some()) {
                if let Some(result) = row.result.filter(|_| row.outcome == Outcome::Ok) {
                    self.recorded.entry((job, Digest::of_value(&row.key))).or_insert((result, lease));
                }
            }
        }
    }

    /// A preview shows a secret's ends, so this looks for its middle.
    pub fn search_for_secrets(&mut self, world: &World, bytes: &[u8], place: &str) {
        let has_one =
            world.secrets.iter().any(|secret| memchr::memmem::find(bytes, &secret.as_bytes()[10..26]).is_some());
        self.require(!has_one, Breach::LeakedSecret, || format!("{place} holds a planted secret"));
    }

    pub fn read_log(&mut self, world: &World, program: &str, log: &str) {
        self.note(&format!("-- {program}\n{log}"));
        self.search_for_secrets(world, log.as_bytes(), &format!("the log of {program}"));
        self.require(!log.contains("panicked"), Breach::Crash, || format!("{program} panicked"));
    }

    /// A fault may leave a target quarantined, but one with a secret must never pass.
    pub fn judge(&mut self, world: &World, target: &str, state: &str, place: &str) {
        self.verdicts += 1;
        let may_be_so = world.truth[target].is_empty() || ["denied", "quarantined"].contains(&state);
        self.require(may_be_so, Breach::WrongVerdict, || format!("{place}: {target} is {state}"));
    }

    /// A report that admits to no gap must have found exactly what was planted.
    pub fn judge_report(&mut self, world: &World, report: &Value, place: &str) {
        let target = report["target"].as_str().unwrap();
        self.judge(world, target, report["verdict"]["state"].as_str().unwrap(), place);
        if is_whole(report) {
            let (found, planted) =
                (Planted::from_iter(column(&report["findings"], "/secret_sha256")), &world.truth[target]);
            self.require(found == *planted, Breach::WrongVerdict, || format!("{place}: other findings in {target}"));
        }
    }
}

pub fn is_whole(report: &Value) -> bool {
    column(&report["verdict"]["reasons"], "").iter().all(|reason| reason == "SECRET_EXPOSED")
}

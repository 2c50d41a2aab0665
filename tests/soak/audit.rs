//! Ends the faults, lets the programs finish, and checks what they have made of it all.

use std::collections::{BTreeMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tidewaiter::experiment::ScanOutcome;
use tidewaiter::host::DataDir;
use tidewaiter::ledger::experiment;
use tidewaiter::model::{Digest, Job, JobId, Role, Source, Target};
use tidewaiter::store::tables::{CHANGES, INVOCATIONS, JOBS, OPEN_JOBS, REUSABLE};
use tidewaiter::store::{Reader, Span};

use super::PATIENCE;
use super::chores::PAGES;
use super::stage::{Stage, happens_within};
use super::witness::{Breach, is_whole};
use crate::support::mirror::assert_mirrored;
use crate::support::site::{Ran, column};

const TARGETS_IN_A_SCAN: usize = 500;
/// What is left by then may be waiting for a lease of minutes to run out. An hour never passes, so that a wait which a
/// jump has made that much longer is still found.
const BEFORE_TIME_FLIES: Duration = Duration::from_secs(10);
const HASTE: u64 = 30;

type Jobs = BTreeMap<JobId, Job>;

impl Stage {
    /// Setting the clocks right is one more jump. Whatever runs goes on running, so it must recover by itself.
    pub fn calm_down(&mut self) {
        self.world.registry.behave();
        self.free_disks();
        self.machines().iter().for_each(|machine| machine.set_clock(0));
        self.start_postgres();
        self.start_service();
        self.start_worker();
        // From now on a command is as patient as usual, so that on a busy machine it still leaves no gap.
        self.configure("");
        let started = Instant::now();
        let is_at_rest = happens_within(PATIENCE, || {
            std::thread::sleep(Duration::from_millis(50));
            let lead = started.elapsed().as_secs().saturating_sub(BEFORE_TIME_FLIES.as_secs()) * HASTE;
            self.home.machine.set_clock(lead.cast_signed());
            self.conclude_ended_commands();
            self.tend_experiments(false)
                && self.commands.is_empty()
                && self.postgres.query("SELECT id FROM intake WHERE answered_at IS NULL").is_empty()
                && self.look(|data| data.count(OPEN_JOBS)) == 0
        });
        if !is_at_rest {
            let status = [self.run(&["status"]), self.run(&["experiment", "status"])];
            self.witness
                .require(false, Breach::LostJob, || format!("the work does not end: {} {}", status[0], status[1]));
        }
    }

    /// Gives how many recorded invocations outlived the lease that they were seen under.
    pub fn audit(&mut self) -> usize {
        let jobs: Jobs = self.look(|data| data.all(JOBS, &Span::all())).into_iter().map(|job| (job.id, job)).collect();
        self.check_intake(&jobs);
        self.check_acknowledged_jobs(&jobs);
        let resumed = self.check_recorded_rows(&jobs);
        self.check_stored_verdicts(&jobs);
        self.check_experiments(&jobs);
        self.read_every_page(&jobs);
        self.scan_everything_again();
        for (program, service) in [("the worker", self.worker.take()), ("the service", self.service.take())] {
            self.witness.read_log(&self.world, program, &service.expect("it starts once the faults are over").stop());
        }
        self.check_store();
        self.check_files();
        resumed
    }

    fn check_intake(&mut self, jobs: &Jobs) {
        let rows = self.postgres.query("SELECT target, job, refusal FROM intake");
        let inserted = self.witness.inserted;
        self.witness.require(rows.len() == inserted, Breach::LostJob, || "the intake table lacks a row".to_owned());
        let targets: Vec<_> = jobs.values().map(|job| job.order.target.to_string()).collect();
        for row in rows {
            let [target, job, refusal] = row.splitn(3, '|').collect::<Vec<_>>().try_into().unwrap();
            self.witness.acknowledged.extend(job.parse().map(|id| (JobId(id), target.to_owned())));
            let is_answered = !job.is_empty() || refusal.contains("the disk is full");
            self.witness.require(is_answered, Breach::LostJob, || format!("the intake row {row} has no job"));
            let is_once = targets.iter().filter(|other| *other == target).count() <= 1;
            self.witness.require(is_once, Breach::RanAgain, || format!("the intake row of {target} made two jobs"));
        }
    }

    fn check_acknowledged_jobs(&mut self, jobs: &Jobs) {
        for (id, target) in self.witness.acknowledged.clone() {
            let job = jobs.get(&id).filter(|job| job.order.target.to_string() == target);
            let decision = job.and_then(Job::decision);
            let state = job.map(|job| &job.state);
            self.witness.require(decision.is_some(), Breach::LostJob, || format!("job {id} for {target} is {state:?}"));
            let is_upload = job.is_some_and(|job| matches!(job.order.target, Target::Upload { .. }));
            let failure = decision.and_then(|decision| decision.failure.as_ref());
            let has_lost_its_file = is_upload && failure.is_some_and(|gap| gap.reason.contains("cannot be read"));
            self.witness.require(!has_lost_its_file, Breach::LostJob, || format!("the upload of job {id} is gone"));
        }
    }

    fn check_recorded_rows(&mut self, jobs: &Jobs) -> usize {
        let rows = self.look(|data| {
            jobs.keys()
                .map(|job| Ok((*job, data.all(INVOCATIONS, &Span::under(job))?)))
                .collect::<anyhow::Result<Vec<_>>>()
        });
        for (job, row) in rows.iter().flat_map(|(job, rows)| rows.iter().map(move |row| (*job, row))) {
            let recorded = self.witness.recorded.get(&(job, Digest::of_value(&row.key)));
            let stands = row.source != Source::Ran || recorded.is_none_or(|(result, _)| row.result == Some(*result));
            self.witness.require(stands, Breach::RanAgain, || format!("job {job} ran {:?} again", row.key));
        }
        let recorded = self.witness.recorded.iter();
        recorded.filter(|((job, _), (_, lease))| jobs.get(job).is_some_and(|job| job.generation > *lease)).count()
    }

    /// The changes are every verdict that was ever current, however briefly.
    fn check_stored_verdicts(&mut self, jobs: &Jobs) {
        for change in self.look(|data| data.all(CHANGES, &Span::all())) {
            let (target, state) = (change.order.target.to_string(), change.verdict.state.to_string());
            self.witness.judge(&self.world, &target, &state, "a change of verdict");
        }
        for (job, decision) in jobs.values().filter_map(|job| Some((job, job.decision()?))) {
            let (target, state) = (job.order.target.to_string(), decision.own_verdict.state.to_string());
            self.witness.judge(&self.world, &target, &state, "a job's own verdict");
        }
        for row in self.postgres.query("SELECT target, state FROM verdicts") {
            let (target, state) = row.split_once('|').unwrap();
            self.witness.judge(&self.world, target, state, "the mirror");
        }
    }

    fn check_experiments(&mut self, jobs: &Jobs) {
        for experiment in self.look(experiment::all) {
            let scans = self.look(|data| experiment::audit(data, &experiment)).scans;
            for scan in scans.iter().filter(|scan| scan.outcome == ScanOutcome::Whole) {
                let target = jobs[&scan.job].order.target.to_string();
                let is_true = scan.findings.len() == self.world.truth[&target].len();
                self.witness.require(is_true, Breach::WrongVerdict, || format!("an experiment miscounts {target}"));
            }
            self.get(&format!("/experiments/{}/report", experiment.design.name));
        }
    }

    fn read_every_page(&mut self, jobs: &Jobs) {
        let findings = self.get("/api/v1/findings").unwrap().json();
        let mut paths: Vec<_> = column(&findings["items"], "/id").iter().map(|id| format!("/findings/{id}")).collect();
        paths.extend(PAGES.map(str::to_owned));
        for job in jobs.values().filter(|job| job.decision().is_some()) {
            let artifact = job.order.artifact().hex();
            paths.extend([format!("/jobs/{}", job.id), format!("/artifacts/{artifact}")]);
            let report = self.get(&format!("/api/v1/artifacts/{artifact}")).expect("each verdict has a report");
            self.witness.judge_report(&self.world, &report.json(), "a stored report");
        }
        paths.iter().for_each(|path| assert!(self.get(path).is_some(), "there is no page {path}"));
    }

    /// No lie and no half answer has stayed in the cache, and no whole answer has dropped out of it.
    fn scan_everything_again(&mut self) {
        let runs = self.look(|data| data.all(REUSABLE, &Span::all())).into_iter();
        // An experiment asks only for secrets. Whatever asks for this asks for all.
        let inputs = runs.filter(|run| run.key.scanner == "inventory").filter_map(|run| run.key.input);
        let layers = inputs.filter(|input| input.role == Role::Layer).filter_map(|input| input.digest);
        let answered: HashSet<_> = layers.map(|digest| format!("/blobs/{digest}")).collect();
        self.world.registry.state().asked.clear();
        for targets in self.world.targets.clone().chunks(TARGETS_IN_A_SCAN) {
            let arguments: Vec<_> = ["scan"].into_iter().chain(targets.iter().map(String::as_str)).collect();
            let printed = self.run(&arguments);
            let whole = printed["reports"].as_array().into_iter().flatten().filter(|report| is_whole(report)).count();
            self.witness.require(whole == targets.len(), Breach::WrongVerdict, || "a calm scan has gaps".to_owned());
        }
        for path in self.world.registry.state().asked.iter() {
            self.witness.require(!answered.contains(path), Breach::RanAgain, || format!("{path} was read again"));
        }
    }

    fn check_store(&mut self) {
        let verified = Ran::of(&mut self.home.command(&["cache", "verify"]));
        self.witness.require(verified.code == 0, Breach::UnsoundStore, || format!("`cache verify` says {verified:?}"));
        self.run(&["mirror", "sync"]);
        let is_mirrored = catch_unwind(AssertUnwindSafe(|| assert_mirrored(&self.home.site, &self.postgres))).is_ok();
        self.witness.require(is_mirrored, Breach::UnsoundStore, || "the mirror differs from the data file".to_owned());
    }

    fn check_files(&mut self) {
        for site in [&self.home.site, &self.away.site] {
            for file in [site.data_dir(), site.path("tmp"), site.path("home")].iter().flat_map(|it| files_under(it)) {
                let name = file.strip_prefix(site.path("")).unwrap();
                self.witness.require(belongs(name), Breach::Leftover, || format!("{} is left", name.display()));
            }
        }
        self.search_stored_bytes();
        // PostgreSQL compresses long values.
        let tables = self.postgres.query("SELECT schema_to_xml('public', false, false, '')").concat();
        self.witness.search_for_secrets(&self.world, tables.as_bytes(), "a table of the mirror");
    }

    /// An upload is kept as it came until its job ends, and is a leftover after that.
    pub fn search_stored_bytes(&mut self) {
        let folders = [self.home.site.data_dir(), self.away.site.data_dir(), self.postgres.cluster()];
        let uploads = DataDir::at(self.home.site.data_dir()).uploads();
        for file in folders.iter().flat_map(|folder| files_under(folder)).filter(|file| !file.starts_with(&uploads)) {
            let bytes = std::fs::read(&file).unwrap_or_default();
            self.witness.search_for_secrets(&self.world, &bytes, &format!("the file {}", file.display()));
        }
    }
}

fn files_under(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    entries.filter(|entry| !entry.file_type().is_dir()).map(walkdir::DirEntry::into_path)
}

/// Whether the program keeps such a file for good.
fn belongs(path: &Path) -> bool {
    let is_lasting = path.ends_with(DataDir::DATABASE)
        || path.extension().is_some_and(|extension| extension == "lock" || extension == "pace")
        || path.starts_with("data/checksums");
    path.starts_with("data") && is_lasting
}

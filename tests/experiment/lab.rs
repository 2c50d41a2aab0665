//! One experiment on a real ledger. The test plays the registry and the worker, and moves the clock.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use tidewaiter::config::Config;
use tidewaiter::experiment::{Experiment, Found, Manifest, PassEnd, Phase, Plan, Remedy, Settings, Survey};
use tidewaiter::host::DataDir;
use tidewaiter::ledger::experiment::{
    Audited, Claim, PageAnswer, Resolving, Room, Wish, Work, audit, plan_of, recovery_of,
};
use tidewaiter::ledger::{Ledger, LocalQueue, Takes, Wishes};
use tidewaiter::model::{
    Candidate, Digest, ExperimentId, Job, Lane, Layer, Moment, Repository, Subject, Target, Version,
};
use tidewaiter::queue::{Ending, Queue};
use tidewaiter::report::experiment::{ReportView, StatusView};
use tidewaiter::store::Reader;
use tidewaiter::store::tables::experiments::EXPERIMENTS;
use tokio::runtime::Runtime;

use crate::support::site::Site;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub const HOST: &str = "images.test";

pub struct Lab {
    pub site: Site,
    pub ledger: Arc<Ledger>,
    pub id: ExperimentId,
    /// What its file says now.
    pub settings: RefCell<Settings>,
    /// Each query's results, separated by spaces.
    results: Vec<String>,
    clock: Cell<Moment>,
}

pub fn run<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    RUNTIME.block_on(work)
}

pub fn repository(name: &str) -> Repository {
    Repository::on_host(HOST, name).unwrap()
}

pub fn name_of(repository: &Repository) -> String {
    repository.to_string().replace(&format!("{HOST}/"), "")
}

/// Version 1 is the oldest. Each has a layer of its own.
pub fn version(repository: &Repository, number: u64) -> Candidate {
    let digest = Digest::of_value(&(repository, number));
    Candidate {
        digest,
        tags: vec![format!("v{number}")],
        time: Moment(number),
        layers: vec![Layer { digest, size: 1 }],
    }
}

pub fn image(name: &str, number: u64) -> Target {
    repository(name).target(Version::Digest(version(&repository(name), number).digest))
}

pub fn open(site: &Site, config: &str) -> Arc<Ledger> {
    Ledger::open(&DataDir::at(site.data_dir()), Config::parse(config).unwrap().into()).unwrap().into()
}

impl Lab {
    /// The queries are `q0`, `q1` and so on. Each wants two repositories, and a depth of five.
    pub fn new(results: &[&str]) -> Self {
        Self::at(Site::new(), results)
    }

    pub fn with(results: &[&str], config: &str, change: impl FnOnce(&mut Settings)) -> Self {
        Self::set_up(Site::new(), results, config, change)
    }

    /// On a data directory that may have other things in it.
    pub fn at(site: Site, results: &[&str]) -> Self {
        Self::set_up(site, results, "", |_| ())
    }

    fn set_up(site: Site, results: &[&str], config: &str, change: impl FnOnce(&mut Settings)) -> Self {
        let queries: Vec<_> = (0..results.len()).map(|number| format!("q{number}")).collect();
        let text =
            format!("name = 'lab'\nregistry = '{HOST}'\nqueries = {queries:?}\nrepositories_per_query = 2\ndepth = 5");
        let mut settings = Settings::parse(&text, &["secrets".to_owned()]).unwrap();
        change(&mut settings);
        let (ledger, now) = (open(&site, config), Moment::now());
        let id =
            run(ledger.start_experiment("lab.toml".into(), settings.design.clone(), "tester".into(), now)).unwrap();
        let results = results.iter().map(ToString::to_string).collect();
        Self { site, ledger, id, settings: settings.into(), results, clock: now.into() }
    }

    /// Up to where the resolver may claim.
    pub fn approved(self) -> Self {
        self.collect();
        self.approve(self.plan().manifest().sha256).unwrap();
        self.step(0).unwrap();
        self
    }

    pub fn now(&self) -> Moment {
        self.clock.get()
    }

    pub fn pass(&self, seconds: u64) {
        self.clock.set(self.now() + Duration::from_secs(seconds));
    }

    pub fn set_the_clock_right(&self) {
        self.clock.set(Moment::now());
    }

    fn file(&self) -> Result<Settings, String> {
        Ok(self.settings.borrow().clone())
    }

    pub fn experiment(&self) -> Experiment {
        self.ledger.read().unwrap().require(EXPERIMENTS, &self.id).unwrap()
    }

    /// Like `active`, or `held: disabled`.
    pub fn state(&self) -> String {
        let experiment = self.experiment();
        experiment.held.map_or(experiment.phase.to_string(), |held| format!("held: {}", held.fault.reason))
    }

    pub fn rows(&self) -> Audited {
        audit(&self.ledger.read().unwrap(), &self.experiment()).unwrap()
    }

    pub fn report(&self) -> Value {
        serde_json::to_value(ReportView::of(&self.ledger.read().unwrap(), &self.experiment()).unwrap()).unwrap()
    }

    pub fn status(&self) -> StatusView {
        StatusView::of(&self.ledger.read().unwrap(), self.ledger.data_dir(), &self.experiment(), self.now()).unwrap()
    }

    pub fn step(&self, requests: usize) -> Result<Work> {
        self.step_on(&self.ledger, requests)
    }

    pub fn step_on(&self, ledger: &Ledger, requests: usize) -> Result<Work> {
        run(ledger.step_experiment(self.id, self.file(), Room { requests, ..Room::default() }, self.now()))
    }

    pub fn collect(&self) {
        for pass in self.step(usize::MAX).unwrap().pages {
            let names = self.results[pass.query as usize].split_whitespace();
            let hits = names.zip(1..).map(|(name, search_rank)| Found { search_rank, repository: repository(name) });
            let page = PageAnswer::Page { hits: hits.collect(), total: None, end: Some(PassEnd::Complete) };
            run(self.ledger.admit_page(pass, page, None, self.now())).unwrap();
        }
        self.step(0).unwrap();
    }

    pub fn plan(&self) -> Plan {
        plan_of(&self.ledger.read().unwrap(), &self.experiment()).unwrap()
    }

    pub fn approve(&self, sha256: Digest) -> Result<()> {
        run(self.ledger.approve_experiment(self.id, self.file(), sha256, "tester".into(), self.now()))
    }

    pub fn resume(&self) -> Result<()> {
        run(self.ledger.resume_experiment(self.id, "lab.toml".into(), self.file(), "tester".into(), self.now()))
    }

    /// Reviews it, approves it, and gives the hash.
    pub fn recover(&self, remedy: Remedy) -> Result<Digest> {
        let wish = Wish { remedy, repository: None };
        let sha256 = Manifest::of(&recovery_of(&self.ledger.read()?, &self.experiment(), &wish)?).sha256;
        run(self.ledger.recover_experiment(self.id, wish, sha256, "tester".into(), self.now())).map(|()| sha256)
    }

    pub fn claim(&self) -> Claim {
        self.step(1).unwrap().claims.pop().expect("a member is due")
    }

    /// Whether the ledger took it.
    pub fn end(&self, claim: Claim, ending: Resolving) -> Result<bool> {
        run(self.ledger.end_claim(claim, ending, None, self.now()))
    }

    pub fn answer(&self, claim: Claim, versions: u64) -> Result<bool> {
        let newest = (1..=versions).rev().take(claim.most_candidates);
        let candidates = newest.map(|number| version(&claim.repository, number)).collect();
        let empty = Survey::new(claim.repository.clone(), claim.most_candidates);
        self.end(claim, Resolving::Read(Survey { candidates, listed: versions as usize, ..empty }))
    }

    pub fn fail(&self, claim: Claim) -> Result<bool> {
        self.end(claim, Resolving::Failed { error: "it answered 502".into(), asked_to_wait: None })
    }

    /// Answers every claim until scans may begin, and gives the repositories in the order that they were asked for.
    pub fn resolve(&self, versions_of: impl Fn(&str) -> u64) -> Vec<String> {
        let mut asked = Vec::new();
        self.until(Phase::Active, |work| {
            for claim in work.claims {
                asked.push(name_of(&claim.repository));
                self.answer(claim, versions_of(&asked[asked.len() - 1])).unwrap();
            }
        });
        asked
    }

    /// Ends every job as clean until the experiment is completed.
    pub fn scan(&self) {
        self.until(Phase::Completed, |_| self.lease(usize::MAX).iter().for_each(|job| self.decide(job)));
    }

    fn until(&self, phase: Phase, mut act: impl FnMut(Work)) {
        for _ in 0..100 {
            if self.experiment().phase >= phase {
                return;
            }
            act(self.step(100).unwrap());
        }
        panic!("it is still {}", self.state());
    }

    pub fn queue(&self) -> LocalQueue {
        let now = self.now();
        LocalQueue { clock: Box::new(move || now), ..LocalQueue::new(self.ledger.clone(), Takes::AnyJob) }
    }

    pub fn lease(&self, most: usize) -> Vec<Job> {
        run(self.queue().lease(most)).unwrap().granted.into_iter().map(|lease| lease.job).collect()
    }

    pub fn finish(&self, job: &Job, ending: Ending) {
        run(self.queue().finish(job.token(), ending)).unwrap();
    }

    pub fn decide(&self, job: &Job) {
        self.finish(job, Ending::Scanned(Subject::default()));
    }

    pub fn submit(&self, target: Target, lane: Lane) -> Job {
        let scanners = vec!["secrets".to_owned()];
        let order =
            Wishes::new(None, lane, Some(scanners.clone()), &scanners).unwrap().order(target, self.ledger.config());
        run(self.ledger.submit(&[order], self.now())).unwrap().remove(0).unwrap().job
    }

    /// An ordinary scan, from start to end.
    pub fn scan_apart(&self, target: Target) {
        self.submit(target, Lane::FirstSeen);
        self.decide(&self.lease(1)[0]);
    }
}

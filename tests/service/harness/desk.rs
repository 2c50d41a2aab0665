//! The ledger and the worker inside the test's own process, on a clock that the test moves.

use std::future::pending;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use serde_json::Value;
use tidewaiter::config::Config;
use tidewaiter::host::{DataDir, Presence};
use tidewaiter::ledger::{Dossier, Ledger, LocalQueue, Scope, Status, Takes};
use tidewaiter::model::{Invocation, Job, JobId, Lane, Moment, Order, Subject, Verdict};
use tidewaiter::queue::{Ending, Queue};
use tidewaiter::report::Report;
use tidewaiter::sandbox::Sandbox;
use tidewaiter::scanner::Lookup;
use tidewaiter::source::parse_name;
use tidewaiter::store::tables::{INVOCATIONS, JOBS, WORKERS};
use tidewaiter::store::{Reader, Span};
use tidewaiter::worker::{Equipment, Until, Worker};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

use super::{Stub, wait_until};
use crate::support::site::Site;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// To the data directory, each desk is one process.
pub struct Desk {
    pub site: Arc<Site>,
    pub ledger: Arc<Ledger>,
    /// How far the clock is ahead of the real one.
    lead: Arc<Mutex<Duration>>,
}

/// Dropping it stops the worker in its tracks.
pub struct Working(JoinHandle<anyhow::Result<()>>);

/// The last part of each job's name: `a` for `host.test/a:latest`.
pub fn names(jobs: &[Job]) -> Vec<String> {
    let name = |job: &Job| job.order.target.to_string().rsplit('/').next().unwrap().replace(":latest", "");
    jobs.iter().map(name).collect()
}

impl Desk {
    pub fn new(toml: &str) -> Self {
        Self::open(Site::new().into(), toml, Arc::default())
    }

    /// Another process on the same data directory and clock.
    pub fn neighbour(&self, toml: &str) -> Self {
        Self::open(self.site.clone(), toml, self.lead.clone())
    }

    fn open(site: Arc<Site>, toml: &str, lead: Arc<Mutex<Duration>>) -> Self {
        let ledger = Ledger::open(&DataDir::at(site.data_dir()), Config::parse(toml).unwrap().into()).unwrap();
        Self { site, ledger: ledger.into(), lead }
    }

    /// Returns once the others can tell. A child that another test is starting may hold its lock for a moment.
    pub fn die(self) {
        let workers = || self.ledger.read().unwrap().all(WORKERS, &Span::all()).unwrap();
        self.run(self.ledger.register_worker(1, self.now()));
        let (owner, data_dir) = (workers()[0].owner, self.ledger.data_dir().clone());
        drop(self.ledger);
        wait_until(|| !Presence::is_anyone_there_as(&data_dir, owner));
    }

    pub fn now(&self) -> Moment {
        Moment::now() + *self.lead.lock().unwrap()
    }

    pub fn pass(&self, seconds: u64) {
        *self.lead.lock().unwrap() += Duration::from_secs(seconds);
    }

    pub fn set_the_clock_right(&self) {
        *self.lead.lock().unwrap() = Duration::ZERO;
    }

    pub fn run<T>(&self, work: impl Future<Output = anyhow::Result<T>>) -> T {
        RUNTIME.block_on(work).unwrap()
    }

    pub fn queue(&self) -> LocalQueue {
        let lead = self.lead.clone();
        let clock = Box::new(move || Moment::now() + *lead.lock().unwrap());
        LocalQueue { clock, ..LocalQueue::new(self.ledger.clone(), Takes::AnyJob) }
    }

    pub fn order(&self, name: &str, lane: Lane, scanners: &[&str]) -> Order {
        let (target, scanners) = (parse_name(name).unwrap(), scanners.iter().map(ToString::to_string).collect());
        Order { registry: self.ledger.config().registry_name(&target), target, platform: None, scanners, lane }
    }

    pub fn submit_for(&self, name: &str, lane: Lane, scanners: &[&str]) -> JobId {
        let answers = self.run(self.ledger.submit(&[self.order(name, lane, scanners)], self.now()));
        answers[0].as_ref().unwrap().job.id
    }

    pub fn submit(&self, name: &str, lane: Lane) -> JobId {
        self.submit_for(name, lane, &["secrets"])
    }

    pub fn submit_file(&self, name: &str, bytes: &[u8], scanners: &[&str]) -> JobId {
        self.submit_for(self.site.write(name, bytes).to_str().unwrap(), Lane::FirstSeen, scanners)
    }

    pub fn lease(&self, most: usize) -> Vec<Job> {
        self.run(self.queue().lease(most)).granted.into_iter().map(|lease| lease.job).collect()
    }

    /// Ends the lease as if the target had turned out to be empty.
    pub fn decide(&self, leased: &Job) -> Option<Verdict> {
        self.run(self.queue().finish(leased.token(), Ending::Scanned(Subject::default())))
    }

    pub fn job(&self, id: JobId) -> Option<Job> {
        self.ledger.read().unwrap().get(JOBS, &id).unwrap()
    }

    pub fn rows(&self, id: JobId) -> Vec<Invocation> {
        self.ledger.read().unwrap().all(INVOCATIONS, &Span::under(&id)).unwrap()
    }

    pub fn report(&self, id: JobId) -> Value {
        let dossier = Dossier::of_job(&self.ledger.read().unwrap(), id, Scope::Stored, self.now()).unwrap().unwrap();
        serde_json::to_value(Report::of_job("target", &dossier).unwrap()).unwrap()
    }

    pub fn status(&self) -> Status {
        Status::read(&self.ledger.read().unwrap(), self.ledger.data_dir(), self.now()).unwrap()
    }

    #[track_caller]
    pub fn assert_sound(&self) {
        assert_eq!(tidewaiter::ledger::verify(&self.ledger.read().unwrap()).problems, [""; 0]);
    }

    /// The worker runs until the queue is empty.
    pub fn work(&self, sandboxes: usize, lookups: &[&Arc<Stub>]) -> Working {
        let equipment = Equipment {
            config: self.ledger.config().clone().into(),
            data_dir: self.ledger.data_dir().clone(),
            sandbox: Sandbox::of_program(env!("CARGO_BIN_EXE_tidewaiter").into()),
            sandboxes,
            identity_key: "a key for these tests".to_owned(),
            lookups: lookups.iter().map(|stub| Arc::clone(stub) as Arc<dyn Lookup>).collect(),
            budgets: Arc::new(self.ledger.data_dir().clone()),
            observer: Arc::new(|_| ()),
        };
        let worker = Worker::new(self.queue(), equipment);
        Working(RUNTIME.spawn(async move { worker.run(Until::Drained, pending()).await }))
    }

    pub fn drain(&self, lookups: &[&Arc<Stub>]) {
        self.work(2, lookups).finish();
    }
}

impl Working {
    pub fn finish(mut self) {
        wait_until(|| self.0.is_finished());
        RUNTIME.block_on(&mut self.0).unwrap().unwrap();
    }
}

impl Drop for Working {
    fn drop(&mut self) {
        self.0.abort();
    }
}

//! A home box with either kind of queue, inside the test's own process. Nothing moves unless the test says so.

use std::cell::RefCell;
use std::sync::Arc;

use futures_util::FutureExt;
use tidewaiter::config::Config;
use tidewaiter::fleet::{Dispatcher, FleetQueue, Home, Membership, outfit_of};
use tidewaiter::host::DataDir;
use tidewaiter::ledger::LocalQueue;
use tidewaiter::policy::fleet::Outfit;
use tidewaiter::postgres::Database;
use tidewaiter::queue::{Lease, Queue};
use tokio::sync::watch;

use super::{Desk, wait_until};
use crate::support::postgres::Postgres;

pub trait Rig {
    type Queue: Queue;

    fn home(&self) -> &Desk;

    /// The queue of one more process.
    fn worker(&self) -> Self::Queue;

    /// Lets all that is on its way arrive.
    fn settle(&self);

    fn let_leases_run_out(&self);

    fn run<T>(&self, work: impl Future<Output = anyhow::Result<T>>) -> T {
        self.home().run(work)
    }

    fn lease(&self, queue: &Self::Queue, most: usize) -> Vec<Lease> {
        // In a fleet, asking is also what tells the home box that there is room.
        let mut granted = self.run(queue.lease(most)).granted;
        self.settle();
        granted.extend(self.run(queue.lease(most - granted.len())).granted);
        granted
    }
}

pub struct LocalRig(Desk);

impl LocalRig {
    pub fn new() -> Self {
        Self(Desk::new(""))
    }
}

impl Rig for LocalRig {
    type Queue = LocalQueue;

    fn home(&self) -> &Desk {
        &self.0
    }

    fn worker(&self) -> LocalQueue {
        let queue = self.0.neighbour("").queue();
        queue.ledger.listen_to_others().unwrap();
        queue
    }

    fn settle(&self) {}

    fn let_leases_run_out(&self) {
        self.0.pass(self.0.ledger.config().worker.job_timeout_secs + 1);
    }
}

pub struct FleetRig {
    pub postgres: Postgres,
    pub database: Database,
    desk: Desk,
    dispatcher: RefCell<Option<Dispatcher>>,
    members: RefCell<Vec<Arc<Membership>>>,
}

fn outfit(config: &Config) -> Outfit {
    outfit_of(config, &["secrets".to_owned()], "a key for these tests")
}

impl FleetRig {
    pub fn new() -> Self {
        let (postgres, desk) = (Postgres::start(), Desk::new("worker.fleet_lease_secs = 3"));
        let database = Database::new(&postgres.url().parse().unwrap()).unwrap();
        let rig = Self { postgres, database, desk, dispatcher: RefCell::default(), members: RefCell::default() };
        rig.start_dispatcher();
        rig.settle();
        rig
    }

    pub fn stop_dispatcher(&self) {
        self.dispatcher.take();
    }

    pub fn start_dispatcher(&self) {
        let home = Home {
            ledger: self.desk.ledger.clone(),
            database: self.database.clone(),
            owns_database: watch::channel(true).1,
            outfit: outfit(self.desk.ledger.config()),
            scanners: Vec::new(),
            observer: Arc::new(|_| ()),
        };
        self.dispatcher.replace(Some(self.run(async { Dispatcher::new(home) })));
    }
}

impl Rig for FleetRig {
    type Queue = FleetQueue;

    fn home(&self) -> &Desk {
        &self.desk
    }

    fn worker(&self) -> FleetQueue {
        let config = Config::parse("worker.fleet_lease_secs = 600").unwrap();
        let data_dir = DataDir::at(self.desk.site.path(format!("worker-{}", self.members.borrow().len())));
        self.run(async {
            let membership = Arc::new(Membership::new(&self.database, outfit(&config), &config));
            self.members.borrow_mut().push(membership.clone());
            FleetQueue::new(membership, &data_dir, &config)
        })
    }

    fn settle(&self) {
        for member in self.members.borrow().iter() {
            self.run(async { Ok(member.beat().await?) });
        }
        let mut dispatcher = self.dispatcher.take().unwrap();
        self.run(dispatcher.catch_up().map(Ok));
        self.dispatcher.replace(Some(dispatcher));
    }

    /// None does until a lease's time after the server's start.
    fn let_leases_run_out(&self) {
        self.postgres.query("UPDATE fleet_jobs SET until = now() - interval '1 second'");
        wait_until(|| {
            self.settle();
            self.postgres.query("SELECT job FROM fleet_jobs WHERE worker IS NOT NULL").is_empty()
        });
    }
}

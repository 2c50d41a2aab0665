//! Brings each fault about, at a moment when there is work for it to hit, and ends it some steps later.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use fastrand::Rng;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tidewaiter::model::OwnerId;
use tidewaiter::store::tables::{OPEN_JOBS, RUNNING};
use tidewaiter::store::{Reader, Span};

use super::schedule::{Chore, Fault, Step, Trick};
use super::stage::{Stage, happens_within};
use crate::service::harness::{Service, TOKEN, wait_until};
use crate::support::processes::{children_of, is_alive, state_of};

/// How long a fault waits for something to hit.
const LONGEST_AMBUSH: Duration = Duration::from_secs(1);
const HOUR: i64 = 3600;
/// Far enough to end every lease and every wait, but not the time for which results are reused.
const FURTHEST_HOURS: i64 = 48;
/// With more, the storm lets the programs catch up for a moment.
const MOST_OPEN_JOBS: u64 = 100;
/// A page that is freed may soon be written over, so the files are also searched along the way.
const STEPS_BETWEEN_SEARCHES: usize = 100;

pub struct Storm<'a> {
    stage: &'a mut Stage,
    pub steps: usize,
    /// The step at which each lasting fault is over.
    ends: BTreeMap<Fault, usize>,
    pub tried: BTreeMap<Fault, usize>,
    hits: Vec<Fault>,
}

impl<'a> Storm<'a> {
    pub fn over(stage: &'a mut Stage) -> Self {
        Self { stage, steps: 0, ends: BTreeMap::new(), tried: BTreeMap::new(), hits: Vec::new() }
    }

    /// Each fault that met something: a running job, a live process, a write or a request.
    pub fn hits(&self) -> Vec<Fault> {
        let played = self.stage.world.registry.state().played.clone();
        played.into_iter().map(Fault::Registry).chain(self.hits.iter().copied()).collect()
    }

    pub fn take(&mut self, Step { chores, fault, mut random }: Step) {
        self.steps += 1;
        self.stage.witness.note(&format!("== step {}: {chores:?}, then {fault:?}", self.steps));
        if self.steps.is_multiple_of(STEPS_BETWEEN_SEARCHES) {
            self.stage.search_stored_bytes();
        }
        self.recover();
        self.await_jobs(|open| open <= MOST_OPEN_JOBS);
        chores.into_iter().for_each(|chore| self.stage.do_chore(chore, &mut random.fork()));
        let longest = if fault == Fault::KillWorker { 20 } else { 2 };
        self.ends.insert(fault, self.steps + random.usize(1..=longest));
        *self.tried.entry(fault).or_default() += 1;
        if self.strike(fault, &mut random) {
            self.hits.push(fault);
        }
    }

    fn recover(&mut self) {
        self.ends.retain(|_, end| *end > self.steps);
        let (stage, is_over) = (&mut *self.stage, |fault| !self.ends.contains_key(&fault));
        stage.conclude_ended_commands();
        if is_over(Fault::FullDisk) {
            stage.free_disks();
        }
        if is_over(Fault::KillPostgres) {
            stage.start_postgres();
        }
        if is_over(Fault::KillService) {
            stage.start_service();
        }
        if is_over(Fault::KillWorker) {
            stage.start_worker();
        }
    }

    /// The registry counts its own hits, since a trick waits for a request that suits it.
    fn strike(&mut self, fault: Fault, random: &mut Rng) -> bool {
        match fault {
            Fault::KillService => self.kill_service(random),
            Fault::KillScan => self.kill_scan(random),
            Fault::KillSandbox => self.kill_sandbox(random),
            Fault::KillWorker => self.kill_worker(random),
            Fault::KillPostgres => self.kill_postgres(random),
            Fault::FullDisk => self.fill_disk(random),
            Fault::ClockForwards => self.move_clock(1, random),
            Fault::ClockBackwards => self.move_clock(-1, random),
            Fault::Registry(trick) => {
                self.play(trick, random);
                false
            }
        }
    }

    fn await_jobs(&mut self, are_enough: impl Fn(u64) -> bool) -> bool {
        happens_within(LONGEST_AMBUSH, || are_enough(self.stage.look(|data| data.count(OPEN_JOBS))))
    }

    /// Moments are told by the registry's requests rather than by time, so they fall all over a job on any machine.
    fn await_some_requests(&self, random: &mut Rng) {
        let requests = || self.stage.world.registry.state().asked.len();
        let enough = requests() + random.usize(..6);
        happens_within(LONGEST_AMBUSH / 4, || requests() >= enough);
        std::thread::sleep(Duration::from_micros(random.u64(..10_000)));
    }

    fn start_a_scan(&mut self, random: &mut Rng) {
        let target = self.stage.world.new_remote(random);
        self.stage.spawn(&["scan", &target]);
    }

    fn kill_service(&mut self, random: &mut Rng) -> bool {
        self.stage.start_service();
        let Some(port) = self.stage.service.as_ref().map(|service| service.port) else { return false };
        let _upload = random.bool().then(|| begin_upload(port, &self.stage.world.new_upload(random)));
        self.stage.do_chore(Chore::Post, random);
        self.await_some_requests(random);
        let service = self.stage.service.take();
        self.stage.kill("the service", service);
        self.stage.look(|data| data.count(OPEN_JOBS)) > 0
    }

    fn kill_scan(&mut self, random: &mut Rng) -> bool {
        self.start_a_scan(random);
        self.await_some_requests(random);
        // Now and then the others go too, submissions among them.
        let victims = if random.u8(..4) == 0 { usize::MAX } else { 1 };
        let mut has_hit = false;
        for command in self.stage.commands.iter_mut().rev().take(victims) {
            has_hit |= command.process.try_wait().unwrap().is_none();
            command.process.kill().unwrap();
        }
        has_hit
    }

    fn kill_sandbox(&mut self, random: &mut Rng) -> bool {
        self.start_a_scan(random);
        let Stage { commands, service, worker, .. } = &mut *self.stage;
        let running = commands.iter_mut().filter_map(|it| it.process.try_wait().unwrap().is_none().then_some(it));
        let scans = running.map(|command| Pid::from_raw(command.process.id().cast_signed()));
        let mut parents: Vec<_> = scans.chain(service.iter().chain(&*worker).map(Service::pid)).collect();
        random.shuffle(&mut parents);
        // The idle child that the others are copied from is always there, and would take every blow.
        let spares_the_idle = random.u8(..8) > 0;
        let strike = |child: Pid| {
            is_alive(child) && !(spares_the_idle && is_idle(child)) && kill(child, Signal::SIGKILL).is_ok()
        };
        happens_within(LONGEST_AMBUSH, || parents.iter().copied().flat_map(children_of).any(strike))
    }

    fn kill_worker(&mut self, random: &mut Rng) -> bool {
        self.stage.start_worker();
        self.stage.do_chore(Chore::Post, random);
        let has_jobs = self.stage.worker.is_some()
            && happens_within(LONGEST_AMBUSH, || {
                self.stage.look(|data| data.all(RUNNING, &Span::all())).iter().any(|job| job.owner == OwnerId::FLEET)
            });
        self.await_some_requests(random);
        let worker = self.stage.worker.take();
        self.stage.kill("the worker", worker);
        has_jobs
    }

    fn kill_postgres(&mut self, random: &mut Rng) -> bool {
        self.stage.start_postgres();
        self.stage.do_chore(Chore::Insert, random);
        self.await_some_requests(random);
        let server = self.stage.postgres.pid().unwrap();
        // It must neither start a child that is overlooked, nor free the number of one that is listed.
        kill(server, Signal::SIGSTOP).unwrap();
        wait_until(|| state_of(server) == Some('T'));
        let processes = [children_of(server), vec![server]].concat();
        processes.iter().for_each(|process| kill(*process, Signal::SIGKILL).unwrap());
        wait_until(|| !processes.iter().copied().any(is_alive));
        self.stage.is_postgres_up = false;
        self.stage.service.is_some() || self.stage.worker.is_some()
    }

    fn fill_disk(&mut self, random: &mut Rng) -> bool {
        let is_away = random.u8(..5) == 0 && self.stage.worker.is_some();
        let refused = |stage: &Stage| stage.home.machine.refused_writes() + stage.away.machine.refused_writes();
        let (before, host) = (refused(self.stage), if is_away { &self.stage.away } else { &self.stage.home });
        host.machine.fill_disk(random.i64(0..200_000), random.bool());
        self.stage.do_chore(if is_away { Chore::Post } else { Chore::Upload }, random);
        self.start_a_scan(random);
        happens_within(LONGEST_AMBUSH, || refused(self.stage) > before)
    }

    /// On one machine, or on all.
    fn move_clock(&mut self, direction: i64, random: &mut Rng) -> bool {
        self.stage.do_chore(Chore::Post, random);
        let has_jobs = self.await_jobs(|open| open > 0);
        let (machines, chosen) = (self.stage.machines(), random.usize(..6));
        let (jump, mut has_jumped) = (direction * HOUR * random.i64(1..FURTHEST_HOURS / 2), false);
        for machine in machines.get(chosen..=chosen).unwrap_or(&machines) {
            let lead = (machine.clock() + jump).clamp(-FURTHEST_HOURS * HOUR, FURTHEST_HOURS * HOUR);
            has_jumped |= lead != machine.clock();
            machine.set_clock(lead);
        }
        has_jobs && has_jumped
    }

    fn play(&mut self, trick: Trick, random: &mut Rng) {
        self.stage.world.registry.state().armed.push_back((trick, random.fork()));
        if self.stage.service.is_some() && random.bool() {
            self.stage.do_chore(Chore::Post, random);
        } else {
            self.start_a_scan(random);
        }
        happens_within(LONGEST_AMBUSH / 2, || self.stage.world.registry.state().armed.is_empty());
    }
}

/// It promises more than it sends, so the upload is under way for as long as the connection is kept.
fn begin_upload(port: u16, body: &[u8]) -> std::io::Result<TcpStream> {
    let mut connection = TcpStream::connect(("127.0.0.1", port))?;
    let headers = format!("host: localhost\r\nauthorization: Bearer {TOKEN}\r\ncontent-length: {}", body.len() + 1);
    write!(connection, "POST /api/v1/uploads HTTP/1.1\r\n{headers}\r\n\r\n")?;
    connection.write_all(body).map(|()| connection)
}

fn is_idle(process: Pid) -> bool {
    fs::read_to_string(format!("/proc/{process}/comm")).is_ok_and(|name| name.trim() != "tidewaiter")
}

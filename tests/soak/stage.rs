//! The programs: a home box with its commands, a fleet's worker and PostgreSQL, each on a machine of its own.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde_json::Value;
use tidewaiter::host::DataDir;
use tidewaiter::store::{Checksums, Snapshot, Viewer};

use super::machine::Machine;
use super::registry::CLIENT_TIMEOUT;
use super::witness::{Breach, Witness};
use super::world::World;
use crate::service::harness::{Service, TOKEN};
use crate::support::postgres::Postgres;
use crate::support::site::Site;

pub struct Stage {
    pub commands: Vec<Running>,
    pub service: Option<Service>,
    pub worker: Option<Service>,
    pub postgres: Postgres,
    pub is_postgres_up: bool,
    pub home: Host,
    pub away: Host,
    database_machine: Machine,
    pub world: World,
    pub witness: Witness,
}

pub struct Host {
    pub site: Site,
    pub machine: Machine,
}

/// A command of the home box. Dropping it is `kill -9`.
pub struct Running {
    pub process: Child,
    arguments: Vec<String>,
    output: Site,
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Host {
    fn new() -> Self {
        let site = Site::new();
        fs::create_dir(site.path("tmp")).unwrap();
        Self { site, machine: Machine::build() }
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.site.command(arguments);
        command.envs(self.machine.environment()).env("TMPDIR", self.site.path("tmp"));
        command.env("TIDEWAITER_TOKEN", TOKEN).env("TIDEWAITER_IDENTITY_KEY", "one key for the whole fleet");
        command
    }
}

impl Stage {
    pub fn new(world: World, witness: Witness) -> Self {
        let (home, away, database_machine, mut postgres) =
            (Host::new(), Host::new(), Machine::build(), Postgres::start());
        postgres.environment = database_machine.environment();
        postgres.restart();
        let (commands, service, worker) = (Vec::new(), None, None);
        let mut stage = Self {
            commands,
            service,
            worker,
            postgres,
            is_postgres_up: true,
            home,
            away,
            database_machine,
            world,
            witness,
        };
        stage.configure(&format!("network.timeout_secs = {}", CLIENT_TIMEOUT.as_secs()));
        // It makes the tables, which the worker and the intake need.
        stage.run(&["mirror", "sync"]);
        stage
    }

    pub fn configure(&self, more: &str) {
        let toml = format!(
            "database_url = '{}'\nsecurity.scanners = ['secrets', 'malware', 'inventory']\n\
             worker.fleet_lease_secs = 3\n{more}\n{}",
            self.postgres.url(),
            self.world.configuration()
        );
        self.home.site.configure(&toml);
        self.away.site.configure(&toml);
    }

    pub fn machines(&self) -> [&Machine; 3] {
        [&self.home.machine, &self.away.machine, &self.database_machine]
    }

    pub fn free_disks(&self) {
        self.machines().into_iter().for_each(Machine::free_disk);
    }

    pub fn start_postgres(&mut self) {
        if !std::mem::replace(&mut self.is_postgres_up, true) {
            self.postgres.restart();
        }
    }

    /// On a full disk it may refuse to.
    pub fn start_service(&mut self) {
        if self.service.is_none() {
            self.service = self.start(self.home.command(&["serve", "--listen", "127.0.0.1:0"]));
        }
    }

    pub fn start_worker(&mut self) {
        if self.worker.is_none() && self.is_postgres_up {
            self.worker = self.start(self.away.command(&["worker", "--listen", "127.0.0.1:0"]));
        }
    }

    fn start(&mut self, mut command: Command) -> Option<Service> {
        Service::try_of(&mut command).inspect_err(|log| self.witness.read_log(&self.world, "a failed start", log)).ok()
    }

    pub fn kill(&mut self, program: &str, service: Option<Service>) {
        let Some(mut service) = service else { return };
        self.witness.require(service.is_running(), Breach::Crash, || format!("{program} ended by itself"));
        self.witness.read_log(&self.world, program, &service.kill());
    }

    pub fn spawn(&mut self, arguments: &[&str]) {
        let command = self.begin(arguments);
        self.commands.push(command);
    }

    /// Gives what it printed.
    pub fn run(&mut self, arguments: &[&str]) -> Value {
        let command = self.begin(arguments);
        self.conclude(command)
    }

    fn begin(&self, arguments: &[&str]) -> Running {
        let (output, mut command) = (Site::new(), self.home.command(arguments));
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| File::create(output.path(name)).unwrap());
        let process = command.args(["--format", "json"]).stdout(stdout).stderr(stderr).spawn().unwrap();
        Running { process, arguments: arguments.iter().map(ToString::to_string).collect(), output }
    }

    pub fn conclude_ended_commands(&mut self) {
        let ended: Vec<_> = self.commands.extract_if(.., |it| it.process.try_wait().unwrap().is_some()).collect();
        ended.into_iter().for_each(|command| drop(self.conclude(command)));
    }

    /// What a command has printed counts, even if it was killed afterwards.
    fn conclude(&mut self, mut command: Running) -> Value {
        let (Self { witness, world, .. }, name) = (self, command.arguments.join(" "));
        let has_ended = happens_within(super::PATIENCE, || command.process.try_wait().unwrap().is_some());
        assert!(has_ended, "`{name}` hangs; see {}", witness.diary_path.display());
        let status = command.process.wait().unwrap();
        let [stdout, stderr] = ["stdout", "stderr"].map(|it| fs::read_to_string(command.output.path(it)).unwrap());
        witness.read_log(world, &format!("`{name}` ({status})"), &stderr);
        witness.search_for_secrets(world, stdout.as_bytes(), &format!("the output of `{name}`"));
        let is_usual = matches!(status.code(), Some(0..=3)) || status.signal() == Some(libc::SIGKILL);
        witness.require(is_usual, Breach::Crash, || format!("`{name}` ended with {status}"));

        let printed: Value = serde_json::from_str(&stdout).unwrap_or_default();
        let listed = |key: &str| printed[key].as_array().into_iter().flatten();
        listed("reports").for_each(|report| witness.judge_report(world, report, &command.arguments[0]));
        match (command.arguments[0].as_str(), &command.arguments[1..]) {
            ("submit", _) => listed("jobs").for_each(|job| witness.acknowledge(job)),
            ("scan" | "why", targets) if status.success() => {
                targets.iter().for_each(|target| witness.judge(world, target, "allowed", "an exit code"));
            }
            _ => {}
        }
        printed
    }

    /// Reads the data file as it is now.
    pub fn look<T>(&mut self, at: impl FnOnce(&Snapshot) -> anyhow::Result<T>) -> T {
        let viewer = Viewer::open(&DataDir::at(self.home.site.data_dir()), Checksums::Trust).unwrap();
        self.witness.note_recorded_rows(&viewer.data);
        at(&viewer.data).unwrap()
    }
}

pub fn happens_within(time: Duration, mut has_happened: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !has_happened() {
        if started.elapsed() > time {
            return false;
        }
        std::thread::sleep(Duration::from_millis(3));
    }
    true
}

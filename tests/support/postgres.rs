//! A real PostgreSQL in a temporary folder. It listens only on a socket there, so a restart keeps its address.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use super::site::Ran;

/// That of every user but `postgres`.
pub const PASSWORD: &str = "never-print-me";
/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;
const SETTINGS: [&str; 5] =
    ["listen_addresses=", "fsync=off", "shared_buffers=16MB", "dynamic_shared_memory_type=mmap", "jit=off"];

pub struct Postgres {
    folder: TempDir,
    server: Option<Child>,
    /// For the server, from its next start.
    pub environment: Vec<(&'static str, PathBuf)>,
}

impl Postgres {
    /// With an empty database that its user owns, and no other rights.
    pub fn start() -> Self {
        let template = Path::new(env!("CARGO_TARGET_TMPDIR")).join("postgres");
        let lock = File::create(template.with_extension("lock")).unwrap();
        lock.lock().unwrap();
        if !template.exists() {
            Self::make_template(&template);
        }
        drop(lock);
        let mut postgres = Self::in_new_folder();
        Ran::of(Command::new("cp").arg("-a").arg(template).arg(postgres.cluster())).exits(0);
        postgres.restart();
        postgres
    }

    /// Copying a cluster is ten times as quick as making one.
    fn make_template(template: &Path) {
        let mut postgres = Self::in_new_folder();
        let options = ["--no-sync", "--username=postgres", "--encoding=UTF8", "--locale=C", "--wal-segsize=1"];
        Ran::of(postgres.program("initdb").args(options).arg(postgres.cluster())).exits(0);
        let access = "local all postgres trust\nlocal all all scram-sha-256\n";
        fs::write(postgres.cluster().join("pg_hba.conf"), access).unwrap();
        postgres.restart();
        postgres.query_in("postgres", &format!("CREATE USER tidewaiter PASSWORD '{PASSWORD}'"));
        postgres.query_in("postgres", "CREATE DATABASE tidewaiter OWNER tidewaiter");
        postgres.shut_down(Signal::SIGINT);
        let unfinished = TempDir::new_in(template.parent().unwrap()).unwrap();
        Ran::of(Command::new("cp").arg("-a").arg(postgres.cluster()).arg(unfinished.path())).exits(0);
        fs::rename(unfinished.path().join("cluster"), template).unwrap();
    }

    fn in_new_folder() -> Self {
        let folder = TempDir::new().unwrap();
        if folder.path().metadata().unwrap().uid() == 0 {
            std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        Self { folder, server: None, environment: Vec::new() }
    }

    /// None while it is stopped.
    pub fn pid(&self) -> Option<Pid> {
        self.server.as_ref().map(|server| Pid::from_raw(server.id().cast_signed()))
    }

    pub fn cluster(&self) -> PathBuf {
        self.folder.path().join("cluster")
    }

    /// Runs as the folder's owner. Debian keeps these programs out of the path.
    fn program(&self, name: &str) -> Command {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
        let debian = versions.map(|version| version.unwrap().path().join("bin").join(name)).max();
        let (mut command, owner) =
            (Command::new(debian.unwrap_or(name.into())), self.folder.path().metadata().unwrap());
        command.current_dir(&self.folder).uid(owner.uid()).gid(owner.gid()).stdin(Stdio::null());
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("PGCLIENTENCODING", "UTF8");
        command
    }

    /// For `--database-url`.
    pub fn url(&self) -> String {
        self.url_for("tidewaiter", "tidewaiter")
    }

    pub fn url_for(&self, user: &str, database: &str) -> String {
        format!("postgres://{user}:{PASSWORD}@localhost/{database}?host={}", self.folder.path().display())
    }

    /// Runs SQL as the superuser. Gives a line for each row, with `|` between the columns.
    #[track_caller]
    pub fn query(&self, sql: &str) -> Vec<String> {
        self.query_in("tidewaiter", sql)
    }

    #[track_caller]
    fn query_in(&self, database: &str, sql: &str) -> Vec<String> {
        let mut psql = self.program("psql");
        psql.args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--username=postgres", "--host"]);
        psql.arg(self.folder.path()).args(["--dbname", database, "--command", sql]);
        Ran::of(&mut psql).exits(0).stdout.lines().map(str::to_owned).collect()
    }

    /// As in a crash: connections are cut, and the next start recovers from the log.
    pub fn stop(&mut self) {
        self.shut_down(Signal::SIGQUIT);
    }

    fn shut_down(&mut self, signal: Signal) {
        if let Some((pid, mut server)) = self.pid().zip(self.server.take()) {
            kill(pid, signal).unwrap();
            server.wait().unwrap();
        }
    }

    /// Stops it if it runs, and returns once it takes connections again.
    pub fn restart(&mut self) {
        self.stop();
        let (mut command, log) = (self.program("postgres"), self.folder.path().join("log"));
        command.arg("-D").arg(self.cluster()).arg("-k").arg(self.folder.path()).envs(self.environment.clone());
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).stderr(File::create(&log).unwrap());
        self.server = Some(command.spawn().expect("tests/run installs PostgreSQL"));
        let (started, said) = (Instant::now(), || fs::read_to_string(&log).unwrap());
        while !said().contains("ready to accept connections") {
            assert!(started.elapsed() < Duration::from_secs(60), "PostgreSQL did not start:\n{}", said());
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}

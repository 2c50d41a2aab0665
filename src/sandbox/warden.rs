//! A child that starts an outside program in a [`Cage`] and watches over it. It reads nothing that the program writes.
//!
//! The program and all that it starts stay in the warden's process group, so one signal ends them all.

use std::fs::OpenOptions;
use std::os::unix::process::{ExitStatusExt, parent_id};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::getpgrp;
use serde::{Deserialize, Serialize};

use super::{Cage, Child, Confinement, Task, confine};
use crate::model::MIB;

const ROUND: Duration = Duration::from_millis(50);
const LARGEST_OUTPUT_MB: u64 = 128;

#[derive(Serialize, Deserialize)]
pub struct Warden {
    pub program: String,
    pub arguments: Vec<String>,
    pub environment: Vec<(String, String)>,
    pub cage: Cage,
    /// Where the program starts, and keeps its temporary files.
    pub home: String,
    pub largest_home_mb: u64,
    /// The files that its standard output and standard error are added to.
    pub output: String,
    pub log: String,
    pub parent: u32,
}

impl Task for Warden {
    const NAME: &str = "--sandboxed-tool";
    /// The program's exit code, or what happened instead.
    type Message = Result<i32, String>;

    /// It must outlive its parent for long enough to end the program.
    fn confine(confinement: &Confinement) -> Result<()> {
        confine::limit(confinement)
    }

    fn perform(self, child: Child<'_, Self::Message>) {
        let ending = self.start().and_then(|program| self.watch(program)).and_then(exit_code);
        child.outbox.send(ending.map_err(|error| format!("{error:#}")));
    }
}

impl Warden {
    fn start(&self) -> Result<std::process::Child> {
        let appending = |path| OpenOptions::new().append(true).open(path);
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).env_clear().envs(self.environment.iter().cloned()).current_dir(&self.home);
        command.stdin(Stdio::null()).stdout(appending(&self.output)?).stderr(appending(&self.log)?);
        let caged = || {
            self.cage.close()?;
            command.spawn().context("could not be started")
        };
        std::thread::scope(|scope| scope.spawn(caged).join().expect("it does not panic"))
    }

    fn watch(&self, mut program: std::process::Child) -> Result<ExitStatus> {
        let (sender, ended) = mpsc::channel();
        std::thread::spawn(move || sender.send(program.wait()));
        loop {
            let status = ended.recv_timeout(ROUND);
            if parent_id() != self.parent {
                killpg(getpgrp(), Signal::SIGKILL)?;
            }
            if bytes_in(&self.output).max(bytes_in(&self.log)) > LARGEST_OUTPUT_MB * MIB {
                bail!("printed more than {LARGEST_OUTPUT_MB} MiB");
            }
            if bytes_in(&self.home) > self.largest_home_mb * MIB {
                bail!("wrote more than {} MiB of files (worker.sandbox.max_extracted_mb)", self.largest_home_mb);
            }
            if let Ok(status) = status {
                return Ok(status?);
            }
        }
    }
}

fn bytes_in(path: &str) -> u64 {
    let entries = walkdir::WalkDir::new(path).into_iter().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).fold(0, |sum, metadata| sum.saturating_add(metadata.len()))
}

fn exit_code(status: ExitStatus) -> Result<i32> {
    match (status.code(), status.signal()) {
        (Some(code), _) => Ok(code),
        (_, Some(libc::SIGABRT)) => bail!("crashed or ran out of memory (worker.sandbox.memory_limit_mb)"),
        _ => bail!("was ended by {status}"),
    }
}

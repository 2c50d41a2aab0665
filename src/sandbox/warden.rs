//! A child that starts an outside program in a [`Cage`] and watches over it. It reads nothing that the program writes.
//!
//! The program and all that it starts stay in the warden's process group, so one signal ends them all.

use std::fs::{self, OpenOptions};
use std::os::unix::process::{ExitStatusExt, parent_id};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, getpgid, getpgrp};
use procfs_core::FromRead;
use procfs_core::process::Status;
use serde::{Deserialize, Serialize};

use super::{Cage, Child, Confinement, Task, confine};
use crate::model::MIB;

const ROUND: Duration = Duration::from_millis(100);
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
    /// For all its processes together. The kernel holds each one to it, but not their sum.
    pub most_memory_mb: u64,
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
            if kibibytes_of_the_group() > self.most_memory_mb << 10 {
                bail!("took more than {} MiB of memory (worker.sandbox.memory_limit_mb)", self.most_memory_mb);
            }
        }
    }
}

fn bytes_in(path: &str) -> u64 {
    let entries = walkdir::WalkDir::new(path).into_iter().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).fold(0, |sum, metadata| sum.saturating_add(metadata.len()))
}

/// Mapped files do not count, since the kernel can drop their pages.
fn kibibytes_of_the_group() -> u64 {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let processes = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Pid::from_raw));
    let ours = processes.filter(|process| getpgid(Some(*process)) == Ok(getpgrp()));
    let statuses = ours.filter_map(|process| Status::from_file(format!("/proc/{process}/status")).ok());
    statuses.flat_map(|status| [status.rssanon, status.rssshmem]).flatten().sum()
}

fn exit_code(status: ExitStatus) -> Result<i32> {
    match (status.code(), status.signal()) {
        (Some(code), _) => Ok(code),
        (_, Some(libc::SIGABRT)) => bail!("crashed or ran out of memory (worker.sandbox.memory_limit_mb)"),
        _ => bail!("was ended by {status}"),
    }
}

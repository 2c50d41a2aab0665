//! Runs tasks in confined copies of this program, and carries messages to and from them.
//!
//! A child gets three descriptors and nothing else: a pipe with a request and then the input's bytes, a pipe for its
//! messages, and one file. What it says is untrusted, so its size is bounded.

mod cage;
mod child;
mod confine;
mod nursery;
pub mod probe;
mod process;
mod warden;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use rustix::process::WaitStatus;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, BufReader};
use tokio::net::unix::pipe;

pub use cage::Cage;
pub use child::{Child, Newborn, Outbox};
pub use nursery::{NURSERY, be_a_nursery};
pub use warden::Warden;

use crate::model::{Limits, MIB, ScanError, codec};
use nursery::Nursery;
use process::Process;

const LARGEST_MESSAGE: u32 = 16 << 20;
const LARGEST_OUTPUT: u64 = 256 * MIB;
/// Larger than the default, so that parent and child wake each other less often.
const PIPE_SIZE: i32 = 1 << 20;
const NICENESS_IN_THE_BACKGROUND: i32 = 10;

/// A kind of work that a child does.
pub trait Task: Serialize + DeserializeOwned {
    /// What a new child is told, to know its task.
    const NAME: &str;
    type Message: Serialize + DeserializeOwned;

    fn confine(confinement: &Confinement) -> anyhow::Result<()> {
        confine::confine(confinement)
    }

    /// Runs in the child, once it is confined.
    fn perform(self, child: Child<'_, Self::Message>);
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Confinement {
    pub memory_bytes: u64,
    pub cpu_seconds: u64,
    /// How far it stands back when others want the processor, as for `nice`.
    pub niceness: i32,
    /// The one directory that the child may read.
    pub readable: Option<OsString>,
    /// The one directory in which it may make and remove plain files and folders.
    pub writable: Option<OsString>,
}

impl Confinement {
    pub fn new(limits: &Limits, processor_time: Duration) -> Self {
        let cpu_seconds = processor_time.as_secs().saturating_add(1);
        let memory_bytes = limits.max_memory_mb.saturating_mul(MIB);
        Self { memory_bytes, cpu_seconds, niceness: 0, readable: None, writable: None }
    }

    fn opens_files(&self) -> bool {
        self.readable.is_some() || self.writable.is_some()
    }
}

#[derive(Serialize, Deserialize)]
enum Frame<M> {
    Message(M),
    Refused(String),
    Done,
}

pub struct Sandbox {
    program: PathBuf,
    niceness: i32,
    /// Started for the first child.
    nursery: Mutex<Option<Nursery>>,
}

impl Sandbox {
    /// Children are the very binary that is running, even after an upgrade has replaced its file.
    pub fn of_this_program() -> Self {
        Self::of_program("/proc/self/exe".into())
    }

    pub fn of_program(program: PathBuf) -> Self {
        Self { program, niceness: 0, nursery: Mutex::default() }
    }

    /// Its children give way to the parent, which has requests to answer.
    pub fn in_the_background(self) -> Self {
        Self { niceness: NICENESS_IN_THE_BACKGROUND, ..self }
    }

    /// Runs one task. `feed` writes the input on a thread of its own. Dropping the future kills the child.
    pub async fn run<T: Task>(
        &self,
        task: &T,
        confinement: Confinement,
        file: File,
        feed: impl FnOnce(&mut PipeWriter) -> Result<(), ScanError> + Send + 'static,
        receive: impl FnMut(T::Message),
    ) -> Result<(), ScanError> {
        let cannot_start = |error| ScanError::Scanner(format!("the sandbox could not be started: {error}"));
        // The second try replaces a nursery that somebody has killed.
        let started = self.start(T::NAME, &file).or_else(|_| self.start(T::NAME, &file));
        let (child, mut feeder, output) = started.map_err(cannot_start)?;
        drop(file);
        let confinement = Confinement { niceness: confinement.niceness + self.niceness, ..confinement };
        let request = [frame(&confinement), frame(task)].concat();
        let feeding = tokio::task::spawn_blocking(move || match feeder.write_all(&request) {
            Ok(()) => feed(&mut feeder),
            Err(error) => Err(stopped_reading(error)),
        });
        let heard = listen(output, receive).await;
        // Whatever it has said or left unsaid, it has no more business running.
        let status = child.end().await.map_err(cannot_start)?;
        match heard {
            Ok(()) => feeding.await.unwrap_or_else(|error| Err(ScanError::Scanner(error.to_string()))),
            // The feed ends by itself at its next write, which a stalled download may put off.
            Err(Silence::Said(reason)) => Err(ScanError::Scanner(reason)),
            Err(Silence::Ended) => Err(ScanError::Scanner(death(status))),
        }
    }

    /// Each try has its own pipes, or a child that was started but never reported would read another's input.
    fn start(&self, task: &str, file: &File) -> io::Result<(Process, PipeWriter, pipe::Receiver)> {
        let ((input, feeder), (output, its_output)) = (io::pipe()?, io::pipe()?);
        // Only a matter of speed, and refused once a user has many large pipes.
        let _ = nix::fcntl::fcntl(&feeder, nix::fcntl::F_SETPIPE_SZ(PIPE_SIZE));
        let mut kept = self.nursery.lock().unwrap();
        let mut nursery = kept.take().map_or_else(|| Nursery::start(&self.program), Ok)?;
        let child = nursery.deliver(task, [input.as_fd(), its_output.as_fd(), file.as_fd()])?;
        *kept = Some(nursery);
        Ok((Process::adopt(child)?, feeder, pipe::Receiver::from_owned_fd(output.into())?))
    }
}

/// The error for `feed` to give when a write fails.
pub fn stopped_reading(error: io::Error) -> ScanError {
    ScanError::Scanner(format!("the sandboxed scanner stopped reading its input: {error}"))
}

fn frame(value: &impl Serialize) -> Vec<u8> {
    let body = codec::encode(value);
    [&(body.len() as u32).to_le_bytes(), body.as_slice()].concat()
}

/// Why a child never said that it was done.
pub enum Silence {
    Ended,
    Said(String),
}

pub async fn listen<M: DeserializeOwned>(
    output: impl AsyncRead + Unpin,
    mut receive: impl FnMut(M),
) -> Result<(), Silence> {
    let (mut output, mut total) = (BufReader::new(output), 0);
    loop {
        let length = output.read_u32_le().await.map_err(|_| Silence::Ended)?;
        total += u64::from(length) + 4;
        if length > LARGEST_MESSAGE || total > LARGEST_OUTPUT {
            return Err(Silence::Said("the sandboxed scanner said more than its limit allows".to_owned()));
        }
        let mut body = vec![0; length as usize];
        output.read_exact(&mut body).await.map_err(|_| Silence::Ended)?;
        match codec::decode(&body) {
            Ok(Frame::Message(message)) => receive(message),
            Ok(Frame::Done) => return Ok(()),
            Ok(Frame::Refused(reason)) => return Err(Silence::Said(reason)),
            Err(_) => return Err(Silence::Said("the sandboxed scanner's answer is garbled".to_owned())),
        }
    }
}

fn death(status: WaitStatus) -> String {
    let how = match status.terminating_signal() {
        Some(libc::SIGXCPU) => "used up its processor time (worker.job_timeout_secs)".to_owned(),
        Some(libc::SIGABRT) => "crashed or ran out of memory (limits.max_memory_mb)".to_owned(),
        Some(signal) => format!("was killed by signal {signal}"),
        None => format!("ended early, with exit code {}", status.exit_status().unwrap_or_default()),
    };
    format!("the sandboxed scanner {how}")
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn hear(output: &[u8]) -> (Vec<u8>, Result<(), Silence>) {
        let mut messages = Vec::new();
        let outcome = listen(output, |message| messages.push(message)).await;
        (messages, outcome)
    }

    #[tokio::test]
    async fn only_a_child_that_says_so_is_done() {
        let whole = [frame(&Frame::Message(7u8)), frame(&Frame::<u8>::Done)].concat();
        assert!(matches!(hear(&whole).await, (messages, Ok(())) if messages == [7]));
        for length in 0..whole.len() {
            assert!(matches!(hear(&whole[..length]).await.1, Err(Silence::Ended)));
        }
    }

    #[tokio::test]
    async fn huge_and_garbled_messages_are_refused() {
        assert!(matches!(hear(&u32::MAX.to_le_bytes()).await.1, Err(Silence::Said(_))));
        assert!(matches!(hear(&frame(&"nonsense")).await.1, Err(Silence::Said(_))));
    }
}

//! The child's side: take the descriptors, confine itself, then do the task.

use std::fs::File;
use std::io::{self, Read, Write};
use std::marker::PhantomData;
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::Mutex;

use nix::sys::signal::{SigSet, Signal};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Frame, Task, confine, frame};
use crate::model::codec;

/// All that a confined task can touch.
pub struct Child<'a, M> {
    pub input: File,
    pub file: File,
    pub outbox: &'a Outbox<M>,
}

/// Each message leaves at once, so that what was found survives the child's death.
pub struct Outbox<M> {
    output: Mutex<File>,
    message: PhantomData<fn(M)>,
}

impl<M: Serialize> Outbox<M> {
    pub fn new(output: File) -> Self {
        Self { output: Mutex::new(output), message: PhantomData }
    }

    pub fn send(&self, message: M) {
        self.write(&Frame::Message(message));
    }

    fn write(&self, content: &Frame<M>) {
        let bytes = frame(content);
        if self.output.lock().unwrap().write_all(&bytes).is_err() {
            // Nobody is listening any more.
            std::process::exit(1);
        }
    }
}

/// The whole life of a child.
pub fn serve<T: Task>() -> ExitCode {
    if live::<T>().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn live<T: Task>() -> io::Result<()> {
    confine::close_inherited_descriptors();
    // A service manager signals every process. The parent must not take a child's death by that for an answer.
    SigSet::from(Signal::SIGTERM).thread_block()?;
    let own = |descriptor: &dyn AsFd| descriptor.as_fd().try_clone_to_owned().map(File::from);
    let (mut input, output, file) = (own(&io::stdin())?, own(&io::stdout())?, own(&io::stderr())?);
    // A panic message may quote the input. It must land nowhere, and writing to the input pipe fails.
    nix::unistd::dup2_stderr(&input)?;
    let outbox = Outbox::new(output);
    let (confinement, task): (_, T) = (read_frame(&mut input)?, read_frame(&mut input)?);
    match T::confine(&confinement) {
        Ok(()) => {
            task.perform(Child { input, file, outbox: &outbox });
            outbox.write(&Frame::Done);
        }
        Err(error) => outbox.write(&Frame::Refused(format!("nothing was scanned: {error:#}"))),
    }
    Ok(())
}

fn read_frame<T: DeserializeOwned>(input: &mut File) -> io::Result<T> {
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    let mut body = vec![0; u32::from_le_bytes(length) as usize];
    input.read_exact(&mut body)?;
    codec::decode(&body).map_err(io::Error::other)
}

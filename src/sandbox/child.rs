//! The child's side: confine itself, then do the task.

use std::fs::File;
use std::io::{self, Read, Write};
use std::marker::PhantomData;
use std::sync::Mutex;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Frame, Task, frame};
use crate::model::codec;

/// A child that has not read a byte yet.
pub struct Newborn {
    /// The name of its [`Task`].
    pub task: String,
    pub(super) input: File,
    pub(super) output: File,
    pub(super) file: File,
}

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

impl Newborn {
    /// The whole life of a child.
    pub fn live<T: Task>(self) -> io::Result<()> {
        let Self { mut input, output, file, .. } = self;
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
}

fn read_frame<T: DeserializeOwned>(input: &mut File) -> io::Result<T> {
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    let mut body = vec![0; u32::from_le_bytes(length) as usize];
    input.read_exact(&mut body)?;
    codec::decode(&body).map_err(io::Error::other)
}

//! A process that does nothing but copy itself, once for each child. That costs far less than starting a program.
//!
//! It is this program, started again with an empty environment. All that it ever reads is the name of a task, so each
//! copy starts as clean as the first.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};
use rustix::process::Pid;

use super::child::Newborn;
use super::confine;

/// The program's only argument, which tells it to be a nursery.
pub const NURSERY: &str = "--sandboxed";
/// Keeps glibc from handing buffers back to the kernel only to fault them in again.
const ALLOCATOR_TUNING: &str =
    "glibc.malloc.mmap_threshold=4194304:glibc.malloc.trim_threshold=33554432:glibc.malloc.top_pad=1048576";
/// It answers within a millisecond, unless somebody has stopped it.
const PATIENCE: Duration = Duration::from_secs(30);
const LONGEST_TASK_NAME: usize = 64;
const ROOM_FOR_DESCRIPTORS: usize = rustix::cmsg_space!(ScmRights(3));

/// The parent's side.
pub(super) struct Nursery {
    process: std::process::Child,
    socket: UnixStream,
}

impl Nursery {
    /// The kernel kills every child when the calling thread ends, so that must be one that lasts.
    pub fn start(program: &Path) -> io::Result<Self> {
        let (socket, its_end) = UnixStream::pair()?;
        socket.set_read_timeout(Some(PATIENCE))?;
        let process = Command::new(program)
            .arg0("tidewaiter")
            .arg(NURSERY)
            .env_clear()
            .env("GLIBC_TUNABLES", ALLOCATOR_TUNING)
            .stdin(OwnedFd::from(its_end))
            .stdout(Stdio::null())
            // A panic message may quote the input.
            .stderr(Stdio::null())
            // Ctrl-C must reach the parent alone, or it would record a child's death as an answer.
            .process_group(0)
            .spawn()?;
        Ok(Self { process, socket })
    }

    /// The descriptors are the child's input, its output and its file. It is the caller's child, to kill and to reap.
    pub fn deliver(&mut self, task: &str, descriptors: [BorrowedFd<'_>; 3]) -> io::Result<Pid> {
        let mut room = [MaybeUninit::uninit(); ROOM_FOR_DESCRIPTORS];
        let mut enclosed = SendAncillaryBuffer::new(&mut room);
        enclosed.push(SendAncillaryMessage::ScmRights(&descriptors));
        sendmsg(&self.socket, &[IoSlice::new(task.as_bytes())], &mut enclosed, SendFlags::NOSIGNAL)?;
        let mut answer = [0; 4];
        self.socket.read_exact(&mut answer)?;
        match i32::from_le_bytes(answer) {
            number @ 1.. => Ok(Pid::from_raw(number).expect("it is positive")),
            error => Err(io::Error::from_raw_os_error(-error)),
        }
    }
}

impl Drop for Nursery {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The life of a nursery, which must have no other thread. It returns in each new child, and fails once its parent is gone.
pub fn be_a_nursery() -> io::Result<Newborn> {
    confine::close_inherited_descriptors();
    // Process lists would call it `exe`, after the path that started it.
    prctl::set_name(c"tidewaiter-idle")?;
    // A service manager signals every process. The parent must not take a child's death by that for an answer.
    SigSet::from(Signal::SIGTERM).thread_block()?;
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    nix::unistd::dup2_stdin(io::stdout())?;
    loop {
        let newborn = next_request(&socket)?;
        match copy_as_a_sibling() {
            // Returning closes the socket, by which a child could ask for another that is not confined.
            0 => return Ok(newborn),
            answer => socket.write_all(&answer.to_le_bytes())?,
        }
    }
}

fn next_request(socket: &UnixStream) -> io::Result<Newborn> {
    let (mut name, mut room) = ([0; LONGEST_TASK_NAME], [MaybeUninit::uninit(); ROOM_FOR_DESCRIPTORS]);
    let mut enclosed = RecvAncillaryBuffer::new(&mut room);
    let length = recvmsg(socket, &mut [IoSliceMut::new(&mut name)], &mut enclosed, RecvFlags::CMSG_CLOEXEC)?.bytes;
    if let Some(RecvAncillaryMessage::ScmRights(descriptors)) = enclosed.drain().next()
        && let Ok([input, output, file]) = <[_; 3]>::try_from(Vec::from_iter(descriptors))
    {
        let task = String::from_utf8_lossy(&name[..length]).into_owned();
        return Ok(Newborn { task, input: input.into(), output: output.into(), file: file.into() });
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}

/// Like `fork`, but the copy gets this process's parent for its own. A failure gives the error's number, negated.
#[allow(unsafe_code)]
fn copy_as_a_sibling() -> i32 {
    let (flags, none) = (libc::c_long::from(libc::CLONE_PARENT | libc::SIGCHLD), libc::c_long::from(0));
    // SAFETY: no memory is shared, and there is no other thread that could hold a lock while it is copied.
    match unsafe { libc::syscall(libc::SYS_clone, flags, none, none, none, none) } {
        -1 => -nix::errno::Errno::last_raw(),
        number => number as i32,
    }
}

//! The parent's hold on one child.

use std::io;

use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, kill_process_group, setpgid, waitpid};

/// The child, and all that it starts, die when this is dropped.
pub(super) struct Process(Option<Pid>);

impl Process {
    /// Gives it a process group of its own. It has not been told its task yet, so it has started nothing.
    pub fn adopt(child: Pid) -> io::Result<Self> {
        setpgid(Some(child), Some(child))?;
        Ok(Self(Some(child)))
    }

    /// Kills it unless it has ended already, and says how it did.
    pub async fn end(mut self) -> io::Result<WaitStatus> {
        let child = self.kill().expect("it is ended only once");
        tokio::task::spawn_blocking(move || reap(child)).await?
    }

    /// It must come before the reaping, which frees the number.
    fn kill(&mut self) -> Option<Pid> {
        let child = self.0.take()?;
        let _ = kill_process_group(child, Signal::KILL);
        Some(child)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(child) = self.kill() {
            let _ = std::thread::Builder::new().spawn(move || reap(child));
        }
    }
}

fn reap(child: Pid) -> io::Result<WaitStatus> {
    let ended = rustix::io::retry_on_intr(|| waitpid(Some(child), WaitOptions::empty()))?;
    Ok(ended.expect("the call waits until there is a status").1)
}

//! Locks shared by all processes on one data directory.
//!
//! Each lock is one byte of an empty file. The kernel releases it when its holder dies, so nothing is
//! left behind, and it works across containers, which process ids do not.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::{F_OFD_GETLK, F_OFD_SETLK, fcntl};
use tokio::sync::Notify;

use super::DataDir;
use crate::model::OwnerId;

/// Another process cannot tell us that it has let go.
const RETRY: Duration = Duration::from_millis(20);

fn one_byte(offset: u64) -> libc::flock {
    let (l_type, l_whence) = (libc::F_WRLCK as _, libc::SEEK_SET as _);
    libc::flock { l_type, l_whence, l_start: (offset % (1 << 62)).cast_signed(), l_len: 1, l_pid: 0 }
}

fn try_lock(file: &File, offset: u64) -> io::Result<bool> {
    try_lock_range(file, one_byte(offset))
}

fn try_lock_range(file: &File, range: libc::flock) -> io::Result<bool> {
    match fcntl(file, F_OFD_SETLK(&range)) {
        Ok(_) => Ok(true),
        Err(Errno::EAGAIN | Errno::EACCES) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// By anyone but the holder of `file`. In doubt it is.
fn is_held(file: &File, offset: u64) -> bool {
    let mut lock = one_byte(offset);
    fcntl(file, F_OFD_GETLK(&mut lock)).is_err() || i32::from(lock.l_type) != libc::F_UNLCK
}

pub struct Locks {
    path: PathBuf,
    released: Arc<Notify>,
}

pub struct Lock {
    file: Option<File>,
    released: Arc<Notify>,
}

impl Locks {
    pub fn new(data_dir: &DataDir, name: &str) -> Self {
        Self { path: data_dir.path().join(name), released: Arc::default() }
    }

    pub fn count_held(&self, keys: impl Iterator<Item = u64>) -> usize {
        File::open(&self.path).map_or(0, |file| keys.filter(|key| is_held(&file, *key)).count())
    }

    /// Waits until it holds any one of these.
    pub async fn any_of(&self, keys: impl Iterator<Item = u64> + Clone) -> io::Result<Lock> {
        let file = DataDir::open_private(&self.path)?;
        loop {
            let released = self.released.notified();
            for key in keys.clone() {
                if try_lock(&file, key)? {
                    return Ok(Lock { file: Some(file), released: self.released.clone() });
                }
            }
            let _ = tokio::time::timeout(RETRY, released).await;
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.file = None;
        self.released.notify_waiters();
    }
}

/// Shows the other processes that this one is alive, and tells which of them are.
pub struct Presence {
    pub id: OwnerId,
    file: File,
}

impl Presence {
    pub(super) const FILE: &str = "owners.lock";

    pub fn announce(data_dir: &DataDir) -> io::Result<Self> {
        let file = DataDir::open_private(&data_dir.path().join(Self::FILE))?;
        loop {
            let id = u64::from_le_bytes(super::random());
            if try_lock(&file, id)? {
                return Ok(Self { id: OwnerId(id), file });
            }
            std::thread::sleep(RETRY);
        }
    }

    /// Makes an owner that is no process live for as long as this does. None if another process is doing that.
    pub fn stand_in(data_dir: &DataDir, id: OwnerId) -> io::Result<Option<Self>> {
        let file = DataDir::open_private(&data_dir.path().join(Self::FILE))?;
        Ok(try_lock(&file, id.0)?.then_some(Self { id, file }))
    }

    /// Nobody can announce themselves while the file is open. None if somebody has already.
    pub fn keep_others_out(data_dir: &DataDir) -> io::Result<Option<File>> {
        let file = DataDir::open_private(&data_dir.path().join(Self::FILE))?;
        let every_byte = libc::flock { l_len: 0, ..one_byte(0) };
        Ok(try_lock_range(&file, every_byte)?.then_some(file))
    }

    /// For a process that only looks on.
    pub fn is_anyone_there_as(data_dir: &DataDir, owner: OwnerId) -> bool {
        Locks::new(data_dir, Self::FILE).count_held([owner.0].into_iter()) > 0
    }

    /// In doubt an owner lives, and its lease runs out in time.
    pub fn is_alive(&self, owner: OwnerId) -> bool {
        owner == self.id || is_held(&self.file, owner.0)
    }
}

//! The folder of one run of a tool. It holds an artifact's secrets in the clear, so it never outlasts its use.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use crate::host::{self, DataDir, Lock, Locks};

/// Each is named by a lock that its process holds, so any process can tell which are abandoned.
pub struct Workspaces {
    folder: PathBuf,
    locks: Locks,
}

pub struct Workspace {
    pub folder: String,
    _lock: Lock,
}

impl Workspaces {
    pub fn folder(data_dir: &DataDir) -> PathBuf {
        data_dir.path().join("extracted")
    }

    pub(super) fn swept(data_dir: &DataDir) -> Self {
        let (folder, locks) = (Self::folder(data_dir), Locks::new(data_dir, "extracted.lock"));
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let number = u64::from_str_radix(&entry.file_name().to_string_lossy(), 16);
            if number.is_ok_and(|number| locks.count_held([number].into_iter()) == 0) {
                remove(&entry.path().to_string_lossy());
            }
        }
        Self { folder, locks }
    }

    pub(super) async fn make(&self) -> io::Result<Workspace> {
        let number = u64::from_le_bytes(host::random());
        let lock = self.locks.any_of([number].into_iter()).await?;
        let folder = self.folder.join(format!("{number:016x}"));
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        // Tools report paths as they resolve.
        let folder = folder.canonicalize()?.into_os_string().into_string();
        let folder = folder.map_err(|_| io::Error::other("outside tools need a data directory whose path is UTF-8"))?;
        let workspace = Workspace { folder, _lock: lock };
        fs::create_dir(workspace.home())?;
        [workspace.output(), workspace.log()].iter().try_for_each(|file| File::create(file).map(drop))?;
        Ok(workspace)
    }
}

impl Workspace {
    pub fn home(&self) -> String {
        format!("{}/home", self.folder)
    }

    pub fn output(&self) -> String {
        format!("{}/output", self.folder)
    }

    pub fn log(&self) -> String {
        format!("{}/log", self.folder)
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        remove(&self.folder);
    }
}

/// A process that has just been killed may still finish making one file.
fn remove(folder: &str) {
    let attempt = || fs::remove_dir_all(folder);
    if let Err(error) = attempt().or_else(|_| attempt())
        && error.kind() != io::ErrorKind::NotFound
    {
        tracing::error!("cannot remove {folder}: {error}");
    }
}

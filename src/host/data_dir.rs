use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::model::JobId;

/// The directory that holds all that Tidewaiter keeps. It is private to its owner.
#[derive(Clone, Debug)]
pub struct DataDir(PathBuf);

impl DataDir {
    pub const ADVISORIES: &str = "advisories";
    pub const API_TOKEN: &str = "api.token";
    pub const DATABASE: &str = "tidewaiter.redb";
    pub const IDENTITY_KEY: &str = "identity.key";
    pub const KEYS: [&str; 3] = [Self::IDENTITY_KEY, Self::API_TOKEN, Self::WEBHOOK_KEY];
    pub const UPLOADS: &str = "uploads";
    pub const WEBHOOK_KEY: &str = "webhook.key";

    /// Touches nothing.
    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn default_path() -> Option<PathBuf> {
        let named = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        Some(named.or_else(|| Some(std::env::home_dir()?.join(".local/share")))?.join("tidewaiter"))
    }

    pub fn create(&self) -> Result<()> {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&self.0);
        created.with_context(|| format!("cannot create the data directory {} (see --data-dir)", self.0.display()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn database(&self) -> PathBuf {
        self.0.join(Self::DATABASE)
    }

    pub fn uploads(&self) -> PathBuf {
        self.0.join(Self::UPLOADS)
    }

    pub fn create_uploads(&self) -> io::Result<PathBuf> {
        DirBuilder::new().recursive(true).mode(0o700).create(self.uploads()).map(|()| self.uploads())
    }

    /// Where an upload waits until its job has ended.
    pub fn upload(&self, job: JobId) -> PathBuf {
        self.uploads().join(job.to_string())
    }

    /// What an ordinary user may still write there.
    pub fn free_bytes(&self) -> io::Result<u64> {
        let disk = nix::sys::statvfs::statvfs(&self.0)?;
        Ok(disk.blocks_available().saturating_mul(disk.fragment_size()))
    }

    pub fn open_private(path: &Path) -> io::Result<File> {
        OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
    }

    /// A file without a name, which vanishes however the process ends.
    pub fn scratch_file(&self) -> io::Result<File> {
        tempfile::tempfile_in(&self.0)
    }

    /// A random key, made by whichever process needs it first.
    pub fn key(&self, name: &str) -> Result<String> {
        let path = self.0.join(name);
        let read_or_make = || -> io::Result<String> {
            if let Some(key) = fs::read_to_string(&path).ok().filter(|key| !key.trim().is_empty()) {
                return Ok(key);
            }
            let mut file = Self::open_private(&path)?;
            file.lock()?;
            if file.metadata()?.len() == 0 {
                file.write_all(format!("{}\n", hex::encode(super::random::<32>())).as_bytes())?;
                file.sync_all()?;
            }
            fs::read_to_string(&path)
        };
        Ok(read_or_make().with_context(|| format!("cannot read or make {}", path.display()))?.trim().to_owned())
    }
}

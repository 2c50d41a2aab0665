//! Turns a target into its parts, and each part into bytes that are checked against their digest.

mod archive;
mod blob;
mod engine;
mod folder;
mod layout;
mod login;
mod manifest;
pub mod package;
mod recent;
mod registry;
mod stream;
mod target;

use std::collections::HashMap;
use std::fs::{File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

pub use archive::Index;
pub use blob::Blob;
pub use package::{cargo_registry_name, package_addresses};
pub use target::{check_target, parse_name, parse_target};

use crate::config::{Config, ToolInput};
use crate::host::{DataDir, Slots};
use crate::model::{Digest, GIB, Job, Platform, Release, ScanError, Subject, Target};
use crate::sandbox::Sandbox;
use blob::Origin;
use folder::Folder;
use layout::Layout;
use package::Packages;
use registry::Registries;

pub struct Sources {
    config: Arc<Config>,
    data_dir: DataDir,
    sandbox: Arc<Sandbox>,
    sandboxes: Arc<Slots>,
    registries: Registries,
    pub packages: Packages,
    /// A pipe can be read only once, but its job may be leased again.
    streams: Mutex<HashMap<String, Arc<File>>>,
}

/// A target, taken apart.
pub struct Opened {
    pub digest: Option<Digest>,
    pub blobs: Vec<Blob>,
}

/// Which image is meant, where there may be several.
#[derive(Clone, Copy)]
struct Choice<'a> {
    image: Option<&'a str>,
    platform: Option<&'a Platform>,
}

impl Opened {
    pub fn subject(&self) -> Subject {
        let parts = self.blobs.iter().map(|blob| blob.part.clone()).collect();
        Subject { digest: self.digest, parts, publication: self.release().map(|release| release.publication().into()) }
    }

    /// What the registry said, if the target is a package.
    pub fn release(&self) -> Option<&Release> {
        match &self.blobs.first()?.origin {
            Origin::Package(download) => Some(&download.release),
            _ => None,
        }
    }

    fn of_one(blob: Blob) -> Self {
        Self { digest: blob.part.input.digest, blobs: vec![blob] }
    }
}

impl Sources {
    pub fn new(config: Arc<Config>, data_dir: DataDir, sandbox: Arc<Sandbox>, sandboxes: Arc<Slots>) -> Self {
        let packages = Packages::new(config.clone(), data_dir.clone());
        Self {
            config,
            data_dir,
            sandbox,
            sandboxes,
            registries: Registries::default(),
            packages,
            streams: Mutex::default(),
        }
    }

    pub async fn open(&self, job: &Job) -> Result<Opened, ScanError> {
        let target = &job.order.target;
        check_target(target, self.config.offline).map_err(ScanError::Target)?;
        let any = Choice { image: None, platform: job.order.platform.as_ref() };
        match target {
            Target::Image(image) => {
                Ok(self.share_with_tools(self.registries.open(image, any.platform, &self.config).await?, job))
            }
            Target::Package(coordinate) => self.packages.open(coordinate, &job.order).await,
            Target::Path(path) => self.open_path(path.as_ref(), any).await,
            Target::Layout { path, image } => {
                self.layout(path.as_ref()).await?.open(Choice { image: image.as_deref(), ..any }).await
            }
            Target::Engine(name) => self.open_file(engine::save(name, self.scratch_file()?).await?, name, any).await,
            Target::Stream { path, .. } => {
                self.open_file(self.stream(target, path.clone()).await?, "(stream)", any).await
            }
            Target::Upload { name, .. } => {
                self.open_file(open_regular(&self.data_dir.upload(job.id))?, name, any).await
            }
        }
    }

    /// An outside tool reads each layer again, which should not cost another download where there is room to keep it.
    fn share_with_tools(&self, Opened { digest, blobs }: Opened, job: &Job) -> Opened {
        let mut tools = job.order.scanners.iter().filter_map(|name| self.config.scanners.get(name));
        let size = blobs.iter().fold(0, |sum, blob| blob.part.size.saturating_add(sum));
        let shares = tools.any(|tool| tool.input() != ToolInput::Sbom) && size / GIB < self.config.limits.max_spill_gb;
        let blobs = blobs.into_iter().map(|blob| if shares { blob.shared(&self.data_dir) } else { blob });
        Opened { digest, blobs: blobs.collect() }
    }

    async fn open_path(&self, path: &Path, choice: Choice<'_>) -> Result<Opened, ScanError> {
        if !path.is_dir() {
            return self.open_file(open_regular(path)?, &base_name(path), choice).await;
        }
        match Folder::list(path).and_then(Layout::recognise) {
            Some(layout) => layout.open(choice).await,
            None => Ok(Opened::of_one(Blob::directory(path))),
        }
    }

    async fn open_file(&self, file: Arc<File>, name: &str, choice: Choice<'_>) -> Result<Opened, ScanError> {
        match self.list_archive(&file).await?.and_then(Layout::recognise) {
            Some(layout) => layout.open(choice).await,
            None => Ok(Opened::of_one(blob::Stretch::of_whole(file)?.into_file(name).await?)),
        }
    }

    fn scratch_file(&self) -> Result<File, ScanError> {
        self.data_dir.scratch_file().map_err(no_room)
    }
}

fn no_room(error: std::io::Error) -> ScanError {
    ScanError::Input(format!("cannot keep it in the data directory: {error}"))
}

fn unreadable(error: std::io::Error) -> ScanError {
    ScanError::Input(format!("cannot be read: {error}"))
}

fn base_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// Never waits on a pipe that stands where a file should.
fn open_regular(path: &Path) -> Result<Arc<File>, ScanError> {
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path).map_err(unreadable)?;
    if file.metadata().map_err(unreadable)?.is_file() {
        Ok(Arc::new(file))
    } else {
        Err(ScanError::Input("not a regular file".to_owned()))
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        // The runtime is shutting down, and about to drop this task too.
        Err(error) if error.is_cancelled() => std::future::pending().await,
        Err(error) => std::panic::resume_unwind(error.into_panic()),
    }
}

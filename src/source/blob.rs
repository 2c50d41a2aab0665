//! One part's bytes. Whatever reads them also digests them.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::folder::Folder;
use super::package::Download;
use super::registry::{BlobDownload, Chunks};
use super::{base_name, blocking, no_room, unreadable};
use crate::host::DataDir;
use crate::model::{Digest, DigestWriter, Input, Part, Role, ScanError};
use crate::sandbox::stopped_reading;
use crate::unpack::Format;

const CHUNK: u64 = 256 << 10;
/// Enough to tell any format.
const HEAD: u64 = 4096;

pub struct Blob {
    pub part: Part,
    pub(super) origin: Origin,
}

pub(super) enum Origin {
    Directory(OsString),
    /// Its digest was computed from these very bytes.
    Hashed(Stretch),
    Member(Arc<Folder>, String),
    Registry(BlobDownload),
    /// A registry's blob with several readers. The first puts it in a file without a name.
    Shared {
        download: BlobDownload,
        data_dir: DataDir,
        kept: OnceCell<Result<Stretch, ScanError>>,
    },
    Package(Arc<Download>),
}

/// Some of a file. It is read by position, so many can share the file.
#[derive(Clone)]
pub(super) struct Stretch {
    pub file: Arc<File>,
    pub offset: u64,
    pub size: u64,
}

/// A blob that is ready to be read, on a thread that may block.
pub struct Feed {
    body: Body,
    digest: Option<Digest>,
    size: u64,
}

enum Body {
    Nothing,
    File(Stretch),
    Download(Chunks),
}

impl Blob {
    pub(super) fn directory(path: &Path) -> Self {
        let part = Part {
            input: Input { digest: None, role: Role::Directory },
            size: 0,
            position: None,
            name: base_name(path),
        };
        Self { part, origin: Origin::Directory(path.into()) }
    }

    pub fn directory_path(&self) -> Option<OsString> {
        match &self.origin {
            Origin::Directory(path) => Some(path.clone()),
            _ => None,
        }
    }

    /// It is downloaded once, however often it is opened.
    pub(super) fn shared(self, data_dir: &DataDir) -> Self {
        let Origin::Registry(download) = self.origin else { return self };
        Self { origin: Origin::Shared { download, data_dir: data_dir.clone(), kept: OnceCell::new() }, ..self }
    }

    /// Asks for its bytes ahead, so that no sandbox waits on the network. A failure shows when it is opened.
    pub async fn prepare(&self) {
        match &self.origin {
            Origin::Package(download) => drop(download.bytes().await),
            Origin::Registry(download) => download.ask_ahead(),
            _ => {}
        }
    }

    pub async fn open(&self) -> Result<Feed, ScanError> {
        Ok(self.feed(match &self.origin {
            Origin::Directory(_) => Body::Nothing,
            Origin::Hashed(stretch) => Body::File(stretch.clone()),
            Origin::Member(folder, name) => Body::File(folder.member(name)?),
            Origin::Registry(download) => Body::Download(download.start().await?),
            Origin::Shared { download, data_dir, kept } => {
                Body::File(kept.get_or_init(|| self.keep(download, data_dir)).await.clone()?)
            }
            Origin::Package(download) => Body::File(download.bytes().await?),
        }))
    }

    fn feed(&self, body: Body) -> Feed {
        Feed { body, digest: self.part.input.digest, size: self.part.size }
    }

    async fn keep(&self, download: &BlobDownload, data_dir: &DataDir) -> Result<Stretch, ScanError> {
        let mut file = data_dir.scratch_file().map_err(no_room)?;
        let feed = self.feed(Body::Download(download.start().await?));
        let file = blocking(move || feed.hand_over(|bytes| file.write_all(bytes).map_err(no_room)).map(|()| file));
        Stretch::of_whole(Arc::new(file.await?))
    }

    /// Whether an earlier answer about its digest is an answer about it.
    ///
    /// A registry or layout serves blobs by digest, so whoever uses the image checks it. An archive may
    /// be unpacked by anything, so its members must prove their names.
    pub async fn is_what_it_claims(&self) -> bool {
        match &self.origin {
            Origin::Member(folder, _) if folder.is_archive() => {
                let Ok(feed) = self.open().await else { return false };
                blocking(move || feed.hand_over(|_| Ok(()))).await.is_ok()
            }
            _ => true,
        }
    }

    /// For manifests and configs, which are small.
    pub(super) async fn bytes(&self, largest: u64) -> Result<Vec<u8>, ScanError> {
        if self.part.size > largest {
            return Err(ScanError::Input(format!("larger than {} MiB", largest >> 20)));
        }
        let (feed, mut bytes) = (self.open().await?, Vec::new());
        blocking(move || feed.pour(&mut bytes, &|_| ()).map(|()| bytes)).await
    }
}

impl Feed {
    /// Writes all the bytes, then says whether they were the promised ones.
    pub fn pour(self, sink: &mut dyn Write, progress: &dyn Fn(u64)) -> Result<(), ScanError> {
        self.hand_over(|bytes| sink.write_all(bytes).map(|()| progress(bytes.len() as u64)).map_err(stopped_reading))
    }

    fn hand_over(self, mut take: impl FnMut(&[u8]) -> Result<(), ScanError>) -> Result<(), ScanError> {
        let (mut hasher, mut size) = (DigestWriter::default(), 0);
        let mut pass_on = |bytes: &[u8]| {
            let allowed = &bytes[..bytes.len().min(usize::try_from(self.size - size).unwrap_or(usize::MAX))];
            take(allowed)?;
            hasher.update(allowed);
            size += allowed.len() as u64;
            let is_too_long = allowed.len() < bytes.len();
            if is_too_long {
                Err(ScanError::Input(format!("longer than its stated {} bytes", self.size)))
            } else {
                Ok(())
            }
        };
        match self.body {
            Body::Nothing => return Ok(()),
            Body::File(stretch) => {
                let mut reader = stretch.buffered();
                while let bytes @ [_, ..] = reader.fill_buf().map_err(unreadable)? {
                    let length = bytes.len();
                    pass_on(bytes)?;
                    reader.consume(length);
                }
            }
            Body::Download(mut chunks) => {
                while let Some(bytes) = chunks.blocking_recv() {
                    pass_on(&bytes?)?;
                }
            }
        }
        match hasher.finish() {
            _ if size < self.size => Err(ScanError::Input(format!("cut off after {size} of {} bytes", self.size))),
            actual if Some(actual) != self.digest => {
                Err(ScanError::Input(format!("does not match its digest; it is {actual}")))
            }
            _ => Ok(()),
        }
    }
}

impl Stretch {
    pub fn of_whole(file: Arc<File>) -> Result<Self, ScanError> {
        Ok(Self { size: file.metadata().map_err(unreadable)?.len(), file, offset: 0 })
    }

    pub fn buffered(self) -> impl BufRead {
        BufReader::with_capacity(self.size.clamp(1, CHUNK) as usize, self)
    }

    pub fn head(&self, length: u64) -> Result<Vec<u8>, ScanError> {
        let mut head = Vec::with_capacity(length.min(self.size) as usize);
        self.clone().take(length).read_to_end(&mut head).map_err(unreadable)?;
        Ok(head)
    }

    pub fn format(&self) -> Result<Format, ScanError> {
        Ok(Format::of(&self.head(HEAD)?))
    }

    pub async fn digest(&self) -> Result<Digest, ScanError> {
        let (mut reader, mut hasher) = (self.clone().buffered(), DigestWriter::default());
        blocking(move || io::copy(&mut reader, &mut hasher).map(|_| hasher.finish())).await.map_err(unreadable)
    }

    /// An archive's answer does not depend on its name, so that is left out of its role.
    pub async fn into_file(self, name: &str) -> Result<Blob, ScanError> {
        let role = if self.format()? == Format::Plain { Role::File(base_name(name.as_ref())) } else { Role::Archive };
        let input = Input { digest: Some(self.digest().await?), role };
        Ok(Blob {
            part: Part { input, size: self.size, position: None, name: name.to_owned() },
            origin: Origin::Hashed(self),
        })
    }
}

impl Read for Stretch {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.size.min(buffer.len() as u64) as usize;
        let count = self.file.read_at(&mut buffer[..wanted], self.offset)?;
        (self.offset, self.size) = (self.offset + count as u64, self.size - count as u64);
        Ok(count)
    }
}

//! One part's bytes. Whatever reads them also digests them.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use reqwest::Response;
use tokio::sync::mpsc::{self, Receiver};

use super::folder::Folder;
use super::package::Download;
use super::registry::Repository;
use super::{base_name, blocking, unreadable};
use crate::http;
use crate::model::{Digest, DigestWriter, Input, Part, Role, ScanError};
use crate::sandbox::stopped_reading;
use crate::unpack::Format;

const CHUNK: u64 = 256 << 10;
const CHUNKS_AHEAD: usize = 4;
/// Enough to tell any format.
const HEAD: u64 = 4096;

pub struct Blob {
    pub part: Part,
    pub(super) origin: Origin,
}

#[derive(Clone)]
pub(super) enum Origin {
    Directory(OsString),
    /// Its digest was computed from these very bytes.
    Hashed(Stretch),
    Member(Arc<Folder>, String),
    Registry(Arc<Repository>),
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
    Download(Receiver<Result<Bytes, ScanError>>),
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

    /// Fetches a package's file ahead, so that no sandbox waits on the network. A failure shows when it is opened.
    pub async fn prepare(&self) {
        if let Origin::Package(download) = &self.origin {
            let _ = download.bytes().await;
        }
    }

    pub async fn open(&self) -> Result<Feed, ScanError> {
        let (digest, size) = (self.part.input.digest, self.part.size);
        let body = match (&self.origin, digest) {
            (Origin::Hashed(stretch), _) => Body::File(stretch.clone()),
            (Origin::Member(folder, name), _) => Body::File(folder.member(name)?),
            (Origin::Registry(repository), Some(digest)) => Body::Download(download(repository.blob(digest).await?)),
            (Origin::Package(download), _) => Body::File(download.bytes().await?),
            _ => Body::Nothing,
        };
        Ok(Feed { body, digest, size })
    }

    /// Whether an earlier answer about its digest is an answer about it.
    ///
    /// A registry or layout serves blobs by digest, so whoever uses the image checks it. An archive may
    /// be unpacked by anything, so its members must prove their names.
    pub async fn is_what_it_claims(&self) -> bool {
        match &self.origin {
            Origin::Member(folder, _) if folder.is_archive() => {
                let Ok(feed) = self.open().await else { return false };
                blocking(move || feed.pour(&mut io::sink(), &|_| ())).await.is_ok()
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

/// Keeps a little ahead of whoever reads it, and stops when they do.
fn download(mut response: Response) -> Receiver<Result<Bytes, ScanError>> {
    let (sender, chunks) = mpsc::channel(CHUNKS_AHEAD);
    tokio::spawn(async move {
        while let Some(chunk) = http::chunk(&mut response).await.transpose() {
            let is_last = chunk.is_err();
            if sender.send(chunk).await.is_err() || is_last {
                break;
            }
        }
    });
    chunks
}

impl Feed {
    /// Writes all the bytes, then says whether they were the promised ones.
    pub fn pour(self, sink: &mut dyn Write, progress: &dyn Fn(u64)) -> Result<(), ScanError> {
        let (mut hasher, mut size) = (DigestWriter::default(), 0);
        let mut pass_on = |bytes: &[u8]| {
            let allowed = &bytes[..bytes.len().min(usize::try_from(self.size - size).unwrap_or(usize::MAX))];
            sink.write_all(allowed).map_err(stopped_reading)?;
            hasher.update(allowed);
            size += allowed.len() as u64;
            progress(allowed.len() as u64);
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

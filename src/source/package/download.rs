//! A release's files as blobs. One that is new is fetched and checked at once; a known one only if it must be read.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::Response;
use sha1::Sha1;
use sha2::{Digest as _, Sha256, Sha512};
use tokio::sync::OnceCell;

use super::measures::{self, Measure};
use super::{Packages, client};
use crate::config::Config;
use crate::host::DataDir;
use crate::http;
use crate::model::{
    Algorithm, Checksum, Digest, GIB, Input, Link, Part, Release, ReleaseFile, Role, ScanError, Subject,
};
use crate::source::blob::{Blob, Origin, Stretch};
use crate::source::{Opened, no_room};
use crate::unpack::Format;

const FILES_AT_ONCE: usize = 8;
const MOST_FILES: usize = 2000;
/// SHA-1, SHA-256 and SHA-512.
const CHECKSUMS_OF_A_FILE: usize = 3;

/// One of a release's files.
pub(in crate::source) struct Download {
    pub release: Arc<Release>,
    link: Link,
    fetcher: Arc<Fetcher>,
    kept: OnceCell<Result<Stretch, ScanError>>,
}

/// For one release. Its files are kept without a name, until the job's lease ends.
struct Fetcher {
    config: Arc<Config>,
    data_dir: DataDir,
    kept_bytes: AtomicU64,
}

impl Download {
    /// Fetches it once, however many scanners read it.
    pub async fn bytes(&self) -> Result<Stretch, ScanError> {
        self.kept.get_or_init(async || Ok(self.fetcher.fetch(&self.link).await?.0)).await.clone()
    }
}

impl Packages {
    /// Takes over what another worker computed, so that a release that it scanned need not be downloaded again.
    pub fn learn_from(&self, subject: &Subject) {
        let Some(publication) = &subject.publication else { return };
        for (part, checksums) in subject.parts.iter().zip(publication.checksums.chunks(CHECKSUMS_OF_A_FILE)) {
            if part.input.role == Role::Archive && part.input.digest == checksums.iter().find_map(Checksum::as_digest) {
                let measure = Measure { size: part.size, checksums: checksums.to_vec() };
                for unknown in checksums.iter().filter(|it| measures::recall(&self.data_dir, it).is_none()) {
                    // Without the note, the archive is only downloaded.
                    let _ = measures::remember(&self.data_dir, unknown, &measure);
                }
            }
        }
    }

    pub(super) async fn open_files(&self, mut release: Release) -> Result<Opened, ScanError> {
        if release.files.len() > MOST_FILES {
            return Err(ScanError::Input(format!("the release has more than {MOST_FILES} files")));
        }
        let (config, data_dir) = (self.config.clone(), self.data_dir.clone());
        let fetcher = Arc::new(Fetcher { config, data_dir, kept_bytes: AtomicU64::default() });
        let identifying: Vec<_> = release.files.iter_mut().map(|file| fetcher.identify(file)).collect();
        let parts: Vec<_> = stream::iter(identifying).buffered(FILES_AT_ONCE).try_collect().await?;
        let digest = match parts.as_slice() {
            [(only, _)] => only.input.digest,
            _ => Some(Digest::of_value(&parts.iter().map(|(part, _)| part.input.digest).collect::<Vec<_>>())),
        };
        let release = Arc::new(release);
        let blobs = parts.into_iter().zip(&release.files).map(|((part, kept), file)| {
            let (link, kept) = (file.link.clone(), OnceCell::new_with(kept.map(Ok)));
            let download = Download { release: release.clone(), link, fetcher: fetcher.clone(), kept };
            Blob { part, origin: Origin::Package(Arc::new(download)) }
        });
        Ok(Opened { digest, blobs: blobs.collect() })
    }
}

impl Fetcher {
    /// Puts the file's real checksums in place of the stated ones. Gives its bytes too, if that took them.
    async fn identify(&self, file: &mut ReleaseFile) -> Result<(Part, Option<Stretch>), ScanError> {
        let stated: Vec<_> = Checksum::strongest(&file.checksums).cloned().collect();
        // A client would take bytes that match any one of several.
        let only = stated.first().filter(|first| stated.iter().all(|other| other == *first));
        let known = only.and_then(|stated| measures::recall(&self.data_dir, stated));
        let (measure, role, kept) = match known.clone().filter(|_| self.config.worker.results.reuse_by_content) {
            Some(measure) => (measure, Role::Archive, None),
            None => {
                let (kept, measure) = self.fetch(&file.link).await.map_err(|error| naming(&file.name, error))?;
                check(&stated, &measure).map_err(|error| naming(&file.name, error))?;
                let role = if kept.format()? == Format::Plain { Role::File(file.name.clone()) } else { Role::Archive };
                if let Some(stated) = only.filter(|_| role == Role::Archive && known.is_none()) {
                    measures::remember(&self.data_dir, stated, &measure).map_err(no_room)?;
                }
                (measure, role, Some(kept))
            }
        };
        file.checksums = measure.checksums;
        let input = Input { digest: file.checksums.iter().find_map(Checksum::as_digest), role };
        Ok((Part { input, size: measure.size, position: None, name: file.name.clone() }, kept))
    }

    async fn fetch(&self, link: &Link) -> Result<(Stretch, Measure), ScanError> {
        let response = client::file(link).await?;
        let time = self.config.worker.time_for(response.content_length().unwrap_or(0));
        http::within(time, http::host_of(&link.url), self.keep(response)).await
    }

    /// Counts these bytes as kept.
    fn make_room(&self, bytes: u64) -> Result<(), ScanError> {
        let limit_gb = self.config.limits.max_spill_gb;
        if self.kept_bytes.fetch_add(bytes, Relaxed).saturating_add(bytes) > limit_gb.saturating_mul(GIB) {
            return Err(ScanError::Input(format!("the release has more than {limit_gb} GiB (limits.max_spill_gb)")));
        }
        Ok(())
    }

    async fn keep(&self, mut response: Response) -> Result<(Stretch, Measure), ScanError> {
        let (mut file, stated) = (self.data_dir.scratch_file().map_err(no_room)?, response.content_length());
        self.make_room(stated.unwrap_or(0))?;
        let (mut sha1, mut sha256, mut sha512) = (Sha1::new(), Sha256::new(), Sha512::new());
        while let Some(chunk) = http::chunk(&mut response).await? {
            if stated.is_none() {
                self.make_room(chunk.len() as u64)?;
            }
            file.write_all(&chunk).map_err(no_room)?;
            sha1.update(&chunk);
            sha256.update(&chunk);
            sha512.update(&chunk);
        }
        let checksums = vec![
            Checksum { algorithm: Algorithm::Sha1, bytes: sha1.finalize().to_vec() },
            Checksum { algorithm: Algorithm::Sha256, bytes: sha256.finalize().to_vec() },
            Checksum { algorithm: Algorithm::Sha512, bytes: sha512.finalize().to_vec() },
        ];
        let kept = Stretch::of_whole(Arc::new(file))?;
        let size = kept.size;
        Ok((kept, Measure { size, checksums }))
    }
}

fn check(stated: &[Checksum], measure: &Measure) -> Result<(), ScanError> {
    match stated.first() {
        Some(first) if !stated.iter().any(|checksum| measure.checksums.contains(checksum)) => {
            Err(ScanError::Input(format!("it fails the integrity check: it does not match the registry's {first}")))
        }
        _ => Ok(()),
    }
}

fn naming(file: &str, error: ScanError) -> ScanError {
    match error {
        ScanError::Input(cause) => ScanError::Input(format!("{file}: {cause}")),
        // An outage reads the same for every package, and so is told once.
        error => error,
    }
}

//! Gets manifests. Where a registry counts each one as a pull, none is asked for twice.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::Duration;

use reqwest::{Method, Response};

use super::{Repository, limits};
use crate::config::Config;
use crate::http;
use crate::model::{Digest, ImageReference, ScanError, Version};
use crate::source::manifest::{LARGEST_MANIFEST, Manifest};

const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";
const KEPT_FOR: Duration = Duration::from_secs(30 * 86_400);

impl Repository {
    pub(super) async fn manifest_at(
        &self,
        version: &Version,
        refused: fn(String) -> ScanError,
    ) -> Result<(Digest, Manifest), ScanError> {
        let (host, standing) = (&self.image.host, || self.limits.of(&self.image.host));
        if !self.receipts.are_kept() && host != ImageReference::DOCKER_HUB {
            return self.pull(version, refused).await;
        }
        let digest = match version {
            Version::Digest(digest) => Some(*digest),
            Version::Tag(_) => self.peek(version).await?,
        };
        let _turn = self.receipts.turn.lock().await;
        if let Some(known) = digest.and_then(|digest| Some((digest, self.receipts.read(digest)?))) {
            return Ok(known);
        }
        if matches!(version, Version::Digest(_)) && standing().allowance.is_none_or(|it| it.remaining == 0) {
            self.peek(version).await?;
        }
        if standing().has_no_pulls_left() {
            return Err(standing().postponement(host));
        }
        self.pull(version, refused).await
    }

    /// The digest of a version, for no pull. None leaves it to a pull to find it, or to say what is wrong.
    pub(super) async fn peek(&self, version: &Version) -> Result<Option<Digest>, ScanError> {
        match self.ask_for_manifest(Method::HEAD, version, ScanError::Target).await {
            Ok(response) => Ok(stated_digest(&response)),
            Err(error @ ScanError::Upstream { .. }) => Err(error),
            Err(_) => Ok(None),
        }
    }

    async fn pull(&self, version: &Version, refused: fn(String) -> ScanError) -> Result<(Digest, Manifest), ScanError> {
        let response = self.ask_for_manifest(Method::GET, version, refused).await?;
        let is_counted = limits::allowance(response.headers()).is_some();
        let promised = match version {
            Version::Digest(digest) => Some(*digest),
            Version::Tag(_) => stated_digest(&response),
        };
        let bytes = http::body(response, LARGEST_MANIFEST).await?;
        let digest = Digest::of(&bytes);
        if let Some(promised) = promised.filter(|promised| *promised != digest) {
            return Err(ScanError::Input(format!("the manifest does not match its digest {promised}")));
        }
        let manifest = Manifest::parse(&bytes, digest)?;
        if is_counted && let Err(error) = self.receipts.write(digest, &manifest) {
            tracing::warn!("cannot keep a manifest, so it will cost another pull: {error}");
        }
        Ok((digest, manifest))
    }

    async fn ask_for_manifest(
        &self,
        method: Method,
        version: &Version,
        refused: fn(String) -> ScanError,
    ) -> Result<Response, ScanError> {
        let response =
            self.ask(method, &self.url(&format!("manifests/{version}")), MANIFEST_TYPES, "image", refused).await;
        let standing = self.limits.of(&self.image.host);
        if standing.allowance.is_some() {
            self.receipts.start_keeping();
        }
        match response {
            // Others took the last pulls, which says nothing about this image.
            Err(ScanError::Upstream { .. }) if standing.has_no_pulls_left() && !standing.pause().is_zero() => {
                Err(standing.postponement(&self.image.host))
            }
            response => response,
        }
    }
}

fn stated_digest(response: &Response) -> Option<Digest> {
    http::header_text(response.headers(), "docker-content-digest")?.parse().ok()
}

/// The manifests that pulls were spent on, as files that all processes share. The pull limit bounds their number.
pub struct Receipts {
    /// One for each registry that has counted a pull.
    folder: Option<PathBuf>,
    repository: String,
    /// Held over a pull, so that an image's several tags pay for one.
    turn: tokio::sync::Mutex<()>,
}

impl Receipts {
    pub fn of(image: &ImageReference, config: &Config) -> Self {
        let folder =
            config.data_dir.as_ref().map(|data_dir| data_dir.join("manifests").join(format!("@{}", image.host)));
        Self { folder, repository: image.repository.clone(), turn: Default::default() }
    }

    fn are_kept(&self) -> bool {
        self.folder.as_ref().is_some_and(|folder| folder.is_dir())
    }

    /// If this fails, so does the first write, which says so.
    fn start_keeping(&self) {
        let _ = self.folder.as_ref().map(|folder| DirBuilder::new().recursive(true).mode(0o700).create(folder));
    }

    fn name(&self, digest: Digest) -> String {
        Digest::of_value(&(&self.repository, digest)).hex()
    }

    fn read(&self, digest: Digest) -> Option<Manifest> {
        serde_json::from_slice(&fs::read(self.folder.as_ref()?.join(self.name(digest))).ok()?).ok()
    }

    /// A file that a crash cuts short is no JSON, and so counts as missing.
    fn write(&self, digest: Digest, manifest: &Manifest) -> io::Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        fs::write(folder.join(self.name(digest)), serde_json::to_vec(manifest)?)?;
        // A sixteenth of the writes is often enough.
        if digest.0[0] < 16 {
            for entry in fs::read_dir(folder)?.flatten() {
                if entry.metadata()?.modified()?.elapsed().is_ok_and(|age| age > KEPT_FOR) {
                    fs::remove_file(entry.path())?;
                }
            }
        }
        Ok(())
    }
}

//! Which build of a tool is installed just now, with which rules and database.
//!
//! Hashing a large program and asking for its version take longer than many a scan. So both are noted in the data
//! directory, and done again only when one of the files has been touched.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use super::Outsider;
use super::installation::Installation;
use super::reading::last_words;
use crate::config::ToolFormat;
use crate::model::{Digest, DigestWriter, ScanError};
use crate::sandbox::Sandbox;
use crate::scanner::secrets::matcher;

const LONGEST_VERSION: usize = 200;

#[derive(Serialize)]
pub struct Edition {
    /// Of the program and its rules.
    pub files: Digest,
    pub version: String,
    /// When Trivy's databases were built: that of vulnerabilities, then the index of Java packages.
    pub databases: [Option<jiff::Timestamp>; 2],
}

#[derive(Serialize, Deserialize)]
struct Note {
    stamp: Digest,
    files: Digest,
    version: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DatabaseMetadata {
    updated_at: jiff::Timestamp,
}

impl Outsider {
    pub(super) fn installation(&self) -> Result<Installation, ScanError> {
        Installation::find(&self.settings, &self.data_dir).map_err(|error| self.failure(error))
    }

    pub async fn edition(&self, sandbox: &Sandbox) -> Result<Edition, ScanError> {
        let installation = self.installation()?;
        let built = |folder| {
            let metadata = fs::read(installation.cache.as_ref()?.join(folder).join("metadata.json")).ok()?;
            Some(serde_json::from_slice::<DatabaseMetadata>(&metadata).ok()?.updated_at)
        };
        let databases = [built("db"), built("java-db")];
        if self.settings.format() == ToolFormat::Trivy && self.settings.server.is_none() && databases[0].is_none() {
            let cache = installation.cache.unwrap_or_default();
            let remedy = format!("trivy image --download-db-only --cache-dir {}", cache.display());
            return Err(self.failure(format!("it has no database; run `{remedy}`")));
        }
        let Note { files, version, .. } = self.note(&installation, sandbox).await.map_err(|it| self.failure(it))?;
        Ok(Edition { files, version, databases })
    }

    async fn note(&self, installation: &Installation, sandbox: &Sandbox) -> Result<Note> {
        let _turn = self.examining.lock().await;
        let (roots, path) =
            (installation.decisive.clone(), self.data_dir.path().join(format!("tool-{}.json", self.name)));
        let (stamp, roots) = tokio::task::spawn_blocking(move || (stamp_of(&roots), roots)).await?;
        let stamp = Digest::of_value(&(stamp?, &self.settings.version_args));
        let noted = fs::read(&path).ok().and_then(|note| serde_json::from_slice::<Note>(&note).ok());
        if let Some(note) = noted.filter(|note| note.stamp == stamp) {
            return Ok(note);
        }
        let hashing = tokio::task::spawn_blocking(move || digest_of(&roots));
        let version = self.version(installation, sandbox).await.context("asked for its version")?;
        let note = Note { stamp, files: hashing.await??, version };
        // A torn note does not parse, and is only made again.
        fs::write(path, serde_json::to_vec(&note)?)?;
        Ok(note)
    }

    /// It has seen no artifact, so its output is read here.
    async fn version(&self, installation: &Installation, sandbox: &Sandbox) -> Result<String> {
        let arguments = self.settings.version_args.clone().unwrap_or_else(|| vec!["--version".to_owned()]);
        if arguments.is_empty() {
            return Ok(String::new());
        }
        let (workspace, time) = (self.workspaces.make().await?, self.config.worker.job_timeout());
        let warden = self.warden(installation, &workspace, arguments);
        let ending = tokio::time::timeout(time, self.launch(sandbox, &warden, time)).await;
        let code = ending.ok().context("no answer in time (worker.job_timeout_secs)")??.map_err(anyhow::Error::msg)?;
        let is_known =
            matches!(self.settings.format(), ToolFormat::Trivy | ToolFormat::GuardDog | ToolFormat::TruffleHog);
        // Any other program need not know the option.
        anyhow::ensure!(code == 0 || !is_known, "exited with {code}{}", last_words(&workspace.log(), matcher()));
        let first_line = |file| {
            let text = io::read_to_string(File::open(file).ok()?.take(1 << 16)).ok()?;
            Some(matcher().quote(text.trim().lines().next()?, LONGEST_VERSION))
        };
        let version = first_line(workspace.output()).or_else(|| first_line(workspace.log()));
        Ok(version.filter(|_| code == 0).unwrap_or_default())
    }
}

/// Python rewrites its compiled files by itself, and Git's records are no rules.
fn files_under(roots: &[PathBuf]) -> impl Iterator<Item = Result<DirEntry, walkdir::Error>> {
    let counts = |entry: &DirEntry| !["__pycache__", ".git"].iter().any(|name| entry.file_name() == *name);
    let walk = move |root| WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(counts);
    roots.iter().flat_map(walk).filter(|entry| entry.as_ref().map_or(true, |entry| entry.file_type().is_file()))
}

/// The time of the last change to a file's inode cannot be set back, as that of its content can.
fn stamp_of(roots: &[PathBuf]) -> Result<Digest> {
    let mut stamps = Vec::new();
    for file in files_under(roots) {
        let file = file?.into_path().into_os_string();
        let metadata = fs::metadata(&file)?;
        stamps.push((file, metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec()));
    }
    Ok(Digest::of_value(&stamps))
}

fn digest_of(roots: &[PathBuf]) -> Result<Digest> {
    let mut digests = Vec::new();
    for file in files_under(roots) {
        let file = file?;
        let digest = digest_of_file(file.path()).with_context(|| format!("cannot read {}", file.path().display()))?;
        digests.push((file.file_name().to_owned(), digest));
    }
    Ok(Digest::of_value(&digests))
}

pub(super) fn digest_of_file(path: &Path) -> io::Result<Digest> {
    let mut hasher = DigestWriter::default();
    io::copy(&mut io::BufReader::with_capacity(1 << 18, File::open(path)?), &mut hasher)?;
    Ok(hasher.finish())
}

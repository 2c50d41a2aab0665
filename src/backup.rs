//! A backup is a tar archive in zstd: one snapshot of the data file, the keys, and the advisories.
//!
//! Uploads that wait for their scan are left out, since they may hold secrets.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tempfile::NamedTempFile;

use crate::host::{DataDir, Presence, as_the_caller};
use crate::model::Moment;
use crate::store::{Checksums, Snapshot, Viewer};

/// The file appears only when it is whole. It replaces an earlier backup, but nothing else.
pub fn write(data: &Snapshot, data_dir: &DataDir, file: &Path) -> Result<()> {
    ensure!(!file.try_exists()? || is_a_backup(file), "it exists, and is not a Tidewaiter backup");
    let folder = std::path::absolute(file)?.with_file_name("");
    let (mut copy, draft) = as_the_caller(|| Ok((tempfile::tempfile_in(&folder)?, NamedTempFile::new_in(&folder)?)))?;
    data.copy_into(copy.try_clone()?)?;
    copy.rewind()?;

    let mut compressor = zstd::Encoder::new(draft.as_file(), zstd::DEFAULT_COMPRESSION_LEVEL)?;
    compressor.include_checksum(true)?;
    let mut archive = tar::Builder::new(compressor);
    archive.sparse(false);
    archive.append_file(DataDir::DATABASE, &mut copy)?;
    for name in companions(data_dir)? {
        archive.append_file(&name, &mut open_plain_file(&data_dir.path().join(&name))?)?;
    }
    archive.into_inner()?.finish()?.sync_all()?;
    as_the_caller(|| draft.persist(file).map_err(|error| error.error))?;
    Ok(File::open(folder)?.sync_all()?)
}

/// Relative to the data directory.
fn companions(data_dir: &DataDir) -> io::Result<Vec<PathBuf>> {
    let mut names: Vec<_> =
        DataDir::KEYS.iter().map(PathBuf::from).filter(|name| data_dir.path().join(name).exists()).collect();
    let advisories = data_dir.path().join(DataDir::ADVISORIES);
    if advisories.exists() {
        for entry in fs::read_dir(advisories)? {
            names.push(Path::new(DataDir::ADVISORIES).join(entry?.file_name()));
        }
    }
    names.retain(|name| is_backed_up(name));
    Ok(names)
}

fn is_backed_up(name: &Path) -> bool {
    let is_advisories = name.parent() == Some(DataDir::ADVISORIES.as_ref()) && name.extension() == Some("db".as_ref());
    is_advisories || name == DataDir::DATABASE || DataDir::KEYS.iter().any(|key| name == *key)
}

/// Root can read any file, and a link must not bring one into the data directory by way of a backup.
fn open_plain_file(path: &Path) -> Result<File> {
    ensure!(path.symlink_metadata()?.is_file(), "{} is not a plain file", path.display());
    Ok(File::open(path)?)
}

fn open(file: &Path) -> io::Result<tar::Archive<impl Read + use<>>> {
    Ok(tar::Archive::new(zstd::Decoder::new(File::open(file)?)?))
}

fn is_a_backup(file: &Path) -> bool {
    let first_name = || Some(open(file).ok()?.entries().ok()?.next()?.ok()?.path().ok()?.into_owned());
    file.is_file() && first_name().is_some_and(|name| name == Path::new(DataDir::DATABASE))
}

/// Changes nothing until all of the backup has been read and checked. Gives the folder that the old data went to.
pub fn restore(file: &Path, data_dir: &DataDir, may_overwrite: bool) -> Result<Option<PathBuf>> {
    File::open(file)?;
    ensure!(is_a_backup(file), "it is damaged, or not a Tidewaiter backup");
    data_dir.create()?;
    let names = DataDir::KEYS.into_iter().chain([DataDir::ADVISORIES, DataDir::DATABASE]);
    // Uploads go by their job's number, which may be another job's in the backup.
    let old = || names.clone().chain([DataDir::UPLOADS]).filter(|name| data_dir.path().join(name).exists());
    let alone = || {
        let lock = Presence::keep_others_out(data_dir)?;
        let lock = lock.context("the data directory is in use; stop the service and any scans first")?;
        if !may_overwrite && old().next().is_some() {
            bail!("{} has data already; add --overwrite, or name another --data-dir", data_dir.path().display());
        }
        Ok(lock)
    };
    drop(alone()?);

    let staging = tempfile::Builder::new().prefix("restoring-").tempdir_in(data_dir.path())?;
    unpack(file, staging.path()).context("the backup is damaged, or there is no room for it")?;
    drop(Viewer::open(&DataDir::at(staging.path().to_owned()), Checksums::Verify)?);

    let _alone = alone()?;
    let aside = old().next().map(|_| data_dir.path().join(format!("replaced-{}", Moment::now())));
    if let Some(aside) = &aside {
        fs::create_dir(aside)?;
        old().rev().try_for_each(|name| fs::rename(data_dir.path().join(name), aside.join(name)))?;
    }
    // The data file comes last, so that it is never found beside keys that are not its own.
    for name in names.clone().filter(|name| staging.path().join(name).exists()) {
        fs::rename(staging.path().join(name), data_dir.path().join(name))?;
    }
    File::open(data_dir.path())?.sync_all()?;
    Ok(aside)
}

fn unpack(file: &Path, folder: &Path) -> Result<()> {
    let mut archive = open(file)?;
    for entry in archive.entries()? {
        let mut entry = entry?;
        let path = folder.join(entry.path()?);
        ensure!(is_backed_up(&entry.path()?), "it holds something that no backup does");
        fs::create_dir_all(path.with_file_name(""))?;
        let mut restored = DataDir::open_private(&path)?;
        io::copy(&mut entry, &mut restored)?;
        restored.sync_all()?;
    }
    // The checksum is at the very end.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    Ok(())
}

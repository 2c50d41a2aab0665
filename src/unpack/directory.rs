//! Walks a directory. Links and special files are listed, never opened.

use std::fs::OpenOptions;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use super::Place;
use super::crew::Chore;
use super::walker::Walker;

/// In a scan of `/`, these hold no files, only views of the running system, some of them endless.
const KERNEL_FOLDERS: [&str; 2] = ["/proc", "/sys"];

impl Walker<'_> {
    pub(super) fn directory(&mut self, root: &Path, left_out: Option<&Path>) {
        let place_of = |path: &Path| match path.strip_prefix(root).unwrap_or(path).to_string_lossy() {
            name if name.is_empty() => Place::default(),
            name => Place::default().member(name.into_owned()),
        };
        let is_on_disk = |entry: &DirEntry| !KERNEL_FOLDERS.iter().any(|folder| entry.path().as_os_str() == *folder);
        let is_wanted = |entry: &DirEntry| is_on_disk(entry) && Some(entry.path()) != left_out;
        for entry in WalkDir::new(root).min_depth(1).into_iter().filter_entry(is_wanted) {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    let place = place_of(error.path().unwrap_or(root));
                    let cause = error.into_io_error().unwrap_or_else(|| std::io::Error::from_raw_os_error(libc::ELOOP));
                    self.report(Err(cause.into()), &place, &place);
                    continue;
                }
            };
            if let Err(fault) = self.unpacker.budget.count_entry() {
                return self.report(Err(fault), &Place::default(), &Place::default());
            }
            let place = place_of(entry.path());
            self.whole(entry.file_name().as_bytes().to_vec(), place.metadata());
            if entry.file_type().is_file() {
                self.delegate(Chore::OnDisk { place, path: entry.into_path() });
            }
        }
    }

    pub(super) fn file_on_disk(&mut self, path: &Path, place: Place) {
        // The file may have been swapped for a link or a pipe since it was listed.
        let opened = OpenOptions::new().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path);
        match opened.and_then(|file| Ok((file.metadata()?, file))) {
            Ok((metadata, mut file)) if metadata.is_file() => {
                self.unpacker.budget.earn(metadata.len());
                self.file(&mut file, metadata.len(), place);
            }
            Ok(_) => {}
            Err(error) => self.report(Err(error.into()), &place, &place),
        }
    }
}

//! Lets the jobs for a layout's many tags share one reading of its index, and one unpacking if it is compressed.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Layout;
use crate::model::ScanError;
use crate::source::folder::Folder;
use crate::source::recent::Recent;
use crate::source::{Sources, open_regular};

/// The inode, size and time of change of each file that lists images.
type Stamp = [Option<(u64, u64, i64, i64)>; 3];

static READINGS: Recent<(PathBuf, Stamp), Arc<Layout>> = Recent::new();

impl Sources {
    /// A directory or a tar that was named as a layout.
    pub(in crate::source) async fn layout(&self, path: &Path) -> Result<Arc<Layout>, ScanError> {
        let stamp_of =
            |file: PathBuf| file.metadata().ok().map(|it| (it.ino(), it.size(), it.ctime(), it.ctime_nsec()));
        let stamp = [path.to_owned(), path.join("index.json"), path.join("manifest.json")].map(stamp_of);
        READINGS.get((path.to_owned(), stamp), self.read_layout(path)).await
    }

    async fn read_layout(&self, path: &Path) -> Result<Arc<Layout>, ScanError> {
        let folder =
            if path.is_dir() { Some(Folder::unlisted(path)) } else { self.list_archive(&open_regular(path)?).await? };
        let folder = folder.ok_or_else(|| ScanError::Target("not an OCI layout or a saved image".to_owned()))?;
        Layout::read(folder).map(Arc::new)
    }
}

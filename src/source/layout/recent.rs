//! Lets the jobs for a layout's many tags share one reading of its index, and one unpacking if it is compressed.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::sync::OnceCell;

use super::Layout;
use crate::model::ScanError;
use crate::source::folder::Folder;
use crate::source::{Sources, open_regular};

const KEPT_AFTER_USE: Duration = Duration::from_secs(2);

type Reading = OnceCell<Arc<Layout>>;
/// The inode, size and time of change of each file that lists images.
type Stamp = Vec<Option<(u64, u64, i64, i64)>>;

static READINGS: Mutex<BTreeMap<(PathBuf, Stamp), Weak<Reading>>> = Mutex::new(BTreeMap::new());

impl Sources {
    /// A directory or a tar that was named as a layout.
    pub(in crate::source) async fn layout(&self, path: &Path) -> Result<Arc<Layout>, ScanError> {
        let reading = reading_of(path);
        let layout = reading.get_or_try_init(|| self.read_layout(path)).await?.clone();
        tokio::spawn(async move {
            tokio::time::sleep(KEPT_AFTER_USE).await;
            drop(reading);
        });
        Ok(layout)
    }

    async fn read_layout(&self, path: &Path) -> Result<Arc<Layout>, ScanError> {
        let folder =
            if path.is_dir() { Some(Folder::unlisted(path)) } else { self.list_archive(&open_regular(path)?).await? };
        let folder = folder.ok_or_else(|| ScanError::Target("not an OCI layout or a saved image".to_owned()))?;
        Layout::read(folder).map(Arc::new)
    }
}

fn reading_of(path: &Path) -> Arc<Reading> {
    let stamp = |file: &Path| file.metadata().ok().map(|it| (it.ino(), it.size(), it.ctime(), it.ctime_nsec()));
    let stamp = vec![stamp(path), stamp(&path.join("index.json")), stamp(&path.join("manifest.json"))];
    let mut readings = READINGS.lock().unwrap();
    readings.retain(|_, reading| reading.strong_count() > 0);
    let known = readings.entry((path.to_owned(), stamp)).or_default();
    let reading = known.upgrade().unwrap_or_default();
    *known = Arc::downgrade(&reading);
    reading
}

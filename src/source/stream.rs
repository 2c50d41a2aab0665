//! Standard input and pipes. They are kept in a file without a name, since an image is read out of order.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;

use super::{Sources, blocking, no_room, unreadable};
use crate::model::{GIB, ScanError, Target};

impl Sources {
    pub(super) async fn stream(&self, target: &Target, path: Option<OsString>) -> Result<Arc<File>, ScanError> {
        if let Some(file) = self.streams.lock().unwrap().get(&target.to_string()) {
            return Ok(file.clone());
        }
        let (scratch, limit_gb) = (self.scratch_file()?, self.config.limits.max_spill_gb);
        let file = Arc::new(blocking(move || keep(path, scratch, limit_gb)).await?);
        self.streams.lock().unwrap().insert(target.to_string(), file.clone());
        Ok(file)
    }
}

fn keep(path: Option<OsString>, mut scratch: File, limit_gb: u64) -> Result<File, ScanError> {
    let input = path
        .map_or_else(|| io::stdin().as_fd().try_clone_to_owned().map(File::from), File::open)
        .map_err(unreadable)?;
    let limit = limit_gb.saturating_mul(GIB);
    match io::copy(&mut io::Read::take(input, limit.saturating_add(1)), &mut scratch).map_err(no_room)? {
        // The command before the pipe has failed, which must not pass for a clean scan.
        0 => Err(ScanError::Target("nothing came through the pipe".to_owned())),
        size if size > limit => Err(ScanError::Input(format!("more than {limit_gb} GiB (limits.max_spill_gb)"))),
        _ => Ok(scratch),
    }
}

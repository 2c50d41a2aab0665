//! Lets root use a service's data directory without leaving files there that the service cannot read.
//!
//! Root becomes the directory's owner, and keeps only the right to read. So a link that someone plants in the
//! directory cannot make it write anywhere else.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::process::geteuid;
use rustix::thread::{
    CapabilitySet, CapabilitySets, Gid, Uid, capabilities, configure_capability_in_ambient_set, set_capabilities,
    set_thread_groups, set_thread_res_gid, set_thread_res_uid,
};

use super::DataDir;

static WAS_ROOT: AtomicBool = AtomicBool::new(false);

/// Ids belong to a thread, so this must run before any other is started. Children get the owner's ids for good.
pub fn act_as_owner_of(data_dir: &DataDir) -> io::Result<()> {
    // Data that root has made in someone's folder stays root's.
    let data = data_dir.database().symlink_metadata().or_else(|_| data_dir.path().metadata());
    let Some(data) = data.ok().filter(|data| geteuid().is_root() && data.uid() != 0) else { return Ok(()) };
    let (user, group, permitted) =
        (Uid::from_raw(data.uid()), Gid::from_raw(data.gid()), capabilities(None)?.permitted);
    // In most containers root lacks the first. Without either, it could not have entered the directory.
    let reading = [CapabilitySet::DAC_READ_SEARCH, CapabilitySet::DAC_OVERRIDE];
    let Some(reading) = reading.into_iter().find(|right| permitted.contains(*right)) else { return Ok(()) };
    set_thread_groups(&[])?;
    set_thread_res_gid(group, group, Gid::ROOT)?;
    set_thread_res_uid(user, user, Uid::ROOT)?;
    set_capabilities(None, CapabilitySets { effective: reading, permitted, inheritable: reading })?;
    configure_capability_in_ambient_set(reading, true)?;
    WAS_ROOT.store(true, Relaxed);
    Ok(())
}

/// For what the caller has named outside the data directory, such as a file to write.
pub fn as_the_caller<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    if !WAS_ROOT.load(Relaxed) {
        return work();
    }
    let runtime = tokio::runtime::Handle::current();
    let as_root = || {
        let _inside = runtime.enter();
        set_thread_res_uid(Uid::ROOT, Uid::ROOT, Uid::ROOT)?;
        set_thread_res_gid(Gid::ROOT, Gid::ROOT, Gid::ROOT)?;
        work()
    };
    std::thread::scope(|scope| scope.spawn(as_root).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

//! The checks of the data directory. They create nothing.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{Access, access};

use crate::advisory::{Advisories, Feed};
use crate::cli::Setup;
use crate::host::DataDir;
use crate::model::{MIB, Moment};
use crate::report::{age, size};
use crate::store::{Checksums, FORMAT_VERSION, Viewer};

/// Unless the configuration means them to be refreshed less often.
const OLDEST_ADVISORIES: Duration = Duration::from_hours(48);

/// The data directory, or the folder that it would be made in.
fn nearest_folder(data_dir: &DataDir) -> &Path {
    data_dir.path().ancestors().find(|folder| folder.exists()).unwrap_or(data_dir.path())
}

pub fn permissions(data_dir: &DataDir) -> Result<String> {
    let (folder, path) = (nearest_folder(data_dir), data_dir.path().display());
    ensure!(folder.is_dir(), "{} is not a directory; name another --data-dir", folder.display());
    access(folder, Access::WRITE_OK | Access::EXEC_OK).with_context(|| {
        format!("run this as the owner of {}, or as root, or name another --data-dir", folder.display())
    })?;
    if folder != data_dir.path() {
        return Ok(format!("{path} will be made at the first scan"));
    }
    let (user, is_closed) = (rustix::process::geteuid().as_raw(), folder.metadata()?.mode() & 0o011 == 0);
    // Deeper down, files come and go while scans run.
    for entry in walkdir::WalkDir::new(folder).min_depth(1).max_depth(2).into_iter().flatten() {
        let (Ok(metadata), name) = (entry.path().symlink_metadata(), entry.path()) else { continue };
        let is_ours = user == 0 || metadata.uid() == user || name.ends_with("lost+found");
        ensure!(is_ours, "{} is another user's; as root, run `chown -R {user} {path}`", name.display());
        let is_private = name == data_dir.database() || DataDir::KEYS.iter().any(|key| name.ends_with(key));
        let is_exposed = is_private && !is_closed && metadata.mode() & 0o077 != 0;
        ensure!(!is_exposed, "other users can open {0}; run `chmod 600 {0}`", name.display());
    }
    Ok(format!("{path} can be written, and its data and keys are private"))
}

pub fn disk(setup: &Setup) -> Result<String> {
    let free = DataDir::at(nearest_folder(&setup.data_dir).to_owned()).free_bytes()?;
    let least_mb = setup.config.queue.min_free_disk_mb;
    ensure!(
        free / MIB >= least_mb,
        "{} are free, so no job is taken (queue.min_free_disk_mb = {least_mb}); \
         make room, or run `tidewaiter cache prune --all`",
        size(free)
    );
    Ok(format!("{} are free", size(free)))
}

pub fn data_file(data_dir: &DataDir) -> Result<String> {
    let Ok(file) = data_dir.database().metadata() else { return Ok("there is none yet".to_owned()) };
    Viewer::open(data_dir, Checksums::Verify)?;
    Ok(format!("format {FORMAT_VERSION}, {}, and its checksums hold", size(file.len())))
}

pub fn advisories(setup: &Setup) -> Result<String> {
    let (advisories, now) = (Advisories::open(&setup.data_dir), Moment::now());
    let (limit, mut ages) = (OLDEST_ADVISORIES.max(setup.config.advisories.refresh_interval() * 2), Vec::new());
    for state in Feed::all().map(|feed| advisories.state(feed)) {
        let name = state.ecosystem;
        let command = if setup.config.advisory_feed(name).is_ok() { "update" } else { "import PATH" };
        let way = format!("run `tidewaiter advisories {command}`");
        let cause = state.failure.as_ref().map(|it| format!(" (the last try: {it})")).unwrap_or_default();
        match (&state.unreadable, state.updated_at.map(|at| now.since(at))) {
            (Some(damage), _) => bail!("those of {name} cannot be read ({damage}); {way}"),
            (_, Some(old)) if old > limit => bail!("those of {name} are {} old{cause}; {way}", age(old)),
            (_, Some(old)) => ages.push(format!("{name} {} old", age(old))),
            _ if state.advisories.is_some() => ages.push(format!("{name} single records only")),
            _ if !cause.is_empty() => bail!("those of {name} are missing{cause}; {way}"),
            _ => {}
        }
    }
    let when_none = "there are none yet; a scan fetches those that it needs, or run `tidewaiter advisories import`";
    Ok(if ages.is_empty() { when_none.to_owned() } else { ages.join(", ") })
}

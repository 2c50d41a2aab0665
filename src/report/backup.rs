//! What `backup` wrote, and what `restore` brought back from it.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use super::Plain;
use super::job::JobView;
use super::terminal::{counted, size};
use crate::ledger::Status;

#[derive(Serialize)]
pub struct Contents {
    verdicts: u64,
    open_jobs: u64,
}

#[derive(Serialize)]
pub struct BackedUp {
    pub file: String,
    pub bytes: u64,
    #[serde(flatten)]
    pub contents: Contents,
}

#[derive(Serialize)]
pub struct BroughtBack {
    #[serde(flatten)]
    pub contents: Contents,
    pub cancelled_uploads: Vec<JobView>,
    pub old_data: Option<String>,
}

impl Contents {
    pub fn of(status: &Status) -> Self {
        Self {
            verdicts: status.verdicts.iter().map(|(_, count)| count).sum(),
            open_jobs: status.lanes.iter().map(|(_, open, _)| open).sum(),
        }
    }
}

impl Display for Contents {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let (verdicts, jobs) = (self.verdicts as usize, self.open_jobs as usize);
        write!(formatter, "{} and {}", counted(verdicts, "verdict"), counted(jobs, "open job"))
    }
}

impl Display for BackedUp {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let (contents, file, size) = (&self.contents, Plain(&self.file), size(self.bytes));
        writeln!(
            formatter,
            "Wrote {contents} to {file} ({size}). It holds the data directory's keys, so keep it private."
        )
    }
}

impl Display for BroughtBack {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "Restored {}.", self.contents)?;
        list_cancelled_uploads(formatter, &self.cancelled_uploads)?;
        let line = |folder: &String| writeln!(formatter, "The old data is in {}, for you to delete.", Plain(folder));
        self.old_data.iter().try_for_each(line)
    }
}

pub(super) fn list_cancelled_uploads(formatter: &mut Formatter<'_>, jobs: &[JobView]) -> fmt::Result {
    for job in jobs {
        writeln!(formatter, "Job {} is cancelled; upload its file again: {}", job.id, Plain(&job.target))?;
    }
    Ok(())
}

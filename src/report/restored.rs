//! What `restore` brought back, and what it could not.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use super::job::JobView;
use super::terminal::{Plain, counted};
use crate::model::{Moment, Waiver};

#[derive(Serialize)]
pub struct Restored {
    pub rows: u64,
    pub written_by: String,
    pub written_at: Moment,
    pub verdicts: u64,
    pub open_jobs: u64,
    pub cancelled_uploads: Vec<JobView>,
    pub lacks_identity_key: bool,
    pub lapsing_waivers: Vec<Waiver>,
}

impl Display for Restored {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let (verdicts, jobs) =
            (counted(self.verdicts as usize, "verdict"), counted(self.open_jobs as usize, "open job"));
        let (from, at) = (Plain(&self.written_by), self.written_at);
        writeln!(formatter, "Restored {verdicts} and {jobs}, as {from} had them at {at}.")?;
        for job in &self.cancelled_uploads {
            writeln!(formatter, "Job {} is cancelled; upload its file again: {}", job.id, Plain(&job.target))?;
        }
        if self.lacks_identity_key {
            writeln!(
                formatter,
                "The old identity key is not here. Unless you put identity.key back or set TIDEWAITER_IDENTITY_KEY, \
                 no stored result is reused, and passwords get new finding ids at their next scan."
            )?;
        }
        for Waiver { finding, reason, .. } in &self.lapsing_waivers {
            writeln!(formatter, "The waiver for {finding} then lapses: {}", Plain(reason))?;
        }
        writeln!(
            formatter,
            "Advisories are not mirrored: run `tidewaiter advisories update` or `import` before `serve`."
        )
    }
}

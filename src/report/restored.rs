//! What `restore` brought back, and what it could not.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use super::backup::{Contents, list_cancelled_uploads};
use super::job::JobView;
use super::terminal::Plain;
use crate::model::{Moment, Waiver};

#[derive(Serialize)]
pub struct Restored {
    pub rows: u64,
    pub written_by: String,
    pub written_at: Moment,
    #[serde(flatten)]
    pub contents: Contents,
    pub cancelled_uploads: Vec<JobView>,
    pub lacks_identity_key: bool,
    pub lapsing_waivers: Vec<Waiver>,
}

impl Display for Restored {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let (contents, from, at) = (&self.contents, Plain(&self.written_by), self.written_at);
        writeln!(formatter, "Restored {contents}, as {from} had them at {at}.")?;
        list_cancelled_uploads(formatter, &self.cancelled_uploads)?;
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

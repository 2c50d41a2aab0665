//! Whether a mirror continues this data file's history.

use anyhow::{Result, bail};

use crate::postgres::mirror::State;
use crate::store::outbox::Link;

const WAYS_OUT: &str = "To go on from the mirror, run `tidewaiter restore` with an empty data directory. To keep this \
    data directory and overwrite the mirror, run `tidewaiter mirror take-over`. To keep both, give each a database";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lineage {
    /// It lacks only what the outbox lists.
    InStep,
    /// The last delivery landed, but its answer was lost.
    Unacknowledged,
    /// It is new, or has itself been set back to a backup.
    Behind,
}

impl Lineage {
    /// Refuses a mirror that holds anything that this data file has not sent.
    pub fn of(link: &Link, mirror: &State) -> Result<Self> {
        let Some(stamp) = mirror.stamp else { return Ok(Self::Behind) };
        let delivered = link.delivered.map(|(delivered, _)| delivered);
        let last_written = || format!("last written from {} at {}", mirror.written_by, mirror.written_at);
        if delivered == Some(stamp) {
            Ok(Self::InStep)
        } else if link.offered.is_some_and(|(offered, _)| offered == stamp) {
            Ok(Self::Unacknowledged)
        } else if link.origin != Some(stamp.origin) {
            bail!("it is the mirror of another data directory ({}). {WAYS_OUT}", last_written())
        } else if delivered.is_some_and(|delivered| stamp.number < delivered.number) {
            Ok(Self::Behind)
        } else {
            bail!(
                "it has changes that this data directory lacks, which was rolled back to a backup or is one of two \
                 copies ({}). {WAYS_OUT}",
                last_written()
            )
        }
    }
}

//! Throughput and reuse over time. Each verdict notes where the counters stand, and a series is their differences.

use std::time::Duration;

use anyhow::Result;

use super::Books;
use crate::model::{Activity, Moment};
use crate::store::tables::{ACTIVITY, COUNTERS, Counter};
use crate::store::{Reader, Span};

const MINUTE_MS: u64 = 60_000;
const KEPT: Duration = Duration::from_hours(32 * 24);

/// What was done in each of the last `steps` periods, oldest first. The last one is still going on.
pub fn series(data: &impl Reader, step: Duration, steps: u32, now: Moment) -> Result<Vec<Activity>> {
    let before = |moment: Moment| {
        let earlier = Span::all().through(&(moment - Duration::from_millis(1))).backwards();
        anyhow::Ok(data.first(ACTIVITY, &earlier)?.unwrap_or_default())
    };
    let latest_start = Moment(now.0 - now.0 % step.as_millis() as u64);
    let period = |back| {
        let at = latest_start - step * back;
        let (start, end) = (before(at)?, before(at + step)?);
        Ok(Activity {
            at,
            verdicts: end.verdicts - start.verdicts,
            runs: end.runs - start.runs,
            reuses: end.reuses - start.reuses,
            bytes_read: end.bytes_read - start.bytes_read,
            bytes_saved: end.bytes_saved - start.bytes_saved,
        })
    };
    (0..steps).rev().map(period).collect()
}

impl Books<'_> {
    pub fn note_verdict(&self) -> Result<()> {
        let latest = self.data.first(ACTIVITY, &Span::all().backwards())?.unwrap_or_default();
        // Should the clock be set back, the readings still only rise.
        let at = Moment(self.now.0 - self.now.0 % MINUTE_MS).max(latest.at);
        if at > latest.at {
            // The last of the old ones stays, as the start of whatever came after it.
            let old = self.data.list(ACTIVITY, &Span::all().through(&(at - KEPT)), 3)?;
            old.iter().rev().skip(1).try_for_each(|old| self.data.remove(ACTIVITY, &old.at))?;
        }
        let count = |counter| anyhow::Ok(self.data.get(COUNTERS, &counter)?.unwrap_or(0));
        let activity = Activity {
            at,
            verdicts: latest.verdicts + 1,
            runs: count(Counter::Runs)?,
            reuses: count(Counter::Reuses)?,
            bytes_read: count(Counter::BytesRead)?,
            bytes_saved: count(Counter::BytesSaved)?,
        };
        self.data.put(ACTIVITY, &at, &activity)
    }
}

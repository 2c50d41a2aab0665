//! Which waiting job is leased next.

use std::time::Duration;

use crate::model::{JobId, Lane};

/// Two readings of the time that differ by less may both be right, since either may have taken a while to arrive.
pub const CLOCK_SLACK: Duration = Duration::from_secs(60);

/// One lease in this many goes to a less urgent lane, so that none starves.
const SHARE_OF_THE_OTHERS: u64 = 4;

/// The oldest waiting job of one registry in one lane.
#[derive(Clone, Debug)]
pub struct Head {
    pub lane: Lane,
    /// Ids rise with time, so the lowest has waited longest.
    pub job: JobId,
    /// The number of the last lease that went to this registry.
    pub last_turn: u64,
}

/// Picks among the heads for lease number `lease`, counted from 1.
pub fn next(heads: &[Head], lease: u64) -> Option<usize> {
    let most_urgent = heads.iter().map(|head| head.lane).min()?;
    let (urgent, others): (Vec<_>, Vec<_>) = (0..heads.len()).partition(|index| heads[*index].lane == most_urgent);
    if lease.is_multiple_of(SHARE_OF_THE_OTHERS) && !others.is_empty() {
        return others.into_iter().min_by_key(|index| heads[*index].job);
    }
    urgent.into_iter().min_by_key(|index| (heads[*index].last_turn, heads[*index].job))
}

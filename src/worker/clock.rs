//! The time as the queue tells it, for one lease. A retry that is dated by it is on time, whatever this machine's
//! clock says or does meanwhile.

use std::time::Instant;

use crate::model::{Job, JobState, Moment};
use crate::policy::schedule::CLOCK_SLACK;

pub struct LeaseClock {
    start: Moment,
    started: Instant,
}

impl LeaseClock {
    pub fn start(job: &Job) -> Self {
        let own = Moment::now();
        // Where the two agree, this machine's also counts the time that the lease took to get here.
        let start = match job.state {
            JobState::Running { since, .. } if !(since..since + CLOCK_SLACK).contains(&own) => since,
            _ => own,
        };
        Self { start, started: Instant::now() }
    }

    pub fn now(&self) -> Moment {
        self.start + self.started.elapsed()
    }

    /// For a moment that was told by this machine's clock.
    pub fn translate(&self, moment: Moment) -> Moment {
        self.now() + moment.since(Moment::now())
    }
}

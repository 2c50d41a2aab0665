//! When to try again, and when to give up.

use std::time::Duration;

use crate::model::{Job, Moment, Retries, ScanError};

const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const A_MOMENT: Duration = Duration::from_secs(5);
/// A restart must not condemn a good artifact, but one that kills every worker must not come back forever.
const MOST_DEATHS: u32 = 20;

impl Retries {
    /// For a command that meets a rate limit. A service can wait for hours, but a job in CI must end.
    pub fn may_wait(&self, started: Moment, until: Moment, now: Moment) -> bool {
        until <= (started + self.longest_wait * self.max_attempts).max(now + A_MOMENT)
    }

    /// The wait after failed attempt number `attempt`, or None if it was the last. `jitter` is from 0 to 1.
    pub fn wait_after(&self, error: &ScanError, attempt: u32, jitter: f64) -> Option<Duration> {
        let ScanError::Upstream { retry_after, .. } = error else { return None };
        let backoff =
            || FIRST_BACKOFF.mul_f64(f64::from(1 << attempt.saturating_sub(1).min(20)) * (1.0 + jitter) / 2.0);
        (attempt < self.max_attempts).then(|| retry_after.unwrap_or_else(backoff).min(self.longest_wait))
    }

    /// Why a job whose leases keep getting lost should not be leased again.
    pub fn reason_to_give_up(&self, job: &Job) -> Option<String> {
        if job.expired_leases >= self.max_attempts {
            return Some(format!("its lease ran out {} times (worker.max_attempts)", job.expired_leases));
        }
        (job.deaths >= MOST_DEATHS).then(|| format!("its worker died {MOST_DEATHS} times in a row with no new result"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RETRIES: Retries = Retries { max_attempts: 3, longest_wait: Duration::from_secs(600) };

    #[test]
    fn only_upstream_errors_are_tried_again_and_not_forever() {
        let wait = |error: ScanError, attempt| RETRIES.wait_after(&error, attempt, 1.0).map(|wait| wait.as_secs());
        let outage = || ScanError::upstream(String::new());
        assert_eq!([1, 2, 3].map(|attempt| wait(outage(), attempt)), [Some(1), Some(2), None]);
        assert_eq!(wait(ScanError::Scanner(String::new()), 1), None);
        assert_eq!(wait(ScanError::Input(String::new()), 1), None);
    }

    #[test]
    fn retry_after_is_honoured_up_to_the_cap() {
        for (asked, granted) in [(30, 30), (86_400, 600)] {
            let error = ScanError::Upstream { message: String::new(), retry_after: Some(Duration::from_secs(asked)) };
            assert_eq!(RETRIES.wait_after(&error, 1, 0.0), Some(Duration::from_secs(granted)));
        }
    }
}

//! Notices when the clock is set back, which would otherwise make every wait and every lease that much longer.

use anyhow::Result;

use crate::ledger::Books;
use crate::model::{Invocation, Job, JobId, JobState, Moment};
use crate::policy::schedule::CLOCK_SLACK;
use crate::queue::Ending;
use crate::store::tables::{CLOCK, INVOCATIONS, JOBS, OPEN_JOBS, PARKED, RUNNING};
use crate::store::{Reader, Span};

impl Books<'_> {
    /// So that an idle service writes nothing.
    pub fn follow_the_clock_while_busy(&self) -> Result<()> {
        if self.is_drained()? { Ok(()) } else { self.follow_the_clock() }
    }

    /// It writes about once a minute.
    pub fn follow_the_clock(&self) -> Result<()> {
        let latest = self.data.get(CLOCK, &())?.unwrap_or_default();
        if self.now + CLOCK_SLACK < latest {
            tracing::warn!(was = %latest, "the clock has been set back, so whatever waits is tried again now");
            self.end_the_waits_of_jobs()?;
            self.end_the_waits_of_experiments()?;
        } else if self.now < latest + CLOCK_SLACK {
            return Ok(());
        }
        self.release_forgotten_leases(latest)?;
        self.data.put(CLOCK, &(), &self.now)
    }

    /// A commit may report an error and still hold, which leaves this process a lease that it has never heard of.
    /// One that has only just run out may be a jump of the clock, and is about to be renewed.
    fn release_forgotten_leases(&self, last_look: Moment) -> Result<()> {
        for running in self.data.all(RUNNING, &Span::all())? {
            if running.owner == self.presence.id && running.until < last_look {
                self.release(running.job)?;
            }
        }
        Ok(())
    }

    fn release(&self, job: JobId) -> Result<()> {
        self.finish(self.data.require(JOBS, &job)?.token(), Ending::Released).map(drop)
    }

    fn end_the_waits_of_jobs(&self) -> Result<()> {
        // Their workers go on counting from the time at which they were leased.
        for running in self.data.all(RUNNING, &Span::all())? {
            self.release(running.job)?;
        }
        for parked in self.data.all(PARKED, &Span::all())? {
            self.save(&Job { state: JobState::Queued, ..self.data.require(JOBS, &parked.job)? })?;
        }
        for job in self.data.all(OPEN_JOBS, &Span::all())? {
            let rows = self.data.all(INVOCATIONS, &Span::under(&job))?;
            for row in rows.into_iter().filter(|row| row.not_before > self.now) {
                self.put_row(job, &Invocation { not_before: Moment(0), ..row })?;
            }
        }
        Ok(())
    }
}

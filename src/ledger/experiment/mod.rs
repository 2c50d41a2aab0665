//! The experiment's transactions. The data file has one writer, so each has the whole experiment to itself.
//!
//! A step that meets a [`Fault`] stops, and holds the experiment in the same commit. So each reads and checks all
//! that it needs before it writes.

mod audit;
mod collect;
mod evidence;
mod holds;
mod plan;
mod progress;
mod records;
mod recover;
mod resolve;
mod scans;
mod select;
mod start;
mod step;
mod waits;

use anyhow::{Result, ensure};

pub use audit::{Audited, audit};
pub use collect::PageAnswer;
pub use holds::release_of;
pub use plan::plan_of;
pub use progress::{Progress, announce_service, has_service};
pub use recover::{Wish, recovery_of};
pub use resolve::{Claim, LEASE, Resolving};
pub use step::{Room, Work};

use super::{Books, Ledger};
use crate::experiment::{Event, Experiment, Fault, Held, Phase, Reason};
use crate::model::{Digest, ExperimentId, Moment};
use crate::store::tables::experiments::{EVENTS, EXPERIMENTS};
use crate::store::{Damage, Reader, Span};

/// What a person asked for cannot be done now. Nothing was written.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Refused(String);

/// One experiment, in one transaction.
struct Trial<'a> {
    books: &'a Books<'a>,
    experiment: Experiment,
}

/// Newest first.
pub fn all(data: &impl Reader) -> Result<Vec<Experiment>> {
    data.all(EXPERIMENTS, &Span::all().backwards())
}

pub fn named(data: &impl Reader, name: &str) -> Result<Option<Experiment>> {
    Ok(all(data)?.into_iter().find(|experiment| experiment.design.name.eq_ignore_ascii_case(name)))
}

pub fn events(data: &impl Reader, id: ExperimentId) -> Result<Vec<Event>> {
    data.all(EVENTS, &Span::under(&id))
}

/// None for an error of the machine.
pub fn fault_in(error: &anyhow::Error) -> Option<Fault> {
    let damage = || error.downcast_ref::<Damage>().map(|damage| Reason::EvidenceChanged.because(damage.to_string()));
    error.downcast_ref::<Fault>().cloned().or_else(damage)
}

fn refuse<T>(why: impl Into<String>) -> Result<T> {
    Err(Refused(why.into()).into())
}

fn check_approved(manifest: Digest, approved: Digest, command: &str) -> Result<()> {
    if manifest != approved {
        return refuse(format!("that is not the SHA-256 of the manifest as it is now; review it with `{command}`"));
    }
    Ok(())
}

impl Ledger {
    /// For a fault that was met outside a transaction.
    pub async fn hold_experiment(&self, id: ExperimentId, fault: Fault, now: Moment) -> Result<()> {
        self.on_experiment(id, now, |trial| trial.hold(fault)).await
    }

    async fn on_experiment<T: Send + 'static>(
        &self,
        id: ExperimentId,
        now: Moment,
        work: impl FnOnce(&mut Trial<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let change = move |books: &Books<'_>| {
            books.follow_the_clock()?;
            books.on_experiment(id, work)
        };
        self.change(now, change).await?
    }
}

impl Books<'_> {
    /// The inner error is a fault or a refusal. It does not undo the commit, which others may share.
    fn on_experiment<T>(&self, id: ExperimentId, work: impl FnOnce(&mut Trial<'_>) -> Result<T>) -> Result<Result<T>> {
        let Some(before) = self.data.get(EXPERIMENTS, &id)? else {
            return Ok(refuse("the experiment has been started again"));
        };
        let mut trial = Trial { books: self, experiment: before.clone() };
        let outcome = match work(&mut trial) {
            Err(error) if let Some(fault) = fault_in(&error) => {
                trial.hold(fault.clone())?;
                Err(fault.into())
            }
            Err(error) if !error.is::<Refused>() => return Err(error),
            outcome => outcome,
        };
        if trial.experiment != before {
            self.data.put(EXPERIMENTS, &id, &trial.experiment)?;
        }
        Ok(outcome)
    }
}

impl Trial<'_> {
    fn enter(&mut self, next: Phase) -> Result<()> {
        let phase = self.experiment.phase;
        ensure!(phase.may_become(next), "an experiment cannot go from {phase} to {next}");
        self.experiment.phase = next;
        self.note(None, format!("{phase} -> {next}"), None)
    }

    fn hold(&mut self, fault: Fault) -> Result<()> {
        if self.experiment.held.as_ref().is_some_and(|held| held.fault == fault) {
            return Ok(());
        }
        self.note(None, format!("held ({}): {fault}", fault.reason), None)?;
        self.experiment.held = Some(Held { fault, since: self.books.now });
        Ok(())
    }

    fn note(&mut self, by: Option<String>, text: String, manifest: Option<Digest>) -> Result<()> {
        let Experiment { id, last_event: previous, events: number, .. } = self.experiment;
        tracing::info!(experiment = self.experiment.design.name, "{text}");
        let event = Event { experiment: id, number, at: self.books.now, by, text, manifest, previous };
        (self.experiment.events, self.experiment.last_event) = (number + 1, Some(Digest::of_value(&event)));
        self.books.data.put(EVENTS, &(id, number), &event)
    }
}

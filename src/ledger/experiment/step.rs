//! One step of the state machine: check that the experiment may go on, then claim what its phase needs.

use anyhow::Result;

use super::{Claim, Trial};
use crate::experiment::{Operation, Pass, Phase, Reason, Settings};
use crate::ledger::{Ledger, Refusal};
use crate::model::{ExperimentId, Moment};

/// How much the caller can take on.
#[derive(Default)]
pub struct Room {
    pub requests: usize,
    /// The queries whose next page it is already fetching.
    pub busy_queries: Vec<u32>,
}

/// What the caller must now ask the registry.
#[derive(Default)]
pub struct Work {
    pub pages: Vec<Pass>,
    pub claims: Vec<Claim>,
    /// So another step may well find more to do.
    pub has_moved: bool,
}

impl Ledger {
    /// `settings` is what the experiment's file says now, or why it cannot be read.
    pub async fn step_experiment(
        &self,
        id: ExperimentId,
        settings: Result<Settings, String>,
        room: Room,
        now: Moment,
    ) -> Result<Work> {
        let disk = self.check_room()?;
        let step = move |trial: &mut Trial<'_>| {
            let (before, mut work) = (trial.experiment.clone(), Work::default());
            trial.count_ended_scans(settings.as_ref().ok().map(|settings| settings.operation))?;
            if trial.experiment.is_under_way() {
                let operation = trial.experiment.authorise(&settings)?;
                trial.take_back_stale_fences(operation)?;
                trial.advance(operation, &room, disk, &mut work)?;
            }
            work.has_moved |= trial.experiment != before;
            Ok(work)
        };
        let work = self.on_experiment(id, now, step).await;
        // A fault may have come after some scans were reserved.
        if work.as_ref().map_or(true, |work| work.has_moved) {
            self.bell.ring();
        }
        work
    }
}

impl Trial<'_> {
    fn advance(&mut self, operation: Operation, room: &Room, disk: Result<(), Refusal>, work: &mut Work) -> Result<()> {
        if self.experiment.is_held_for(Reason::StaleResolverFence) {
            return self.resume_once_unfenced();
        }
        match self.experiment.phase {
            Phase::Collecting => work.pages = self.claim_pages(room)?,
            Phase::Holding => self.audit().and_then(|_| self.enter(Phase::Resolving))?,
            Phase::Resolving => self.resolve(operation, room, work)?,
            Phase::Active if self.experiment.waves.have_pending_images() => self.reserve_scans(operation, disk)?,
            Phase::Active => self.enter(Phase::Draining)?,
            Phase::Draining if self.experiment.waves.have_pending_images() => self.enter(Phase::Active)?,
            Phase::Draining if self.experiment.waves.open().is_none() => {
                self.experiment.evidence = Some(self.audit()?.evidence_hash());
                self.enter(Phase::Completed)?;
            }
            Phase::Draining | Phase::Planned | Phase::Completed | Phase::Released => {}
        }
        Ok(())
    }

    /// The one hold that lifts by itself.
    fn resume_once_unfenced(&mut self) -> Result<()> {
        if self.experiment.fences.is_empty() {
            self.audit()?;
            self.experiment.held = None;
            self.note(None, "resumed: no lease is out, and the evidence is whole".to_owned(), None)?;
        }
        Ok(())
    }
}

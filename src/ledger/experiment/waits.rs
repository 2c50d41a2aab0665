//! Ends what experiments wait for, once the clock that those waits were set by has turned out to be wrong.

use anyhow::Result;

use super::{LEASE, Trial, all};
use crate::experiment::{Image, ImageState, Member, MemberState, Pass, Phase};
use crate::ledger::Books;
use crate::store::tables::experiments::PASSES;
use crate::store::{Reader, Span};

impl Books<'_> {
    pub fn end_the_waits_of_experiments(&self) -> Result<()> {
        for experiment in all(self.data)?.iter().filter(|experiment| experiment.phase < Phase::Completed) {
            // A fault holds that experiment, and is no concern of the caller's.
            let _held = self.on_experiment(experiment.id, |trial| trial.end_waits())?;
        }
        Ok(())
    }
}

impl Trial<'_> {
    fn end_waits(&mut self) -> Result<()> {
        let (now, rows) = (self.books.now, self.audit()?);
        self.experiment.cooldown = None;
        self.experiment.fences.iter_mut().for_each(|fence| fence.until = now + LEASE);
        for pass in self.books.data.all(PASSES, &Span::under(&self.experiment.id))? {
            self.save_pass(&Pass { due: pass.due.min(now), ..pass })?;
        }
        for member in rows.members {
            if matches!(member.state, MemberState::Pending { due } if due > now) {
                self.save_member(Member { state: MemberState::Pending { due: now }, ..member })?;
            }
        }
        for image in rows.images {
            if matches!(image.state, ImageState::Pending { due } if due > now) {
                self.save_image(Image { state: ImageState::Pending { due: now }, ..image })?;
            }
        }
        Ok(())
    }
}

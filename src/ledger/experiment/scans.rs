//! Reserves scans wave by wave, and counts those that have ended.

use std::time::Duration;

use anyhow::Result;

use super::Trial;
use crate::experiment::{Image, ImageState, MOST_ATTEMPTS, Member, Operation, Reason, Reservation, Scan, ScanOutcome};
use crate::ledger::{Refusal, Wishes};
use crate::model::{Job, Lane, Version};
use crate::store::tables::experiments::IMAGE_QUEUE;
use crate::store::{Reader, Span};

/// Until an image that someone else is scanning is looked at again.
const WAIT_FOR_ANOTHER_JOB: Duration = Duration::from_secs(2);

impl Trial<'_> {
    /// A few at a time, so that little is left to finish when the experiment is held.
    pub fn reserve_scans(&mut self, operation: Operation, disk: Result<(), Refusal>) -> Result<()> {
        let Some(wave) = self.experiment.waves.open() else { return Ok(()) };
        let (lane, quarantined) = ((self.experiment.id, wave as u64), self.experiment.quarantined);
        let free = operation.scans_at_once.saturating_sub(self.experiment.reservations.len());
        for key in self.books.data.list(IMAGE_QUEUE, &Span::under(&lane).through(&(lane, self.books.now)), free)? {
            disk.map_err(|refusal| Reason::NoCapacity.because(refusal.to_string()))?;
            if quarantined >= operation.max_quarantined {
                let detail = format!("{quarantined} images have too many findings to attribute (max_quarantined)");
                return Err(Reason::QuarantineFull.because(detail).into());
            }
            let image: Image = self.get(key)?;
            image.picks.iter().try_for_each(|pick| self.get::<Member>(pick.seat).map(drop))?;
            if image.wave() != wave || !matches!(image.state, ImageState::Pending { .. }) {
                return Err(Reason::EvidenceChanged.because("the queue of scans lists an image out of turn").into());
            }
            self.reserve(image)?;
        }
        Ok(())
    }

    /// The job is the experiment's from its first row to its last, so no other scan of the image can stand in for it.
    fn reserve(&mut self, image: Image) -> Result<()> {
        let (books, scanners) = (self.books, &self.experiment.design.scanners);
        let target = image.repository.target(Version::Digest(image.candidate.digest));
        let order = Wishes::new(None, Lane::Backfill, Some(scanners.clone()), scanners)?.order(target, books.config);
        if books.open_job(&order)?.is_some_and(|open| !open.is_untouched() || open.experiment.is_some()) {
            return self
                .save_image(Image { state: ImageState::Pending { due: books.now + WAIT_FOR_ANOTHER_JOB }, ..image });
        }
        let job = books.submit(order)?.map_err(|refusal| Reason::NoCapacity.because(refusal.to_string()))?.job;
        self.experiment.reservations.push(Reservation { job: job.id, image: image.key() });
        self.save_image(Image { state: ImageState::Reserved(job.id), ..image })?;
        books.save(&Job { experiment: Some(self.experiment.id), ..job })
    }

    /// A scan that a service interrupted is refunded: its image is pending again, and its wave stays open.
    pub fn count_ended_scans(&mut self, operation: Option<Operation>) -> Result<()> {
        for reservation in self.experiment.reservations.clone() {
            let Some(scan) = self.find::<Scan>(reservation.job)? else { continue };
            let mut image: Image = self.get(reservation.image)?;
            image.state = ImageState::Finished(scan.job);
            if scan.outcome == ScanOutcome::Interrupted && image.refunds + 1 < MOST_ATTEMPTS {
                image.refunds += 1;
                let wait = operation.map(|operation| operation.wait_after(image.refunds, None));
                image.state = ImageState::Pending { due: self.books.now + wait.unwrap_or_default() };
            }
            self.save_image(image)?;
            self.experiment.quarantined += u64::from(scan.outcome == ScanOutcome::Quarantined);
            self.experiment.reservations.retain(|other| *other != reservation);
        }
        Ok(())
    }
}

//! Reads all of an experiment, and works out every hash and counter again.
//!
//! A claim checks only the rows that it uses. This finds the rest, such as a row that has gone.

use std::collections::HashSet;

use anyhow::Result;

use super::{Trial, events, fault_in, holds, records};
use crate::experiment::{
    Approval, Experiment, Image, ImageState, Member, MemberState, QueryPlan, Reason, Scan, Survey, Waves, cohort_hash,
    selection_hash,
};
use crate::ledger::Ledger;
use crate::model::{Digest, ExperimentId, Moment};
use crate::store::Reader;
use crate::store::tables::JOBS;
use crate::store::tables::experiments::{EXPERIMENTS, IMAGE_QUEUE, MEMBER_QUEUE};

/// An experiment's evidence, from one snapshot, and known to be as it was written.
pub struct Audited {
    pub plans: Vec<QueryPlan>,
    pub members: Vec<Member>,
    pub surveys: Vec<Survey>,
    pub images: Vec<Image>,
    /// Refunded ones too.
    pub scans: Vec<Scan>,
}

fn require(holds: bool, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Reason::EvidenceChanged.because(otherwise).into()) }
}

pub fn audit(data: &impl Reader, experiment: &Experiment) -> Result<Audited> {
    let rows = Audited {
        plans: records::all(data, experiment)?,
        members: records::all(data, experiment)?,
        surveys: records::all(data, experiment)?,
        images: records::all(data, experiment)?,
        scans: records::all(data, experiment)?,
    };
    let is_as_frozen = Digest::of_value(&experiment.design) == experiment.hashes.config;
    require(is_as_frozen, "the stored configuration does not match its hash")?;
    check_events(data, experiment)?;
    if let Some(approval) = &experiment.approval {
        let is_approved = cohort_hash(&experiment.hashes, &rows.plans) == approval.cohort;
        require(is_approved, "the cohort is not the approved one")?;
        check_holds(data, experiment, approval)?;
        rows.check_members(data, experiment)?;
        rows.check_images(data, experiment)?;
    }
    Ok(rows)
}

fn check_events(data: &impl Reader, experiment: &Experiment) -> Result<()> {
    let mut previous = None;
    for event in events(data, experiment.id)? {
        require(event.previous == previous, "an event in the log has changed or is missing")?;
        previous = Some(Digest::of_value(&event));
    }
    require(previous == experiment.last_event, "the last event in the log has changed or is missing")
}

fn check_holds(data: &impl Reader, experiment: &Experiment, approval: &Approval) -> Result<()> {
    let holds = holds::placed_by(data, experiment.id)?;
    let are_reviewed = holds.iter().all(|it| (it.placed_by, it.released_by) == (approval.manifest, experiment.release));
    require(are_reviewed, "a hold was placed or released without its manifest")?;
    let names: Vec<_> = holds.iter().map(|hold| &hold.repository).collect();
    require(Digest::of_value(&names) == approval.holds_hash, "the holds are not the approved ones")
}

impl Audited {
    pub fn evidence_hash(&self) -> Digest {
        Digest::of_value(&(&self.images, &self.scans))
    }

    fn check_members(&self, data: &impl Reader, experiment: &Experiment) -> Result<()> {
        let planned: usize = self.plans.iter().map(|plan| plan.selected.len()).sum();
        require(self.members.len() == planned, "a member of the cohort is missing")?;
        let is_as_frozen = experiment.selection.is_none_or(|frozen| frozen == selection_hash(&self.members));
        require(is_as_frozen, "the selection is not the frozen one")?;
        for Member { seat, state, .. } in &self.members {
            let will_end = match *state {
                MemberState::Pending { due } => data.contains(MEMBER_QUEUE, &(experiment.id, due, *seat))?,
                MemberState::Resolving => experiment.fences.iter().any(|fence| fence.seat == *seat),
                _ => true,
            };
            require(will_end, "a member is neither queued nor leased")?;
        }
        Ok(())
    }

    fn check_images(&self, data: &impl Reader, experiment: &Experiment) -> Result<()> {
        let (mut waves, scans) =
            (Waves::default(), self.scans.iter().map(|it| (it.job, it.image)).collect::<HashSet<_>>());
        for image in &self.images {
            waves.count(image, 1);
            let is_accounted_for = match image.state {
                ImageState::Pending { due } => {
                    data.contains(IMAGE_QUEUE, &((experiment.id, image.wave() as u64), due, image.turn()))?
                }
                ImageState::Reserved(job) => {
                    let is_open = data.get(JOBS, &job)?.is_some_and(|it| it.is_open() && it.experiment.is_some());
                    let is_listed = experiment.reservations.iter().any(|reservation| reservation.job == job);
                    is_listed && (is_open || scans.contains(&(job, image.key())))
                }
                ImageState::Finished(job) => scans.contains(&(job, image.key())),
            };
            require(is_accounted_for, "an image has lost its scan or its place in the queue")?;
        }
        require(waves == experiment.waves, "the images do not add up to the waves' counters")?;
        let is_as_completed = experiment.evidence.is_none_or(|frozen| frozen == self.evidence_hash());
        require(is_as_completed, "the scans are not those that it completed with")
    }
}

impl Trial<'_> {
    pub fn audit(&self) -> Result<Audited> {
        audit(self.books.data, &self.experiment)
    }
}

impl Ledger {
    /// Holds the experiment if its evidence has changed. Otherwise it holds up no writer.
    pub async fn audit_experiment(&self, id: ExperimentId, now: Moment) -> Result<()> {
        let outcome = self.read().and_then(|data| audit(&data, &data.require(EXPERIMENTS, &id)?).map(drop));
        match outcome {
            Err(error) if let Some(fault) = fault_in(&error) => self.hold_experiment(id, fault, now).await,
            outcome => outcome,
        }
    }
}

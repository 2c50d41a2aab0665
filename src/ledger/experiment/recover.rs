//! The reviewed way back for members and scans that an outage has used up.

use std::collections::HashMap;

use anyhow::Result;

use super::{Audited, Trial, audit, check_approved, refuse};
use crate::experiment::{
    Experiment, Image, ImageState, Manifest, Member, MemberState, Phase, Recovery, RecoveryStep, Remedy, Scan, Shortage,
};
use crate::ledger::Ledger;
use crate::model::{Digest, ExperimentId, Moment};
use crate::store::Reader;

#[derive(Clone)]
pub struct Wish {
    pub remedy: Remedy,
    /// With or without its host. None for every member that the remedy would help.
    pub repository: Option<String>,
}

pub fn recovery_of(data: &impl Reader, experiment: &Experiment, wish: &Wish) -> Result<Recovery> {
    let Some(approval) = experiment.approval.filter(|_| experiment.phase != Phase::Released) else {
        return refuse(format!("it is {}, so there is nothing to recover", experiment.state()));
    };
    let rows = audit(data, experiment)?;
    let mut steps = failed_members(experiment, &rows, wish.remedy);
    if wish.remedy == Remedy::Refund {
        steps.extend(unfinished_scans(experiment, &rows));
    }
    if let Some(name) = &wish.repository {
        steps.retain(|step| step.repository == *name || step.repository.ends_with(&format!("/{name}")));
    }
    if wish.remedy == Remedy::Replace {
        let mut spares: Vec<_> = rows.plans.iter().map(|plan| plan.unused_spares(rows.members.iter())).collect();
        steps.iter_mut().for_each(|step| step.spare = spares[step.seat.query as usize].next().cloned());
    }
    if steps.is_empty() {
        return refuse("nothing has failed that this would help");
    }
    Ok(Recovery {
        action: wish.remedy,
        experiment: experiment.design.name.clone(),
        approval: approval.manifest,
        selection: experiment.selection,
        earlier_recoveries: experiment.recoveries,
        steps,
    })
}

fn failed_members(experiment: &Experiment, rows: &Audited, remedy: Remedy) -> Vec<RecoveryStep> {
    // A deep probe already has an image, which a replacement would orphan.
    let can_be_helped =
        |member: &&Member| member.has_failed_attempts() && (remedy == Remedy::Refund || !member.is_deep);
    let step = |member: &Member| RecoveryStep {
        seat: member.seat,
        query: experiment.design.queries[member.seat.query as usize].clone(),
        repository: member.found.repository.to_string(),
        problem: member.last_error.clone().unwrap_or_default(),
        evidence: Digest::of_value(member),
        scan: None,
        spare: None,
    };
    rows.members.iter().filter(can_be_helped).map(step).collect()
}

fn unfinished_scans(experiment: &Experiment, rows: &Audited) -> Vec<RecoveryStep> {
    let failed: HashMap<_, _> = rows.scans.iter().filter(|scan| scan.is_unfinished()).map(|it| (it.job, it)).collect();
    let step = |image: &Image| {
        let ImageState::Finished(job) = image.state else { return None };
        let (scan, seat) = (failed.get(&job)?, image.picks[0].seat);
        Some(RecoveryStep {
            seat,
            query: experiment.design.queries[seat.query as usize].clone(),
            repository: image.repository.to_string(),
            problem: scan.problem.clone().unwrap_or_default(),
            evidence: Digest::of_value(scan),
            scan: Some(job),
            spare: None,
        })
    };
    rows.images.iter().filter_map(step).collect()
}

impl Ledger {
    pub async fn recover_experiment(
        &self,
        id: ExperimentId,
        wish: Wish,
        approved: Digest,
        by: String,
        now: Moment,
    ) -> Result<()> {
        let recover = move |trial: &mut Trial<'_>| {
            let recovery = recovery_of(trial.books.data, &trial.experiment, &wish)?;
            check_approved(Manifest::of(&recovery).sha256, approved, "tidewaiter experiment recover")?;
            let changes_members = recovery.steps.iter().any(|step| step.scan.is_none());
            if changes_members {
                trial.reseal(trial.audit()?, None)?;
            }
            for step in recovery.steps {
                let text = trial.apply(wish.remedy, step)?;
                trial.note(Some(by.clone()), text, Some(approved))?;
            }
            (trial.experiment.recoveries, trial.experiment.evidence) = (recovery.earlier_recoveries + 1, None);
            let reopened = if changes_members { Phase::Resolving } else { Phase::Active };
            if reopened < trial.experiment.phase { trial.enter(reopened) } else { Ok(()) }
        };
        self.on_experiment(id, now, recover).await
    }
}

impl Trial<'_> {
    /// Says what it did.
    fn apply(&mut self, remedy: Remedy, step: RecoveryStep) -> Result<String> {
        let RecoveryStep { seat, query, repository, scan, spare, .. } = step;
        if let Some(job) = scan {
            let image: Image = self.get(self.get::<Scan>(job)?.image)?;
            self.save_image(Image { state: ImageState::Pending { due: Moment(0) }, refunds: 0, ..image })?;
            return Ok(format!("refunded job {job}, a scan of {repository}"));
        }
        let mut member: Member = self.get(seat)?;
        let text = match remedy {
            Remedy::Refund => {
                member.start_over();
                format!("refunded the attempts of {repository} for `{query}`")
            }
            Remedy::Replace => {
                if matches!(member.state, MemberState::Pending { .. }) {
                    member.pass_over(Shortage::RemoteUnavailableAfterAttemptLimit, Default::default());
                }
                let successor = spare.as_ref().map_or("nothing".to_owned(), |spare| spare.repository.to_string());
                member.replace_with(spare);
                format!("replaced {repository} with {successor} for `{query}`")
            }
        };
        self.save_member(member).map(|()| text)
    }
}

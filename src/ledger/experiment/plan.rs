//! Works the plan out from what was found, and carries it out once its hash is approved.

use std::collections::HashSet;
use std::ops::ControlFlow;

use anyhow::Result;

use super::collect::passes;
use super::{Trial, check_approved, refuse};
use crate::experiment::{Experiment, MOST_HOLDS, Phase, Plan, QueryPlan, Reason, Settings};
use crate::ledger::Ledger;
use crate::model::{Digest, ExperimentId, Moment, Repository};
use crate::store::tables::JOBS;
use crate::store::tables::experiments::{HOLDS, MEMBERS, SIGHTINGS};
use crate::store::{Reader, Span};

/// The same data gives the same plan, so nothing is stored until it is approved.
pub fn plan_of(data: &impl Reader, experiment: &Experiment) -> Result<Plan> {
    if experiment.phase != Phase::Planned || experiment.held.is_some() {
        return refuse(format!("it is {}, so it has no plan to approve", experiment.state()));
    }
    let (seen, mut queries) = (seen_repositories(data)?, Vec::new());
    for pass in passes(data, experiment)? {
        let sightings = data.all(SIGHTINGS, &Span::under(&(experiment.id, u64::from(pass.query))))?;
        if pass.end.is_none() || sightings.len() as u64 != pass.found {
            return Err(Reason::IncompleteCoverage
                .because(format!("the search for `{}` is not whole", pass.text))
                .into());
        }
        let unseen = sightings.into_iter().filter(|sighting| !seen.contains(&sighting.repository.to_string()));
        queries.push(QueryPlan::new(&pass, experiment.design.repositories_per_query, unseen));
    }
    let plan = Plan::new(experiment.clone(), queries);
    if plan.holds.len() > MOST_HOLDS {
        return refuse(format!("more than {MOST_HOLDS} repositories would be held; lower pages, and start again"));
    }
    Ok(plan)
}

/// Those with a job that was ever begun, and those that another experiment has seated or holds.
fn seen_repositories(data: &impl Reader) -> Result<HashSet<String>> {
    let mut seen = HashSet::new();
    data.each(JOBS, &Span::all(), |job| {
        seen.extend(Repository::of(&job.order.target).filter(|_| !job.is_untouched()).map(|it| it.to_string()));
        Ok(ControlFlow::Continue(()))
    })?;
    seen.extend(data.all(MEMBERS, &Span::all())?.iter().map(|member| member.value.found.repository.to_string()));
    let holds = data.all(HOLDS, &Span::all())?.into_iter();
    seen.extend(holds.filter(|hold| hold.released_by.is_none()).map(|hold| hold.repository));
    Ok(seen)
}

impl Ledger {
    /// Seats the cohort and places every hold, or does nothing.
    pub async fn approve_experiment(
        &self,
        id: ExperimentId,
        settings: Result<Settings, String>,
        approved: Digest,
        by: String,
        now: Moment,
    ) -> Result<()> {
        let approve = move |trial: &mut Trial<'_>| {
            let plan = plan_of(trial.books.data, &trial.experiment)?;
            if !trial.experiment.authorise(&settings)?.enabled {
                return refuse(format!("{} says enabled = false", trial.experiment.file));
            }
            let approval = plan.approval();
            check_approved(approval.manifest, approved, "tidewaiter experiment plan")?;
            trial.experiment.approval = Some(approval);
            let text = format!("approved {} repositories and {} holds", plan.repositories(), approval.holds);
            trial.place_holds(plan.holds, approved)?;
            for query in plan.queries {
                query.members().try_for_each(|member| trial.save_member(member))?;
                trial.put(query)?;
            }
            trial.note(Some(by), text, Some(approved))?;
            trial.enter(Phase::Holding)
        };
        self.on_experiment(id, now, approve).await
    }
}

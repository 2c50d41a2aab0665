//! What a person reads before approving a manifest, and the log of what was done.

use std::fmt::{self, Display, Formatter};

use anyhow::Result;
use serde::Serialize;

use super::guidance::{command, pull_note, search_notes};
use super::repositories;
use super::text::{row, section};
use crate::experiment::{Event, Experiment, Plan, QueryPlan, Recovery, RecoveryStep, Release, Remedy};
use crate::ledger::experiment::{Progress, Wish};
use crate::model::Digest;
use crate::report::terminal::{Plain, STRONG, table};
use crate::store::Reader;

#[derive(Serialize)]
pub struct PlanView {
    pub queries: Vec<Share>,
    pub repositories: usize,
    pub most_images: u64,
    pub ceiling: u64,
    pub holds: usize,
    pub most_pulls: u64,
    /// How long the registry's pull limit may hold the run up. None if it has stated no limit.
    pub pull_limit_seconds: Option<u64>,
    pub notes: Vec<String>,
    #[serde(flatten)]
    pub approval: HowToApprove,
}

#[derive(Serialize)]
pub struct Share {
    pub query: String,
    pub search: String,
    pub found: u64,
    pub wanted: u32,
    pub selected: Vec<String>,
    pub spares: usize,
}

/// A recovery or a release.
#[derive(Serialize)]
pub struct ReviewView {
    pub changes: Vec<String>,
    #[serde(flatten)]
    pub approval: HowToApprove,
}

#[derive(Serialize)]
pub struct HowToApprove {
    pub sha256: String,
    pub approve_with: String,
}

#[derive(Serialize)]
pub struct Log {
    pub events: Vec<Event>,
}

impl HowToApprove {
    /// `verb` is all that stands between `experiment` and the hash.
    fn new(data: &impl Reader, experiment: &Experiment, verb: &str, sha256: Digest) -> Result<Self> {
        let (sha256, is_newest) = (sha256.hex(), Progress::read(data, experiment)?.is_newest);
        Ok(Self { approve_with: command(&format!("{verb} {sha256}"), experiment, is_newest), sha256 })
    }
}

impl PlanView {
    pub fn of(data: &impl Reader, plan: &Plan, sha256: Digest) -> Result<Self> {
        let Experiment { design, pull_allowance, .. } = &plan.experiment;
        let share = |(plan, query): (&QueryPlan, &String)| Share {
            query: query.clone(),
            search: plan.search.clone(),
            found: plan.found,
            wanted: plan.wanted,
            selected: plan.selected.iter().map(|found| found.repository.to_string()).collect(),
            spares: plan.spares.len(),
        };
        let wait = pull_allowance.map(|allowance| allowance.time_for(plan.most_pulls()));
        let mut notes = search_notes(&Progress::read(data, &plan.experiment)?.passes);
        if plan.queries.iter().any(|query| ((query.selected.len() + query.spares.len()) as u64) < query.found) {
            notes.push(
                "Repositories that this data directory has seen are left out; a fresh one takes them too.".into(),
            );
        }
        notes.push(pull_note(*pull_allowance, plan.most_pulls()));
        if wait.is_some_and(|wait| !wait.is_zero()) {
            notes.push("A login raises the limit, and a lower breadth_candidates needs fewer pulls.".to_owned());
        }
        Ok(Self {
            queries: plan.queries.iter().zip(&design.queries).map(share).collect(),
            repositories: plan.repositories(),
            most_images: plan.most_images(),
            ceiling: design.ceiling,
            holds: plan.holds.len(),
            most_pulls: plan.most_pulls(),
            pull_limit_seconds: wait.map(|wait| wait.as_secs()),
            notes,
            approval: HowToApprove::new(data, &plan.experiment, "approve", sha256)?,
        })
    }
}

impl ReviewView {
    pub fn of_recovery(
        data: &impl Reader,
        experiment: &Experiment,
        recovery: &Recovery,
        wish: &Wish,
        sha256: Digest,
    ) -> Result<Self> {
        let change = |RecoveryStep { query, repository, problem, scan, spare, .. }: &RecoveryStep| {
            let action = match (recovery.action, scan, spare) {
                (_, Some(job), _) => format!("Scan the image of job {job} again, in {repository}"),
                (Remedy::Refund, ..) => format!("Give {repository} its attempts back"),
                (Remedy::Replace, _, Some(spare)) => format!("Replace {repository} with {}", spare.repository),
                (Remedy::Replace, _, None) => format!("Skip {repository}, for which no spare is left"),
            };
            format!("{action} (`{query}`; {problem})")
        };
        let only = wish.repository.as_ref().map(|name| format!(" --repository {name}")).unwrap_or_default();
        let approval =
            HowToApprove::new(data, experiment, &format!("recover {}{only} --approve", wish.remedy), sha256)?;
        Ok(Self { changes: recovery.steps.iter().map(change).collect(), approval })
    }

    pub fn of_release(data: &impl Reader, experiment: &Experiment, release: &Release, sha256: Digest) -> Result<Self> {
        let holds = repositories(release.holds.len() as u64);
        let changes =
            vec![format!("Release the holds on {holds}. Their backfill jobs run again, and nothing new is queued.")];
        Ok(Self { changes, approval: HowToApprove::new(data, experiment, "release --approve", sha256)? })
    }
}

impl Display for HowToApprove {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        writeln!(
            formatter,
            "\nNothing has changed yet. --output FILE writes the whole manifest, whose SHA-256 approves it:"
        )?;
        writeln!(formatter, "{STRONG}Next:{STRONG:#} {}", Plain(&self.approve_with))
    }
}

impl Display for PlanView {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let Self { most_images, ceiling, holds, .. } = self;
        let cohort = repositories(self.repositories as u64);
        writeln!(
            formatter,
            "{STRONG}Scan up to {most_images} images of {cohort}{STRONG:#}, and never more than {ceiling}."
        )?;
        if *holds > 0 {
            writeln!(formatter, "Until it is released, backfill jobs wait on the other {holds} that were found.")?;
        }
        let share = |it: &Share| {
            let (selected, first) =
                (format!("{} of {}", it.selected.len(), it.wanted), it.selected.first().map_or("-", String::as_str));
            row(&[&it.query, &it.search, &it.found.to_string(), &selected, &it.spares.to_string(), first], &[])
        };
        section(
            formatter,
            &["QUERY", "SEARCH", "FOUND", "SELECTED", "SPARES", "FIRST"],
            self.queries.iter().map(share),
        )?;
        writeln!(formatter)?;
        self.notes.iter().try_for_each(|note| writeln!(formatter, "{}", Plain(note)))?;
        self.approval.fmt(formatter)
    }
}

impl Display for ReviewView {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        self.changes.iter().try_for_each(|change| writeln!(formatter, "{}", Plain(change)))?;
        self.approval.fmt(formatter)
    }
}

impl Display for Log {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let line = |event: &Event| {
            let manifest = event.manifest.map_or("-".to_owned(), |manifest| manifest.short());
            row(&[&event.at.to_string(), event.by.as_deref().unwrap_or("-"), &manifest, &event.text], &[])
        };
        table(formatter, &["TIME", "BY", "MANIFEST", "EVENT"], self.events.iter().map(line))
    }
}

//! Stores each page of search results, together with how far its pass has come.

use std::time::Duration;

use anyhow::Result;

use super::{Room, Trial};
use crate::experiment::{Cooldown, Experiment, Found, Pass, PassEnd, Phase, Reason, Sighting};
use crate::ledger::Ledger;
use crate::model::{Moment, PullAllowance};
use crate::store::tables::experiments::{PASSES, SIGHTINGS};
use crate::store::{Reader, Span};

pub enum PageAnswer {
    Page {
        hits: Vec<Found>,
        total: Option<u64>,
        end: Option<PassEnd>,
    },
    Failed {
        error: String,
        asked_to_wait: Option<Duration>,
    },
    /// Asking again will not help.
    Refused(String),
    Cooldown(Cooldown),
}

/// One for each query, in their order, all of the pinned generation.
pub fn passes(data: &impl Reader, experiment: &Experiment) -> Result<Vec<Pass>> {
    let (passes, design) = (data.all(PASSES, &Span::under(&experiment.id))?, &experiment.design);
    let expected = design.queries.iter().map(|query| (query, design.generation));
    if !passes.iter().map(|pass| (&pass.text, pass.generation)).eq(expected) {
        return Err(Reason::IncompleteCoverage.because("the stored searches are not those of the queries").into());
    }
    Ok(passes)
}

impl Ledger {
    /// Does nothing if another process has stored that page of the pass first.
    pub async fn admit_page(
        &self,
        claimed: Pass,
        answer: PageAnswer,
        allowance: Option<PullAllowance>,
        now: Moment,
    ) -> Result<()> {
        let id = claimed.experiment;
        let admit = move |trial: &mut Trial<'_>| {
            trial.experiment.pull_allowance = allowance.or(trial.experiment.pull_allowance);
            match trial.books.data.get(PASSES, &(id, claimed.query.into()))? {
                Some(pass) if pass.pages == claimed.pages => trial.admit(pass, answer),
                _ => Ok(()),
            }
        };
        self.on_experiment(id, now, admit).await
    }
}

impl Trial<'_> {
    pub fn claim_pages(&mut self, room: &Room) -> Result<Vec<Pass>> {
        let (now, mut open) = (self.books.now, passes(self.books.data, &self.experiment)?);
        open.retain(|pass| pass.end.is_none());
        if open.is_empty() {
            self.enter(Phase::Planned)?;
        }
        let may_ask = self.experiment.cooldown_at(now).is_none();
        open.retain(|pass| may_ask && pass.due <= now && !room.busy_queries.contains(&pass.query));
        open.sort_by_key(|pass| pass.pages);
        open.truncate(room.requests);
        Ok(open)
    }

    fn admit(&mut self, mut pass: Pass, answer: PageAnswer) -> Result<()> {
        let mut last_word = None;
        match answer {
            PageAnswer::Page { hits, total, end } => {
                hits.into_iter().try_for_each(|hit| self.sight(&mut pass, hit))?;
                pass.count_page(total, end, self.experiment.design.pages);
            }
            PageAnswer::Failed { error, asked_to_wait } => {
                last_word = (!pass.count_failure(error.clone(), asked_to_wait, self.books.now)).then_some(error);
            }
            PageAnswer::Refused(error) => last_word = Some(error),
            PageAnswer::Cooldown(cooldown) => self.experiment.cooldown = Some(cooldown),
        }
        self.save_pass(&pass)?;
        match last_word.filter(|_| self.experiment.held.is_none()) {
            Some(error) => {
                Err(Reason::IncompleteCoverage.because(format!("cannot search for `{}`: {error}", pass.text)).into())
            }
            None => Ok(()),
        }
    }

    fn sight(&self, pass: &mut Pass, Found { search_rank, repository }: Found) -> Result<()> {
        let (experiment, query, now) = (pass.experiment, pass.query, self.books.now);
        let key = (experiment, query.into(), repository.to_string());
        let sighting = match self.books.data.get(SIGHTINGS, &key)? {
            Some(earlier) => Sighting { times: earlier.times + 1, last_at: now, ..earlier },
            None => Sighting { experiment, query, repository, search_rank, times: 1, first_at: now, last_at: now },
        };
        pass.found += u64::from(sighting.times == 1);
        self.books.data.put(SIGHTINGS, &key, &sighting)
    }

    pub fn save_pass(&self, pass: &Pass) -> Result<()> {
        self.books.data.put(PASSES, &(pass.experiment, pass.query.into()), pass)
    }
}

//! Starting an experiment, and letting a held one go on.

use anyhow::Result;

use super::{Trial, all, named, refuse};
use crate::experiment::{Design, Experiment, Pass, Settings};
use crate::ledger::{Books, Ledger};
use crate::model::{ExperimentId, Moment};
use crate::store::tables::experiments::{EVENTS, EXPERIMENTS, PASSES, SIGHTINGS};
use crate::store::{Reader, Span};

impl Ledger {
    /// One of the same name that was never approved gives way, so that its search can be done again.
    pub async fn start_experiment(
        &self,
        file: String,
        design: Design,
        by: String,
        now: Moment,
    ) -> Result<ExperimentId> {
        let start = move |books: &Books<'_>| {
            let id = ExperimentId(all(books.data)?.first().map_or(1, |newest| newest.id.0 + 1));
            match named(books.data, &design.name)? {
                Some(earlier) if earlier.approval.is_some() => {
                    return Ok(refuse(format!(
                        "`{}` has been approved; give a new experiment another name",
                        design.name
                    )));
                }
                Some(earlier) => books.forget_search(earlier.id)?,
                None => {}
            }
            for (text, query) in design.queries.iter().zip(0..) {
                books.data.put(PASSES, &(id, query.into()), &Pass::new(id, query, text.clone(), design.generation))?;
            }
            let mut trial = Trial { books, experiment: Experiment::new(id, file.clone(), design, books.now) };
            trial.note(Some(by), format!("started from {file}"), None)?;
            books.data.put(EXPERIMENTS, &id, &trial.experiment).map(|()| Ok(id))
        };
        self.change(now, start).await?
    }

    /// Only if its file says what it did at the start, and all its evidence is whole.
    pub async fn resume_experiment(
        &self,
        id: ExperimentId,
        file: String,
        settings: Result<Settings, String>,
        by: String,
        now: Moment,
    ) -> Result<()> {
        let resume = move |trial: &mut Trial<'_>| {
            let moved = Experiment { file, ..trial.experiment.clone() };
            if moved.held.is_none() && moved.file == trial.experiment.file {
                return refuse("it is not held");
            }
            // A completed one claims nothing more, so its file no longer matters.
            if let (None, Err(fault)) = (moved.evidence, moved.authorise(&settings)) {
                return refuse(fault.detail);
            }
            trial.audit()?;
            for mut pass in trial.books.data.all(PASSES, &Span::under(&id))? {
                pass.forgive();
                trial.save_pass(&pass)?;
            }
            trial.experiment = Experiment { held: None, ..moved };
            trial.note(Some(by), format!("resumed from {}", trial.experiment.file), None)
        };
        self.on_experiment(id, now, resume).await
    }
}

impl Books<'_> {
    fn forget_search(&self, id: ExperimentId) -> Result<()> {
        let its = Span::under(&id);
        for sighting in self.data.all(SIGHTINGS, &its)? {
            self.data.remove(SIGHTINGS, &(id, sighting.query.into(), sighting.repository.to_string()))?;
        }
        while self.data.pop_first(PASSES, &its)?.is_some() {}
        while self.data.pop_first(EVENTS, &its)?.is_some() {}
        self.data.remove(EXPERIMENTS, &id)
    }
}

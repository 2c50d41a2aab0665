//! Where an experiment stands: what is happening, what is holding it, and the next command to type.

use anyhow::Result;
use serde::Serialize;

use super::guidance::Guide;
use super::span_of;
use crate::experiment::{Experiment, ImageState, MemberState, Pass, Wave, Waves};
use crate::host::DataDir;
use crate::ledger::experiment::{self, Progress};
use crate::model::{Digest, Moment};
use crate::store::Reader;

#[derive(Serialize)]
pub struct StatusView {
    pub name: String,
    pub registry: String,
    /// The phase, or `held`.
    pub state: String,
    /// Where it is, or will be again once it is resumed.
    pub phase: String,
    /// One sentence.
    pub happening: String,
    pub held: Option<HeldView>,
    /// What it is waiting for, if that is not just its own work.
    pub waiting_for: Option<String>,
    pub next: NextView,
    pub notes: Vec<String>,
    /// Distinct images that were selected, against the most that may ever be.
    pub images: u64,
    pub ceiling: u64,
    pub repositories_on_hold: u64,
    pub waves: Vec<WaveView>,
    pub queries: Vec<QueryProgress>,
    pub hashes: HashesView,
    pub started_at: Moment,
}

#[derive(Serialize)]
pub struct HeldView {
    pub reason: String,
    pub detail: String,
    pub since: Moment,
}

#[derive(Serialize)]
pub struct NextView {
    pub command: String,
    pub why: String,
}

#[derive(Serialize)]
pub struct WaveView {
    pub wave: usize,
    /// Like `2-3`.
    pub ranks: String,
    pub images: u64,
    pub scanning: u64,
    pub finished: u64,
}

#[derive(Default, Serialize)]
pub struct QueryProgress {
    pub query: String,
    /// `searching`, `complete`, `page_limit` or `cut_short`.
    pub search: String,
    pub found: u64,
    pub wanted: u64,
    pub selected: u64,
    pub resolved: u64,
    pub skipped: u64,
    pub images: u64,
    pub finished: u64,
}

#[derive(Serialize)]
pub struct HashesView {
    pub config: Digest,
    pub queries: Digest,
    pub selector: Digest,
    pub cohort: Option<Digest>,
    pub selection: Option<Digest>,
}

impl StatusView {
    /// Newest first.
    pub fn all(data: &impl Reader, data_dir: &DataDir, now: Moment) -> Result<Vec<Self>> {
        experiment::all(data)?.iter().map(|experiment| Self::of(data, data_dir, experiment, now)).collect()
    }

    pub fn named(data: &impl Reader, data_dir: &DataDir, name: &str, now: Moment) -> Result<Option<Self>> {
        experiment::named(data, name)?.map(|experiment| Self::of(data, data_dir, &experiment, now)).transpose()
    }

    pub fn of(data: &impl Reader, data_dir: &DataDir, experiment: &Experiment, now: Moment) -> Result<Self> {
        let (progress, design) = (Progress::read(data, experiment)?, &experiment.design);
        let has_service = experiment::has_service(data_dir);
        let guide = Guide { experiment, progress: &progress, has_service, now };
        let wave = |((wave, ranks), number): ((&Wave, _), usize)| WaveView {
            wave: number,
            ranks: span_of(&ranks),
            images: wave.images,
            scanning: wave.reserved,
            finished: wave.finished,
        };
        Ok(Self {
            name: design.name.clone(),
            registry: design.registry.clone(),
            state: experiment.state(),
            phase: experiment.phase.to_string(),
            happening: guide.happening(),
            held: experiment.held.as_ref().map(|held| HeldView {
                reason: held.fault.reason.to_string(),
                detail: held.fault.detail.clone(),
                since: held.since,
            }),
            waiting_for: guide.waiting_for(),
            next: guide.next(),
            notes: guide.notes(),
            images: experiment.waves.images(),
            ceiling: design.ceiling,
            repositories_on_hold: experiment.approval.filter(|_| experiment.release.is_none()).map_or(0, |it| it.holds),
            waves: experiment.waves.0.iter().zip(Waves::ranks(design.depth)).zip(1..).map(wave).collect(),
            queries: queries(experiment, &progress),
            hashes: HashesView::of(experiment),
            started_at: experiment.started_at,
        })
    }
}

fn queries(experiment: &Experiment, progress: &Progress) -> Vec<QueryProgress> {
    let of_pass = |pass: &Pass| QueryProgress {
        query: pass.text.clone(),
        search: pass.outcome().to_owned(),
        found: pass.found,
        wanted: experiment.design.repositories_per_query.into(),
        ..QueryProgress::default()
    };
    let mut queries: Vec<_> = progress.passes.iter().map(of_pass).collect();
    for member in &progress.members {
        let Some(query) = queries.get_mut(member.seat.query as usize) else { continue };
        query.selected += 1;
        query.resolved += u64::from(member.newest.is_some());
        query.skipped += u64::from(matches!(member.state, MemberState::Skipped(_)));
    }
    for (image, pick) in progress.images.iter().flat_map(|image| image.picks.iter().map(move |pick| (image, pick))) {
        let Some(query) = queries.get_mut(pick.seat.query as usize) else { continue };
        query.images += 1;
        query.finished += u64::from(matches!(image.state, ImageState::Finished(_)));
    }
    queries
}

impl HashesView {
    pub(super) fn of(Experiment { hashes, approval, selection, .. }: &Experiment) -> Self {
        let cohort = approval.map(|approval| approval.cohort);
        Self {
            config: hashes.config,
            queries: hashes.queries,
            selector: hashes.selector,
            cohort,
            selection: *selection,
        }
    }
}

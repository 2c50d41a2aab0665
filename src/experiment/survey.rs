//! What a repository was found to hold. All members that share the repository choose from the one survey.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Pick, Seat};
use crate::model::{Candidate, Digest, Job, JobState, Repository, State};
use crate::policy::selector;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Survey {
    pub repository: Repository,
    pub candidates: Vec<Candidate>,
    /// How many manifests it was allowed to read.
    pub most_candidates: usize,
    /// How many images its tags stand for, read or not.
    pub listed: usize,
    /// Why it, or some of its tags, could not be used.
    pub problem: Option<String>,
    /// An image that was once not eligible stays so.
    pub excluded: BTreeMap<Digest, Conflict>,
}

/// Why an image is not new to this data directory. The experiment leaves such an image as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Conflict {
    Done,
    Quarantined,
    Failed,
    Fenced,
    /// Another experiment scans it or holds it.
    Claimed,
}

impl Survey {
    pub fn new(repository: Repository, most_candidates: usize) -> Self {
        let (candidates, listed, problem, excluded) = Default::default();
        Self { repository, candidates, most_candidates, listed, problem, excluded }
    }

    /// Whether reading up to so many manifests would tell nothing more.
    pub fn covers(&self, most_candidates: usize) -> bool {
        self.most_candidates >= most_candidates.min(self.listed)
    }

    /// What an earlier reading learned still counts.
    pub fn absorb(&mut self, mut earlier: Self) {
        earlier.candidates.retain(|old| self.candidates.iter().all(|new| new.digest != old.digest));
        self.candidates.append(&mut earlier.candidates);
        self.excluded = earlier.excluded;
    }

    /// The image of rank 1, or, for a member that has its `newest`, those of the ranks after it.
    pub fn picks(&self, seat: Seat, newest: Option<&Candidate>, depth: u32) -> Vec<(Pick, &Candidate)> {
        let (ranks, taken) = (if newest.is_some() { 2..=depth } else { 1..=1 }, newest.map(Candidate::graph));
        let selected = selector::select(self.eligible(), *ranks.end() as usize);
        let new = selected.into_iter().filter(|selected| Some(selected.candidate.graph()) != taken);
        new.zip(ranks)
            .map(|(selected, rank)| (Pick { seat, rank, reason: selected.reason }, selected.candidate))
            .collect()
    }

    pub fn eligible(&self) -> impl Iterator<Item = &Candidate> {
        self.candidates.iter().filter(|candidate| !self.excluded.contains_key(&candidate.digest))
    }
}

impl Conflict {
    /// None for a job that has only ever waited.
    pub fn with(job: &Job) -> Option<Self> {
        match &job.state {
            JobState::Decided(decision) if decision.verdict.state == State::Quarantined => Some(Self::Quarantined),
            JobState::Decided(_) => Some(Self::Done),
            JobState::Rejected { .. } | JobState::Cancelled { .. } => Some(Self::Failed),
            _ if job.experiment.is_some() => Some(Self::Claimed),
            _ => (!job.is_untouched()).then_some(Self::Fenced),
        }
    }
}

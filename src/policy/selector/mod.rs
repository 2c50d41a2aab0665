//! Chooses the few versions of an image that cover the most of its past.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::HashSet;

use super::tag_order::Recency;
use crate::model::{Candidate, Digest, SelectionReason};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Selected<'a> {
    /// From 1, without gaps.
    pub rank: u32,
    pub reason: SelectionReason,
    /// How many of its distinct layers no better rank has.
    pub new_layers: usize,
    pub candidate: &'a Candidate,
}

/// Changes whenever the rules do.
pub fn version() -> Digest {
    Digest::of(concat!(include_str!("mod.rs"), include_str!("../tag_order.rs")).as_bytes())
}

/// One image for each layer graph, newest first. An image without layers has no graph.
pub fn distinct<'a>(candidates: impl IntoIterator<Item = &'a Candidate>) -> Vec<&'a Candidate> {
    let mut candidates: Vec<_> = candidates.into_iter().filter(|candidate| !candidate.layers.is_empty()).collect();
    candidates.sort_by_cached_key(|candidate| {
        (Reverse(Recency::of(candidate.time, &candidate.tags)), candidate.digest, candidate.graph())
    });
    let mut graphs = HashSet::new();
    candidates.retain(|candidate| graphs.insert(candidate.graph()));
    candidates
}

/// The newest, the most novel, the oldest, and then always the one that adds the most layers.
///
/// The order of the candidates does not matter, and a greater depth only adds ranks.
pub fn select<'a>(candidates: impl IntoIterator<Item = &'a Candidate>, depth: usize) -> Vec<Selected<'a>> {
    let mut rest: Vec<_> = distinct(candidates).into_iter().map(Contender::new).collect();
    let mut selected = Vec::new();
    for rank in (1..).take(depth.min(rest.len())) {
        let (index, reason) = match rank {
            1 => (0, SelectionReason::Newest),
            3 => (oldest(&rest), SelectionReason::Oldest),
            _ => (most_novel(&rest), SelectionReason::MostNovel),
        };
        let Contender { candidate, new_layers, .. } = rest.remove(index);
        rest.iter_mut().for_each(|contender| contender.compare_with(candidate));
        selected.push(Selected { rank, reason, new_layers: new_layers.len(), candidate });
    }
    selected
}

/// A candidate, measured against all that are selected so far.
struct Contender<'a> {
    candidate: &'a Candidate,
    new_layers: HashSet<Digest>,
    /// To the nearest in time.
    distance: u64,
}

impl<'a> Contender<'a> {
    fn new(candidate: &'a Candidate) -> Self {
        Self { candidate, new_layers: candidate.layers.iter().map(|layer| layer.digest).collect(), distance: u64::MAX }
    }

    fn compare_with(&mut self, selected: &Candidate) {
        for layer in &selected.layers {
            self.new_layers.remove(&layer.digest);
        }
        self.distance = self.distance.min(self.candidate.time.0.abs_diff(selected.time.0));
    }
}

// The contenders stand by recency, digest and graph, so the first of equals wins those tie-breaks.

fn most_novel(rest: &[Contender<'_>]) -> usize {
    (0..rest.len()).min_by_key(|index| Reverse((rest[*index].new_layers.len(), rest[*index].distance))).unwrap_or(0)
}

fn oldest(rest: &[Contender<'_>]) -> usize {
    (0..rest.len())
        .min_by_key(|index| Recency::of(rest[*index].candidate.time, &rest[*index].candidate.tags))
        .unwrap_or(0)
}

//! A member is one query's claim to one repository. It ends with an image, or with the evidence of why it has none.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{Conflict, Found};
use crate::model::{Digest, Moment, Repository};

/// Sorts round robin: every query's first repository, then every query's second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Seat {
    pub slot: u32,
    pub query: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub seat: Seat,
    pub found: Found,
    pub state: MemberState,
    /// Requests that failed, for its present repository and stage.
    pub attempts: u32,
    pub last_error: Option<String>,
    /// The repositories that gave it no image, oldest first.
    pub skips: Vec<Skip>,
    /// The key of its image of rank 1.
    pub newest: Option<Digest>,
    /// Its repository's distinct layer graphs among the manifests that were read, then its images by the tags alone.
    pub versions: (usize, usize),
    /// It gives its query's images of rank 2 and up.
    pub is_deep: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MemberState {
    Pending {
        due: Moment,
    },
    Resolving,
    /// Its repository has no eligible image, and it waits for a spare.
    Vacant,
    Resolved,
    Skipped(Shortage),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shortage {
    NoEligiblePhysicalTarget,
    RemoteUnavailableAfterAttemptLimit,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skip {
    pub found: Found,
    pub shortage: Shortage,
    /// Its images that were not eligible.
    pub excluded: BTreeMap<Digest, Conflict>,
    pub error: Option<String>,
}

impl Member {
    pub fn new(seat: Seat, found: Found) -> Self {
        let (attempts, last_error, skips, newest, versions, is_deep) = Default::default();
        let state = MemberState::Pending { due: Moment(0) };
        Self { seat, found, state, attempts, last_error, skips, newest, versions, is_deep }
    }

    /// Its present one, and all that it had before.
    pub fn repositories(&self) -> impl Iterator<Item = &Repository> {
        self.skips.iter().map(|skip| &skip.found).chain([&self.found]).map(|found| &found.repository)
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.state, MemberState::Resolved | MemberState::Skipped(_))
    }

    pub fn start_over(&mut self) {
        (self.state, self.attempts, self.last_error) = (MemberState::Pending { due: Moment(0) }, 0, None);
    }

    /// Notes why its repository gave no image.
    pub fn pass_over(&mut self, shortage: Shortage, excluded: BTreeMap<Digest, Conflict>) {
        self.skips.push(Skip { found: self.found.clone(), shortage, excluded, error: self.last_error.clone() });
        self.state = match shortage {
            Shortage::NoEligiblePhysicalTarget => MemberState::Vacant,
            Shortage::RemoteUnavailableAfterAttemptLimit => MemberState::Skipped(shortage),
        };
    }

    pub fn replace_with(&mut self, spare: Option<Found>) {
        match spare {
            Some(spare) => {
                self.found = spare;
                self.start_over();
            }
            None => self.state = MemberState::Skipped(Shortage::NoEligiblePhysicalTarget),
        }
    }

    /// Whether a review may refund or replace it.
    pub fn has_failed_attempts(&self) -> bool {
        match self.state {
            MemberState::Pending { .. } => self.attempts > 0,
            state => state == MemberState::Skipped(Shortage::RemoteUnavailableAfterAttemptLimit),
        }
    }
}

/// For each query that has an image and no deep probe yet, its member with the most versions.
pub fn deep_probes(members: &[Member]) -> Vec<Seat> {
    let probed: HashSet<_> = members.iter().filter(|member| member.is_deep).map(|member| member.seat.query).collect();
    let mut able: Vec<_> =
        members.iter().filter(|it| it.newest.is_some() && !probed.contains(&it.seat.query)).collect();
    able.sort_by_key(|member| (member.seat.query, Reverse(member.versions), member.found.search_rank));
    able.dedup_by_key(|member| member.seat.query);
    able.into_iter().map(|member| member.seat).collect()
}

/// It leaves out attempts and the wording of errors, so that two runs which chose alike have the same.
pub fn selection_hash(members: &[Member]) -> Digest {
    let chosen = members.iter().map(|member| {
        let skips: Vec<_> = member.skips.iter().map(|skip| (&skip.found, skip.shortage, &skip.excluded)).collect();
        (member.seat, &member.found, skips, member.newest, member.is_deep)
    });
    Digest::of_value(&chosen.collect::<Vec<_>>())
}

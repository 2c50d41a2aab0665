//! The plan: the same number of repositories for every query, and a hold on all the others that were found.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Approval, Experiment, Hashes, Manifest, Member, Pass, Seat, Sighting};
use crate::model::{Digest, Repository};

pub const MOST_HOLDS: usize = 250_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Found {
    pub search_rank: u64,
    pub repository: Repository,
}

/// One query's share. If it found too few it gets fewer, and nothing is put in their place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueryPlan {
    pub query: u32,
    pub search: String,
    pub found: u64,
    pub wanted: u32,
    pub selected: Vec<Found>,
    /// Its other unseen repositories, in the order in which they replace a member that has no image.
    pub spares: Vec<Found>,
}

pub struct Plan {
    pub experiment: Experiment,
    pub queries: Vec<QueryPlan>,
    pub cohort: Digest,
    /// Sorted.
    pub holds: Vec<String>,
}

impl QueryPlan {
    pub fn new(pass: &Pass, wanted: u32, unseen: impl Iterator<Item = Sighting>) -> Self {
        let mut selected: Vec<_> =
            unseen.map(|Sighting { search_rank, repository, .. }| Found { search_rank, repository }).collect();
        selected.sort_by(|a, b| (a.search_rank, &a.repository).cmp(&(b.search_rank, &b.repository)));
        let spares = selected.split_off(selected.len().min(wanted as usize));
        Self { query: pass.query, search: pass.outcome().to_owned(), found: pass.found, wanted, selected, spares }
    }

    pub fn members(&self) -> impl Iterator<Item = Member> {
        let seated = |(found, slot): (&Found, u32)| Member::new(Seat { slot, query: self.query }, found.clone());
        self.selected.iter().zip(0..).map(seated)
    }

    /// The spares that none of the query's members has ever had.
    pub fn unused_spares<'a>(&self, members: impl Iterator<Item = &'a Member>) -> impl Iterator<Item = &Found> {
        let own = members.filter(|member| member.seat.query == self.query);
        let used: HashSet<_> = own.flat_map(Member::repositories).cloned().collect();
        self.spares.iter().filter(move |spare| !used.contains(&spare.repository))
    }
}

pub fn cohort_hash(hashes: &Hashes, queries: &[QueryPlan]) -> Digest {
    Digest::of_value(&(hashes, queries))
}

impl Plan {
    pub fn new(experiment: Experiment, queries: Vec<QueryPlan>) -> Self {
        let seated: HashSet<_> = queries.iter().flat_map(|query| &query.selected).map(|it| &it.repository).collect();
        let spares = queries.iter().flat_map(|query| &query.spares).map(|spare| &spare.repository);
        let mut holds: Vec<_> = spares.filter(|spare| !seated.contains(spare)).map(ToString::to_string).collect();
        holds.sort_unstable();
        holds.dedup();
        Self { cohort: cohort_hash(&experiment.hashes, &queries), experiment, holds, queries }
    }

    pub fn repositories(&self) -> usize {
        self.queries.iter().flat_map(|query| &query.selected).map(|it| &it.repository).collect::<HashSet<_>>().len()
    }

    pub fn deep_probes(&self) -> usize {
        self.queries.iter().filter(|query| !query.selected.is_empty()).count()
    }

    pub fn most_images(&self) -> u64 {
        self.repositories() as u64 + self.deep_probes() as u64 * u64::from(self.experiment.design.depth - 1)
    }

    /// If no member needs replacing. A scan uses the manifest that was read to select its image.
    pub fn most_pulls(&self) -> u64 {
        let design = &self.experiment.design;
        let for_depth = if design.breadth_candidates < design.candidates { design.candidates } else { 0 };
        self.repositories() as u64 * u64::from(design.breadth_candidates)
            + self.deep_probes() as u64 * u64::from(for_depth)
    }

    pub fn manifest(&self) -> Manifest {
        #[derive(Serialize)]
        struct Whole<'a> {
            action: &'static str,
            design: &'a super::Design,
            hashes: Hashes,
            cohort: Digest,
            queries: Vec<Share<'a>>,
            holds: &'a [String],
        }
        #[derive(Serialize)]
        struct Share<'a> {
            query: &'a str,
            search: &'a str,
            found: u64,
            wanted: u32,
            selected: Vec<String>,
            spares: usize,
        }
        let Experiment { design, hashes, .. } = &self.experiment;
        let shares = self.queries.iter().zip(&design.queries).map(|(plan, query)| Share {
            query,
            search: &plan.search,
            found: plan.found,
            wanted: plan.wanted,
            selected: plan.selected.iter().map(|found| found.repository.to_string()).collect(),
            spares: plan.spares.len(),
        });
        let (cohort, queries) = (self.cohort, shares.collect());
        Manifest::of(&Whole { action: "approve", design, hashes: *hashes, cohort, queries, holds: &self.holds })
    }

    pub fn approval(&self) -> Approval {
        Approval {
            manifest: self.manifest().sha256,
            cohort: self.cohort,
            holds: self.holds.len() as u64,
            holds_hash: Digest::of_value(&self.holds),
        }
    }
}

//! The selected images, and the three waves that they are scanned in.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::Seat;
use crate::model::{Candidate, Digest, JobId, Moment, Repository, SelectionReason};

/// One image of one repository. It is scanned once, however many queries chose it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    pub repository: Repository,
    pub candidate: Candidate,
    /// Never empty, and the earliest turn first.
    pub picks: Vec<Pick>,
    pub state: ImageState,
    /// Its reservations that were refunded without a review.
    pub refunds: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pick {
    pub seat: Seat,
    pub rank: u32,
    pub reason: SelectionReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ImageState {
    Pending {
        due: Moment,
    },
    Reserved(JobId),
    /// This job's scan is the one that counts.
    Finished(JobId),
}

/// Sorts rank by rank, and round robin within a rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn {
    pub rank: u32,
    pub seat: Seat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wave {
    pub images: u64,
    pub reserved: u64,
    pub finished: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waves(pub [Wave; 3]);

impl Pick {
    fn turn(&self) -> Turn {
        // A query has one deep probe, so which slot that sits in gives no query a head start.
        Turn { rank: self.rank, seat: if self.rank == 1 { self.seat } else { Seat { slot: 0, ..self.seat } } }
    }
}

impl Image {
    pub fn new(repository: Repository, candidate: Candidate, pick: Pick) -> Self {
        Self { repository, candidate, picks: vec![pick], state: ImageState::Pending { due: Moment(0) }, refunds: 0 }
    }

    pub fn key_of(repository: &Repository, digest: Digest) -> Digest {
        Digest::of_value(&(repository, digest))
    }

    pub fn key(&self) -> Digest {
        Self::key_of(&self.repository, self.candidate.digest)
    }

    pub fn also_picked(mut self, pick: Pick) -> Self {
        self.picks.push(pick);
        self.picks.sort_by_key(Pick::turn);
        self
    }

    pub fn turn(&self) -> Turn {
        self.picks[0].turn()
    }

    /// The lowest that any query gave it.
    pub fn rank(&self) -> u32 {
        self.picks[0].rank
    }

    /// From 0.
    pub fn wave(&self) -> usize {
        Waves::ranks(u32::MAX).iter().position(|ranks| ranks.contains(&self.rank())).unwrap_or(0)
    }
}

impl Waves {
    /// Up to this rank a version is shallow, and beyond it deep.
    pub const LAST_SHALLOW_RANK: u32 = 3;

    pub fn ranks(depth: u32) -> [RangeInclusive<u32>; 3] {
        [1..=1, 2..=Self::LAST_SHALLOW_RANK, Self::LAST_SHALLOW_RANK + 1..=depth]
    }

    /// The barrier: only the first wave with an unfinished image may be reserved from.
    pub fn open(&self) -> Option<usize> {
        self.0.iter().position(|wave| wave.finished < wave.images)
    }

    pub fn images(&self) -> u64 {
        self.0.iter().map(|wave| wave.images).sum()
    }

    pub fn finished(&self) -> u64 {
        self.0.iter().map(|wave| wave.finished).sum()
    }

    pub fn have_pending_images(&self) -> bool {
        self.0.iter().any(|wave| wave.reserved + wave.finished < wave.images)
    }

    /// Counts the image in, or with -1 out.
    pub fn count(&mut self, image: &Image, change: i64) {
        let wave = &mut self.0[image.wave()];
        let add = |count: &mut u64| *count = count.saturating_add_signed(change);
        add(&mut wave.images);
        match image.state {
            ImageState::Pending { .. } => {}
            ImageState::Reserved(_) => add(&mut wave.reserved),
            ImageState::Finished(_) => add(&mut wave.finished),
        }
    }
}

//! The experiments' tables. Retention removes nothing from them.

use crate::experiment::{
    Event, Experiment, Hold, Image, Member, Pass, QueryPlan, Scan, Sealed, Seat, Sighting, Survey, Turn,
};
use crate::model::{Digest, ExperimentId, JobId, Moment};
use crate::store::{Key, Table};

pub type SealedTable<K, V> = Table<(ExperimentId, K), Sealed<V>>;

pub const EXPERIMENTS: Table<ExperimentId, Experiment> = Table::new("experiments");
/// By their number.
pub const EVENTS: Table<(ExperimentId, u64), Event> = Table::new("experiment_events");

/// By query.
pub const PASSES: Table<(ExperimentId, u64), Pass> = Table::new("experiment_passes");
/// By query and repository.
pub const SIGHTINGS: Table<(ExperimentId, u64, String), Sighting> = Table::new("experiment_sightings");

/// By query.
pub const QUERY_PLANS: SealedTable<u64, QueryPlan> = Table::new("experiment_query_plans");
pub const MEMBERS: SealedTable<Seat, Member> = Table::new("experiment_members");
/// By repository.
pub const SURVEYS: SealedTable<String, Survey> = Table::new("experiment_surveys");
pub const IMAGES: SealedTable<Digest, Image> = Table::new("experiment_images");
pub const SCANS: SealedTable<JobId, Scan> = Table::new("experiment_scans");

/// Pending members, by when they are due.
pub const MEMBER_QUEUE: Table<(ExperimentId, Moment, Seat), Seat> = Table::new("experiment_member_queue");
/// The keys of pending images, by wave and by when they are due.
pub const IMAGE_QUEUE: Table<((ExperimentId, u64), Moment, Turn), Digest> = Table::new("experiment_image_queue");

/// By repository. A hold that was released stays, and says by what.
pub const HOLDS: Table<(String, ExperimentId), Hold> = Table::new("experiment_holds");
/// Queued jobs that a hold keeps out of the ready ones.
pub const HELD_JOBS: Table<JobId, JobId> = Table::new("held_jobs");

impl Key for ExperimentId {
    fn write(&self, bytes: &mut Vec<u8>) {
        self.0.write(bytes);
    }
}

impl Key for Seat {
    fn write(&self, bytes: &mut Vec<u8>) {
        (u64::from(self.slot), u64::from(self.query)).write(bytes);
    }
}

impl Key for Turn {
    fn write(&self, bytes: &mut Vec<u8>) {
        (u64::from(self.rank), self.seat).write(bytes);
    }
}

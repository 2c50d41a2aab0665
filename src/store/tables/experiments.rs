//! The experiments' tables. Retention removes nothing from them.

use crate::experiment::{
    Event, Experiment, Hold, Image, Member, Pass, QueryPlan, Scan, Sealed, Seat, Sighting, Survey, Turn,
};
use crate::model::{Digest, ExperimentId, JobId, Moment};
use crate::store::Key;
use crate::store::table::{Table, tables};

pub type SealedTable<K, V> = Table<(ExperimentId, K), Sealed<V>>;

tables! {
    EXPERIMENTS: Table<ExperimentId, Experiment> = "experiments";
    /// By their number.
    EVENTS: Table<(ExperimentId, u64), Event> = "experiment_events";

    /// By query.
    PASSES: Table<(ExperimentId, u64), Pass> = "experiment_passes";
    /// By query and repository.
    SIGHTINGS: Table<(ExperimentId, u64, String), Sighting> = "experiment_sightings";

    /// By query.
    QUERY_PLANS: SealedTable<u64, QueryPlan> = "experiment_query_plans";
    MEMBERS: SealedTable<Seat, Member> = "experiment_members";
    /// By repository.
    SURVEYS: SealedTable<String, Survey> = "experiment_surveys";
    IMAGES: SealedTable<Digest, Image> = "experiment_images";
    SCANS: SealedTable<JobId, Scan> = "experiment_scans";

    /// Pending members, by when they are due.
    MEMBER_QUEUE: Table<(ExperimentId, Moment, Seat), Seat> = "experiment_member_queue";
    /// The keys of pending images, by wave and by when they are due.
    IMAGE_QUEUE: Table<((ExperimentId, u64), Moment, Turn), Digest> = "experiment_image_queue";

    /// By repository. A hold that was released stays, and says by what.
    HOLDS: Table<(String, ExperimentId), Hold> = "experiment_holds";
    /// Queued jobs that a hold keeps out of the ready ones.
    HELD_JOBS: Table<JobId, JobId> = "held_jobs";
}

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

//! Evidence is stored with a hash that ties it to the approved cohort and the frozen selection.
//!
//! So a claim checks both hashes by reading only the rows that it uses.

use serde::{Deserialize, Serialize};

use super::Experiment;
use crate::model::{Digest, ExperimentId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sealed<T> {
    pub experiment: ExperimentId,
    pub value: T,
    pub seal: Digest,
}

impl<T: Serialize> Sealed<T> {
    pub fn new(experiment: &Experiment, value: T) -> Self {
        Self { experiment: experiment.id, seal: seal_of(experiment, &value), value }
    }

    /// None if the row, or any hash of the experiment, has changed since it was sealed.
    pub fn open(self, experiment: &Experiment) -> Option<T> {
        (self.seal == seal_of(experiment, &self.value)).then_some(self.value)
    }
}

fn seal_of(experiment: &Experiment, value: &impl Serialize) -> Digest {
    Digest::of_value(&(experiment.id, experiment.hashes, experiment.approval, experiment.selection, value))
}

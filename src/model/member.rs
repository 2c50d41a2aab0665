use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::OwnerId;

impl OwnerId {
    /// Holds the leases of all jobs that are out with a fleet. It lives for as long as some process deals with them.
    pub const FLEET: Self = Self(0);
}

/// A fleet's live worker, as the home box sees it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    /// How many jobs it would take at once.
    pub places: usize,
    pub running: usize,
    /// The names of the terms in the home box's outfit that it does not share.
    pub differs_in: BTreeSet<String>,
}

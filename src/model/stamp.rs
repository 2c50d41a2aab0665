use serde::{Deserialize, Serialize};

/// Marks one delivery to the mirror. Both sides keep it, and so can tell whether they share a history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    /// The data file's random id.
    pub origin: i64,
    /// Counts its deliveries.
    pub number: i64,
    /// Random, since a copy of the file has the same id and counts on from the same number.
    pub nonce: i64,
}

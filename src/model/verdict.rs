use serde::{Deserialize, Serialize};

use super::{Code, Digest, JobId, Moment, Order};

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Allowed,
    Warned,
    Quarantined,
    Denied,
}

impl State {
    pub const ALL: [Self; 4] = [Self::Allowed, Self::Warned, Self::Quarantined, Self::Denied];
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub state: State,
    /// The causes of the state come first, then the lesser ones.
    pub reasons: Vec<Code>,
}

impl Verdict {
    /// Quarantines it for this reason, unless it is denied anyway.
    pub fn hold_for(&mut self, code: Code) {
        self.worsen_to(State::Quarantined, code);
    }

    pub fn worsen_to(&mut self, state: State, code: Code) {
        self.reasons.retain(|reason| *reason != code);
        self.reasons.insert(if self.state > state { self.reasons.len() } else { 0 }, code);
        self.state = self.state.max(state);
    }
}

/// An artifact's verdict became another, or it got its first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub number: u64,
    pub at: Moment,
    pub job: JobId,
    pub order: Order,
    pub digest: Option<Digest>,
    pub previous: Option<Verdict>,
    pub verdict: Verdict,
}

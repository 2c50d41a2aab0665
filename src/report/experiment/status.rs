//! Where an experiment stands: what is happening, what is holding it, and the next command to type.

use serde::Serialize;

use crate::model::{Digest, Moment};

#[derive(Serialize)]
pub struct StatusView {
    pub name: String,
    pub registry: String,
    /// The phase, or `held`.
    pub state: String,
    /// Where it is, or will be again once it is resumed.
    pub phase: String,
    /// One sentence.
    pub happening: String,
    pub held: Option<HeldView>,
    /// What it is waiting for, if that is not just its own work.
    pub waiting_for: Option<String>,
    pub next: NextView,
    pub notes: Vec<String>,
    /// Distinct images that were selected, against the most that may ever be.
    pub images: u64,
    pub ceiling: u64,
    pub repositories_on_hold: u64,
    pub waves: Vec<WaveView>,
    pub queries: Vec<QueryProgress>,
    pub hashes: HashesView,
    pub started_at: Moment,
}

#[derive(Serialize)]
pub struct HeldView {
    pub reason: String,
    pub detail: String,
    pub since: Moment,
}

#[derive(Serialize)]
pub struct NextView {
    pub command: String,
    pub why: String,
}

#[derive(Serialize)]
pub struct WaveView {
    pub wave: usize,
    /// Like `2-3`.
    pub ranks: String,
    pub images: u64,
    pub scanning: u64,
    pub finished: u64,
}

#[derive(Default, Serialize)]
pub struct QueryProgress {
    pub query: String,
    /// `searching`, `complete`, `page_limit` or `cut_short`.
    pub search: String,
    pub found: u64,
    pub wanted: u64,
    pub selected: u64,
    pub resolved: u64,
    pub skipped: u64,
    pub images: u64,
    pub finished: u64,
}

#[derive(Serialize)]
pub struct HashesView {
    pub config: Digest,
    pub queries: Digest,
    pub selector: Digest,
    pub cohort: Option<Digest>,
    pub selection: Option<Digest>,
}

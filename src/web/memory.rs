//! What a service keeps between requests, so that it answers quickly.

use std::sync::{Arc, Mutex};

use serde::Serialize;
use tokio::sync::Semaphore;

use super::Answer;
use crate::model::Digest;
use crate::report::Report;
use crate::report::experiment::ReportView;
use crate::report::lists::Directory;
use crate::report::timeline::Timeline;
use crate::store::tables::{COUNTERS, Counter};
use crate::store::{Reader, Snapshot};

/// More at once would only take memory, and threads that the worker needs too.
const MOST_READERS: usize = 4;
/// Of each kind. A few tabs that refresh themselves should not push each other's out.
const VIEWS_KEPT: usize = 4;

pub struct Memory {
    pub(super) readers: Arc<Semaphore>,
    pub(super) directory: Directory,
    /// Turning the pages of a huge report does not assemble it again.
    pub(super) report: Latest<Report>,
    pub(super) timeline: Latest<Timeline>,
    pub(super) experiment: Latest<ReportView>,
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            readers: Semaphore::new(MOST_READERS).into(),
            directory: Directory::default(),
            report: Latest::new(),
            timeline: Latest::new(),
            experiment: Latest::new(),
        }
    }
}

/// The views that were last asked for, the latest first.
pub(super) struct Latest<T>(Mutex<Vec<(Digest, Arc<T>)>>);

impl<T> Latest<T> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    /// `basis` is all that the view follows from, besides the waivers.
    pub fn get(&self, data: &Snapshot, basis: &impl Serialize, make: impl FnOnce() -> Answer<T>) -> Answer<Arc<T>> {
        let key = Digest::of_value(&(basis, data.get(COUNTERS, &Counter::WaiverEvents)?));
        let known = self.0.lock().unwrap().iter().find(|(kept, _)| *kept == key).map(|(_, view)| view.clone());
        let view = known.map_or_else(|| make().map(Arc::new), Ok)?;
        let mut views = self.0.lock().unwrap();
        views.retain(|(kept, _)| *kept != key);
        views.insert(0, (key, view.clone()));
        views.truncate(VIEWS_KEPT);
        Ok(view)
    }
}

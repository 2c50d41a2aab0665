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

/// More at once would only take memory, and threads that the worker needs too.
const MOST_READERS: usize = 4;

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
            report: Latest(None.into()),
            timeline: Latest(None.into()),
            experiment: Latest(None.into()),
        }
    }
}

/// The view that was last asked for.
pub(super) struct Latest<T>(Mutex<Option<(Digest, Arc<T>)>>);

impl<T> Latest<T> {
    /// `basis` is all that the view follows from.
    pub fn get(&self, basis: &impl Serialize, make: impl FnOnce() -> Answer<T>) -> Answer<Arc<T>> {
        let key = Digest::of_value(basis);
        let kept = self.0.lock().unwrap().clone().filter(|(kept, _)| *kept == key);
        let view = kept.map_or_else(|| make().map(Arc::new), |(_, view)| Ok(view))?;
        *self.0.lock().unwrap() = Some((key, view.clone()));
        Ok(view)
    }
}

//! Counts the jobs that have read their bytes and only wait for services.
//!
//! Others take their places. Otherwise a slow service would fill them all, and leave the sandboxes with nothing to do.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::sync::Notify;

/// Each still holds its lease and some memory.
const MOST_ASIDE: usize = 1000;

#[derive(Default)]
pub struct Aside {
    jobs: AtomicUsize,
    grown: Notify,
}

pub struct SteppedAside<'a>(&'a Aside);

impl Aside {
    pub fn step(&self) -> SteppedAside<'_> {
        self.jobs.fetch_add(1, Relaxed);
        self.grown.notify_one();
        SteppedAside(self)
    }

    pub fn places_freed(&self) -> usize {
        self.jobs.load(Relaxed).min(MOST_ASIDE)
    }

    pub async fn grown(&self) {
        self.grown.notified().await;
    }
}

impl Drop for SteppedAside<'_> {
    fn drop(&mut self) {
        self.0.jobs.fetch_sub(1, Relaxed);
    }
}

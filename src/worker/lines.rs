//! Carries lanes and registry turns on from the queue to a pool.
//!
//! Many more jobs are in flight than there are sandboxes. In one line, an urgent job would wait for all of them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::model::{Lane, Order};

/// One line for each registry in each lane. Only those at the front of their own line ask the pool.
pub struct Lines {
    front: usize,
    lines: Mutex<HashMap<(Lane, String), Weak<Semaphore>>>,
}

impl Lines {
    /// With a front as wide as the pool, one line alone can fill it.
    pub fn new(front: usize) -> Self {
        Self { front, lines: Mutex::default() }
    }

    pub async fn reach_the_front(&self, order: &Order) -> OwnedSemaphorePermit {
        self.line_of(order).acquire_owned().await.expect("the semaphore is never closed")
    }

    fn line_of(&self, order: &Order) -> Arc<Semaphore> {
        let mut lines = self.lines.lock().unwrap();
        lines.retain(|_, line| line.strong_count() > 0);
        let known = lines.entry((order.lane, order.registry.clone())).or_default();
        let line = known.upgrade().unwrap_or_else(|| Arc::new(Semaphore::new(self.front)));
        *known = Arc::downgrade(&line);
        line
    }
}

//! Answers that every job needs and that are slow to get, shared between the jobs for a while.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::model::ScanError;

const KEPT_FOR: Duration = Duration::from_secs(300);

type Slot<V> = tokio::sync::Mutex<Option<(Instant, Result<V, ScanError>)>>;

pub struct Recent<K, V>(Mutex<HashMap<K, Arc<Slot<V>>>>);

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Clone> Recent<K, V> {
    /// An error is shared only with those who were waiting for it.
    pub async fn get(&self, key: K, find: impl Future<Output = Result<V, ScanError>>) -> Result<V, ScanError> {
        let (asked_at, slot) = (Instant::now(), self.0.lock().unwrap().entry(key).or_default().clone());
        let mut slot = slot.lock().await;
        match &*slot {
            Some((at, answer)) if *at > asked_at || (answer.is_ok() && at.elapsed() < KEPT_FOR) => answer.clone(),
            _ => {
                let answer = find.await;
                *slot = Some((Instant::now(), answer.clone()));
                answer
            }
        }
    }
}

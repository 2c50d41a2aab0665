//! Answers that many jobs need and that are slow to get, shared for as long as jobs keep asking.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::sync::OnceCell;

use crate::model::ScanError;

const KEPT_AFTER_USE: Duration = Duration::from_secs(2);

type Answer<V> = OnceCell<Result<V, ScanError>>;

/// The key must change when the answer may have.
pub struct Recent<K, V>(Mutex<BTreeMap<K, Weak<Answer<V>>>>);

impl<K: Ord, V: Clone + Send + Sync + 'static> Recent<K, V> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// An error is shared only with those who were waiting for it.
    pub async fn get(&self, key: K, find: impl Future<Output = Result<V, ScanError>>) -> Result<V, ScanError> {
        let answer = self.answer_for(key);
        let value = answer.get_or_init(|| find).await.clone()?;
        tokio::spawn(async move {
            tokio::time::sleep(KEPT_AFTER_USE).await;
            drop(answer);
        });
        Ok(value)
    }

    fn answer_for(&self, key: K) -> Arc<Answer<V>> {
        let mut answers = self.0.lock().unwrap();
        answers.retain(|_, answer| answer.strong_count() > 0);
        let known = answers.entry(key).or_default();
        let answer = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&answer);
        answer
    }
}

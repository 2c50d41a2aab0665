//! The results that a worker can see: those in its cache, the home box's, and those on their way there.

use std::time::Duration;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

use super::cache::Cache;
use crate::ledger::{offered_under, reusable_key};
use crate::model::{Moment, ResultId, ReuseKey, Run, ScanResult, Source, codec};
use crate::postgres::fleet::{Entry, Seat, SharedRow};
use crate::queue::Record;
use crate::store::tables::{RESULTS, REUSABLE};
use crate::store::{Key, Table};

pub struct SharedResults<'a> {
    pub seat: &'a Seat,
    pub cache: &'a Cache,
    pub reuse_ttl: Duration,
}

impl SharedResults<'_> {
    pub fn is_fresh(&self, run: &Run) -> bool {
        run.is_fresh(Moment::now(), self.reuse_ttl)
    }

    /// The key holds the fingerprint, so a worker never finds the runs of one with another.
    pub async fn runs(&self, keys: &[ReuseKey]) -> Result<Vec<Option<Run>>> {
        let cached = Vec::from_iter(keys.iter().map(|key| self.cache.run(key).filter(|run| self.is_fresh(run))));
        let missing =
            keys.iter().zip(&cached).filter(|(_, run)| run.is_none()).filter_map(|(key, _)| reusable_key(key));
        let mut fetched = self.fetch(REUSABLE, missing.collect()).await?;
        fetched.sort_by_key(|run| run.id);
        let latest = |key: &ReuseKey| fetched.iter().rfind(|run| run.key == *key).cloned();
        let runs = keys.iter().zip(cached).map(|(key, cached)| cached.or_else(|| latest(key))).collect();
        if !fetched.is_empty() {
            self.cache.keep_runs(fetched).await;
        }
        Ok(runs)
    }

    pub async fn results(&self, ids: &[ResultId]) -> Result<Vec<ScanResult>> {
        let cached = Vec::from_iter(ids.iter().map(|id| self.cache.result(*id)));
        let missing = ids.iter().zip(&cached).filter(|(_, result)| result.is_none()).map(|(id, _)| *id);
        let fetched = self.fetch(RESULTS, missing.collect()).await?;
        let find = |id: &ResultId| fetched.iter().find(|result| result.run.id == *id).cloned();
        let results = ids.iter().zip(cached).map(|(id, cached)| cached.or_else(|| find(id))).collect::<Option<_>>();
        if !fetched.is_empty() {
            self.cache.keep_results(fetched).await;
        }
        results.context("one of the job's results has not reached the mirror yet")
    }

    /// What cannot be read is not there.
    async fn fetch<K: Key, V: DeserializeOwned>(&self, table: Table<K, V>, keys: Vec<K>) -> Result<Vec<V>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let values = self.seat.read_shared(table.name, &Vec::from_iter(keys.iter().map(Key::bytes))).await?;
        Ok(values.iter().filter_map(|value| codec::decode(value).ok()).collect())
    }
}

/// Others can see its results at once, and under the keys that the home box will store them under.
pub fn entry_for(record: &Record) -> Entry<'_> {
    let mut shared = Vec::new();
    for result in &record.results {
        shared.push(SharedRow { table: RESULTS.name, key: result.run.id.bytes(), value: codec::encode(result) });
        if let Some(key) = offered_under(result) {
            shared.push(SharedRow { table: REUSABLE.name, key: key.bytes(), value: codec::encode(&result.run) });
        }
    }
    let reused = record.rows.iter().filter(|row| row.source == Source::Reused).filter_map(|row| row.result);
    Entry { record, shared, reused: reused.map(|id| id.bytes()).collect() }
}

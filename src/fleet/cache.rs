//! A worker's own copy of the results that it has made or fetched. Losing it loses nothing, so no fault in it matters.

use anyhow::Result;

use crate::host::DataDir;
use crate::ledger::{offered_under, reusable_key};
use crate::model::{Digest, ResultId, ReuseKey, Run, ScanResult};
use crate::store::{Reader, Span, Store, Table, Transaction};

const RUNS: Table<(Digest, Digest), Run> = Table::new("cached_runs");
const RESULTS: Table<ResultId, ScanResult> = Table::new("cached_results");
const MOST_RUNS: u64 = 200_000;
/// Only the job that a result answers reads it again.
const MOST_RESULTS: u64 = 2000;

pub struct Cache(Store);

impl Cache {
    /// It has a folder of its own, so a worker may share a data directory with the home box.
    pub fn open(data_dir: &DataDir) -> Result<Self> {
        let folder = DataDir::at(data_dir.path().join("worker-cache"));
        let start_over = |_| {
            let _ = std::fs::remove_file(folder.database());
            Store::open(&folder)
        };
        Store::open(&folder).or_else(start_over).map(Self)
    }

    pub fn run(&self, key: &ReuseKey) -> Option<Run> {
        self.0.read().ok()?.get(RUNS, &reusable_key(key)?).ok()?
    }

    pub fn result(&self, id: ResultId) -> Option<ScanResult> {
        self.0.read().ok()?.get(RESULTS, &id).ok()?
    }

    pub async fn keep_runs(&self, runs: Vec<Run>) {
        self.change(move |data| runs.iter().try_for_each(|run| put_run(data, run))).await;
    }

    pub async fn keep_results(&self, results: Vec<ScanResult>) {
        let keep = |data: &Transaction| {
            for result in results {
                offered_under(&result).map_or(Ok(()), |_| put_run(data, &result.run))?;
                if data.count(RESULTS)? >= MOST_RESULTS {
                    data.pop_first(RESULTS, &Span::all())?;
                }
                data.put(RESULTS, &result.run.id, &result)?;
            }
            Ok(())
        };
        self.change(keep).await;
    }

    pub async fn forget_runs(&self, keys: Vec<ReuseKey>) {
        self.change(move |data| keys.iter().filter_map(reusable_key).try_for_each(|key| data.remove(RUNS, &key))).await;
    }

    async fn change(&self, change: impl FnOnce(&Transaction) -> Result<()> + Send + 'static) {
        if let Err(error) = self.0.write(change).await {
            tracing::warn!("the worker's cache is not kept up: {error:#}");
        }
    }
}

/// Keys are hashes, so the one after the new one is as good as a random one to make room.
fn put_run(data: &Transaction, run: &Run) -> Result<()> {
    let Some(key) = reusable_key(&run.key) else { return Ok(()) };
    if data.count(RUNS)? >= MOST_RUNS {
        data.pop_first(RUNS, &Span::all().after(&key))?;
    }
    data.put(RUNS, &key, run)
}

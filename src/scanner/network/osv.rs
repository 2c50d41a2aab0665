//! Asks OSV's API which advisories name the packages. A batch gives only their ids, and each record is a request more.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{BoxFuture, try_join_all};
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::batcher::Batcher;
use super::service::{Call, Service};
use super::{Lookup, Question, quoted};
use crate::advisory::{LiveQuery, Record, live_matches, live_queries, parse_record};
use crate::config::Config;
use crate::http::under;
use crate::model::{Code, Gap, ScanError};
use crate::scanner::Yield;

pub const NAME: &str = "osv";
const LARGEST_BATCH: usize = 1000;
const BATCHES_AT_ONCE: usize = 10;
const LINGER: Duration = Duration::from_millis(10);
const MOST_PAGES: usize = 100;
const RECORDS_AT_ONCE: usize = 64;
const MOST_RECORDS_KEPT: usize = 10_000;

/// Or why it cannot be had, which must not spoil the batch for jobs that do not need it.
type Fetched = Result<Arc<Record>, String>;

struct Osv {
    url: Url,
    batcher: Batcher<LiveQuery, Vec<Fetched>>,
    records: Mutex<HashMap<Revision, Arc<Record>>>,
}

#[derive(Deserialize)]
struct Pages {
    results: Vec<Page>,
}

#[derive(Deserialize)]
struct Page {
    #[serde(default)]
    vulns: Vec<Revision>,
    #[serde(default)]
    next_page_token: String,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
struct Revision {
    id: String,
    modified: Option<String>,
}

pub fn start(config: &Config) -> Arc<dyn Lookup> {
    let batcher = Batcher::new(Service::new("OSV", 0), LARGEST_BATCH * BATCHES_AT_ONCE, LINGER);
    Arc::new(Osv { url: config.network.osv.url.clone(), batcher, records: Mutex::default() })
}

impl Lookup for Osv {
    fn name(&self) -> &str {
        NAME
    }

    fn announce(&self, question: &Question<'_>) {
        self.batcher.announce(question.job.id, &live_queries(question.packages));
    }

    fn ask<'a>(&'a self, question: &'a Question<'a>) -> BoxFuture<'a, Result<Yield, ScanError>> {
        Box::pin(async move {
            let queries = live_queries(question.packages);
            let answers = self.batcher.ask(question, &queries, |call, batch| self.send(call, batch)).await?;
            let mut found = live_matches(question.packages, |query| answers[query].iter().flatten().cloned().collect());
            let failures = BTreeSet::from_iter(answers.values().flatten().filter_map(|record| record.as_ref().err()));
            found.gaps.extend(failures.into_iter().map(|cause| Gap::of_whole_input(Code::ScannerError, cause.clone())));
            Ok(Yield { findings: found.findings, gaps: found.gaps, ..Yield::default() })
        })
    }
}

impl Osv {
    async fn send(&self, call: Call<'_>, queries: Vec<LiveQuery>) -> Result<Vec<Vec<Fetched>>, ScanError> {
        let listed = try_join_all(queries.chunks(LARGEST_BATCH).map(|batch| self.list(&call, batch))).await?.concat();
        let distinct: BTreeSet<_> = listed.iter().flatten().cloned().collect();
        let fetches = stream::iter(distinct).map(|revision| self.fetch(&call, revision));
        let records: HashMap<_, _> = fetches.buffer_unordered(RECORDS_AT_ONCE).try_collect().await?;
        Ok(listed.iter().map(|revisions| revisions.iter().map(|it| records[it].clone()).collect()).collect())
    }

    /// A query is asked again for as long as its page has a token, even if it has nothing else.
    async fn list(&self, call: &Call<'_>, queries: &[LiveQuery]) -> Result<Vec<BTreeSet<Revision>>, ScanError> {
        let (url, mut listed) = (under(&self.url, ["v1", "querybatch"]), vec![BTreeSet::new(); queries.len()]);
        let mut open = Vec::from_iter((0..queries.len()).map(|index| (index, String::new())));
        for _ in 0..MOST_PAGES {
            let asked = Vec::from_iter(open.iter().map(|(index, token)| to_json(&queries[*index], token)));
            let reply = call.post(&url, HeaderMap::new(), &json!({"queries": asked})).await?;
            let Pages { results } = reply.json()?;
            if results.len() != open.len() {
                return Err(reply.garbled(format!("{} results for {} queries", results.len(), open.len())));
            }
            for ((index, token), page) in open.iter_mut().zip(results) {
                listed[*index].extend(page.vulns);
                *token = page.next_page_token;
            }
            open.retain(|(_, token)| !token.is_empty());
            if open.is_empty() {
                return Ok(listed);
            }
        }
        Err(ScanError::Scanner(format!("OSV's answer has not ended after {MOST_PAGES} pages")))
    }

    async fn fetch(&self, call: &Call<'_>, revision: Revision) -> Result<(Revision, Fetched), ScanError> {
        if let Some(record) = self.records.lock().unwrap().get(&revision).cloned() {
            return Ok((revision, Ok(record)));
        }
        let reply = call.get(&under(&self.url, ["v1", "vulns", &revision.id]), HeaderMap::new()).await?;
        let record = reply.content().and_then(|json| parse_record(json, false).map_err(|cause| reply.garbled(cause)));
        let record =
            record.map(Arc::new).map_err(|cause| quoted(&format!("cannot read the advisory {}: {cause}", revision.id)));
        if let (Ok(record), Some(_)) = (&record, &revision.modified) {
            let mut records = self.records.lock().unwrap();
            if records.len() >= MOST_RECORDS_KEPT {
                records.clear();
            }
            records.insert(revision.clone(), record.clone());
        }
        Ok((revision, record))
    }
}

fn to_json(LiveQuery { ecosystem, name, version }: &LiveQuery, page_token: &str) -> serde_json::Value {
    let mut query = json!({"package": {"ecosystem": ecosystem, "name": name}, "version": version});
    if !page_token.is_empty() {
        query["page_token"] = page_token.into();
    }
    query
}

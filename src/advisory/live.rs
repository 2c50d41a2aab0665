//! What to ask OSV's API about some packages, and what its records then say about them.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::feed::Feed;
use super::findings;
use super::matching::{Query, Tally, queries};
use super::range::Answer;
use super::record::Record;
use crate::model::{Matches, Package};

/// The API refuses a whole batch for one query that it cannot take.
const LONGEST_NAME: usize = 500;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct LiveQuery {
    pub ecosystem: String,
    pub name: String,
    pub version: String,
}

/// The ways to ask about one package.
struct Plan {
    feed: &'static Feed,
    /// Otherwise the API is asked about every release of the distribution at once.
    names_the_release: bool,
    queries: Vec<(Query, LiveQuery)>,
}

impl Plan {
    /// The error says why there is none, in words that go before "not matched".
    fn of(package: &Package) -> Result<Self, String> {
        let feed = Feed::of(package)?;
        let ecosystem = feed.ecosystem_of(package)?;
        let live = |query: &Query| LiveQuery {
            ecosystem: ecosystem.clone().unwrap_or(feed.name.to_owned()),
            name: feed.name_in_records(package).unwrap_or(&query.name).to_owned(),
            version: query.version.strip_prefix('v').filter(|_| feed.name == "Go").unwrap_or(&query.version).to_owned(),
        };
        let queries = Vec::from_iter(queries(feed, package).into_iter().map(|query| {
            let live = live(&query);
            (query, live)
        }));
        let is_unfit = |text: &String| text.trim().is_empty() || text.len() > LONGEST_NAME;
        if queries.iter().any(|(_, live)| is_unfit(&live.name) || is_unfit(&live.version)) {
            return Err("the name or version is unknown or too long".to_owned());
        }
        Ok(Self { feed, names_the_release: ecosystem.is_some(), queries })
    }
}

pub fn live_queries(packages: &[Package]) -> BTreeSet<LiveQuery> {
    packages.iter().flat_map(Plan::of).flat_map(|plan| plan.queries).map(|(_, live)| live).collect()
}

/// `answer` gives the records that the API named for a query.
pub fn live_matches(packages: &[Package], answer: impl Fn(&LiveQuery) -> Vec<Arc<Record>>) -> Matches {
    let mut tally = Tally::default();
    for package in packages {
        let Plan { feed, names_the_release, queries } = match Plan::of(package) {
            Ok(plan) => plan,
            Err(reason) => {
                tally.leave_out(package, reason);
                continue;
            }
        };
        let mut hits = Vec::new();
        for (query, live) in &queries {
            for record in answer(live).iter().filter(|record| !record.advisory.is_withdrawn) {
                let entries = record.affected.iter().filter(|it| {
                    it.feed == feed.name && it.name == query.name && feed.release_holds(&it.release, package)
                });
                let applicable = entries.clone().filter(|it| !query.is_outside_module(it));
                let closest = query.closest(applicable.clone());
                // The API's word counts, but it knows nothing of module streams, or of a release that was not named.
                let is_affected = match closest {
                    Some((answer, _)) => names_the_release || answer != Answer::Unaffected,
                    None => names_the_release && entries.count() == 0,
                };
                if is_affected {
                    hits.push(query.hit(record.advisory.clone(), closest.map(|(_, affected)| affected), applicable));
                }
            }
        }
        if queries.iter().any(|(query, _)| query.order.parse(&query.version).is_none()) {
            tally.leave_out(package, "the version cannot be ordered".to_owned());
        }
        tally.matches.findings.extend(findings::of(package, feed.order, hits));
    }
    tally.finish()
}

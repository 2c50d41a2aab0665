//! One pass through the search results for each query, and where each repository was seen.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{ExperimentId, Moment, Repository};

/// A page costs no pull, so it is tried sooner and more often than a repository.
const MOST_PAGE_ATTEMPTS: u32 = 6;
const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pass {
    pub experiment: ExperimentId,
    /// Its place among the queries, from 0.
    pub query: u32,
    pub text: String,
    pub generation: u32,
    /// How many are stored.
    pub pages: u32,
    /// Distinct repositories.
    pub found: u64,
    /// What the service last said there are.
    pub total: Option<u64>,
    pub end: Option<PassEnd>,
    /// Failures of the next page.
    pub attempts: u32,
    pub due: Moment,
    pub last_error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PassEnd {
    Complete,
    /// It read all the pages that it was allowed to.
    PageLimit,
    /// The service withheld the rest, for this reason.
    CutShort(String),
}

/// One query found one repository. Several queries may find the same.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sighting {
    pub experiment: ExperimentId,
    pub query: u32,
    pub repository: Repository,
    /// The first, since a service's order may shift between pages.
    pub search_rank: u64,
    pub times: u32,
    pub first_at: Moment,
    pub last_at: Moment,
}

impl Pass {
    pub fn new(experiment: ExperimentId, query: u32, text: String, generation: u32) -> Self {
        let (pages, found, total, end, attempts, due, last_error) = Default::default();
        Self { experiment, query, text, generation, pages, found, total, end, attempts, due, last_error }
    }

    pub fn outcome(&self) -> &'static str {
        match self.end {
            None => "searching",
            Some(PassEnd::Complete) => "complete",
            Some(PassEnd::PageLimit) => "page_limit",
            Some(PassEnd::CutShort(_)) => "cut_short",
        }
    }

    pub fn count_page(&mut self, total: Option<u64>, end: Option<PassEnd>, most_pages: u32) {
        self.pages += 1;
        self.total = total.or(self.total);
        self.end = end.or((self.pages >= most_pages).then_some(PassEnd::PageLimit));
        self.forgive();
    }

    /// False if that was the last attempt.
    pub fn count_failure(&mut self, error: String, asked: Option<Duration>, now: Moment) -> bool {
        let doubled = FIRST_WAIT * 2u32.pow(self.attempts.min(MOST_PAGE_ATTEMPTS));
        self.due = now + doubled.max(asked.unwrap_or_default()).min(LONGEST_WAIT);
        (self.attempts, self.last_error) = (self.attempts + 1, Some(error));
        self.attempts < MOST_PAGE_ATTEMPTS
    }

    pub fn forgive(&mut self) {
        (self.attempts, self.due, self.last_error) = Default::default();
    }
}

//! The catalogue's tables, which lists are read from.

use serde::{Deserialize, Serialize};

use crate::model::{
    Activity, BySeverity, Card, Description, Digest, JobId, Moment, Occurrence, Shelf, Spread, Verdict,
};
use crate::store::table::{Table, tables};

tables! {
    /// Cards go by artifact, and distinct findings by their id.
    CARDS: Table<Digest, Card> = "cards";
    /// By the card's revision.
    CARD_LINES: Table<u64, Line> = "card_lines";
    /// Sorted.
    CARD_FINDINGS: Table<Digest, Vec<String>> = "card_findings";
    /// The numbers of each artifact's latest changes, newest first. Retention may have removed the changes themselves.
    CARD_CHANGES: Table<Digest, Vec<u64>> = "card_changes";
    /// The artifacts whose findings have changed since they were indexed.
    UNINDEXED: Table<Digest, Digest> = "unindexed";
    /// By finding, then by the artifact's first job.
    OCCURRENCES: Table<(String, JobId), Occurrence> = "occurrences";
    DESCRIPTIONS: Table<String, Description> = "descriptions";
    SPREADS: Table<String, Spread> = "spreads";
    /// The gravest and most widespread first.
    RANKING: Table<(Shelf, u64, String), Spread> = "ranking";
    SHELVES: Table<Shelf, (Shelf, u64)> = "shelves";
    /// The findings that each word of a search leads to.
    TERMS: Table<(String, Shelf, String), (String, Shelf, String)> = "terms";
    /// For each minute that had a verdict.
    ACTIVITY: Table<Moment, Activity> = "activity";
}

/// What the list of artifacts is searched, filtered and sorted by. A service reads all of them when it starts.
#[derive(Serialize, Deserialize)]
pub struct Line {
    pub revision: u64,
    pub first_job: JobId,
    pub artifact: Digest,
    /// In lower case. It is masked, or searching would spell out a secret in a name.
    pub name: String,
    pub registry: String,
    pub repository: Option<Digest>,
    pub digest: Option<Digest>,
    pub verdict: Verdict,
    pub open: BySeverity,
    pub decided_at: Moment,
}

//! The catalogue's tables, which lists are read from.

use crate::model::{Activity, Card, Description, Digest, JobId, Moment, Occurrence, Shelf, Spread};
use crate::store::table::{Table, tables};

tables! {
    /// Cards go by artifact, and distinct findings by their id.
    CARDS: Table<Digest, Card> = "cards";
    CARD_REVISIONS: Table<u64, Digest> = "card_revisions";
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

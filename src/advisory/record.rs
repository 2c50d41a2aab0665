//! What is kept of an OSV record. A change here is a change of the database's format.

use serde::{Deserialize, Serialize};

use super::feed::Feeds;
use super::range::Versions;
use super::rating::Rating;
use crate::model::Moment;

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub advisory: Advisory,
    pub affected: Vec<Affected>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Advisory {
    pub id: String,
    /// Of two records with one id, the later one counts.
    pub modified: Moment,
    /// It is kept all the same, so that an older copy cannot bring it back.
    pub is_withdrawn: bool,
    /// Otherwise it came from the feed, and goes when the feed no longer has it.
    pub is_imported: bool,
    pub title: String,
    pub aliases: Vec<String>,
    pub upstream: Vec<String>,
    pub rating: Rating,
}

/// One package of one release.
#[derive(Serialize, Deserialize)]
pub struct Affected {
    pub feed: String,
    /// What follows the feed's name in OSV's `ecosystem`.
    pub release: String,
    /// In its canonical spelling.
    pub name: String,
    pub versions: Versions,
    /// Where it says something, it overrules the advisory's.
    pub rating: Rating,
}

/// A file that should have held a record.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Malformed {
    pub file: String,
    pub cause: String,
}

impl Record {
    pub(super) fn feeds(&self) -> Feeds {
        self.affected.iter().map(|affected| Feeds::named(&affected.feed)).fold(Feeds::default(), Feeds::with)
    }
}

impl Advisory {
    /// Its own id, then its aliases.
    pub fn ids(&self) -> impl Iterator<Item = &String> {
        [&self.id].into_iter().chain(&self.aliases)
    }

    pub fn reports_malware(&self) -> bool {
        self.ids().any(|id| id.starts_with("MAL-"))
    }
}

impl Malformed {
    /// Dumps name each file after its record.
    pub fn presumed_id(&self) -> &str {
        self.file.rsplit(['/', '!']).next().unwrap_or_default().trim_end_matches(".json")
    }
}

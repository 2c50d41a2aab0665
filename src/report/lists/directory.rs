//! Searches, filters and sorts the artifacts.
//!
//! No index on disk serves any part of a name together with any filter and order, so a service keeps each artifact's
//! line in memory. Before each answer it reads the lines that have changed, whoever changed them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, Result};
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use super::{ArtifactView, Page, Paging};
use crate::ledger::cache::Prefix;
use crate::ledger::{Ledger, catalogue};
use crate::model::{BySeverity, Code, Digest, JobId, State};
use crate::store::Snapshot;
use crate::store::tables::Line;

const LINES_PER_READ: usize = 1000;
/// Each moves the names after it, so more are sorted in together.
const MOST_INSERTED: usize = 1000;

#[derive(Default)]
pub struct Directory(Mutex<Lines>);

#[derive(Default)]
struct Lines {
    lines: Vec<Line>,
    /// By the artifact's first job.
    places: HashMap<JobId, usize>,
    /// The places that there were when this order was last asked for.
    by_name: Vec<usize>,
    registries: BTreeSet<String>,
    reasons: BTreeSet<Code>,
    revision: u64,
}

#[derive(Default)]
pub struct Filter<'a> {
    /// Words that are all in the name, or the start of a digest.
    pub text: &'a str,
    pub state: Option<State>,
    pub reason: Option<Code>,
    pub registry: Option<&'a str>,
    pub sort: Sort,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sort {
    #[default]
    Newest,
    Oldest,
    Name,
    /// The worst first.
    Verdict,
    /// The most findings of the gravest severity first.
    Findings,
}

#[derive(Serialize)]
pub struct Artifacts {
    #[serde(flatten)]
    pub page: Page<ArtifactView>,
    /// How many of each state pass the rest of the filter.
    pub states: BTreeMap<State, usize>,
    /// What there is to filter by.
    #[serde(skip)]
    pub registries: BTreeSet<String>,
    #[serde(skip)]
    pub reasons: BTreeSet<Code>,
}

impl Directory {
    pub fn list(&self, ledger: &Ledger, filter: &Filter<'_>, paging: Paging) -> Result<Artifacts> {
        let (mut lines, data) = self.up_to_date(ledger)?;
        if filter.sort == Sort::Name {
            lines.sort_in_new_names();
        }
        let (mut states, mut passed) = ([0; State::ALL.len()], Vec::with_capacity(lines.lines.len()));
        for line in lines.matching(filter) {
            states[line.verdict.state as usize] += 1;
            if filter.state.is_none_or(|state| state == line.verdict.state) {
                passed.push(((filter.sort.rank(line), passed.len()), &line.artifact));
            }
        }
        let total = passed.len();
        let view = |(_, id): &(_, &Digest)| catalogue::card(&data, **id)?.map(ArtifactView::of).context("no card");
        let items = sorted_rows(&mut passed, paging.rows()).iter().map(view).collect::<Result<_>>()?;
        Ok(Artifacts {
            page: paging.holding(items, total),
            states: State::ALL.into_iter().zip(states).collect(),
            registries: lines.registries.clone(),
            reasons: lines.reasons.clone(),
        })
    }

    /// Its artifacts, in the order in which they were first submitted.
    pub fn of_repository(&self, ledger: &Ledger, id: Digest) -> Result<Vec<Digest>> {
        let (lines, _) = self.up_to_date(ledger)?;
        let mut images: Vec<_> = lines.lines.iter().filter(|line| line.repository == Some(id)).collect();
        images.sort_by_key(|line| line.first_job);
        Ok(images.into_iter().map(|line| line.artifact).collect())
    }

    /// The snapshot is taken under the lock, so that it is never older than the lines.
    fn up_to_date(&self, ledger: &Ledger) -> Result<(MutexGuard<'_, Lines>, Snapshot)> {
        let (mut lines, data) = (self.0.lock().unwrap(), ledger.read()?);
        loop {
            let changed = catalogue::lines_since(&data, lines.revision, LINES_PER_READ)?;
            if changed.is_empty() {
                return Ok((lines, data));
            }
            changed.into_iter().for_each(|line| lines.take(line));
        }
    }
}

impl Lines {
    fn take(&mut self, line: Line) {
        self.revision = line.revision;
        self.reasons.extend(&line.verdict.reasons);
        if !self.registries.contains(&line.registry) {
            self.registries.insert(line.registry.clone());
        }
        let place = *self.places.entry(line.first_job).or_insert(self.lines.len());
        match self.lines.get_mut(place) {
            Some(known) => *known = line,
            None => self.lines.push(line),
        }
    }

    fn sort_in_new_names(&mut self) {
        let (new, name) = (self.by_name.len()..self.lines.len(), |place: &usize| self.lines[*place].name.as_str());
        if new.len() > MOST_INSERTED {
            self.by_name.extend(new);
            return self.by_name.sort_by_cached_key(name);
        }
        for place in new {
            self.by_name.insert(self.by_name.partition_point(|known| name(known) <= name(&place)), place);
        }
    }

    /// By all but the state. They are in order already if that is by name.
    fn matching(&self, filter: &Filter<'_>) -> impl Iterator<Item = &Line> {
        let text = filter.text.to_lowercase();
        let words: Vec<_> = text.split_whitespace().map(|word| Finder::new(word).into_owned()).collect();
        let prefix = text.parse::<Prefix>().ok();
        let place = move |index| if filter.sort == Sort::Name { self.by_name[index] } else { index };
        (0..self.lines.len()).map(move |index| &self.lines[place(index)]).filter(move |line| {
            let has_digest = || line.digest.zip(prefix.as_ref()).is_some_and(|(it, start)| it.0.starts_with(&start.0));
            filter.registry.is_none_or(|wanted| wanted.eq_ignore_ascii_case(&line.registry))
                && filter.reason.is_none_or(|wanted| line.verdict.reasons.contains(&wanted))
                && (words.iter().all(|word| word.find(line.name.as_bytes()).is_some()) || has_digest())
        })
    }
}

/// The worst state, the most findings of the gravest severity, and a time. The greatest comes first.
type Rank = Reverse<(Option<State>, [u32; 4], u64)>;

impl Sort {
    fn rank(self, line: &Line) -> Rank {
        let (gravity, time) = (BySeverity::GRAVEST_FIRST.map(|severity| line.open.of(severity)), line.decided_at.0);
        Reverse(match self {
            Self::Newest => (None, [0; 4], time),
            Self::Oldest => (None, [0; 4], u64::MAX - time),
            Self::Name => (None, [0; 4], 0),
            Self::Verdict => (Some(line.verdict.state), gravity, time),
            Self::Findings => (None, gravity, time),
        })
    }
}

/// Sorts only the rows that are wanted, so any page takes linear time.
fn sorted_rows<T: Ord>(mut all: &mut [T], rows: Range<usize>) -> &[T] {
    if rows.start >= all.len() {
        return &[];
    }
    if rows.end < all.len() {
        all = all.select_nth_unstable(rows.end).0;
    }
    all.select_nth_unstable(rows.start);
    all[rows.start..].sort_unstable();
    &all[rows.start..]
}

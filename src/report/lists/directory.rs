//! Searches, filters and sorts the artifacts.
//!
//! No index on disk serves any part of a name together with any filter and order, so a service keeps one short line
//! for each artifact in memory. Before each answer it reads the cards that have changed, whoever changed them.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::artifacts::repository_id;
use super::{ArtifactView, Page, Paging};
use crate::ledger::{Ledger, catalogue};
use crate::model::{BySeverity, Card, Code, Digest, JobId, Moment, State};
use crate::report::masked;
use crate::store::Snapshot;

const CARDS_PER_READ: usize = 1000;
/// Each moves the names after it, so more are sorted in together.
const MOST_INSERTED: usize = 1000;
const FEWEST_DIGITS: usize = 8;

#[derive(Default)]
pub struct Directory(Mutex<Lines>);

#[derive(Default)]
struct Lines {
    lines: Vec<Line>,
    /// By the artifact's first job.
    places: HashMap<JobId, usize>,
    /// All places. Comparing names is too slow to do for each request.
    by_name: Vec<usize>,
    /// The places of each repository's images.
    repositories: HashMap<Digest, BTreeMap<JobId, usize>>,
    registries: Vec<String>,
    reasons: BTreeSet<Code>,
    revision: u64,
}

struct Line {
    artifact: Digest,
    /// In lower case. It is masked, or searching would spell out a secret in a name.
    name: Box<str>,
    digest: Option<Digest>,
    registry: usize,
    state: State,
    /// A bit for each code.
    reasons: u64,
    open: BySeverity,
    decided_at: Moment,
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
        let mut lines = self.0.lock().unwrap();
        // Taken under the lock, so that it is never older than the lines.
        let data = ledger.read()?;
        lines.catch_up(&data)?;
        let (mut states, mut passed) = ([0; State::ALL.len()], Vec::new());
        for line in lines.matching(filter) {
            states[line.state as usize] += 1;
            passed.extend(filter.state.is_none_or(|state| state == line.state).then_some(line));
        }
        let total = passed.len();
        let view =
            |line: &&Line| catalogue::card(&data, line.artifact)?.map(ArtifactView::of).context("a card is missing");
        let items = filter.sort.rows(&mut passed, paging).iter().map(view).collect::<Result<_>>()?;
        Ok(Artifacts {
            page: paging.holding(items, total),
            states: State::ALL.into_iter().zip(states).collect(),
            registries: lines.registries.iter().cloned().collect(),
            reasons: lines.reasons.clone(),
        })
    }

    /// Its artifacts, in the order in which they were first submitted.
    pub fn of_repository(&self, ledger: &Ledger, id: Digest) -> Result<Vec<Digest>> {
        let mut lines = self.0.lock().unwrap();
        lines.catch_up(&ledger.read()?)?;
        Ok(lines.repositories.get(&id).into_iter().flatten().map(|(_, place)| lines.lines[*place].artifact).collect())
    }
}

impl Lines {
    fn catch_up(&mut self, data: &Snapshot) -> Result<()> {
        loop {
            let cards = catalogue::cards_since(data, self.revision, CARDS_PER_READ)?;
            if cards.is_empty() {
                self.sort_in_new_names();
                return Ok(());
            }
            cards.into_iter().for_each(|card| self.take(card));
        }
    }

    fn sort_in_new_names(&mut self) {
        let (new, name) = (self.by_name.len()..self.lines.len(), |place: &usize| &self.lines[*place].name);
        if new.len() > MOST_INSERTED {
            self.by_name.extend(new);
            return self.by_name.sort_by_key(name);
        }
        for place in new {
            self.by_name.insert(self.by_name.partition_point(|known| name(known) <= name(&place)), place);
        }
    }

    fn take(&mut self, card: Card) {
        let registry = self.registries.iter().position(|name| *name == card.order.registry).unwrap_or_else(|| {
            self.registries.push(card.order.registry.clone());
            self.registries.len() - 1
        });
        let line = Line {
            artifact: card.order.artifact(),
            name: masked(&card.order.target.to_string()).to_lowercase().into(),
            digest: card.digest,
            registry,
            state: card.verdict.state,
            reasons: card.verdict.reasons.iter().fold(0, |bits, code| bits | bit(*code)),
            open: card.open,
            decided_at: card.decided_at,
        };
        let place = *self.places.entry(card.first_job).or_insert(self.lines.len());
        match self.lines.get_mut(place) {
            Some(known) => *known = line,
            None => self.lines.push(line),
        }
        if let Some(repository) = repository_id(&card.order) {
            self.repositories.entry(repository).or_default().insert(card.first_job, place);
        }
        self.reasons.extend(card.verdict.reasons);
        self.revision = card.revision;
    }

    /// By all but the state. They are in order already if that is by name.
    fn matching(&self, filter: &Filter<'_>) -> impl Iterator<Item = &Line> {
        let text = filter.text.trim().to_lowercase();
        let words: Vec<_> =
            text.split_whitespace().map(|word| memchr::memmem::Finder::new(word).into_owned()).collect();
        let digits = text.trim_start_matches("sha256:").as_bytes();
        let prefix = hex::decode(&digits[..digits.len() / 2 * 2]).ok().filter(|_| digits.len() >= FEWEST_DIGITS);
        let registry = filter.registry.map(|wanted| self.registries.iter().position(|name| name == wanted));
        let reasons = filter.reason.map_or(0, bit);
        let by_name = filter.sort == Sort::Name;
        let in_order =
            (0..self.lines.len()).map(move |index| &self.lines[if by_name { self.by_name[index] } else { index }]);
        in_order.filter(move |line| {
            let has_digest = || line.digest.zip(prefix.as_ref()).is_some_and(|(it, prefix)| it.0.starts_with(prefix));
            registry.is_none_or(|wanted| wanted == Some(line.registry))
                && line.reasons & reasons == reasons
                && (words.iter().all(|word| word.find(line.name.as_bytes()).is_some()) || has_digest())
        })
    }
}

fn bit(code: Code) -> u64 {
    1 << code as u32
}

impl Sort {
    fn compare(self, a: &Line, b: &Line) -> Ordering {
        let gravity = |line: &Line| Reverse(BySeverity::GRAVEST_FIRST.map(|severity| line.open.of(severity)));
        let newest = || b.decided_at.cmp(&a.decided_at).then_with(|| a.artifact.cmp(&b.artifact));
        match self {
            Self::Newest => newest(),
            Self::Oldest => newest().reverse(),
            Self::Name => a.name.cmp(&b.name),
            Self::Verdict => b.state.cmp(&a.state).then_with(|| gravity(a).cmp(&gravity(b))).then_with(newest),
            Self::Findings => gravity(a).cmp(&gravity(b)).then_with(newest),
        }
    }

    /// Sorts only the rows that are wanted, so any page takes linear time.
    fn rows<'a, 'b>(self, mut lines: &'a mut [&'b Line], paging: Paging) -> &'a [&'b Line] {
        let (compare, rows) = (|a: &&Line, b: &&Line| self.compare(a, b), paging.rows());
        if rows.start >= lines.len() {
            return &[];
        }
        if self == Self::Name {
            return &lines[rows.start..rows.end.min(lines.len())];
        }
        if rows.end < lines.len() {
            lines = lines.select_nth_unstable_by(rows.end, compare).0;
        }
        lines.select_nth_unstable_by(rows.start, compare);
        lines[rows.start..].sort_unstable_by(compare);
        &lines[rows.start..]
    }
}

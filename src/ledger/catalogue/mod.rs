//! Indexes of the current verdicts, so that a list never has to assemble a dossier.

mod backlog;
mod check;
mod distinct;
pub mod findings;
mod index;
pub mod jobs;
mod tally;

use std::ops::Range;

use anyhow::Result;
use serde::de::DeserializeOwned;

pub use check::{check_card, check_sizes, check_spread};
pub use distinct::{Distinct, Place};

use super::{Books, Dossier};
use crate::model::{Card, Change, Digest, Repository, Target};
use crate::scanner::secrets::matcher;
use crate::store::tables::{CARD_CHANGES, CARD_LINES, CARDS, CHANGES, Line, UNINDEXED};
use crate::store::{Reader, Span, Table};
use tally::counts;

const CHANGES_KEPT: usize = 100;

/// Those of the cards that have changed since this revision, in the order of their revisions.
pub fn lines_since(data: &impl Reader, revision: u64, most: usize) -> Result<Vec<Line>> {
    data.list(CARD_LINES, &Span::all().after(&revision), most)
}

/// Those that changed last, the latest first.
pub fn latest_cards(data: &impl Reader, most: usize) -> Result<Vec<Card>> {
    let lines = data.list(CARD_LINES, &Span::all().backwards(), most)?;
    lines.iter().map(|line| data.require(CARDS, &line.artifact)).collect()
}

pub fn card(data: &impl Reader, artifact: Digest) -> Result<Option<Card>> {
    data.get(CARDS, &artifact)
}

/// Equal for the images of one repository and platform.
pub fn repository_id(Card { order, .. }: &Card) -> Option<Digest> {
    Repository::of(&order.target).map(|repository| Digest::of_value(&(repository, &order.platform)))
}

fn line_of(card: &Card) -> Line {
    Line {
        revision: card.revision,
        first_job: card.first_job,
        artifact: card.order.artifact(),
        name: matcher().mask(&card.order.target.to_string()).to_lowercase(),
        registry: card.order.registry.clone(),
        repository: repository_id(card),
        digest: card.digest,
        verdict: card.verdict.clone(),
        open: card.open,
        decided_at: card.decided_at,
    }
}

/// An artifact's latest changes of verdict, newest first.
pub fn changes_of(data: &impl Reader, artifact: Digest) -> Result<Vec<Change>> {
    let numbers = data.get(CARD_CHANGES, &artifact)?.unwrap_or_default();
    numbers.iter().filter_map(|number| data.get(CHANGES, number).transpose()).collect()
}

fn slice<K, V: DeserializeOwned>(
    data: &impl Reader,
    table: Table<K, V>,
    span: &Span,
    rows: Range<usize>,
) -> Result<Vec<V>> {
    data.list(table, &span.clone().skipping(rows.start), rows.len())
}

/// A waiver can change what a card counts, and leave its verdict as it is.
pub(super) fn is_behind(data: &impl Reader, dossier: &Dossier) -> Result<bool> {
    let card = card(data, dossier.job.order.artifact())?;
    Ok(card.is_some_and(|card| card.job == dossier.job.id && card.basis != dossier.basis()))
}

impl Books<'_> {
    pub fn note_change(&self, artifact: Digest, number: u64) -> Result<()> {
        let earlier = self.data.get(CARD_CHANGES, &artifact)?.unwrap_or_default();
        self.data.put(CARD_CHANGES, &artifact, &[number].into_iter().chain(earlier).take(CHANGES_KEPT).collect())
    }

    /// Takes in the verdict that is, or is about to be, its artifact's current one.
    pub fn catalogue(&self, dossier: &Dossier) -> Result<()> {
        let job = &dossier.job;
        let Some(decision) = job.decision().filter(|_| !matches!(job.order.target, Target::Stream { .. })) else {
            return Ok(());
        };
        let (artifact, basis) = (job.order.artifact(), dossier.basis());
        let earlier = card(self.data, artifact)?;
        let unchanged = earlier.as_ref().filter(|earlier| earlier.basis == basis);
        let (open, waived) = unchanged.map_or_else(|| counts(dossier), |earlier| (earlier.open, earlier.waived));
        let card = Card {
            order: job.order.clone(),
            first_job: earlier.as_ref().map_or(job.id, |earlier| earlier.first_job),
            job: job.id,
            revision: self.data.first(CARD_LINES, &Span::all().backwards())?.map_or(0, |latest| latest.revision) + 1,
            digest: decision.subject.digest,
            verdict: decision.verdict.clone(),
            decided_at: decision.at,
            open,
            waived,
            packages: dossier.installed.len() as u64,
            basis,
        };
        if unchanged.is_none() {
            self.share_report(dossier, earlier.as_ref().map(|earlier| earlier.basis), basis)?;
            self.note_findings(&card, dossier)?;
        }
        earlier.map_or(Ok(()), |earlier| self.data.remove(CARD_LINES, &earlier.revision))?;
        self.data.put(CARD_LINES, &card.revision, &line_of(&card))?;
        self.data.put(CARDS, &artifact, &card)
    }

    /// Somebody is waiting for a `scan` command, so it leaves the indexing to whoever lists findings.
    fn note_findings(&self, card: &Card, dossier: &Dossier) -> Result<()> {
        if dossier.job.reserved_by.is_some() && dossier.findings().next().is_some() {
            let artifact = card.order.artifact();
            self.data.put(UNINDEXED, &artifact, &artifact)
        } else {
            self.index_findings(card, dossier, self.now)
        }
    }
}

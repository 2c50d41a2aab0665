//! Indexes of the current verdicts, written with them, so that a list never has to assemble a dossier.

mod check;
pub mod findings;
mod index;
pub mod jobs;
mod tally;

use std::ops::Range;

use anyhow::Result;
use serde::de::DeserializeOwned;

pub use check::{check_card, check_sizes, check_spread};

use super::{Books, Dossier};
use crate::model::{Card, Change, Description, Digest, Occurrence, Target};
use crate::store::tables::{CARD_CHANGES, CARD_FINDINGS, CARD_REVISIONS, CARDS, CHANGES, DESCRIPTIONS, OCCURRENCES};
use crate::store::{Reader, Span, Table};
use tally::{Tally, basis};

const CHANGES_KEPT: usize = 100;

/// The cards that have changed since this revision, in the order of their revisions.
pub fn cards_since(data: &impl Reader, revision: u64, most: usize) -> Result<Vec<Card>> {
    let changed = data.list(CARD_REVISIONS, &Span::all().after(&revision), most)?;
    changed.iter().map(|artifact| data.require(CARDS, artifact)).collect()
}

/// Those that changed last, the latest first.
pub fn latest_cards(data: &impl Reader, most: usize) -> Result<Vec<Card>> {
    let changed = data.list(CARD_REVISIONS, &Span::all().backwards(), most)?;
    changed.iter().map(|artifact| data.require(CARDS, artifact)).collect()
}

pub fn card(data: &impl Reader, artifact: Digest) -> Result<Option<Card>> {
    data.get(CARDS, &artifact)
}

/// An artifact's findings, each with its id.
pub fn findings_of(data: &impl Reader, card: &Card) -> Result<Vec<(String, Description, Occurrence)>> {
    let read = |id: String| {
        let occurrence = data.require(OCCURRENCES, &(id.clone(), card.first_job))?;
        data.require(DESCRIPTIONS, &id).map(|description| (id, description, occurrence))
    };
    data.get(CARD_FINDINGS, &card.order.artifact())?.unwrap_or_default().into_iter().map(read).collect()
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
    Ok(card.is_some_and(|card| card.job == dossier.job.id && card.basis != basis(dossier)))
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
        let (artifact, basis) = (job.order.artifact(), basis(dossier));
        let earlier = card(self.data, artifact)?;
        let first_job = earlier.as_ref().map_or(job.id, |earlier| earlier.first_job);
        let (open, waived) = match &earlier {
            Some(earlier) if earlier.basis == basis => (earlier.open, earlier.waived),
            _ => {
                let tally = Tally::of(dossier);
                self.index_findings(artifact, first_job, &tally)?;
                // The mirror's findings and packages follow this row.
                self.data.touch(CARD_FINDINGS, &artifact);
                (tally.open, tally.waived)
            }
        };
        let revision = latest_cards(self.data, 1)?.first().map_or(0, |latest| latest.revision) + 1;
        earlier.map_or(Ok(()), |earlier| self.data.remove(CARD_REVISIONS, &earlier.revision))?;
        self.data.put(CARD_REVISIONS, &revision, &artifact)?;
        let card = Card {
            order: job.order.clone(),
            first_job,
            job: job.id,
            revision,
            digest: decision.subject.digest,
            verdict: decision.verdict.clone(),
            decided_at: decision.at,
            open,
            waived,
            packages: dossier.installed.len() as u64,
            basis,
        };
        self.data.put(CARDS, &artifact, &card)
    }
}

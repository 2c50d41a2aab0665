//! Indexes the findings that `scan` commands left for later. Most data directories never see a console.

use anyhow::{Context, Result};

use crate::ledger::{Books, Dossier, Ledger, Scope};
use crate::model::{Card, Moment};
use crate::store::tables::{CARDS, UNINDEXED};
use crate::store::{Reader, Span};

const ARTIFACTS_PER_STEP: usize = 32;

impl Ledger {
    /// Afterwards, the lists of findings cover every verdict that was stored before.
    pub async fn index_backlog(&self, now: Moment) -> Result<()> {
        let mut rest = Span::all();
        loop {
            let step = self.unindexed(&rest, now)?;
            let Some((last, _)) = step.last() else { return Ok(()) };
            rest = rest.after(&last.order.artifact());
            let index = move |books: &Books<'_>| step.iter().try_for_each(|(card, it)| books.index_late(card, it));
            self.change(now, index).await?;
        }
    }

    /// Read outside the transaction, which then holds up other writers for less long.
    fn unindexed(&self, among: &Span, now: Moment) -> Result<Vec<(Card, Dossier)>> {
        let data = self.read()?;
        let read = |artifact| {
            let card = data.require(CARDS, artifact)?;
            let dossier = Dossier::of_job(&data, card.job, Scope::Stored, now)?.context("a card's job is missing")?;
            Ok((card, dossier))
        };
        data.list(UNINDEXED, among, ARTIFACTS_PER_STEP)?.iter().map(read).collect()
    }
}

impl Books<'_> {
    /// Since the dossier was read, somebody may have indexed the artifact or scanned it again.
    fn index_late(&self, card: &Card, dossier: &Dossier) -> Result<()> {
        let artifact = card.order.artifact();
        if self.data.contains(UNINDEXED, &artifact)? && self.data.require(CARDS, &artifact)?.basis == card.basis {
            self.index_findings(card, dossier, card.decided_at)?;
        }
        Ok(())
    }
}

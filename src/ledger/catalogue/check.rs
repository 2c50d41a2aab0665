//! Works the catalogue out again from the verdicts, and says where the stored one differs.

use anyhow::{Context, Result, ensure};

use super::index::{rank, terms};
use super::tally::tally;
use crate::ledger::{Dossier, Scope, current_job};
use crate::model::{BySeverity, Card, Moment, Occurrence, Spread};
use crate::store::tables::{
    ARTIFACTS, CARD_FINDINGS, CARD_LINES, CARDS, DESCRIPTIONS, OCCURRENCES, RANKING, SHELVES, SPREADS, TERMS, UNINDEXED,
};
use crate::store::{Reader, Span};

pub fn check_card(data: &impl Reader, card: &Card) -> Result<()> {
    let (artifact, id) = (card.order.artifact(), card.job);
    let current = current_job(data, artifact)?.filter(|job| job.id == id);
    let verdict = current.as_ref().and_then(|job| job.decision()).map(|decision| &decision.verdict);
    ensure!(verdict == Some(&card.verdict), "the card of job {id} does not show the current verdict");
    let line = data.get(CARD_LINES, &card.revision)?;
    ensure!(line.is_some_and(|line| line.artifact == artifact), "the card of job {id} has lost its line");
    if data.contains(UNINDEXED, &artifact)? {
        return Ok(());
    }
    let dossier = Dossier::of_job(data, id, Scope::Stored, Moment::now())?.context("a job is missing")?;
    let tally = tally(&dossier);
    let listed = data.get(CARD_FINDINGS, &artifact)?.unwrap_or_default();
    ensure!(listed.iter().eq(tally.keys()), "the card of job {id} lists other findings than the job has");
    for (finding, tallied) in tally {
        ensure!(data.contains(SPREADS, &finding)?, "a finding of job {id} is not among the distinct ones");
        let stored = data.require(OCCURRENCES, &(finding, card.first_job))?;
        // A waiver may have come or gone since the last review.
        let expected = Occurrence { is_waived: stored.is_waived, ..tallied.occurrence };
        ensure!(stored == expected, "a finding of job {id} is indexed wrongly");
    }
    Ok(())
}

pub fn check_spread(data: &impl Reader, spread: &Spread) -> Result<()> {
    let (id, mut artifacts, mut waived) = (&spread.id, BySeverity::default(), 0);
    for occurrence in data.all(OCCURRENCES, &Span::under(id))? {
        artifacts.add(occurrence.severity, 1);
        waived += u64::from(occurrence.is_waived);
    }
    ensure!((artifacts, waived) == (spread.artifacts, spread.waived_in), "finding {id} is counted wrongly");
    ensure!(data.get(RANKING, &rank(spread))?.as_ref() == Some(spread), "finding {id} is ranked wrongly");
    for term in terms(&data.require(DESCRIPTIONS, id)?.finding) {
        ensure!(data.contains(TERMS, &(term, spread.shelf(), id.clone()))?, "a search would miss finding {id}");
    }
    Ok(())
}

/// With the checks of each row, this shows that no row is left over or missing.
pub fn check_sizes(data: &impl Reader) -> Result<()> {
    let cards = [data.count(CARDS)?, data.count(CARD_LINES)?];
    ensure!(cards == [data.count(ARTIFACTS)?; 2], "there is not one card for each verdict");
    let shelved = data.all(SHELVES, &Span::all())?.iter().map(|(_, count)| count).sum();
    let findings = [data.count(RANKING)?, data.count(DESCRIPTIONS)?, shelved];
    ensure!(findings == [data.count(SPREADS)?; 3], "the lists of distinct findings differ in length");
    let listed: usize = data.all(CARD_FINDINGS, &Span::all())?.iter().map(Vec::len).sum();
    ensure!(data.count(OCCURRENCES)? == listed as u64, "an occurrence belongs to no card");
    Ok(())
}

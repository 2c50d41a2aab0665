//! Keeps the distinct findings in step with one artifact's. Only what has changed is written.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::tally::{Tallied, tally};
use crate::ledger::{Books, Dossier};
use crate::model::{Card, Code, Description, Detail, Finding, Moment, Occurrence, Severity, Shelf, Spread};
use crate::store::tables::{CARD_FINDINGS, DESCRIPTIONS, OCCURRENCES, RANKING, SHELVES, SPREADS, TERMS, UNINDEXED};
use crate::store::{Key, Reader};

/// The gravest first.
impl Key for Severity {
    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.push(!(*self as u8));
    }
}

impl Key for Code {
    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.push(*self as u8);
    }
}

/// On each shelf, the most widespread come first.
pub fn rank(spread: &Spread) -> (Shelf, u64, String) {
    (spread.shelf(), !spread.artifacts.total(), spread.id.clone())
}

/// The words that a search finds it by.
pub fn terms(finding: &Finding) -> BTreeSet<String> {
    let mut terms = vec![finding.rule.as_str()];
    if let Some(package) = &finding.package {
        terms.extend([package.name.as_str()].into_iter().chain(package.name.rsplit(['/', ':']).next()));
    }
    if let Detail::Vulnerability(flaw) = &finding.detail {
        terms.extend(flaw.aliases.iter().chain(&flaw.upstream).map(String::as_str));
    }
    terms.into_iter().map(str::to_lowercase).collect()
}

impl Books<'_> {
    /// `seen_at` is when the artifact came to have those that are new to it.
    pub(super) fn index_findings(&self, card: &Card, dossier: &Dossier, seen_at: Moment) -> Result<()> {
        let (artifact, tally) = (card.order.artifact(), tally(dossier));
        let known = self.data.get(CARD_FINDINGS, &artifact)?.unwrap_or_default();
        let gone = known.iter().filter(|id| !tally.contains_key(*id)).map(|id| (id, None));
        let mut shelves = BTreeMap::new();
        for (id, tallied) in gone.chain(tally.iter().map(|(id, tallied)| (id, Some(tallied)))) {
            let key = (id.clone(), card.first_job);
            let was = if known.binary_search(id).is_ok() { Some(self.data.require(OCCURRENCES, &key)?) } else { None };
            let is = tallied.map(|tallied| &tallied.occurrence);
            if was.as_ref() != is {
                self.data.set(OCCURRENCES, &key, is)?;
            }
            let before = self.data.get(SPREADS, id)?;
            let after = spread_after(id, before.clone(), was.as_ref(), tallied, seen_at);
            self.replace_spread(id, before.as_ref(), after.as_ref())?;
            let (from, to) = (before.as_ref().map(Spread::shelf), after.as_ref().map(Spread::shelf));
            for (shelf, change) in [(from, -1), (to, 1)] {
                shelf.into_iter().for_each(|shelf| *shelves.entry(shelf).or_insert(0) += change);
            }
            // One more artifact with a known finding says nothing new about it. A second look at one may.
            if from != to || was.is_some() {
                let gravest = tallied.filter(|it| to.is_some_and(|(severity, _)| it.gravest.severity == severity));
                self.describe(id, from, to, gravest.map(|gravest| description(dossier, gravest)))?;
            }
        }
        for (shelf, change) in shelves.into_iter().filter(|(_, change)| *change != 0) {
            let count = self.data.get(SHELVES, &shelf)?.map_or(0, |(_, count)| count).saturating_add_signed(change);
            self.data.set(SHELVES, &shelf, (count > 0).then_some(&(shelf, count)))?;
        }
        let ids: Vec<_> = tally.into_keys().collect();
        if ids != known {
            self.data.set(CARD_FINDINGS, &artifact, (!ids.is_empty()).then_some(&ids))?;
        }
        self.data.remove(UNINDEXED, &artifact)
    }

    fn replace_spread(&self, id: &String, before: Option<&Spread>, after: Option<&Spread>) -> Result<()> {
        if before == after {
            return Ok(());
        }
        before.map_or(Ok(()), |before| self.data.remove(RANKING, &rank(before)))?;
        after.map_or(Ok(()), |after| self.data.put(RANKING, &rank(after), after))?;
        self.data.set(SPREADS, id, after)
    }

    /// Moves its search terms from one shelf to another. Without a `newer` description, it keeps the one it has.
    fn describe(&self, id: &String, from: Option<Shelf>, to: Option<Shelf>, newer: Option<Description>) -> Result<()> {
        let before = from.map(|_| self.data.require(DESCRIPTIONS, id)).transpose()?;
        let after = to.and_then(|_| newer.or_else(|| before.clone()));
        if (from, &before) == (to, &after) {
            return Ok(());
        }
        for (shelf, description, is_present) in [(from, &before, false), (to, &after, true)] {
            let Some((shelf, description)) = shelf.zip(description.as_ref()) else { continue };
            for term in terms(&description.finding) {
                let entry = (term, shelf, id.clone());
                self.data.set(TERMS, &entry, is_present.then_some(&entry))?;
            }
        }
        self.data.set(DESCRIPTIONS, id, after.as_ref())
    }
}

/// None once no artifact has it.
fn spread_after(
    id: &str,
    before: Option<Spread>,
    was: Option<&Occurrence>,
    is: Option<&Tallied<'_>>,
    seen_at: Moment,
) -> Option<Spread> {
    let mut spread = before.or_else(|| {
        let (code, artifacts) = (is?.gravest.code, Default::default());
        Some(Spread { id: id.to_owned(), code, artifacts, waived_in: 0, first_seen: seen_at })
    })?;
    spread.first_seen = spread.first_seen.min(seen_at);
    for (occurrence, change) in [(was, -1), (is.map(|is| &is.occurrence), 1)] {
        if let Some(Occurrence { severity, is_waived, .. }) = occurrence {
            spread.artifacts.add(*severity, change);
            spread.waived_in = spread.waived_in.saturating_add_signed(if *is_waived { change.into() } else { 0 });
        }
    }
    (spread.artifacts.total() > 0).then_some(spread)
}

fn description(dossier: &Dossier, Tallied { scanner, gravest, .. }: &Tallied<'_>) -> Description {
    Description {
        scanner: (*scanner).to_owned(),
        finding: Finding { locations: Vec::new(), ..(*gravest).clone() },
        exploitation: dossier.exploitation(gravest),
    }
}

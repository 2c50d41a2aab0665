//! Keeps the distinct findings in step with one artifact's. Only what has changed is written.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::tally::{Tallied, Tally};
use crate::ledger::Books;
use crate::model::{Code, Description, Detail, Digest, Finding, JobId, Occurrence, Severity, Shelf, Spread};
use crate::store::tables::{CARD_FINDINGS, DESCRIPTIONS, OCCURRENCES, RANKING, SHELVES, SPREADS, TERMS};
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
    pub(super) fn index_findings(&self, artifact: Digest, number: JobId, tally: &Tally<'_>) -> Result<()> {
        let known = self.data.get(CARD_FINDINGS, &artifact)?.unwrap_or_default();
        let gone = known.iter().filter(|id| !tally.by_id.contains_key(*id)).map(|id| (id, None));
        let mut shelves = BTreeMap::new();
        for (id, tallied) in gone.chain(tally.by_id.iter().map(|(id, tallied)| (id, Some(tallied)))) {
            let key = (id.clone(), number);
            let was = known.binary_search(id).ok().map(|_| self.data.require(OCCURRENCES, &key)).transpose()?;
            let is = tallied.map(|tallied| &tallied.occurrence);
            if was.as_ref() != is {
                self.data.set(OCCURRENCES, &key, is)?;
            }
            let before = self.data.get(SPREADS, id)?;
            let after = self.spread_after(id, before.clone(), was.as_ref(), tallied);
            if before != after {
                before.iter().try_for_each(|before| self.data.remove(RANKING, &rank(before)))?;
                after.iter().try_for_each(|after| self.data.put(RANKING, &rank(after), after))?;
                self.data.set(SPREADS, id, after.as_ref())?;
            }
            let (from, to) = (before.as_ref().map(Spread::shelf), after.as_ref().map(Spread::shelf));
            for (shelf, change) in [(from, -1), (to, 1)] {
                shelf.into_iter().for_each(|shelf| *shelves.entry(shelf).or_insert(0) += change);
            }
            // One more artifact with a known finding says nothing new about it. A second look at one may.
            if from != to || was.is_some() {
                self.describe(id, from, to, tallied)?;
            }
        }
        for (shelf, change) in shelves.into_iter().filter(|(_, change)| *change != 0) {
            let count = self.data.get(SHELVES, &shelf)?.map_or(0, |(_, count)| count).saturating_add_signed(change);
            self.data.set(SHELVES, &shelf, (count > 0).then_some(&(shelf, count)))?;
        }
        let ids: Vec<_> = tally.by_id.keys().cloned().collect();
        if ids == known { Ok(()) } else { self.data.set(CARD_FINDINGS, &artifact, (!ids.is_empty()).then_some(&ids)) }
    }

    /// None once no artifact has it.
    fn spread_after(
        &self,
        id: &str,
        before: Option<Spread>,
        was: Option<&Occurrence>,
        is: Option<&Tallied<'_>>,
    ) -> Option<Spread> {
        let mut spread = before.or_else(|| {
            let (code, artifacts) = (is?.gravest.code, Default::default());
            Some(Spread { id: id.to_owned(), code, artifacts, waived_in: 0, first_seen: self.now })
        })?;
        for (occurrence, change) in [(was, -1), (is.map(|is| &is.occurrence), 1)] {
            if let Some(Occurrence { severity, is_waived, .. }) = occurrence {
                spread.artifacts.add(*severity, change);
                spread.waived_in = spread.waived_in.saturating_add_signed(if *is_waived { change.into() } else { 0 });
            }
        }
        (spread.artifacts.total() > 0).then_some(spread)
    }

    fn describe(&self, id: &String, from: Option<Shelf>, to: Option<Shelf>, is: Option<&Tallied<'_>>) -> Result<()> {
        let before = from.map(|_| self.data.require(DESCRIPTIONS, id)).transpose()?;
        let after = to.and_then(|(gravest, _)| match is {
            Some(is) if is.occurrence.severity == gravest => Some(Description {
                scanner: is.scanner.to_owned(),
                finding: Finding { locations: Vec::new(), ..is.gravest.clone() },
                exploitation: is.exploitation.clone(),
            }),
            _ => before.clone(),
        });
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

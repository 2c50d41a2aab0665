//! Lists and searches the distinct findings. No answer costs more because there are many others.

use std::collections::HashSet;
use std::ops::{ControlFlow, Range};

use anyhow::Result;

use super::index::rank;
use super::slice;
use crate::ledger::cache::{self, Prefix};
use crate::model::{Code, Description, Digest, Finding, Identity, Occurrence, Severity, Shelf, Spread};
use crate::store::tables::{
    CARD_FINDINGS, DESCRIPTIONS, JOBS, OCCURRENCES, RANKING, SHELVES, SPREADS, SUBJECTS, TERMS,
};
use crate::store::{Key, Reader, Span};

/// Up to this many matches are counted and ranked. More stay in the index's order.
const MOST_RANKED: usize = 2000;
const WORTH_A_JUMP: usize = 64;

#[derive(Default)]
pub struct Search<'a> {
    /// The start of an advisory's id, a package's name or a rule; a finding's id; or a digest.
    pub text: &'a str,
    pub severity: Option<Severity>,
    pub code: Option<Code>,
}

pub struct Found {
    pub findings: Vec<(Spread, Description)>,
    pub total: usize,
    /// Otherwise there are more than `total`.
    pub is_total_exact: bool,
}

/// How many distinct findings there are of each severity and kind, the gravest first.
pub fn shelves(data: &impl Reader) -> Result<Vec<(Shelf, u64)>> {
    data.all(SHELVES, &Span::all())
}

pub fn with_id(data: &impl Reader, id: &String) -> Result<Option<(Spread, Description)>> {
    data.get(SPREADS, id)?.map(|spread| described(data, spread)).transpose()
}

/// The artifacts that were first seen last come first.
pub fn occurrences(data: &impl Reader, id: &String, rows: Range<usize>) -> Result<Vec<Occurrence>> {
    slice(data, OCCURRENCES, &Span::under(id).backwards(), rows)
}

fn described(data: &impl Reader, spread: Spread) -> Result<(Spread, Description)> {
    data.require(DESCRIPTIONS, &spread.id).map(|description| (spread, description))
}

impl Search<'_> {
    pub fn run(&self, data: &impl Reader, rows: Range<usize>) -> Result<Found> {
        let text = self.text.trim().to_lowercase();
        let (spreads, total, is_total_exact) =
            if text.is_empty() { self.browse(data, rows)? } else { self.look_up(data, &text, rows)? };
        let findings = spreads.into_iter().map(|spread| described(data, spread)).collect::<Result<_>>()?;
        Ok(Found { findings, total, is_total_exact })
    }

    fn admits(&self, (severity, code): Shelf) -> bool {
        self.severity.is_none_or(|wanted| wanted == severity) && self.code.is_none_or(|wanted| wanted == code)
    }

    fn browse(&self, data: &impl Reader, rows: Range<usize>) -> Result<(Vec<Spread>, usize, bool)> {
        let (mut spreads, mut before) = (Vec::new(), 0);
        for (shelf, count) in shelves(data)?.into_iter().filter(|(shelf, _)| self.admits(*shelf)) {
            let here = rows.start.saturating_sub(before)..rows.end.saturating_sub(before).min(count as usize);
            if !here.is_empty() {
                spreads.extend(slice(data, RANKING, &Span::under(&shelf), here)?);
            }
            before += count as usize;
        }
        Ok((spreads, before, true))
    }

    /// A common word leads to very many findings, so the rest of a shelf that is not wanted is jumped over.
    fn each_with_term(
        &self,
        data: &impl Reader,
        start: &str,
        mut visit: impl FnMut(Shelf, String) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut rest = Some(Span::under(&Prefix(start.into())));
        while let Some(span) = rest.take() {
            let mut unwanted = 0;
            data.each(TERMS, &span, |(term, shelf, id)| {
                unwanted = if self.admits(shelf) { 0 } else { unwanted + 1 };
                if unwanted < WORTH_A_JUMP {
                    return Ok(visit(shelf, id));
                }
                rest = Some(span.clone().after(&(term, shelf)));
                Ok(ControlFlow::Break(()))
            })?;
        }
        Ok(())
    }

    fn look_up(&self, data: &impl Reader, text: &str, rows: Range<usize>) -> Result<(Vec<Spread>, usize, bool)> {
        let most = rows.end.max(MOST_RANKED);
        let (mut ids, mut seen) = (Vec::new(), HashSet::new());
        let mut take = |shelf, id: String| {
            ids.extend((self.admits(shelf) && seen.insert(id.clone())).then_some(id));
            if ids.len() > most { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        for id in by_digest(data, text)? {
            if data.get(SPREADS, &id)?.is_some_and(|spread| take(spread.shelf(), id).is_break()) {
                break;
            }
        }
        self.each_with_term(data, term_in(text), take)?;
        let read = |ids: &[String]| ids.iter().map(|id| data.require(SPREADS, id)).collect::<Result<Vec<_>>>();
        let rows = rows.start.min(ids.len())..rows.end.min(ids.len());
        if ids.len() > MOST_RANKED {
            return Ok((read(&ids[rows])?, ids.len().min(most), ids.len() <= most));
        }
        let mut spreads = read(&ids)?;
        spreads.sort_by_cached_key(|spread| rank(spread).bytes());
        Ok((spreads.drain(rows).collect(), ids.len(), true))
    }
}

/// A package URL stands for its package's name.
fn term_in(text: &str) -> &str {
    let name = text.strip_prefix("pkg:").and_then(|purl| purl.split('?').next()?.rsplit('/').next()?.split('@').next());
    name.filter(|name| !name.is_empty()).unwrap_or(text)
}

/// The digits may be those of a finding's id, a secret's hash, an artifact or a layer.
fn by_digest(data: &impl Reader, text: &str) -> Result<Vec<String>> {
    let Ok(prefix) = text.parse::<Prefix>() else { return Ok(Vec::new()) };
    let digits = text.trim_start_matches("sha256:");
    let with_id = data.list(SPREADS, &Span::under(&Prefix(digits.into())), MOST_RANKED)?;
    let mut ids: Vec<_> = with_id.into_iter().map(|spread| spread.id).collect();
    for identity in Digest::from_hex(digits).into_iter().flat_map(|it| [Identity::Sha256(it), Identity::Keyed(it)]) {
        ids.push(Finding::id_from(Digest::of_value(&identity)));
    }
    match data.first(SUBJECTS, &Span::under(&prefix).backwards())? {
        Some(job) => {
            ids.extend(data.get(CARD_FINDINGS, &data.require(JOBS, &job)?.order.artifact())?.unwrap_or_default())
        }
        None => ids.extend(cache::results_for(data, &prefix)?.iter().flat_map(|it| &it.findings).map(Finding::id)),
    }
    Ok(ids)
}

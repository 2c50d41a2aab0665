//! The status and the report, for a terminal.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use super::{Layers, PositionCount, QueryProgress, QueryYield, ReportView, Scarcity, StatusView, WaveView, Yield};
use crate::report::terminal::{Plain, STRONG, size, table};

/// A blank line, then a table.
pub(super) fn section(
    formatter: &mut Formatter<'_>,
    header: &[&str],
    rows: impl Iterator<Item = Vec<String>>,
) -> fmt::Result {
    writeln!(formatter)?;
    table(formatter, header, rows)
}

pub(super) fn row(words: &[&str], numbers: &[u64]) -> Vec<String> {
    words.iter().map(ToString::to_string).chain(numbers.iter().map(ToString::to_string)).collect()
}

impl Display for StatusView {
    /// What matters most comes last, where the eye is.
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{STRONG}{}{STRONG:#} on {}: {}", self.name, self.registry, self.state)?;
        let query = |it: &QueryProgress| {
            row(&[&it.query, &it.search], &[it.found, it.selected, it.skipped, it.images, it.finished])
        };
        let header = ["QUERY", "SEARCH", "FOUND", "SELECTED", "SKIPPED", "IMAGES", "FINISHED"];
        section(formatter, &header, self.queries.iter().map(query))?;
        if self.hashes.cohort.is_some() {
            let wave = |it: &WaveView| row(&[&it.wave.to_string(), &it.ranks], &[it.images, it.scanning, it.finished]);
            section(formatter, &["WAVE", "RANKS", "IMAGES", "SCANNING", "FINISHED"], self.waves.iter().map(wave))?;
            let Self { images, ceiling, repositories_on_hold, .. } = self;
            writeln!(
                formatter,
                "\nImages: {images} of at most {ceiling}. Repositories on hold: {repositories_on_hold}."
            )?;
        }
        writeln!(formatter, "\n{}", self.happening)?;
        self.notes.iter().try_for_each(|note| writeln!(formatter, "{}", Plain(note)))?;
        if let Some(held) = &self.held {
            writeln!(formatter, "{STRONG}Held{STRONG:#} ({}): {}", held.reason, Plain(&held.detail))?;
        }
        if let Some(cause) = &self.waiting_for {
            writeln!(formatter, "Waiting for {}.", Plain(cause))?;
        }
        writeln!(formatter, "{STRONG}Next:{STRONG:#} {}   # {}", Plain(&self.next.command), self.next.why)
    }
}

impl Display for ReportView {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{STRONG}{}{STRONG:#}", self.answer)?;
        let header = ["RANKS", "IMAGES", "SCANNED", "INCOMPLETE", "QUARANTINED", "FINDINGS", "NEW", "READ", "SAVED"];
        let of_ranks = |ranks: &str, it: &Yield| {
            let counts = [it.images, it.scanned, it.incomplete, it.quarantined, it.findings, it.new_findings];
            [row(&[ranks], &counts), vec![size(it.bytes_read), size(it.bytes_saved)]].concat()
        };
        let buckets = self.buckets.iter().map(|it| of_ranks(&it.ranks, &it.counts));
        section(formatter, &header, buckets.chain([of_ranks("all", &self.totals)]))?;
        section(formatter, &header, self.ranks.iter().map(|it| of_ranks(&it.ranks, &it.counts)))?;
        writeln!(
            formatter,
            "A finding is new at the lowest rank that has it. Saved bytes were answered by an earlier result."
        )?;
        self.write_queries(formatter)?;
        self.layers.fmt(formatter)?;
        let scarcity = self.scarcity.in_words().map(|(what, count)| row(&[what], &[count]));
        section(formatter, &["SCARCITY", "COUNT"], scarcity.into_iter())?;
        let key_checks = self.key_checks.iter().map(|it| row(&[&it.outcome], &[it.first, it.current]));
        section(formatter, &["KEY CHECK", "FIRST", "CURRENT"], key_checks)
    }
}

impl ReportView {
    fn write_queries(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let [shallow, deep] = [0, 1].map(|bucket| format!("NEW IN {}", self.buckets[bucket].ranks));
        let header = ["QUERY", "SEARCH", "SELECTED", "SKIPPED", "DEPTH", "IMAGES", "FINDINGS", &shallow, &deep];
        let query = |it: &QueryYield| {
            let counts = [it.skipped, it.depth, it.images, it.findings, it.new_in_shallow, it.new_in_deep];
            row(&[&it.query, &it.search, &format!("{} of {}", it.selected, it.wanted)], &counts)
        };
        section(formatter, &header, self.queries.iter().map(query))?;
        writeln!(
            formatter,
            "The queries are credited with {} images and {} findings, of which {} and {} are distinct.",
            self.credited.images, self.credited.findings, self.totals.images, self.totals.findings
        )
    }
}

impl Display for Layers {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let positions: BTreeSet<_> = self.from_base.iter().chain(&self.from_top).map(|count| count.position).collect();
        let at = |counts: &[PositionCount], position| {
            counts.iter().find(|count| count.position == position).map_or([0, 0], |it| [it.findings, it.sightings])
        };
        let position = |it: u32| row(&[&it.to_string()], &[at(&self.from_base, it), at(&self.from_top, it)].concat());
        let header = ["LAYER", "FINDINGS FROM BASE", "SIGHTINGS", "FINDINGS FROM TOP", "SIGHTINGS"];
        section(formatter, &header, positions.into_iter().map(position))?;
        writeln!(
            formatter,
            "In no layer: {} findings, {} sightings.",
            self.unattributed_findings, self.unattributed_sightings
        )
    }
}

impl Scarcity {
    pub fn in_words(&self) -> [(&'static str, u64); 10] {
        [
            ("Repositories wanted", self.repositories_wanted),
            ("Repositories selected", self.repositories_selected),
            ("Replaced by a spare", self.repositories_replaced),
            ("Skipped: no eligible image, and no spare", self.no_eligible_physical_target),
            ("Skipped: the registry did not answer", self.remote_unavailable_after_attempt_limit),
            ("Searches cut short", self.searches_cut_short),
            ("Queries without a repository", self.queries_without_repositories),
            ("Images left out as already seen", self.images_excluded),
            ("Deep probes", self.deep_probes),
            ("Deep probes with too few versions", self.deep_probes_short_of_depth),
        ]
    }
}

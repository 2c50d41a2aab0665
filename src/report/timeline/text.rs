//! A timeline as text. It grows with the number of findings, and hardly with the number of tags.

use std::collections::HashMap;
use std::fmt::{Display, Formatter, Result};

use super::{Milestone, Presence, Thread, Timeline, VersionView};
use crate::model::{Code, State};
use crate::report::DetailView;
use crate::report::terminal::{FAINT, Plain, STRONG, counted, size, style_of_state, table};
use crate::report::text_findings::Rating;

const WIDEST_STRIP: usize = 60;
const MOST_ROWS: usize = 30;
const MOST_IN_A_LIST: usize = 4;
const MOST_UNFINISHED: usize = 20;

impl Display for Timeline {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> Result {
        if self.versions.is_empty() {
            return Ok(());
        }
        self.headline(formatter)?;
        self.list_versions(formatter)?;
        self.list_findings(formatter)?;
        self.list_unfinished(formatter)?;
        let work = &self.work;
        writeln!(
            formatter,
            "\n{FAINT}Read {} ({}). Reused the results for {} ({}).{FAINT:#}",
            counted(work.blobs_read, "blob"),
            size(work.bytes_read),
            work.blobs_reused,
            size(work.bytes_reused)
        )
    }
}

impl Timeline {
    fn headline(&self, formatter: &mut Formatter<'_>) -> Result {
        let (style, word) = match State::ALL.into_iter().rev().find(|state| self.has(*state)) {
            Some(state) if state >= State::Quarantined || self.errors.is_empty() => {
                (style_of_state(state), state.to_string())
            }
            _ => (style_of_state(State::Quarantined), "incomplete".to_owned()),
        };
        let tags = counted(self.versions.iter().map(|version| version.tags.len()).sum(), "tag");
        let (versions, findings) = (counted(self.versions.len(), "version"), counted(self.findings.len(), "finding"));
        write!(formatter, "{style}{}{style:#}  {STRONG}{}{STRONG:#}", word.to_uppercase(), Plain(&self.repository))?;
        writeln!(formatter, ": {findings} in {versions} with {tags}")?;
        if self.tags_left_out > 0 {
            writeln!(formatter, "Left out {}, of which this says nothing.", counted(self.tags_left_out, "other tag"))?;
        }
        writeln!(formatter)
    }

    /// Versions that change nothing share a row with the one before.
    fn list_versions(&self, formatter: &mut Formatter<'_>) -> Result {
        let is_short = self.versions.len() <= MOST_ROWS;
        let changes_nothing = |one: &VersionView, next: &VersionView| {
            !is_short && next.came + next.went == 0 && standing(one) == standing(next)
        };
        let runs: Vec<_> = self.versions.chunk_by(changes_nothing).collect();
        let (earlier, shown) = runs.split_at(runs.len().saturating_sub(MOST_ROWS));
        let signed = |sign, count| if count == 0 { String::new() } else { format!("{sign}{count}") };
        let row = |run: &&[VersionView]| {
            let first = &run[0];
            let name = if run.len() == 1 { some_of(&first.tags) } else { span(run) };
            let built = first.created.map(|time| time.to_string().split('T').take(1).collect()).unwrap_or_default();
            let count = if first.complete { first.findings.to_string() } else { format!("{} or more", first.findings) };
            vec![name, built, standing(first), count, signed('+', first.came), signed('-', first.went)]
        };
        table(formatter, &["Version", "Built", "Verdict", "Findings", "Came", "Went"], shown.iter().map(row))?;
        if let count @ 1.. = earlier.iter().map(|run| run.len()).sum() {
            writeln!(formatter, "and {} (--format json lists all)", counted(count, "earlier version"))?;
        }
        Ok(())
    }

    fn list_findings(&self, formatter: &mut Formatter<'_>) -> Result {
        let (harmless, others): (Vec<_>, Vec<_>) =
            self.findings.iter().partition(|thread| thread.finding.effect == State::Allowed);
        if !others.is_empty() {
            let each = match self.versions.len().div_ceil(WIDEST_STRIP) {
                1 => "version".to_owned(),
                count => format!("{count} versions"),
            };
            let marks = "# in the image, o only in a lower layer, . absent, ? not known";
            writeln!(formatter, "\n{FAINT}One mark for each {each}, oldest first: {marks}{FAINT:#}")?;
        }
        grouped(others).iter().try_for_each(|group| self.group(formatter, group))?;
        if !harmless.is_empty() {
            writeln!(
                formatter,
                "\n{FAINT}{} (--format json lists all){FAINT:#}",
                counted(harmless.len(), "low finding")
            )?;
        }
        Ok(())
    }

    fn group(&self, formatter: &mut Formatter<'_>, group: &[&Thread]) -> Result {
        let Thread { finding, presence, introduced, removed, unknown_in, .. } = group[0];
        write!(formatter, "\n{} ", Rating(finding))?;
        if let (Code::Vulnerability, Some(package)) = (finding.code, &finding.package) {
            let ids: Vec<_> = group
                .iter()
                .map(|Thread { finding, .. }| finding.detail.best_known_id(&finding.rule).to_owned())
                .collect();
            write!(formatter, "{STRONG}{}{STRONG:#}  {}", Plain(&package.name), Plain(&some_of(&ids)))?;
        } else {
            write!(formatter, "{STRONG}{}{STRONG:#}", Plain(&finding.title))?;
            finding.package.iter().try_for_each(|package| write!(formatter, " in {}", Plain(&package.name)))?;
            if let DetailView::Secret { preview, .. } = &finding.detail {
                write!(formatter, "  {}", Plain(preview))?;
            }
            write!(formatter, "  {FAINT}{} {}{FAINT:#}", Plain(&finding.rule), finding.id)?;
        }
        writeln!(formatter, "{}", if finding.is_accepted() { "  (waived)" } else { "" })?;
        writeln!(formatter, "  {}  {}", strip(presence), Plain(&some_of(&self.spans_holding(presence))))?;
        write!(formatter, "  came {}", introduced.version)?;
        introduced.path.iter().try_for_each(|path| write!(formatter, ", at {}", Plain(path)))?;
        match &introduced.layer {
            None => writeln!(formatter, ", outside the layers")?,
            Some(layer) => writeln!(formatter, " in layer {} ({})", layer.position.0, layer.digest.short())?,
        }
        if let Some(step) = introduced.layer.as_ref().and_then(|layer| layer.step_in_short.as_deref()) {
            writeln!(formatter, "    {FAINT}added by: {}{FAINT:#}", Plain(step))?;
        }
        match (removed, presence.last()) {
            (Some(version), _) => writeln!(formatter, "  went {version}")?,
            (None, Some(Presence::Present)) => writeln!(formatter, "  {STRONG}still in the newest version{STRONG:#}")?,
            (None, Some(Presence::Buried)) => {
                writeln!(formatter, "  {STRONG}still in a lower layer of the newest version{STRONG:#}")?;
            }
            (None, _) => writeln!(formatter, "  not known to have gone")?,
        }
        if unknown_in.is_empty() {
            Ok(())
        } else {
            writeln!(formatter, "  may also be in {}", Plain(&some_of(unknown_in)))
        }
    }

    fn spans_holding(&self, presence: &[Presence]) -> Vec<String> {
        let (mut spans, mut start) = (Vec::new(), 0);
        for run in presence.chunk_by(|one, next| one.is_held() == next.is_held()) {
            spans.extend(run[0].is_held().then(|| span(&self.versions[start..start + run.len()])));
            start += run.len();
        }
        spans
    }

    fn list_unfinished(&self, formatter: &mut Formatter<'_>) -> Result {
        let unfinished: Vec<_> = self.versions.iter().filter(|version| !version.complete).collect();
        if !unfinished.is_empty() {
            writeln!(formatter, "\n{STRONG}Not scanned in full{STRONG:#}")?;
        }
        let cause = |version: &VersionView| version.gaps.first().map_or_else(|| standing(version), ToString::to_string);
        let alike: Vec<_> = unfinished.chunk_by(|one, next| cause(one) == cause(next)).collect();
        for versions in alike.iter().take(MOST_UNFINISHED) {
            let tags: Vec<_> = versions.iter().map(|version| version.tag.clone()).collect();
            writeln!(formatter, "  {}: {}", Plain(&some_of(&tags)), cause(versions[0]))?;
        }
        if let count @ 1.. = alike.iter().skip(MOST_UNFINISHED).map(|versions| versions.len()).sum() {
            writeln!(formatter, "  and {} (--format json lists all)", counted(count, "more version"))?;
        }
        Ok(())
    }
}

impl Display for Milestone {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> Result {
        write!(formatter, "with {}{}", Plain(&self.tag), if self.exact { "" } else { " or earlier" })
    }
}

/// One package's vulnerabilities that came and went together are told as one, after all other findings.
fn grouped(threads: Vec<&Thread>) -> Vec<Vec<&Thread>> {
    let (mut groups, mut numbers): (Vec<Vec<_>>, HashMap<_, usize>) = Default::default();
    for thread in threads {
        let Thread { finding, presence, .. } = thread;
        let package = finding.package.as_ref().filter(|_| finding.code == Code::Vulnerability);
        let name = package.map_or(&finding.id, |package| &package.name);
        match *numbers.entry((name, presence, finding.is_accepted())).or_insert(groups.len()) {
            number if number == groups.len() => groups.push(vec![thread]),
            number => groups[number].push(thread),
        }
    }
    groups.sort_by_key(|group| group[0].finding.code == Code::Vulnerability);
    groups
}

fn standing(version: &VersionView) -> String {
    match &version.verdict {
        None => "not scanned".to_owned(),
        Some(verdict) if version.complete || verdict.state == State::Quarantined => verdict.state.to_string(),
        Some(verdict) => format!("{}, incomplete", verdict.state),
    }
}

/// Where one mark stands for several versions, it shows the worst.
fn strip(presence: &[Presence]) -> String {
    let mark = |cell: &[Presence]| match cell.iter().max() {
        Some(Presence::Present) => '#',
        Some(Presence::Buried) => 'o',
        Some(Presence::Absent) => '.',
        Some(Presence::Unknown) | None => '?',
    };
    presence.chunks(presence.len().div_ceil(WIDEST_STRIP)).map(mark).collect()
}

fn span(versions: &[VersionView]) -> String {
    match versions {
        [first, .., last] => format!("{} to {} ({} versions)", first.tag, last.tag, versions.len()),
        _ => versions.iter().map(|only| only.tag.as_str()).collect(),
    }
}

fn some_of(names: &[String]) -> String {
    match names.split_at_checked(MOST_IN_A_LIST) {
        Some((first, more @ [_, ..])) => format!("{} and {} more", first.join(", "), more.len()),
        _ => names.join(", "),
    }
}

//! Reports as text that a person reads at a glance.

use std::collections::HashSet;
use std::fmt::{Display, Formatter, Result};

use super::scan::GapView;
use super::terminal::{FAINT, Plain, STRONG, counted, size, style_of_state};
use super::{Report, Reports};
use crate::model::{Code, Source, State};

impl Display for Reports {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> Result {
        let is_one_of_many = self.reports.len() + self.errors.len() > 1;
        for report in &self.reports {
            if is_one_of_many && report.verdict.state == State::Allowed && report.gaps.is_empty() {
                report.headline(formatter)?;
            } else {
                write!(formatter, "{report}{}", if is_one_of_many { "\n" } else { "" })?;
            }
        }
        if is_one_of_many {
            let states = State::ALL.into_iter().rev().map(|state| (self.count(state), state.to_string()));
            let counts = states.chain([(self.errors.len(), "not scanned".to_owned())]).filter(|(count, _)| *count > 0);
            let counts: Vec<_> = counts.map(|(count, state)| format!("{count} {state}")).collect();
            writeln!(
                formatter,
                "{STRONG}{} targets: {}{STRONG:#}",
                self.reports.len() + self.errors.len(),
                counts.join(", ")
            )?;
        }
        Ok(())
    }
}

impl Display for Report {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> Result {
        self.headline(formatter)?;
        for code in &self.verdict.reasons {
            writeln!(formatter, "  {STRONG}{code}{STRONG:#}: {}", meaning(*code))?;
        }
        if let Some(job) = &self.later_job {
            writeln!(formatter, "  {}", job.progress())?;
        }
        self.list_findings(formatter)?;
        if !self.gaps.is_empty() {
            writeln!(formatter, "\n  {STRONG}Gaps{STRONG:#}")?;
            self.gaps.iter().try_for_each(|gap| writeln!(formatter, "    - {gap}"))?;
        }
        self.footer(formatter)
    }
}

pub(super) fn meaning(code: Code) -> &'static str {
    match code {
        Code::BlockList => "it is on the block list",
        Code::KnownMalicious => "it holds a package that is known to be malicious",
        Code::SecretExposed => "it holds a credential",
        Code::MalwareSignal => "a package's code does what malware does",
        Code::Vulnerability => "it holds a package with a known vulnerability",
        Code::LicenseDenied => "a package's licence is not allowed",
        Code::LicenseUnknown => "a package's licence is not known",
        Code::InstallHook => "a package runs code when it is installed",
        Code::AdvisoriesMissing => "the advisories for some of its packages are not on this machine",
        Code::MetadataUnreadable => "a file that lists packages would not parse",
        Code::NotMatched => "some packages could not be matched against advisories",
        Code::Waived => "a finding is accepted by a waiver",
        Code::InBaseline => "a finding is in the baseline too",
        Code::ProvenanceInvalid => "its provenance does not verify, or is missing where the policy requires it",
        Code::TyposquatSuspect => "its name is nearly that of a popular package",
        Code::PublisherChanged => "someone new published this version",
        Code::InstallHookAdded => "it runs code at install, which the version before did not",
        Code::RepositoryMoved => "it names another source repository than the version before",
        Code::DormantRelease => "it was released after a long silence",
        Code::ProvenanceRemoved => "it has no provenance, which the version before had",
        Code::Yanked => "its publisher has withdrawn this version",
        Code::MinAgeNotMet => "it is too new to be trusted yet",
        Code::ScanPending => "a scanner that must answer has not yet",
        Code::ScanIncomplete => "not all of it could be read",
        Code::ScannerError => "a scanner failed",
        Code::ArchiveUnopened => "an inner archive would not open, so only its raw bytes were read",
    }
}

impl Report {
    fn headline(&self, formatter: &mut Formatter<'_>) -> Result {
        let (style, state) = (style_of_state(self.verdict.state), self.verdict.state.to_string().to_uppercase());
        writeln!(formatter, "{style}{state}{style:#}  {STRONG}{}{STRONG:#}", Plain(&self.target))
    }

    fn footer(&self, formatter: &mut Formatter<'_>) -> Result {
        let mut seen = HashSet::new();
        let mut blobs: Vec<_> = self.invocations.iter().filter(|invocation| invocation.role.is_some()).collect();
        blobs.sort_by_key(|invocation| invocation.source != Source::Ran);
        blobs.retain(|invocation| seen.insert(invocation.input));
        let (read, reused): (Vec<_>, Vec<_>) =
            blobs.into_iter().partition(|invocation| invocation.source == Source::Ran);
        let mut facts = Vec::new();
        for (blobs, verb) in [(read, "Read"), (reused, "Reused the results for")] {
            let bytes = blobs.iter().fold(0u64, |sum, invocation| sum.saturating_add(invocation.bytes));
            match blobs.first() {
                Some(only) if only.input.is_none() => facts.push(format!("{verb} the directory.")),
                Some(_) => facts.push(format!("{verb} {} ({}).", counted(blobs.len(), "blob"), size(bytes))),
                None => {}
            }
        }
        if !self.packages.is_empty() {
            facts.push(format!("Listed {}.", counted(self.packages.len(), "package")));
        }
        facts.extend(self.digest.map(|digest| digest.to_string()));
        if facts.is_empty() { Ok(()) } else { writeln!(formatter, "\n  {FAINT}{}{FAINT:#}", facts.join(" ")) }
    }
}

impl Display for GapView {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> Result {
        match (self.layer, self.path.as_str()) {
            (Some(layer), "layer") => write!(formatter, "layer {} ({}): ", layer.position.0, layer.digest)?,
            (Some(layer), path) => {
                write!(formatter, "{} in layer {} ({}): ", Plain(path), layer.position.0, layer.digest.short())?
            }
            (None, "") => self.scanners.iter().try_for_each(|scanner| write!(formatter, "{}: ", Plain(scanner)))?,
            (None, "config") if let Some(digest) = self.input => write!(formatter, "config ({digest}): ")?,
            (None, path) => write!(formatter, "{}: ", Plain(path))?,
        }
        Plain(&self.reason).fmt(formatter)
    }
}

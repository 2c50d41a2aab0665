//! Reports as text that a person reads at a glance.

use std::collections::HashSet;
use std::fmt::{Display, Formatter, Result};

use super::scan::GapView;
use super::terminal::{FAINT, Plain, STRONG, counted, size, style_of_state};
use super::{Report, Reports};
use crate::model::{Code, Source, State};

impl Display for Reports {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> Result {
        let is_one_of_many = self.reports.len() + self.errors.len() > 1 || self.summary.is_some();
        for report in &self.reports {
            if is_one_of_many && report.verdict.state == State::Allowed && report.gaps.is_empty() {
                report.headline(formatter)?;
            } else {
                write!(formatter, "{report}{}", if is_one_of_many { "\n" } else { "" })?;
            }
        }
        if is_one_of_many { self.write_summary(formatter) } else { Ok(()) }
    }
}

impl Reports {
    fn write_summary(&self, formatter: &mut Formatter<'_>) -> Result {
        let notes = self.summary.iter().flat_map(|summary| {
            [("Not scanned, being local directories", &summary.directories), ("Bundled in others", &summary.bundled)]
        });
        for (note, names) in notes.filter(|(_, names)| !names.is_empty()) {
            writeln!(formatter, "{note}: {}", Plain(&names.join(", ")))?;
        }
        let states = State::ALL.into_iter().rev().map(|state| (self.count(state), state.to_string()));
        let counts = states.chain([(self.errors.len(), "not scanned".to_owned())]).filter(|(count, _)| *count > 0);
        let counts: Vec<_> = counts.map(|(count, state)| format!("{count} {state}")).collect();
        match self.reports.len() + self.errors.len() {
            0 => writeln!(formatter, "{STRONG}No dependencies to fetch{STRONG:#}"),
            total => writeln!(formatter, "{STRONG}{}: {}{STRONG:#}", counted(total, "target"), counts.join(", ")),
        }
    }
}

impl Display for Report {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> Result {
        self.headline(formatter)?;
        for code in &self.verdict.reasons {
            write!(formatter, "  {STRONG}{code}{STRONG:#}: {}", meaning(*code))?;
            match self.release.as_ref().and_then(|release| release.held_until) {
                Some(end) if *code == Code::MinAgeNotMet => writeln!(formatter, ", and is held until {end}")?,
                _ => writeln!(formatter)?,
            }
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

pub fn meaning(code: Code) -> &'static str {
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
        Code::ProvenanceMissing => "nothing attests to where it was built",
        Code::RepositoryMissing => "its source repository is gone or private",
        Code::RepositoryArchived => "its source repository is archived",
        Code::RepositoryUnchecked => "it names no source repository that can be checked",
        Code::TagMissing => "its source repository has no tag for this version",
        Code::SocketAlert => "Socket raises an alert about a package",
        Code::MinAgeNotMet => "it is too new to be trusted yet",
        Code::AgeUnknown => "the registry does not say when it was published, so min_age_secs cannot hold it",
        Code::LockMismatch => "the lock file pins other bytes than the registry serves",
        Code::LockUnchecked => "the lock file has no hash that shows it to mean the bytes that were scanned",
        Code::ScanPending => "a scanner that must answer has not yet",
        Code::ScanIncomplete => "not all of it could be read",
        Code::ScannerError => "a scanner failed",
        Code::ArchiveUnopened => "an inner archive would not open, so only its raw bytes were read",
    }
}

impl Report {
    fn headline(&self, formatter: &mut Formatter<'_>) -> Result {
        let (style, state) = (style_of_state(self.verdict.state), self.verdict.state.to_string().to_uppercase());
        write!(formatter, "{style}{state}{style:#}  {STRONG}{}{STRONG:#}", Plain(&self.target))?;
        match self.release.as_ref().filter(|release| !self.target.ends_with(&release.version)) {
            Some(release) => writeln!(formatter, " {}", Plain(&release.version)),
            None => writeln!(formatter),
        }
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

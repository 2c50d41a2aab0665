//! Compares a release with those before it. A hijacked package mostly shows as a break with its own past.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::repository::Repository;
use super::{Lookup, Question, about};
use crate::config::Config;
use crate::model::{Code, Edition, Finding, History, Moment, PackageKind, Release, ScanError, Severity};
use crate::scanner::Yield;

pub const NAME: &str = "timeline";

const DAY: Duration = Duration::from_secs(86_400);
const DAYS_OF_DORMANCY: u64 = 365;
/// A hijacked release seldom stays up for longer.
const DAYS_ON_PROBATION: u32 = 90;

struct Sign {
    code: Code,
    rule: &'static str,
    advice: &'static str,
    /// Gives the finding's title, if the sign is there.
    seen_in: fn(&History) -> Option<String>,
}

const SIGNS: [Sign; 5] = [
    Sign {
        code: Code::PublisherChanged,
        rule: "publisher-changed",
        advice: "Check that the project has announced a new maintainer.",
        seen_in: new_publisher,
    },
    Sign {
        code: Code::InstallHookAdded,
        rule: "install-hook-added",
        advice: "Read what it runs before you install it.",
        seen_in: added_install_hook,
    },
    Sign {
        code: Code::RepositoryMoved,
        rule: "repository-moved",
        advice: "Check that the old repository points to the new one.",
        seen_in: moved_repository,
    },
    Sign {
        code: Code::DormantRelease,
        rule: "dormant-release",
        advice: "Check that the source repository shows the same work.",
        seen_in: long_silence,
    },
    Sign {
        code: Code::ProvenanceRemoved,
        rule: "provenance-removed",
        advice: "It may have been published with a stolen token. Ask the project, or stay on the earlier version.",
        seen_in: removed_provenance,
    },
];

struct Timeline;

pub fn start(_: &Config) -> Arc<dyn Lookup> {
    Arc::new(Timeline)
}

impl Lookup for Timeline {
    fn name(&self) -> &str {
        NAME
    }

    fn ask<'a>(&'a self, question: &'a Question<'a>) -> BoxFuture<'a, Result<Yield, ScanError>> {
        let findings = question.release.map_or(Ok(Vec::new()), findings);
        std::future::ready(findings.map(|findings| Yield { findings, ..Yield::default() })).boxed()
    }
}

fn findings(release: &Release) -> Result<Vec<Finding>, ScanError> {
    let history = release.history.as_ref().map_err(ScanError::clone)?;
    let seen = SIGNS.iter().filter_map(|sign| {
        let title = (sign.seen_in)(history)?;
        Some(about(&release.package, sign.code, sign.rule, Severity::Medium, &title, sign.advice))
    });
    let mut findings: Vec<_> = seen.collect();
    // Finished libraries rest for years, so a silence alone is a warning only while the release that ends it is new.
    let is_proven = release.published_at.is_some_and(|at| Moment::now().since(at) > DAY * DAYS_ON_PROBATION);
    if let [only] = &mut findings[..]
        && only.code == Code::DormantRelease
        && is_proven
    {
        only.severity = Severity::Low;
    }
    findings.extend(withdrawal(release));
    Ok(findings)
}

/// Maintainers take turns, so only someone who has never published it is new.
fn new_publisher(History { own, earlier, .. }: &History) -> Option<String> {
    let publisher = own.publisher.as_ref()?;
    let known: Vec<_> = earlier.iter().filter_map(|edition| edition.publisher.as_ref()).collect();
    (!known.is_empty() && !known.contains(&publisher))
        .then(|| format!("Published by {publisher}, who published none of the earlier versions"))
}

fn added_install_hook(History { own, previous, .. }: &History) -> Option<String> {
    let previous = previous.as_ref()?;
    (own.has_install_hook? && !previous.has_install_hook?)
        .then(|| format!("Runs code at install, which {} did not", previous.version))
}

fn moved_repository(History { own, previous, .. }: &History) -> Option<String> {
    let repository = |edition: &Edition| Repository::parse(edition.repository.as_ref()?);
    let (before, now) = (repository(previous.as_ref()?)?, repository(own)?);
    (before != now).then(|| format!("Its repository was {before}, and is now {now}"))
}

fn long_silence(History { own, earlier, .. }: &History) -> Option<String> {
    let last = earlier.iter().filter_map(|edition| edition.published_at).max()?;
    let days = own.published_at?.since(last).as_secs() / DAY.as_secs();
    (days >= DAYS_OF_DORMANCY).then(|| format!("Released after {days} days without a release"))
}

fn removed_provenance(History { own, previous, .. }: &History) -> Option<String> {
    let previous = previous.as_ref().filter(|previous| previous.has_provenance && !own.has_provenance)?;
    Some(format!("Has no provenance, which {} had", previous.version))
}

/// On npm it mostly means no more than that a newer version exists.
fn withdrawal(release: &Release) -> Option<Finding> {
    let (rule, severity, verb) = match release.kind {
        PackageKind::Npm => ("deprecated", Severity::Low, "Deprecated"),
        PackageKind::PyPi | PackageKind::Cargo => ("yanked", Severity::Medium, "Yanked"),
    };
    let title = match release.withdrawn.as_deref()?.trim() {
        "" => format!("{verb} by its publisher"),
        reason => format!("{verb}: {reason}"),
    };
    Some(about(&release.package, Code::Yanked, rule, severity, &title, "Move to another version."))
}

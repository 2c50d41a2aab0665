//! Looks packages up, and says which could not be.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result};

use super::database::{Database, Provenance};
use super::feed::Feed;
use super::findings::{self, Hit};
use super::range::Answer;
use super::record::{Advisory, Affected};
use super::version::{Order, without_epoch};
use super::{Advisories, osv};
use crate::model::{Code, Ecosystem, Finding, Gap, Matches, Package};

const MOST_NAMED: usize = 3;

/// One name that a package may be filed under, with its version there.
pub(super) struct Query {
    pub name: String,
    pub version: String,
    pub order: Order,
}

/// What matching has come to so far.
#[derive(Default)]
pub(super) struct Tally {
    pub matches: Matches,
    /// Packages under the reason why they were not matched.
    unmatched: BTreeMap<String, BTreeSet<String>>,
}

impl Advisories {
    /// It runs inside a transaction, so whatever goes wrong is a gap, not an error.
    ///
    /// A database that has gone missing does not take the `earlier` findings with it.
    pub fn matches<'a>(&self, packages: impl Iterator<Item = &'a Package>, earlier: &[Finding]) -> Matches {
        let (mut tally, mut by_feed) = (Tally::default(), BTreeMap::new());
        for package in packages {
            match Feed::of(package) {
                Ok(feed) => by_feed.entry(feed.name).or_insert((feed, Vec::new())).1.push(package),
                Err(reason) => tally.leave_out(package, reason),
            }
        }
        for (feed, packages) in by_feed.into_values() {
            tally.matches.needed.insert(feed.name.to_owned());
            match self.match_feed(feed, &packages, &mut tally) {
                Ok(findings) => tally.matches.findings.extend(findings),
                Err(error) => tally.miss(feed, &packages, &error, earlier),
            }
        }
        tally.finish()
    }

    fn match_feed(&self, feed: &Feed, packages: &[&Package], tally: &mut Tally) -> Result<Vec<Finding>> {
        let unreadable = || format!("the {} advisories cannot be read", feed.name);
        let database = self.database(feed).with_context(unreadable)?;
        let mut database = database.with_context(|| format!("there are no {} advisories here", feed.name))?;
        tally.doubt(feed, &database.contents.provenance);
        let (mut findings, mut releases_of) = (Vec::new(), HashMap::new());
        for package in packages {
            let releases: &mut Vec<_> = releases_of.entry(&package.distribution).or_insert_with(|| {
                let known = database.contents.releases.iter();
                known.filter(|release| feed.release_holds(release, package)).cloned().collect()
            });
            if let (true, Some(distribution)) = (releases.is_empty(), &package.distribution)
                && feed.is_of_a_distribution()
            {
                let release = if distribution.version.is_empty() { "without a number" } else { &distribution.version };
                tally.leave_out(package, format!("the {} advisories do not cover the release {release}", feed.name));
            }
            let hits = look_up(&mut database, feed, releases, package, tally).with_context(unreadable)?;
            findings.extend(findings::of(package, feed.order, hits));
        }
        Ok(findings)
    }
}

fn look_up(
    database: &mut Database,
    feed: &Feed,
    releases: &[String],
    package: &Package,
    tally: &mut Tally,
) -> Result<Vec<Hit>> {
    let mut hits = Vec::new();
    for query in queries(feed, package) {
        for release in releases {
            let mut entries = database.about(release, &query.name)?;
            entries.retain(|(_, affected)| !query.is_outside_module(affected));
            for of_one in entries.chunk_by(|(left, _), (right, _)| left == right) {
                let (offset, entries) = (of_one[0].0, of_one.iter().map(|(_, affected)| affected));
                match query.closest(entries.clone()) {
                    Some((Answer::Affected, affected)) => {
                        hits.push(query.hit(database.advisory(offset)?, Some(affected), entries));
                    }
                    Some((Answer::Unknown, _)) if query.order.parse(&query.version).is_some() => {
                        let id = database.advisory(offset)?.id;
                        tally.leave_out(package, format!("{id} names a version that cannot be ordered"));
                    }
                    Some((Answer::Unknown, _)) => {
                        tally.leave_out(package, "the version is unknown or cannot be ordered".to_owned());
                    }
                    _ => {}
                }
            }
        }
    }
    Ok(hits)
}

/// Debian, Ubuntu and Alpine file advisories under source packages. The other distributions use either name.
pub(super) fn queries(feed: &Feed, package: &Package) -> Vec<Query> {
    let query = |name: &str, version: &str, order| Query {
        name: feed.canonical_name(name),
        version: version.to_owned(),
        order,
    };
    let own = query(&package.name, &package.version, feed.order);
    let Some((name, version)) = &package.source else { return vec![own] };
    let version = if version.is_empty() { &package.version } else { version };
    // An RPM does not state its source's epoch, and only a package of the same version is sure to share it.
    let source = match package.ecosystem {
        Ecosystem::Rpm if without_epoch(version) == without_epoch(&own.version) => query(name, &own.version, own.order),
        Ecosystem::Rpm => query(name, version, Order::RpmWithoutEpoch),
        _ => query(name, version, own.order),
    };
    let is_by_source = package.ecosystem == Ecosystem::Deb || feed.name == "Alpine";
    if is_by_source || source.name == own.name { vec![source] } else { vec![own, source] }
}

impl Query {
    /// Of one advisory's entries about the package, the one that says most against this version.
    pub fn closest<'a>(&self, entries: impl Iterator<Item = &'a Affected>) -> Option<(Answer, &'a Affected)> {
        entries.map(|it| (it.versions.answer(self.order, &self.version), it)).max_by_key(|(answer, _)| *answer)
    }

    pub fn hit<'a>(
        &self,
        advisory: Advisory,
        closest: Option<&Affected>,
        entries: impl Iterator<Item = &'a Affected> + Clone,
    ) -> Hit {
        let rating = closest.map(|affected| affected.rating.clone()).unwrap_or_default().or(&advisory.rating);
        Hit { advisory, rating, fixed_in: self.nearest_fix(entries) }
    }

    /// The fix for one of Enterprise Linux's module streams says nothing about the ordinary package of that name.
    pub fn is_outside_module(&self, affected: &Affected) -> bool {
        let is_modular = |version: &str| version.contains(".module+el") || version.contains(".module_el");
        affected.versions.fixes().any(is_modular) && !is_modular(&self.version)
    }

    /// The lowest later version that is a fix, and that none of an advisory's entries holds to be affected.
    fn nearest_fix<'a>(&self, entries: impl Iterator<Item = &'a Affected> + Clone) -> Option<String> {
        let Self { version, order, .. } = self;
        let is_clear = |fix: &&str| entries.clone().all(|it| it.versions.answer(*order, fix) != Answer::Affected);
        let fixes = entries.clone().flat_map(|affected| affected.versions.fixes());
        let later = fixes.filter(|fix| order.parse(fix).is_none() || order.compare(fix, version).is_gt());
        let (ordered, odd): (Vec<_>, Vec<_>) = later.filter(is_clear).partition(|fix| order.parse(fix).is_some());
        let nearest = ordered.into_iter().min_by(|left, right| order.compare(left, right));
        nearest.or(odd.last().copied()).map(str::to_owned)
    }
}

impl Tally {
    fn gap(&mut self, code: Code, reason: String) {
        self.matches.gaps.push(Gap::of_whole_input(code, reason));
    }

    pub fn leave_out(&mut self, package: &Package, reason: String) {
        let name = format!("{} {}", package.name, package.version);
        self.unmatched.entry(reason).or_default().insert(name.trim_end().to_owned());
    }

    fn miss(&mut self, feed: &Feed, packages: &[&Package], error: &anyhow::Error, earlier: &[Finding]) {
        self.gap(Code::AdvisoriesMissing, format!("{error:#}; {}", feed.how_to_get()));
        self.matches.missing.insert(feed.name.to_owned());
        let purls: BTreeSet<_> = packages.iter().map(|package| package.purl()).collect();
        let stands = |finding: &&Finding| finding.package.as_ref().is_some_and(|it| purls.contains(&it.purl));
        self.matches.findings.extend(earlier.iter().filter(stands).cloned());
    }

    /// Notes what a database is known to lack.
    fn doubt(&mut self, feed: &Feed, provenance: &Provenance) {
        if provenance.dump_at.is_none() {
            let advice = format!("run `tidewaiter advisories update {}`, or import its all.zip", feed.argument());
            self.gap(Code::NotMatched, format!("only single {} advisories have been imported; {advice}", feed.name));
        }
        if !provenance.malformed.is_empty() {
            let files = provenance.malformed.iter().map(|it| format!("{} ({})", osv::one_line(&it.file), it.cause));
            let reason = format!("malformed {} advisories were left out: {}", feed.name, some_of(files));
            self.gap(Code::MetadataUnreadable, reason);
        }
    }

    pub fn finish(mut self) -> Matches {
        for (reason, packages) in std::mem::take(&mut self.unmatched) {
            self.gap(Code::NotMatched, format!("{reason}; not matched: {}", some_of(packages.into_iter())));
        }
        self.matches
    }
}

/// The first few, and how many more there are.
pub fn some_of(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items.len().saturating_sub(MOST_NAMED);
    let named = items.take(MOST_NAMED).collect::<Vec<_>>().join(", ");
    if more > 0 { format!("{named} and {more} more") } else { named }
}

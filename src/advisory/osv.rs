//! Reads one record of the OSV schema.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;

use super::feed::Feed;
use super::range::{Event, Range, Versions};
use super::rating::{Cvss, Rating, severity_named};
use super::record::{Advisory, Affected, Record};
use crate::model::{MIB, Moment, Severity, cve_in};

pub const LARGEST_RECORD: usize = 64 * MIB as usize;
const LONGEST_LINE: usize = 200;
/// AlmaLinux's and Rocky Linux's advisories, for security, bugs and enhancements: "Important: kernel security update".
const RATED_IN_THE_SUMMARY: [&str; 7] = ["ALSA-", "ALBA-", "ALEA-", "RLSA-", "RLBA-", "RLEA-", "RXSA-"];

/// Go writes `null` for an empty list.
type List<T> = Option<Vec<T>>;

#[derive(Deserialize)]
#[serde(expecting = "an OSV record")]
struct Osv<'a> {
    id: String,
    modified: Option<jiff::Timestamp>,
    withdrawn: Option<jiff::Timestamp>,
    aliases: List<String>,
    upstream: List<String>,
    related: List<String>,
    summary: Option<String>,
    details: Option<String>,
    severity: List<Score>,
    #[serde(borrow)]
    affected: List<OsvAffected<'a>>,
    database_specific: Option<Specific>,
}

#[derive(Deserialize)]
struct Score {
    #[serde(rename = "type", default)]
    kind: String,
    #[serde(default)]
    score: Value,
}

#[derive(Deserialize)]
struct OsvAffected<'a> {
    package: Option<OsvPackage>,
    severity: List<Score>,
    ranges: List<OsvRange>,
    #[serde(borrow)]
    versions: List<Listed<'a>>,
    ecosystem_specific: Option<Specific>,
    database_specific: Option<Specific>,
}

/// Most of a dump is these, so they are not copied.
#[derive(Deserialize)]
struct Listed<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
struct OsvPackage {
    #[serde(default)]
    ecosystem: String,
    #[serde(default)]
    name: String,
}

#[derive(Deserialize)]
struct OsvRange {
    #[serde(rename = "type")]
    kind: RangeKind,
    events: Vec<OsvEvent>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum RangeKind {
    Semver,
    Ecosystem,
    Git,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OsvEvent {
    introduced: Option<String>,
    fixed: Option<String>,
    last_affected: Option<String>,
    limit: Option<String>,
}

/// Each database fills these as it likes, so no shape of theirs is an error.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Specific {
    severity: Value,
    urgency: Value,
    ubuntu_priority: Value,
    informational: Value,
}

/// Packages of ecosystems that have no [`Feed`] are left out. The error is the cause, for people.
pub fn parse(json: &[u8], is_imported: bool) -> Result<Record, String> {
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    if json.len() > LARGEST_RECORD {
        return Err(too_large());
    }
    if json.trim_ascii_start().starts_with(b"[") {
        return Err("it is a list, but each OSV record needs a file of its own".to_owned());
    }
    let osv: Osv<'_> = serde_json::from_slice(json).map_err(|error| one_line(&error.to_string()))?;
    if osv.id.trim().is_empty() {
        return Err("its id is empty".to_owned());
    }
    let title = [&osv.summary, &osv.details].into_iter().flatten().find(|text| !text.trim().is_empty());
    let mut rating = rating(osv.severity, [osv.database_specific]);
    if RATED_IN_THE_SUMMARY.iter().any(|prefix| osv.id.starts_with(prefix)) {
        rating.by_maintainer = title.and_then(|title| severity_named(title.split(':').next()?));
    }
    let ids = |ids: List<String>| ids.iter().flatten().map(|id| one_line(id)).filter(|id| !id.is_empty()).collect();
    let mut advisory = Advisory {
        id: one_line(&osv.id),
        modified: osv.modified.map(Moment::from).unwrap_or_default(),
        is_withdrawn: osv.withdrawn.is_some(),
        is_imported,
        title: one_line(title.unwrap_or(&osv.id)),
        aliases: ids(osv.aliases),
        upstream: ids(osv.upstream),
        rating,
    };
    let affected = osv.affected.into_iter().flatten().filter_map(|affected| affected.keep().transpose());
    let affected: Vec<_> = affected.collect::<Result<_, _>>()?;
    // `upstream` is a late addition to the schema, and some distributions still name their CVEs as `related`.
    let is_of_a_distribution = |it: &Affected| Feed::named(&it.feed).is_some_and(Feed::is_of_a_distribution);
    if advisory.upstream.is_empty() && cve_in(&advisory.id).is_none() && affected.iter().any(is_of_a_distribution) {
        advisory.upstream = ids(osv.related);
        advisory.upstream.retain(|id| id.starts_with("CVE-"));
    }
    Ok(Record { advisory, affected })
}

pub fn too_large() -> String {
    format!("it is larger than {} MiB", LARGEST_RECORD as u64 / MIB)
}

impl OsvAffected<'_> {
    fn keep(self) -> Result<Option<Affected>, String> {
        let Some(OsvPackage { ecosystem, name }) = self.package else { return Ok(None) };
        // A record about commits may name no package.
        if ecosystem != "GIT" && ecosystem.trim().is_empty() != name.trim().is_empty() {
            return Err("a package needs both an `ecosystem` and a `name`".to_owned());
        }
        let (feed, release) = ecosystem.split_once(':').unwrap_or((&ecosystem, ""));
        let Some(feed) = Feed::named(feed) else { return Ok(None) };
        // No package says which commit it was built from.
        let ranges = self.ranges.into_iter().flatten().filter(|range| range.kind != RangeKind::Git);
        let ranges = ranges.map(OsvRange::events).collect::<Result<_, _>>()?;
        let listed: Vec<_> = self.versions.iter().flatten().map(|Listed(version)| version.trim()).collect();
        Ok(Some(Affected {
            feed: feed.name.to_owned(),
            release: release.trim().to_owned(),
            name: feed.canonical_name(name.trim()),
            versions: Versions::new(feed.order, ranges, &listed),
            rating: rating(self.severity, [self.ecosystem_specific, self.database_specific]),
        }))
    }
}

impl OsvRange {
    fn events(self) -> Result<Range, String> {
        let events = self.events.into_iter().flat_map(|event| {
            [
                (Event::Introduced, event.introduced),
                (Event::Fixed, event.fixed),
                (Event::LastAffected, event.last_affected),
                (Event::Limit, event.limit),
            ]
        });
        let range: Range = events
            .filter_map(|(event, version)| Some((event, one_line(&version?))))
            .filter(|(_, version)| !version.is_empty())
            .collect();
        let has_start = range.iter().any(|(event, _)| *event == Event::Introduced);
        has_start.then_some(range).ok_or_else(|| "a range has no `introduced` event".to_owned())
    }
}

fn rating(scores: List<Score>, specifics: impl IntoIterator<Item = Option<Specific>>) -> Rating {
    let scores = || scores.iter().flatten().filter_map(|it| Some((&it.kind, it.score.as_str()?.trim())));
    let vectors = scores().filter_map(|(kind, vector)| Some((kind, Cvss::parse(vector)?)));
    let mut rating = Rating {
        // Ubuntu's priority is the one kind of score that is a word.
        by_maintainer: scores().find_map(|(_, word)| severity_named(word)),
        // The newest version of CVSS, then the gravest.
        cvss: vectors.max_by_key(|(kind, cvss)| (*kind, cvss.tenths)).map(|(_, cvss)| cvss),
        by_database: None,
    };
    for specific in specifics.into_iter().flatten() {
        let word = |value: &Value| severity_named(value.as_str()?);
        let (notice, unsoundness) = match specific.informational.as_str() {
            Some("unsound") => (None, Some(Severity::Medium)),
            Some(_) => (Some(Severity::Low), None),
            None => (None, None),
        };
        rating = rating.or(&Rating {
            by_maintainer: word(&specific.urgency).or(word(&specific.ubuntu_priority)).or(notice),
            cvss: None,
            by_database: word(&specific.severity).or(unsoundness),
        });
    }
    rating
}

/// Someone else's text, as one short line without control characters.
pub fn one_line(text: &str) -> String {
    let mut line = String::new();
    for word in text.split(|it: char| it.is_whitespace() || it.is_control()).filter(|word| !word.is_empty()) {
        line.extend([if line.is_empty() { "" } else { " " }, word]);
        if line.len() > LONGEST_LINE {
            line.truncate(line.floor_char_boundary(LONGEST_LINE));
            return line + "…";
        }
    }
    line
}

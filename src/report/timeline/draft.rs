//! Takes in one tag's report at a time, and keeps of each only what the timeline needs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use super::{Arrival, Milestone, Presence, Selection, StackedLayer, Thread, Timeline, VersionView, Work};
use crate::ledger::catalogue::Place;
use crate::ledger::{Dossier, Standing};
use crate::model::{Code, Digest, Moment, Part, Position, Source, Target};
use crate::policy::attribution::placements;
use crate::policy::tag_order::{Recency, TagOrder};
use crate::report::findings::path_in;
use crate::report::{FindingView, Rejection, Report, masked};
use crate::scanner::{INVENTORY, VULNS};

#[derive(Default)]
pub struct Draft {
    /// By digest, or by tag where none is known.
    versions: BTreeMap<String, Version>,
    /// By id, so a flaw that an upgrade did not fix stays one finding.
    findings: HashMap<Rc<str>, (Rc<Recency>, FindingView)>,
    errors: Vec<Rejection>,
    /// For each blob of each version: its size, and whether it was read for that version.
    blobs: HashMap<(Option<Digest>, Option<Digest>), (u64, bool)>,
}

struct Version {
    view: VersionView,
    /// The scanners that finished, and so vouch for what they did not find.
    finished: BTreeSet<String>,
    layers: Vec<StackedLayer>,
    held: HashMap<Rc<str>, Holding>,
}

struct Holding {
    presence: Presence,
    layer: Option<Position>,
    path: Option<String>,
}

impl Holding {
    fn of(parts: &[Part], places: &[Place<'_>]) -> Self {
        let is_buried = !places.is_empty() && places.iter().all(|place| !place.in_final_image);
        let lowest = places.iter().min_by_key(|it| (parts[it.part].position.is_none(), it.part, &it.location.path));
        Self {
            presence: if is_buried { Presence::Buried } else { Presence::Present },
            layer: lowest.and_then(|place| parts[place.part].position),
            path: lowest.map(|place| path_in(parts, &parts[place.part], &place.location.path)),
        }
    }
}

impl Draft {
    pub fn add(&mut self, standing: &Standing, selected: Option<Selection>) {
        let dossier = standing.decided.as_ref();
        let Some(job) = dossier.map(|dossier| &dossier.job).or(standing.later.as_ref()) else { return };
        let tag = masked(&match &job.order.target {
            Target::Image(image) => image.version.to_string(),
            Target::Layout { image: Some(image), .. } => image.clone(),
            other => other.to_string(),
        });
        let report = Report::brief_of_standing(&job.order.target.to_string(), standing);
        let report = report.map_err(|rejection| self.errors.push(rejection)).ok();
        let digest = report.as_ref().and_then(|report| report.digest);
        let key = digest.map_or_else(|| tag.clone(), |digest| digest.to_string());
        let version = self.versions.entry(key).or_insert_with(|| Version::new(digest, selected));
        version.view.tags.push(tag);
        let Some(report) = report else { return };
        for invocation in report.invocations.iter().filter(|invocation| invocation.input.is_some()) {
            self.blobs.entry((digest, invocation.input)).or_insert((invocation.bytes, false)).1 |=
                invocation.source == Source::Ran;
        }
        version.describe(report, dossier);
        let Some(dossier) = dossier else { return };
        let recency = Rc::new(Recency::of(version.view.created.unwrap_or_default(), &version.view.tags));
        for distinct in dossier.distinct_findings() {
            let known = self.findings.get_key_value(distinct.id.as_str());
            let id = known.map_or_else(|| distinct.id.as_str().into(), |(id, _)| id.clone());
            version.hold(id.clone(), Holding::of(dossier.parts(), &distinct.places));
            if known.is_none_or(|(_, (latest, _))| recency > *latest) {
                self.findings.insert(id, (recency.clone(), FindingView::of(dossier, distinct)));
            }
        }
    }

    pub fn finish(self, repository: &str, tags_left_out: usize) -> Timeline {
        let mut versions = in_order(self.versions.into_values().collect());
        let follow = |(_, finding)| follow(finding, &mut versions, tags_left_out == 0);
        let mut findings: Vec<_> = self.findings.into_values().filter_map(follow).collect();
        findings.sort_by_cached_key(|Thread { finding, presence, .. }| {
            (Reverse(finding.severity), presence.iter().position(|it| it.is_held()), finding.id.clone())
        });
        let mut work = Work::default();
        for (bytes, was_read) in self.blobs.into_values() {
            let (blobs, sum) = match was_read {
                true => (&mut work.blobs_read, &mut work.bytes_read),
                false => (&mut work.blobs_reused, &mut work.bytes_reused),
            };
            (*blobs, *sum) = (*blobs + 1, sum.saturating_add(bytes));
        }
        let versions = versions.into_iter().map(|version| version.view).collect();
        Timeline { repository: masked(repository), versions, findings, errors: self.errors, tags_left_out, work }
    }
}

/// A version with no date follows the one whose tag comes before its own.
fn in_order(mut versions: Vec<Version>) -> Vec<Version> {
    for VersionView { tag, tags, .. } in versions.iter_mut().map(|version| &mut version.view) {
        tags.sort_by_cached_key(|tag| TagOrder::of(tag));
        // `1.2.3` says more than `1`, `latest` or a digest.
        let precision = |tag: &&String| {
            let numbers = tag.split(|it: char| !it.is_ascii_digit()).filter(|number| !number.is_empty());
            (tag.parse::<Digest>().is_err(), tag.len() < 32, numbers.count())
        };
        *tag = tags.iter().min_by_key(|tag| Reverse(precision(tag))).cloned().unwrap_or_default();
    }
    versions.sort_by_cached_key(|version| Recency::of(Moment(0), &version.view.tags));
    let mut time = Moment(0);
    let mut dated: Vec<_> = versions
        .into_iter()
        .map(|version| {
            time = version.view.created.unwrap_or(time);
            (time, version)
        })
        .collect();
    dated.sort_by_key(|(time, _)| *time);
    dated.into_iter().map(|(_, version)| version).collect()
}

/// Also counts the finding in each version that holds, gains or loses it.
fn follow(finding: FindingView, versions: &mut [Version], has_all_tags: bool) -> Option<Thread> {
    let presence: Vec<_> = versions.iter().map(|version| version.presence_of(&finding)).collect();
    let mut was_held = false;
    for (version, presence) in versions.iter_mut().zip(&presence).filter(|(_, it)| **it != Presence::Unknown) {
        version.view.findings += usize::from(presence.is_held());
        version.view.came += usize::from(presence.is_held() && !was_held);
        version.view.went += usize::from(was_held && !presence.is_held());
        was_held = presence.is_held();
    }
    let tags_where = |is_wanted: fn(Presence) -> bool| {
        let wanted = versions.iter().zip(&presence).filter(|(_, presence)| is_wanted(**presence));
        wanted.flat_map(|(version, _)| version.view.tags.clone()).collect()
    };
    let milestone = |index: usize, unknown_from: usize| {
        let VersionView { tag, digest, created, .. } = &versions[index].view;
        let exact = has_all_tags && !presence[unknown_from..index].contains(&Presence::Unknown);
        Milestone { tag: tag.clone(), digest: *digest, created: *created, exact }
    };
    let (first, last) = (presence.iter().position(|it| it.is_held())?, presence.iter().rposition(|it| it.is_held())?);
    let Holding { layer, path, .. } = &versions[first].held[finding.id.as_str()];
    let layer = versions[first].layers.iter().find(|stacked| Some(stacked.position) == *layer).cloned();
    Some(Thread {
        tags: tags_where(Presence::is_held),
        unknown_in: tags_where(|presence| presence == Presence::Unknown),
        introduced: Arrival { version: milestone(first, 0), layer, path: path.clone() },
        removed: (last..presence.len())
            .find(|index| presence[*index] == Presence::Absent)
            .map(|it| milestone(it, last)),
        finding,
        presence,
    })
}

impl Version {
    fn new(digest: Option<Digest>, selected: Option<Selection>) -> Self {
        let (tag, tags, created, verdict, complete, findings, came, went, gaps) = Default::default();
        let view = VersionView { tag, tags, digest, created, verdict, complete, selected, findings, came, went, gaps };
        Self { view, finished: BTreeSet::new(), layers: Vec::new(), held: HashMap::new() }
    }

    /// Of several tags, the one that fared worst speaks for the image.
    fn describe(&mut self, mut report: Report, dossier: Option<&Dossier>) {
        report.gaps.retain(|gap| !gap.code.is_a_finished_answer());
        let lacks_answers = report.verdict.reasons.contains(&Code::ScanPending);
        let may_have_moved = lacks_answers && report.later_job.is_some();
        let complete = report.digest.is_some() && report.gaps.is_empty() && !lacks_answers;
        let is_first = self.view.verdict.is_none();
        self.view.verdict = self.view.verdict.take().into_iter().chain([report.verdict]).max_by_key(|it| it.state);
        let Some((dossier, decision)) = dossier.and_then(|dossier| Some((dossier, dossier.job.decision()?))) else {
            return;
        };
        if !is_first && (complete || !self.view.complete) {
            return;
        }
        let has_gap = |scanner: &str| {
            report.gaps.iter().any(|gap| gap.scanners.is_empty() || gap.scanners.iter().any(|it| it == scanner))
        };
        let has_finished = |scanner: &&str| {
            !may_have_moved
                && dossier.has_answer_from(scanner)
                && !has_gap(scanner)
                && (*scanner != VULNS || !has_gap(INVENTORY))
        };
        let scanners = report.invocations.iter().map(|invocation| invocation.scanner.as_str()).chain([VULNS]);
        self.finished = BTreeSet::from_iter(scanners).into_iter().filter(has_finished).map(str::to_owned).collect();
        self.layers = placements(&decision.subject)
            .zip(report.layers)
            .map(|(placement, layer)| StackedLayer {
                digest: placement.digest,
                position: placement.from_base,
                position_from_top: placement.from_top,
                step_in_short: layer.step_in_short(),
                created_by: layer.created_by,
            })
            .collect();
        self.view.created = self.view.created.or(dossier.outlines.values().find_map(|outline| outline.created));
        (self.view.complete, self.view.gaps) = (complete, report.gaps);
    }

    /// Two versions of one package may have the same flaw.
    fn hold(&mut self, id: Rc<str>, holding: Holding) {
        if self.held.get(&id).is_none_or(|known| holding.layer < known.layer) {
            self.held.insert(id, holding);
        }
    }

    fn presence_of(&self, finding: &FindingView) -> Presence {
        match self.held.get(finding.id.as_str()) {
            Some(holding) => holding.presence,
            None if self.finished.contains(&finding.scanner) => Presence::Absent,
            None => Presence::Unknown,
        }
    }
}

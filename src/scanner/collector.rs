//! The child's side of a pass: shows each file to the scanners, and masks all that leaves.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::secrets::Matcher;
use super::{Answer, BUILT_INS, Context, Inspector, Pass, Yield};
use crate::model::{
    Code, Distribution, Effect, FilePath, Finding, Gap, HardLink, Limits, Location, Mark, Moment, Outline, Package,
};
use crate::sandbox::{Child, Outbox, Task};
use crate::unpack::{EntryKind, Place, Visitor, WholeFile, Window};

const MOST_GAPS_OF_A_KIND: u64 = 1000;
const MOST_PACKAGES: u64 = 500_000;
const LONGEST_PATH: usize = 4096;
const LONGEST_TEXT: usize = 1000;
const ITEMS_PER_MESSAGE: usize = 64;
const ENTRIES_PER_MESSAGE: usize = 1024;

impl Task for Pass {
    const NAME: &str = "--sandboxed-scan";
    type Message = Answer;

    fn perform(mut self, child: Child<'_, Answer>) {
        let matcher = self.matcher();
        self.inspect(matcher, child);
    }
}

impl Pass {
    pub fn inspect(&self, matcher: &Matcher, Child { mut input, file, outbox }: Child<'_, Answer>) {
        let context = Context { matcher, role: &self.role };
        let start = |name: &String| BUILT_INS.iter().find(|scanner| scanner.name == name).map(|it| (it.start)(context));
        let inspectors = self.scanners.iter().map(|name| start(name).expect("the parent is this program"));
        let collector = Collector::new(matcher, inspectors, &self.limits, outbox);
        self.walk(&collector, &mut input, file);
        collector.finish();
    }
}

pub(super) struct Collector<'a> {
    matcher: &'a Matcher,
    scanners: Vec<(Box<dyn Inspector + 'a>, Tally)>,
    outbox: &'a Outbox<Answer>,
    max_findings: u64,
    /// For the gaps that concern all scanners.
    shared: Tally,
    outline: Mutex<Outline>,
}

/// Each scanner has its own, so that its answer does not depend on which others share the pass.
#[derive(Default)]
struct Tally {
    findings: AtomicU64,
    packages: AtomicU64,
    /// Counted apart, so that harmless gaps cannot crowd out one that leaves the scan unfinished.
    gaps: [AtomicU64; 2],
}

/// Takes what one scanner finds. It masks paths, gaps and packages; a finding's own text is the scanner's to mask.
pub struct Found<'a> {
    collector: &'a Collector<'a>,
    scanner: usize,
    pending: Yield,
    /// Most findings are in the file of the one before.
    last_path: (FilePath, FilePath),
}

impl Found<'_> {
    pub fn finding(&mut self, mut finding: Finding) {
        let limit = self.collector.max_findings;
        if self.has_room(|tally| &tally.findings, limit, "places with findings (limits.max_findings)") {
            finding.locations.iter_mut().for_each(|location| self.mask_path(location));
            self.pending.findings.push(finding);
        }
    }

    /// The scan is incomplete by now, and no more findings are taken.
    pub fn is_full(&self) -> bool {
        self.collector.scanners[self.scanner].1.findings.load(Relaxed) > self.collector.max_findings
    }

    pub fn package(&mut self, mut package: Package, mut location: Location) {
        if self.has_room(|tally| &tally.packages, MOST_PACKAGES, "packages") {
            package.texts_mut().for_each(|text| *text = self.collector.text(text));
            self.mask_path(&mut location);
            self.pending.inventory.packages.push((package, location));
        }
    }

    pub fn distribution(&mut self, Distribution { id, version }: Distribution, mut location: Location) {
        if self.has_room(|tally| &tally.packages, MOST_PACKAGES, "packages") {
            let distribution = Distribution { id: self.collector.text(&id), version: self.collector.text(&version) };
            self.mask_path(&mut location);
            self.pending.inventory.distributions.push((distribution, location));
        }
    }

    /// One that concerns this scanner alone.
    pub fn gap(&mut self, gap: Gap) {
        self.pending.gaps.extend(self.collector.listed(gap, &self.collector.scanners[self.scanner].1));
    }

    fn has_room(&mut self, counter: fn(&Tally) -> &AtomicU64, limit: u64, noun: &str) -> bool {
        if self.pending.items() >= ITEMS_PER_MESSAGE {
            self.send();
        }
        let count = counter(&self.collector.scanners[self.scanner].1).fetch_add(1, Relaxed);
        if count == limit {
            self.gap(Gap::of_whole_input(Code::ScanIncomplete, format!("more than {limit} {noun}")));
        }
        count < limit
    }

    fn mask_path(&mut self, location: &mut Location) {
        if location.path != self.last_path.0 {
            self.last_path = (location.path.clone(), self.collector.path(&location.path));
        }
        location.path = self.last_path.1.clone();
    }

    fn send(&mut self) {
        if self.pending.items() > 0 {
            self.collector.outbox.send(Answer::Found(self.scanner, std::mem::take(&mut self.pending)));
        }
    }
}

impl<'a> Collector<'a> {
    pub(super) fn new(
        matcher: &'a Matcher,
        inspectors: impl IntoIterator<Item = Box<dyn Inspector + 'a>>,
        limits: &Limits,
        outbox: &'a Outbox<Answer>,
    ) -> Self {
        let scanners = inspectors.into_iter().map(|inspector| (inspector, Tally::default())).collect();
        let max_findings = limits.max_findings.into();
        Self { matcher, scanners, outbox, max_findings, shared: Tally::default(), outline: Mutex::default() }
    }

    pub(super) fn finish(&self) {
        self.each(|inspector, found| inspector.finish(found));
        self.outbox.send(Answer::Outline(std::mem::take(&mut self.outline.lock().unwrap())));
    }

    fn each(&self, show: impl Fn(&dyn Inspector, &mut Found<'_>)) {
        for (scanner, (inspector, _)) in self.scanners.iter().enumerate() {
            let mut found =
                Found { collector: self, scanner, pending: Yield::default(), last_path: Default::default() };
            show(inspector.as_ref(), &mut found);
            found.send();
        }
    }

    fn text(&self, text: &str) -> String {
        self.matcher.quote(text, LONGEST_TEXT)
    }

    fn name(&self, name: &str) -> String {
        self.matcher.quote(name, LONGEST_PATH)
    }

    fn path(&self, path: &FilePath) -> FilePath {
        FilePath(path.0.iter().map(|name| self.name(name)).collect())
    }

    fn listed(&self, gap: Gap, tally: &Tally) -> Option<Gap> {
        match tally.gaps[usize::from(gap.leaves_scan_unfinished())].fetch_add(1, Relaxed) {
            0..MOST_GAPS_OF_A_KIND => {
                Some(Gap { path: self.path(&gap.path), code: gap.code, reason: self.text(&gap.reason) })
            }
            MOST_GAPS_OF_A_KIND => {
                Some(Gap::of_whole_input(gap.code, "more gaps of this kind than are listed".to_owned()))
            }
            _ => None,
        }
    }

    fn outline(&self, add: impl FnOnce(&mut Outline)) {
        let mut outline = self.outline.lock().unwrap();
        add(&mut outline);
        if outline.marks.len() + outline.steps.len() >= ENTRIES_PER_MESSAGE {
            self.outbox.send(Answer::Outline(std::mem::take(&mut outline)));
        }
    }
}

impl Visitor for Collector<'_> {
    fn window(&self, window: &Window<'_>) {
        self.each(|inspector, found| inspector.inspect(window, found));
    }

    fn wants_windows(&self) -> bool {
        self.scanners.iter().any(|(inspector, _)| inspector.wants_windows())
    }

    fn wants_whole(&self, place: &Place, head: &[u8]) -> bool {
        self.scanners.iter().any(|(inspector, _)| inspector.wants_whole(place, head))
    }

    fn whole_file(&self, file: &WholeFile<'_>) {
        self.each(|inspector, found| {
            if inspector.wants_whole(file.place, file.head) {
                inspector.inspect_whole(file, found);
            }
        });
    }

    fn gap(&self, gap: Gap) {
        if let Some(gap) = self.listed(gap, &self.shared) {
            self.outbox.send(Answer::Gap(gap));
        }
    }

    fn layer_entry(&self, entry: u32, path: &str, kind: &EntryKind) {
        let path = self.name(path);
        let (parent, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let mark = match name.strip_prefix(".wh.") {
            Some(".wh..opq") => Mark::new(Effect::Empties, parent.trim_end_matches('/'), entry),
            Some(removed) if !removed.is_empty() => Mark::new(Effect::Removes, &[parent, removed].concat(), entry),
            _ if *kind == EntryKind::Directory => Mark::new(Effect::MakesDirectory, &path, entry),
            _ => Mark::new(Effect::Replaces, &path, entry),
        };
        self.outline(|outline| {
            outline.marks.push(mark);
            if let EntryKind::HardLink(target) = kind {
                outline.links.push(HardLink { path, target: self.name(target), entry });
            }
        });
    }

    fn build_step(&self, step: &str) {
        self.outline(|outline| outline.steps.push(self.matcher.quote_command(step, LONGEST_TEXT)));
    }

    fn built_at(&self, moment: Moment) {
        self.outline(|outline| outline.created = Some(moment));
    }
}

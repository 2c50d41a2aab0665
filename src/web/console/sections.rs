//! One report as a page: the start of every section, one section a page at a time, or all of it for a file.

use std::collections::HashMap;

use askama::Template;
use serde::Deserialize;

use super::words::{Amount, Label, Reason, When};
use crate::model::{BySeverity, Code, Position, Severity, State};
use crate::report::lists::{Counts, Page, Paging};
use crate::report::{DetailView, FindingView, GapView, InvocationView, LayerView, LocationView, PackageView, Report};
use crate::web::visit::link;
use crate::web::{Answer, Visit};

const FIRST_FINDINGS: Paging = Paging::first(25);
const FIRST_LAYERS: Paging = Paging::first(40);
const FIRST_OTHERS: Paging = Paging::first(10);
const PLACES_SHOWN: usize = 5;
const FINDINGS_UNFOLDED: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Section {
    Findings,
    /// Of the findings that `q` picks.
    Places,
    Layers,
    Packages,
    Invocations,
    Gaps,
}

#[derive(Template)]
#[template(path = "report/sections.html")]
pub struct Sections<'a> {
    pub report: &'a Report,
    visit: &'a Visit,
    /// Otherwise it is a file, with nothing to link to.
    is_served: bool,
    pub only: Option<Section>,
    pub counts: Counts,
    findings: Page<&'a FindingView>,
    places: Page<&'a LocationView>,
    layers: Page<Layer<'a>>,
    packages: Page<&'a PackageView>,
    invocations: Page<&'a InvocationView>,
    gaps: Page<&'a GapView>,
}

/// With what it brought in.
struct Layer<'a> {
    view: &'a LayerView,
    findings: Counts,
    packages: usize,
}

#[derive(Default)]
struct Sieve {
    text: String,
    severity: Option<Severity>,
    layer: Option<Position>,
}

impl<'a> Sections<'a> {
    pub fn for_visit(report: &'a Report, visit: &'a Visit) -> Answer<Self> {
        let only = visit.choice("section")?;
        visit.takes(if only.is_some() {
            &["section", "q", "severity", "layer", "page", "per_page"]
        } else {
            &["section"]
        })?;
        let layer = visit.number("layer", u32::MAX as usize)?.map(|position| Position(position as u32));
        let sieve = Sieve { text: visit.text("q").to_owned(), severity: visit.choice("severity")?, layer };
        let asked = visit.paging()?;
        Ok(Self::new(report, visit, only, &sieve, |start| if only.is_some() { asked } else { start }))
    }

    pub fn whole(report: &'a Report, nobody: &'a Visit) -> Self {
        Self { is_served: false, ..Self::new(report, nobody, None, &Sieve::default(), |_| Paging::ALL) }
    }

    fn new(
        report: &'a Report,
        visit: &'a Visit,
        only: Option<Section>,
        sieve: &Sieve,
        paging: impl Fn(Paging) -> Paging,
    ) -> Self {
        let findings = sieve.findings(report);
        let places = findings.iter().filter(|_| only == Some(Section::Places)).flat_map(|finding| &finding.locations);
        Self {
            report,
            visit,
            is_served: true,
            only,
            counts: if only.is_none() { count(&report.findings) } else { Counts::default() },
            places: paging(FIRST_OTHERS).cut_from(places),
            findings: paging(FIRST_FINDINGS).cut_from(findings),
            layers: paging(FIRST_LAYERS).cut_from(layers(report)),
            packages: paging(FIRST_OTHERS).cut_from(sieve.packages(report)),
            invocations: paging(FIRST_OTHERS).cut_from(&report.invocations),
            gaps: paging(FIRST_OTHERS).cut_from(&report.gaps),
        }
    }

    fn shows(&self, section: Section) -> bool {
        self.only.map_or(section != Section::Places, |only| only == section)
    }

    /// The sections that hold anything, and how much.
    fn tabs(&self) -> impl Iterator<Item = (&'static str, usize)> {
        let Report { findings, layers, packages, invocations, gaps, .. } = self.report;
        let lengths = [findings.len(), layers.len(), packages.len(), invocations.len(), gaps.len()];
        ["findings", "layers", "packages", "invocations", "gaps"].into_iter().zip(lengths).filter(|(_, it)| *it > 0)
    }

    fn link_to(&self, section: &str, parameter: &str, value: impl ToString) -> String {
        link(&self.visit.path, [("section", section), (parameter, &value.to_string())])
    }

    fn places_shown(&self) -> usize {
        if self.is_served { PLACES_SHOWN } else { usize::MAX }
    }

    /// The first few that stop the artifact need no click, unless their one line says it all.
    fn is_unfolded(&self, finding: &FindingView) -> bool {
        let stops_it =
            |it: &&&FindingView| it.effect == State::Denied && !it.is_accepted() && it.code != Code::Vulnerability;
        let mut first =
            self.findings.items.iter().take(FIRST_FINDINGS.per_page).filter(stops_it).take(FINDINGS_UNFOLDED);
        self.findings.total == 1 || (self.only.is_none() && first.any(|it| std::ptr::eq(*it, finding)))
    }

    fn largest_layer(&self) -> u64 {
        self.report.layers.iter().map(|layer| layer.bytes).max().unwrap_or(0)
    }

    /// `layer 3`, or the input's role.
    fn input_of(&self, invocation: &InvocationView) -> String {
        match self.report.layers.iter().find(|layer| Some(layer.name.digest) == invocation.input) {
            Some(layer) => format!("layer {}", layer.name.position.0),
            None => invocation.role.unwrap_or("the name").to_owned(),
        }
    }
}

fn count<'a>(findings: impl IntoIterator<Item = &'a FindingView>) -> Counts {
    let (mut open, mut waived, mut in_baseline) = (BySeverity::default(), 0, 0);
    for finding in findings {
        match finding {
            FindingView { waiver: Some(_), .. } => waived += 1,
            FindingView { in_baseline: true, .. } => in_baseline += 1,
            _ => open.add(finding.severity, 1),
        }
    }
    Counts { in_baseline, ..Counts::new(open, waived) }
}

fn layers(report: &Report) -> impl Iterator<Item = Layer<'_>> {
    let (findings, packages) = match report.layers.as_slice() {
        [] => Default::default(),
        _ => (by_layer(&report.findings, |it| &it.locations), by_layer(&report.packages, |it| &it.locations)),
    };
    report.layers.iter().map(move |view| Layer {
        view,
        findings: count(findings.get(&view.name.position.0).into_iter().flatten().copied()),
        packages: packages.get(&view.name.position.0).map_or(0, Vec::len),
    })
}

fn by_layer<T>(things: &[T], places_of: fn(&T) -> &Vec<LocationView>) -> HashMap<u32, Vec<&T>> {
    let mut layers: HashMap<_, Vec<&T>> = HashMap::new();
    for thing in things {
        for layer in places_of(thing).iter().filter_map(|place| place.layer) {
            let there = layers.entry(layer.position.0).or_default();
            if there.last().is_none_or(|last| !std::ptr::eq(*last, thing)) {
                there.push(thing);
            }
        }
    }
    layers
}

impl Sieve {
    fn findings<'a>(&self, Report { findings, words_of_findings, .. }: &'a Report) -> Vec<&'a FindingView> {
        let mut findings = words_of_findings.search(findings, &self.text);
        findings.retain(|it| self.severity.is_none_or(|wanted| wanted == it.severity) && self.lets_any(&it.locations));
        findings
    }

    fn packages<'a>(&self, Report { packages, words_of_packages, .. }: &'a Report) -> Vec<&'a PackageView> {
        let mut packages = words_of_packages.search(packages, &self.text);
        packages.retain(|package| self.lets_any(&package.locations));
        packages
    }

    fn lets_any(&self, places: &[LocationView]) -> bool {
        self.layer.is_none_or(|wanted| places.iter().any(|place| place.layer.is_some_and(|it| it.position == wanted)))
    }
}

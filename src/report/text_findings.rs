//! A report's findings as text. What can stop a target is told in full, and the rest in a line each.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{Display, Formatter, Result};

use super::scan::LayerView;
use super::terminal::{FAINT, Plain, STRONG, counted, style_of_severity};
use super::{DetailView, FindingView, LocationView, Report};
use crate::model::{Code, KeyCheck, PackageName, State, Wrapping};
use crate::scanner::secrets::shortened;

const MOST_PLACES: usize = 5;
const MOST_IDS_IN_A_LINE: usize = 4;
const LONGEST_STEP: usize = 140;
const LONGEST_SUMMARY: usize = 70;

impl Report {
    pub(super) fn list_findings(&self, formatter: &mut Formatter<'_>) -> Result {
        let (harmless, others): (Vec<_>, Vec<_>) =
            self.findings.iter().partition(|finding| finding.effect == State::Allowed);
        let (accepted, open): (Vec<_>, Vec<_>) = others.into_iter().partition(|finding| finding.is_accepted());
        let (vulnerabilities, others): (Vec<_>, Vec<_>) =
            open.into_iter().partition(|finding| finding.code == Code::Vulnerability && finding.package.is_some());
        others.into_iter().try_for_each(|finding| self.finding(formatter, finding))?;
        self.vulnerable_packages(formatter, vulnerabilities)?;
        accepted_findings(formatter, &accepted)?;
        harmless_findings(formatter, &harmless)
    }

    fn finding(&self, formatter: &mut Formatter<'_>, finding: &FindingView) -> Result {
        write!(formatter, "\n  {} {STRONG}{}{STRONG:#}", Rating(finding), Plain(&finding.title))?;
        if let DetailView::Secret { preview, .. } = &finding.detail {
            write!(formatter, "  {}", Plain(preview))?;
        }
        writeln!(formatter, "  {FAINT}{} {}{FAINT:#}", Plain(&finding.rule), finding.id)?;
        finding.package.iter().try_for_each(|package| writeln!(formatter, "    in {}", Named(package)))?;
        self.locations(formatter, &finding.locations, MOST_PLACES)?;
        for quote in finding.detail.evidence() {
            writeln!(formatter, "    {}:{} {}:", Plain(&quote.path), quote.line, Plain(&quote.shows))?;
            writeln!(formatter, "       {FAINT}|{FAINT:#} {}", Plain(&quote.text))?;
        }
        finding.threats().iter().try_for_each(|threat| writeln!(formatter, "    {}", Plain(threat)))?;
        finding.key_check.iter().try_for_each(|check| key_check(formatter, check))?;
        writeln!(formatter, "    Fix: {}", Plain(&finding.advice))
    }

    fn vulnerable_packages(&self, formatter: &mut Formatter<'_>, findings: Vec<&FindingView>) -> Result {
        let mut packages: Vec<_> = grouped(findings, |finding| finding.package.as_ref()).into_iter().collect();
        packages.sort_by_key(|(_, findings)| Reverse(findings.iter().map(|it| (it.effect, it.severity)).max()));
        for (package, findings) in packages {
            package.iter().try_for_each(|package| writeln!(formatter, "\n  {STRONG}{}{STRONG:#}", Named(package)))?;
            self.locations(formatter, &findings[0].locations, 1)?;
            let mut unfixed = Vec::new();
            for finding in findings {
                let fix = match &finding.detail {
                    DetailView::Vulnerability { fixed_in: Some(version), .. } => format!("fixed in {version}"),
                    _ if finding.is_exploited() => "no fix".to_owned(),
                    _ => {
                        unfixed.push(finding);
                        continue;
                    }
                };
                let facts = [vec![fix], finding.threats()].concat().join(", ");
                let (name, summary) = (
                    Plain(finding.detail.best_known_id(&finding.rule)),
                    shortened(finding.title.clone(), LONGEST_SUMMARY),
                );
                write!(formatter, "    {} {name}, {}", Rating(finding), Plain(&facts))?;
                writeln!(formatter, "  {FAINT}{}  {}{FAINT:#}", Plain(&summary), finding.id)?;
            }
            if let Some(gravest) = unfixed.first() {
                let named = |it: &&FindingView| {
                    [vec![it.detail.best_known_id(&it.rule).to_owned()], it.threats()].concat().join(" ")
                };
                let ids: Vec<_> = unfixed.iter().take(MOST_IDS_IN_A_LINE).map(named).collect();
                let more = if unfixed.len() > ids.len() { ", …" } else { "" };
                let (rating, count) = (Rating(gravest), unfixed.len());
                writeln!(formatter, "    {rating} {count} with no fix: {}{more}", Plain(&ids.join(", ")))?;
            }
        }
        Ok(())
    }

    fn locations(&self, formatter: &mut Formatter<'_>, locations: &[LocationView], most: usize) -> Result {
        locations.iter().take(most).try_for_each(|location| self.location(formatter, location))?;
        if let more @ 1.. = locations.len().saturating_sub(most) {
            writeln!(formatter, "    and {} (--format json lists all)", counted(more, "more place"))?;
        }
        Ok(())
    }

    fn location(&self, formatter: &mut Formatter<'_>, location: &LocationView) -> Result {
        write!(formatter, "    at {}", Plain(&location.path))?;
        if location.line > 0 {
            write!(formatter, ":{}:{}", location.line, location.column)?;
        }
        for wrapping in &location.within {
            formatter.write_str(match wrapping {
                Wrapping::Base64 => ", in base64",
                Wrapping::Utf16 => ", in UTF-16",
                Wrapping::Metadata => ", in a name or header",
            })?;
        }
        let Some(name) = location.layer else {
            return writeln!(formatter, "{}", if self.layers.is_empty() { "" } else { ", outside the layers" });
        };
        let fate = if location.in_final_image {
            "in the final image"
        } else {
            "gone from the final image, but still in the layer"
        };
        writeln!(formatter, "\n       layer {} ({}), {fate}", name.position.0, name.digest.short())?;
        let step = self.layers.iter().find(|layer| layer.name == name).and_then(LayerView::step_in_short);
        step.iter().try_for_each(|step| writeln!(formatter, "       {FAINT}added by: {}{FAINT:#}", Plain(step)))
    }
}

pub(super) struct Rating<'a>(pub &'a FindingView);

impl Display for Rating<'_> {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> Result {
        let style = style_of_severity(self.0.severity);
        let word = match self.0.detail {
            DetailView::Vulnerability { rated: false, kev: None, .. } if self.0.code == Code::Vulnerability => {
                "unrated".to_owned()
            }
            _ => self.0.severity.to_string(),
        };
        write!(formatter, "{style}{word:<8}{style:#}")
    }
}

struct Named<'a>(&'a PackageName);

impl Display for Named<'_> {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> Result {
        write!(formatter, "{} {}", Plain(&self.0.name), Plain(&self.0.version))
    }
}

fn key_check(formatter: &mut Formatter<'_>, KeyCheck { current, first, .. }: &KeyCheck) -> Result {
    write!(formatter, "    Key check: {STRONG}{}{STRONG:#} ({})", current.outcome, Plain(&current.reason))?;
    if first.outcome != current.outcome {
        write!(formatter, "; at first {}, at {}", first.outcome, first.at)?;
    }
    writeln!(formatter)
}

fn grouped<'a, K: Ord>(
    findings: impl IntoIterator<Item = &'a FindingView>,
    key: impl Fn(&'a FindingView) -> K,
) -> BTreeMap<K, Vec<&'a FindingView>> {
    let mut groups: BTreeMap<K, Vec<_>> = BTreeMap::new();
    findings.into_iter().for_each(|finding| groups.entry(key(finding)).or_default().push(finding));
    groups
}

impl LayerView {
    /// Without the marks that builders leave on it.
    pub fn step(&self) -> Option<&str> {
        Some(self.created_by.as_ref()?.trim_start_matches("/bin/sh -c #(nop)").trim_end_matches("# buildkit").trim())
    }

    pub fn step_in_short(&self) -> Option<String> {
        Some(shortened(self.step()?.split_whitespace().collect::<Vec<_>>().join(" "), LONGEST_STEP))
    }
}

fn accepted_findings(formatter: &mut Formatter<'_>, findings: &[&FindingView]) -> Result {
    if !findings.is_empty() {
        writeln!(formatter)?;
    }
    for (finding, waiver) in findings.iter().filter_map(|finding| Some((finding, finding.waiver.as_ref()?))) {
        writeln!(
            formatter,
            "  waived   {}  {FAINT}{} {}{FAINT:#}",
            Plain(&finding.title),
            Plain(&finding.rule),
            finding.id
        )?;
        writeln!(formatter, "    by {} until {}: {}", Plain(&waiver.by), waiver.expires_at, Plain(&waiver.reason))?;
    }
    if let count @ 1.. = findings.iter().filter(|finding| finding.waiver.is_none()).count() {
        writeln!(formatter, "  {FAINT}{} that the baseline has too{FAINT:#}", counted(count, "finding"))?;
    }
    Ok(())
}

/// They change no verdict, so a line for each kind is enough.
fn harmless_findings(formatter: &mut Formatter<'_>, findings: &[&FindingView]) -> Result {
    let kinds = grouped(findings.iter().copied(), |finding| match finding.code {
        Code::Vulnerability => "Known vulnerability",
        _ => finding.title.as_str(),
    });
    if !kinds.is_empty() {
        writeln!(formatter)?;
    }
    for (title, findings) in kinds {
        write!(formatter, "  {FAINT}low      {} ({})", Plain(title), findings.len())?;
        let first = findings[0].locations.first();
        first.iter().try_for_each(|first| write!(formatter, ", first at {}", Plain(&first.path)))?;
        writeln!(formatter, "{FAINT:#}")?;
    }
    Ok(())
}

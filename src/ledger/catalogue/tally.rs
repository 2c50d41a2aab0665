//! A dossier's findings, one for each id.

use std::collections::{BTreeMap, HashMap};

use crate::ledger::Dossier;
use crate::model::{AffectedVersion, BySeverity, Detail, Digest, Exploitation, Finding, Location, Occurrence, Part};

const PLACES_KEPT: usize = 3;

#[derive(Default)]
pub struct Tally<'a> {
    pub by_id: BTreeMap<String, Tallied<'a>>,
    /// As in a report, each version of a package counts.
    pub open: BySeverity,
    pub waived: u64,
}

pub struct Tallied<'a> {
    pub scanner: &'a str,
    pub gravest: &'a Finding,
    pub exploitation: Exploitation,
    pub occurrence: Occurrence,
}

fn parts(dossier: &Dossier) -> &[Part] {
    dossier.job.decision().map_or(&[], |decision| &decision.subject.parts)
}

/// Each scanner's findings, with the index of the part that they are in, if any.
fn all(dossier: &Dossier) -> impl Iterator<Item = (&str, &Finding, Option<usize>)> {
    let inputs = parts(dossier).iter().enumerate().map(|(index, part)| (Some(index), Some(&part.input)));
    let scanned = inputs.chain([(None, None)]).flat_map(move |(part, input)| {
        dossier.rows_about(input).flat_map(move |row| {
            row.result.findings.iter().map(move |finding| (row.invocation.key.scanner.as_str(), finding, part))
        })
    });
    scanned.chain(dossier.package_findings().map(|(scanner, finding)| (scanner as &str, finding, None)))
}

/// Much cheaper than a tally, so that scanning the same bytes again costs the catalogue next to nothing.
pub fn basis(dossier: &Dossier) -> Digest {
    let inputs = parts(dossier).iter().map(|part| Some(&part.input)).chain([None]);
    let results: Vec<_> = inputs.flat_map(|input| dossier.rows_about(input)).map(|row| row.result.run.id).collect();
    let waived: Vec<_> = all(dossier).filter_map(|(_, it, _)| Some(&dossier.excuses.waiver(it)?.finding)).collect();
    let assessment = dossier.job.decision().map(|decision| (decision.assessment, &decision.failure));
    Digest::of_value(&(parts(dossier), results, assessment, waived, !dossier.key_checks.is_empty()))
}

impl<'a> Tally<'a> {
    pub fn of(dossier: &'a Dossier) -> Self {
        let (mut tally, artifact) = (Self::default(), dossier.job.order.artifact());
        let mut listed: HashMap<String, Vec<_>> = HashMap::new();
        for installed in dossier.installed.iter().filter(|_| all(dossier).next().is_some()) {
            listed.entry(installed.package.purl()).or_default().extend(&installed.places);
        }
        for (scanner, finding, part) in all(dossier) {
            // A tool that saw the layers stacked gives the number of the part as the entry.
            let own = finding.locations.iter().map(|place| (part.unwrap_or(place.entry as usize), place));
            let package = finding.package.as_ref().filter(|_| finding.locations.is_empty());
            let of_package = package.and_then(|package| listed.get(&package.purl)).into_iter().flatten();
            tally.add(dossier, artifact, scanner, finding, own.chain(of_package.map(|(part, place)| (*part, place))));
        }
        for Tallied { occurrence, .. } in tally.by_id.values() {
            match occurrence.versions.len().max(1) {
                count if occurrence.is_waived => tally.waived += count as u64,
                count => tally.open.add(occurrence.severity, count as i32),
            }
        }
        tally
    }

    fn add<'b>(
        &mut self,
        dossier: &Dossier,
        artifact: Digest,
        scanner: &'a str,
        finding: &'a Finding,
        places: impl Iterator<Item = (usize, &'b Location)>,
    ) {
        let tallied = self.by_id.entry(finding.id()).or_insert_with(|| Tallied {
            scanner,
            gravest: finding,
            exploitation: dossier.exploitation(finding),
            occurrence: Occurrence {
                artifact,
                severity: finding.severity,
                is_waived: dossier.excuses.waiver(finding).is_some(),
                versions: Vec::new(),
                places: 0,
                first_places: Vec::new(),
            },
        });
        let occurrence = &mut tallied.occurrence;
        if finding.is_graver_than(tallied.gravest) {
            (tallied.scanner, tallied.gravest, occurrence.severity) = (scanner, finding, finding.severity);
        }
        if let Some(package) = &finding.package
            && !occurrence.versions.iter().any(|known| known.purl == package.purl)
        {
            let fixed_in = if let Detail::Vulnerability(flaw) = &finding.detail { flaw.fixed_in.clone() } else { None };
            let (purl, version) = (package.purl.clone(), package.version.clone());
            occurrence.versions.push(AffectedVersion { purl, version, fixed_in });
        }
        for (part, place) in places {
            occurrence.places += 1;
            if occurrence.first_places.len() < PLACES_KEPT {
                occurrence.first_places.push((part, place.clone()));
            }
        }
    }
}

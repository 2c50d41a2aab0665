//! What the catalogue keeps of a dossier's findings.

use std::collections::{BTreeMap, HashMap};

use super::distinct::{Distinct, sameness};
use crate::ledger::Dossier;
use crate::model::{AffectedVersion, BySeverity, Detail, Finding, Occurrence};

const PLACES_KEPT: usize = 3;

/// One id's findings, which differ only in their package's version.
pub struct Tallied<'a> {
    pub scanner: &'a str,
    pub gravest: &'a Finding,
    pub occurrence: Occurrence,
}

/// The open findings and the waived ones, as a report counts them.
pub fn counts(dossier: &Dossier) -> (BySeverity, u64) {
    let mut gravest = HashMap::with_capacity(dossier.findings().count());
    for (_, finding, _) in dossier.findings() {
        let known = gravest.entry(sameness(finding)).or_insert(finding);
        if finding.is_graver_than(known) {
            *known = finding;
        }
    }
    let (mut open, mut waived) = (BySeverity::default(), 0);
    for finding in gravest.into_values() {
        match dossier.excuses.waiver(finding) {
            Some(_) => waived += 1,
            None => open.add(finding.severity, 1),
        }
    }
    (open, waived)
}

pub fn tally(dossier: &Dossier) -> BTreeMap<String, Tallied<'_>> {
    let (mut by_id, artifact) = (BTreeMap::new(), dossier.job.order.artifact());
    for Distinct { id, scanner, finding, places, .. } in dossier.distinct_findings() {
        let Tallied { occurrence, .. } = by_id.entry(id).or_insert_with(|| Tallied {
            scanner,
            gravest: finding,
            occurrence: Occurrence {
                artifact,
                severity: finding.severity,
                is_waived: dossier.excuses.waiver(finding).is_some(),
                versions: Vec::new(),
                places: 0,
                first_places: Vec::new(),
            },
        });
        occurrence.versions.extend(affected_version(finding));
        occurrence.places += places.len() as u64;
        let kept = places.into_iter().take(PLACES_KEPT - occurrence.first_places.len());
        occurrence.first_places.extend(kept.map(|place| (place.part, place.location.into_owned())));
    }
    by_id
}

fn affected_version(finding: &Finding) -> Option<AffectedVersion> {
    let package = finding.package.as_ref()?;
    let fixed_in = if let Detail::Vulnerability(flaw) = &finding.detail { flaw.fixed_in.clone() } else { None };
    Some(AffectedVersion { purl: package.purl.clone(), version: package.version.clone(), fixed_in })
}

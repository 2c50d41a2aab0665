//! What bears on a finding besides its scanner's word: KEV, EPSS, and the policy's demand for provenance.
//!
//! It is applied whenever a job is judged, so a CVE that enters KEV tomorrow changes today's verdicts.

use std::collections::HashSet;

use super::Dossier;
use crate::advisory::Advisories;
use crate::model::{
    Assessment, Code, Enrichment, Exploitation, Finding, Installed, Order, PackageName, Severity, Subject,
};
use crate::scanner::{ENRICHERS, KEV, VULNS, network};

/// Makes a place for each of the order's scanners that runs at the fold.
pub(super) fn with_places_for(order: &Order, mut assessment: Assessment) -> Assessment {
    for scanner in &order.scanners {
        if scanner == VULNS {
            assessment.vulnerabilities.get_or_insert_default();
        } else if ENRICHERS.contains(&scanner.as_str()) {
            assessment.enrichments.entry(scanner.clone()).or_default();
        }
    }
    assessment
}

/// The feeds that it needs: for which scanner, the feed's name, and whether it was missing.
pub(super) fn feeds_in(assessment: &Assessment) -> impl Iterator<Item = (&str, String, bool)> {
    let ecosystems = assessment
        .vulnerabilities
        .iter()
        .flat_map(|matches| matches.needed.iter().map(|feed| (VULNS, feed.clone(), matches.missing.contains(feed))));
    let lists = assessment.enrichments.iter().filter(|(_, list)| list.is_needed);
    ecosystems.chain(lists.map(|(scanner, list)| (scanner.as_str(), scanner.to_uppercase(), list.gap.is_some())))
}

impl Dossier {
    /// Scanners are told the packages of every layer, since only now is it known which are left in the end.
    ///
    /// A package that the inventory never saw under that name is not taken to be deleted.
    pub(super) fn drop_findings_of_deleted_packages(&mut self, subject: &Subject) {
        let first_of_a_part = self.rows.partition_point(|row| row.invocation.key.part().is_none());
        let (of_target, of_parts) = self.rows.split_at_mut(first_of_a_part);
        if of_target.is_empty() || subject.parts.iter().all(|part| part.position.is_none()) {
            return;
        }
        let listed = of_parts.iter().flat_map(|row| &row.result.inventory.packages);
        let mut deleted: HashSet<_> = listed.map(|(package, _)| (&package.name, &package.version)).collect();
        let mut purls = HashSet::new();
        for Installed { package, .. } in &self.installed {
            deleted.remove(&(&package.name, &package.version));
            purls.insert(package.purl());
        }
        for row in of_target {
            // These spell a package as the inventory does, and were asked under each distribution that the image had.
            let is_exact = network::wants_packages(&row.invocation.key.scanner) || row.invocation.key.input.is_some();
            let is_left = |it: &PackageName| {
                if is_exact { purls.contains(&it.purl) } else { !deleted.contains(&(&it.name, &it.version)) }
            };
            row.result.findings.retain(|finding| !finding.locations.is_empty() || finding.package.iter().all(is_left));
        }
    }

    /// Looks up the CVEs that any scanner has found, in the lists that the assessment has a place for.
    pub(super) fn enrich(&mut self, advisories: &Advisories) {
        let matched = self.assessment.vulnerabilities.iter().flat_map(|matches| &matches.findings);
        let findings = self.rows.iter().flat_map(|row| &row.result.findings).chain(matched);
        for (list, enrichment) in &mut self.assessment.enrichments {
            let cves = findings.clone().flat_map(Finding::cves).map(str::to_owned).collect();
            *enrichment = advisories.enrich(list, &cves, enrichment);
        }
    }

    /// It only ever raises, so the scope may widen between two calls, but not narrow.
    pub(super) fn weigh_findings(&mut self) {
        let policy = &self.assessment.policy;
        let kev = self.assessment.enrichments.get(KEV).filter(|kev| self.covers(KEV) && !kev.by_cve.is_empty());
        if kev.is_some() && self.raised.is_none() {
            self.raised = self.assessment.vulnerabilities.as_ref().map(|matches| matches.findings.clone());
        }
        let scanned = self.rows.iter_mut().flat_map(|row| &mut row.result.findings);
        for finding in scanned.chain(self.raised.iter_mut().flatten()) {
            if kev.is_some_and(|kev| finding.cves().any(|cve| kev.by_cve.contains_key(cve))) {
                finding.severity = Severity::Critical;
            }
            if finding.code == Code::ProvenanceMissing && policy.require_provenance {
                (finding.code, finding.severity) = (Code::ProvenanceInvalid, policy.max_severity.max(Severity::High));
            }
        }
    }

    /// Each with its scanner.
    pub fn enrichments(&self) -> impl Iterator<Item = (&String, &Enrichment)> {
        self.assessment.enrichments.iter().filter(|(scanner, _)| self.covers(scanner))
    }

    pub fn exploitation(&self, finding: &Finding) -> Exploitation {
        let entries = self.enrichments().flat_map(|(_, list)| finding.cves().filter_map(|cve| list.by_cve.get(cve)));
        entries.fold(Exploitation::default(), Exploitation::and)
    }
}

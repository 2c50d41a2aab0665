//! The evidence that attribution goes by.

use std::collections::{BTreeSet, HashMap};

use super::Dossier;
use crate::model::{Digest, Finding, Part, Source};

pub struct Sighting<'a> {
    pub scanner: &'a str,
    pub finding: &'a Finding,
    /// None where it was seen in no layer, as in the image's config.
    pub layer: Option<Digest>,
    /// It is an earlier job's, kept because this job has no answer from the scanner.
    pub is_carried: bool,
}

impl Dossier {
    /// Every finding, once for each layer that it was seen in.
    pub fn sightings(&self) -> Vec<Sighting<'_>> {
        let Some(decision) = self.job.decision() else { return Vec::new() };
        let parts = &decision.subject.parts;
        let layer_of = |part: &Part| part.position.and(part.input.digest);
        let distinct: BTreeSet<_> = parts.iter().map(|part| (Some(&part.input), layer_of(part))).collect();
        let mut sightings = Vec::new();
        for (input, layer) in distinct.into_iter().chain([(None, None)]) {
            for row in self.rows_about(input) {
                let (scanner, is_carried) = (&row.invocation.key.scanner, row.invocation.source == Source::Carried);
                sightings.extend(row.result.findings.iter().map(|finding| Sighting {
                    scanner,
                    finding,
                    layer,
                    is_carried,
                }));
            }
        }
        let mut layers_by_purl: HashMap<String, Vec<Option<Digest>>> = HashMap::new();
        for installed in &self.installed {
            let layers = installed.places.iter().map(|(part, _)| layer_of(&parts[*part]));
            layers_by_purl.entry(installed.package.purl()).or_default().extend(layers);
        }
        for (scanner, finding) in self.package_findings() {
            let layers = finding.package.as_ref().and_then(|package| layers_by_purl.get(&package.purl));
            let layers = layers.map_or(&[None][..], Vec::as_slice);
            sightings.extend(layers.iter().map(|&layer| Sighting { scanner, finding, layer, is_carried: false }));
        }
        sightings
    }
}

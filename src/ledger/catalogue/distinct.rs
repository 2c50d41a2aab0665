//! Joins each blob's findings into those of the whole target: one for each distinct thing, with all its places.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashMap;

use crate::ledger::Dossier;
use crate::model::{Digest, Finding, Installed, Location, Outline};
use crate::policy::final_image::{self, Sighting};

/// Two versions of a package are two of these, under one id.
pub struct Distinct<'a> {
    pub id: String,
    pub scanner: &'a str,
    /// The gravest of all that say the same.
    pub finding: &'a Finding,
    pub places: Vec<Place<'a>>,
    /// It stands wherever its package is listed.
    is_of_a_listing: bool,
}

pub struct Place<'a> {
    /// The index of the subject's part.
    pub part: usize,
    pub location: Cow<'a, Location>,
    pub in_final_image: bool,
}

/// Equal for findings that say the same.
pub(super) fn sameness(finding: &Finding) -> (Digest, Option<&str>) {
    (finding.essence(), finding.purl())
}

impl<'a> Place<'a> {
    fn lasting(part: usize, location: &'a Location) -> Self {
        Self { part, location: Cow::Borrowed(location), in_final_image: true }
    }

    pub fn of_package(installed: &'a Installed) -> impl Iterator<Item = Self> {
        installed.places.iter().map(|(part, location)| Self::lasting(*part, location))
    }
}

impl Dossier {
    /// The gravest first.
    pub fn distinct_findings(&self) -> Vec<Distinct<'_>> {
        let (parts, most) = (self.parts(), self.findings().count());
        let layers: Vec<_> = (0..parts.len()).filter(|part| parts[*part].position.is_some()).collect();
        let (mut all, mut numbers) = (Vec::with_capacity(most), HashMap::with_capacity(most));
        let mut in_layers = Vec::new();
        for (scanner, finding, part) in self.findings() {
            let (essence, purl) = sameness(finding);
            let number = *numbers.entry((essence, purl)).or_insert_with(|| {
                let id = Finding::id_from(essence);
                all.push(Distinct { id, scanner, finding, places: Vec::new(), is_of_a_listing: false });
                all.len() - 1
            });
            let distinct = &mut all[number];
            if finding.is_graver_than(distinct.finding) {
                (distinct.scanner, distinct.finding) = (scanner, finding);
            }
            distinct.is_of_a_listing |= part.is_none() && finding.locations.is_empty();
            if let Some(layer) = part.and_then(|part| layers.binary_search(&part).ok()) {
                let sighting = |location| Sighting { finding: number, layer, location, in_final_image: true };
                in_layers.extend(finding.locations.iter().cloned().map(sighting));
            } else {
                // A tool that saw the layers stacked gives the number of the part as the entry.
                let places = finding.locations.iter().map(|at| Place::lasting(part.unwrap_or(at.entry as usize), at));
                distinct.places.reserve_exact(finding.locations.len());
                distinct.places.extend(places.filter(|place| place.part < parts.len()));
            }
        }
        self.add_places_in_layers(&mut all, &layers, in_layers);
        self.add_places_of_packages(&mut all);
        all.sort_by_key(|distinct| Reverse(distinct.finding.severity));
        all
    }

    fn add_places_in_layers(&self, all: &mut [Distinct<'_>], layers: &[usize], mut sightings: Vec<Sighting>) {
        let unknown = Outline::default();
        let outline_of = |part: &usize| self.outlines.get(&self.parts()[*part].input).unwrap_or(&unknown);
        final_image::stack(&layers.iter().map(outline_of).collect::<Vec<_>>(), &mut sightings);
        for Sighting { finding, layer, location, in_final_image } in sightings {
            all[finding].places.push(Place { part: layers[layer], location: Cow::Owned(location), in_final_image });
        }
    }

    fn add_places_of_packages<'a>(&'a self, all: &mut [Distinct<'a>]) {
        let mut by_purl: HashMap<&str, Vec<&mut Vec<Place<'a>>>> = HashMap::new();
        for distinct in all.iter_mut().filter(|distinct| distinct.is_of_a_listing) {
            if let Some(purl) = distinct.finding.purl() {
                by_purl.entry(purl).or_default().push(&mut distinct.places);
            }
        }
        if by_purl.is_empty() {
            return;
        }
        for installed in &self.installed {
            for places in by_purl.get_mut(installed.package.purl().as_str()).into_iter().flatten() {
                places.extend(Place::of_package(installed));
            }
        }
    }
}

//! Which packages the whole target has, and which part brought each in.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::final_image::{self, Sighting};
use crate::model::{Distribution, FilePath, Installed, Inventory, Location, Outline, Package, Part};

/// What is known about one of a subject's parts.
pub struct Listing<'a> {
    pub part: &'a Part,
    /// A second one is carried over from an earlier job, where this job's own is not whole.
    pub inventories: Vec<&'a Inventory>,
    pub outline: Option<&'a Outline>,
}

/// There is one listing for each part, in the subject's order. Each distinct package comes once, sorted.
pub fn installed(listings: &[Listing<'_>]) -> Vec<Installed> {
    let roots = Roots::of(remaining(listings, |inventory| &inventory.distributions, |a, b| a == b));
    let listed = remaining(listings, |inventory| &inventory.packages, is_same_build);
    let mut installed: Vec<Installed> = Vec::with_capacity(listed.len());
    let mut by_purl: HashMap<String, usize> = HashMap::with_capacity(listed.len());
    for (package, part, location) in listed {
        let mut package = package.clone();
        if package.ecosystem.is_of_a_distribution() && package.distribution.is_none() {
            package.distribution = roots.around(&location.path).cloned();
        }
        let index = *by_purl.entry(package.purl()).or_insert(installed.len());
        if let Some(known) = installed.get_mut(index) {
            known.package.licence = known.package.licence.take().or(package.licence);
            known.places.push((part, location));
        } else {
            installed.push(Installed { package, places: vec![(part, location)] });
        }
    }
    for Installed { places, .. } in &mut installed {
        places.sort();
        places.dedup();
    }
    installed.sort_unstable_by(|a, b| a.package.cmp(&b.package));
    installed
}

/// The licence is left out: it may come from a file that only the first layer holds.
fn is_same_build(a: &Package, b: &Package) -> bool {
    (&a.name, &a.version, &a.architecture) == (&b.name, &b.version, &b.architecture)
}

/// Each distribution by what it holds for: the folder of a root file system, or the path of an SBOM.
struct Roots<'a>(HashMap<String, &'a Distribution>);

impl<'a> Roots<'a> {
    /// `etc/os-release` overrides `usr/lib/os-release`.
    fn of(distributions: Vec<(&'a Distribution, usize, Location)>) -> Self {
        let ranked = distributions.into_iter().map(|(distribution, _, location)| {
            let file = location.path.to_string();
            let in_etc = file.strip_suffix("etc/os-release");
            let root = in_etc.or(file.strip_suffix("usr/lib/os-release")).unwrap_or(&file);
            (in_etc.is_some(), distribution, root.to_owned())
        });
        Self(BTreeSet::from_iter(ranked).into_iter().map(|(_, distribution, root)| (root, distribution)).collect())
    }

    /// The nearest one's.
    fn around(&self, path: &FilePath) -> Option<&'a Distribution> {
        let path = path.to_string();
        let folders = path.rmatch_indices(['/', '!']).map(|(separator, _)| &path[..=separator]);
        [path.as_str()].into_iter().chain(folders).chain([""]).find_map(|root| self.0.get(root).copied())
    }
}

/// The items that the whole target still has, each with the part that introduced it.
fn remaining<'a, T: Ord>(
    listings: &[Listing<'a>],
    items: fn(&'a Inventory) -> &'a Vec<(T, Location)>,
    is_same: fn(&T, &T) -> bool,
) -> Vec<(&'a T, usize, Location)> {
    let (mut remaining, mut layers, mut outlines, mut files) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let unknown = Outline::default();
    for (index, listing) in listings.iter().enumerate() {
        for inventory in &listing.inventories {
            for listed in items(inventory).chunk_by(|a, b| (&a.1.path, a.1.entry) == (&b.1.path, b.1.entry)) {
                match listing.part.position {
                    Some(_) => files.push((layers.len(), listed)),
                    None => remaining.extend(listed.iter().map(|(item, location)| (item, index, location.clone()))),
                }
            }
        }
        if listing.part.position.is_some() {
            layers.push(index);
            outlines.push(listing.outline.unwrap_or(&unknown));
        }
    }
    let mut sightings = Vec::new();
    for (finding, (layer, listed)) in files.iter().enumerate() {
        sightings.push(Sighting { finding, layer: *layer, location: listed[0].1.clone(), in_final_image: true });
    }
    final_image::stack(&outlines, &mut sightings);
    for lineage in lineages(&sightings, &outlines) {
        let mut lineage = lineage.iter().map(|file| (*file, files[file.finding].1));
        let Some((latest, listed)) = lineage.next() else { continue };
        let forerunners: Vec<_> = lineage.map(|(file, listed)| (file, sorted(listed))).collect();
        for own in listed {
            let earlier = forerunners.iter().map_while(|(file, sorted)| {
                let next = sorted.partition_point(|(item, _)| *item < own.0 && !is_same(item, &own.0));
                sorted.get(next).filter(|(item, _)| is_same(item, &own.0)).map(|listed| (*file, *listed))
            });
            let (file, (item, location)) = earlier.last().unwrap_or((latest, own));
            let location = Location { line: location.line, column: location.column, ..file.location.clone() };
            remaining.push((item, layers[file.layer], location));
        }
    }
    remaining
}

fn sorted<T: Ord>(items: &[T]) -> Vec<&T> {
    let mut items: Vec<_> = items.iter().collect();
    items.sort();
    items
}

/// Each file of the final image, followed by the files that it replaced, from the top layer down.
fn lineages<'a>(files: &'a [Sighting], outlines: &[&Outline]) -> Vec<Vec<&'a Sighting>> {
    let mut by_path: BTreeMap<&FilePath, Vec<&Sighting>> = BTreeMap::new();
    files.iter().for_each(|file| by_path.entry(&file.location.path).or_default().push(file));
    let lineage = |last: &'a Sighting| {
        let replaced = |file: &&Sighting| {
            let mut namesakes = by_path[&file.location.path].iter().rev().copied();
            namesakes.find(|it| it.layer < file.layer && final_image::lasts_until(outlines, it, (file.layer, 0)))
        };
        std::iter::successors(Some(last), replaced).collect()
    };
    files.iter().filter(|file| file.in_final_image).map(lineage).collect()
}

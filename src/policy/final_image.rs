//! Stacks an image's layers, to tell which files are left in the end.

use std::collections::HashMap;

use crate::model::{Effect, Location, Outline, PathKey};

/// Hard links only repeat a finding under more names, so past this many they are not followed.
const MOST_LINKED_PLACES: usize = 100_000;

/// One place where a finding stands in one layer.
#[derive(Clone)]
pub struct Sighting {
    /// Whatever number the caller knows the finding by.
    pub finding: usize,
    /// The index of the layer, base first.
    pub layer: usize,
    pub location: Location,
    pub in_final_image: bool,
}

/// Adds the names that hard links give, and clears `in_final_image` for what is overwritten or removed.
pub fn stack(layers: &[&Outline], sightings: &mut Vec<Sighting>) {
    if !sightings.is_empty() && layers.iter().any(|outline| !outline.links.is_empty()) {
        follow_links(layers, sightings);
    }
    // Sightings in one file stand together, so each file is looked up once.
    for same_file in sightings.chunk_by_mut(|a, b| (a.layer, a.location.entry) == (b.layer, b.location.entry)) {
        let lasts = lasts_until(layers, &same_file[0], (layers.len() - 1, u32::MAX));
        same_file.iter_mut().for_each(|sighting| sighting.in_final_image = lasts);
    }
}

fn follow_links(layers: &[&Outline], sightings: &mut Vec<Sighting>) {
    let mut by_path: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, sighting) in sightings.iter().enumerate() {
        by_path.entry(sighting.location.path.outermost().unwrap_or_default().to_owned()).or_default().push(index);
    }
    let most = sightings.len() + MOST_LINKED_PLACES;
    for (layer, link) in
        layers.iter().enumerate().flat_map(|(layer, outline)| outline.links.iter().map(move |link| (layer, link)))
    {
        let mut linked = Vec::new();
        for original in by_path.get(&link.target).into_iter().flatten().take(most - sightings.len()) {
            let original = &sightings[*original];
            if original.location.is_in_content() && lasts_until(layers, original, (layer, link.entry)) {
                let mut sighting = Sighting { layer, ..original.clone() };
                (sighting.location.path.0[0], sighting.location.entry) = (link.path.clone(), link.entry);
                linked.push(sighting);
            }
        }
        if !linked.is_empty() {
            by_path.entry(link.path.clone()).or_default().extend(sightings.len()..sightings.len() + linked.len());
            sightings.append(&mut linked);
        }
    }
}

/// Whether the file is there just before this entry of this layer is applied.
pub fn lasts_until(layers: &[&Outline], sighting: &Sighting, end: (usize, u32)) -> bool {
    let Sighting { layer: own_layer, location: Location { path, entry, .. }, .. } = sighting;
    let Some(path) = path.outermost().filter(|_| *entry > 0 && (*own_layer, *entry) < end) else { return false };
    let (root, file) = (PathKey::of(""), PathKey::of(path));
    let parents: Vec<_> = path.match_indices('/').map(|(slash, _)| PathKey::of(&path[..slash])).collect();
    (*own_layer..=end.0).all(|layer| {
        let from = if layer == *own_layer { entry.saturating_add(1) } else { 0 };
        let happens = |effect, path| layers[layer].next_entry(effect, path, from).is_some_and(|at| (layer, at) < end);
        let happens_above = |effect, or_to| parents.iter().chain([or_to]).any(|path| happens(effect, *path));
        let is_replaced = happens(Effect::MakesDirectory, file) || happens_above(Effect::Replaces, &file);
        let is_removed = || happens_above(Effect::Removes, &file) || happens_above(Effect::Empties, &root);
        !is_replaced && (layer == *own_layer || !is_removed())
    })
}

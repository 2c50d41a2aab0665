//! Says where in an image's stack of layers a finding stands. Only a layer's digest counts as evidence.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::model::{Digest, Position, Subject};

/// For one image: findings times the positions of each.
pub const MOST_ROWS: usize = 100_000;

/// One layer at one position. Both count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Placement {
    pub from_base: Position,
    pub from_top: Position,
    pub digest: Digest,
}

/// Each finding's placements, base first. One that has none is unattributed.
pub type Attribution<F> = BTreeMap<F, Vec<Placement>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("its findings stand at {0} layer positions, and the limit is {MOST_ROWS}")]
pub struct TooManyRows(pub usize);

/// An image's layers, base first.
pub fn placements(subject: &Subject) -> impl Iterator<Item = Placement> {
    let layers = || subject.parts.iter().filter_map(|part| Some((part.position?, part.input.digest?)));
    let top = layers().map(|(position, _)| position.0).max().unwrap_or(0);
    layers().map(move |(from_base, digest)| Placement { from_base, from_top: Position(top - from_base.0 + 1), digest })
}

/// Joins each sighting, a finding with the digest of the layer that it was seen in, to every position of that layer.
pub fn attribute<F: Ord>(
    subject: &Subject,
    sightings: impl IntoIterator<Item = (F, Option<Digest>)>,
) -> Result<Attribution<F>, TooManyRows> {
    let mut by_digest: HashMap<Digest, Vec<Placement>> = HashMap::new();
    placements(subject).for_each(|placement| by_digest.entry(placement.digest).or_default().push(placement));
    let mut layers_of: BTreeMap<F, BTreeSet<Digest>> = BTreeMap::new();
    for (finding, layer) in sightings {
        layers_of.entry(finding).or_default().extend(layer.filter(|layer| by_digest.contains_key(layer)));
    }
    let rows = layers_of.values().flatten().map(|layer| by_digest[layer].len()).sum();
    if rows > MOST_ROWS {
        return Err(TooManyRows(rows));
    }
    let place = |(finding, layers): (F, BTreeSet<Digest>)| {
        let mut placements: Vec<_> = layers.iter().flat_map(|layer| &by_digest[layer]).copied().collect();
        placements.sort();
        (finding, placements)
    };
    Ok(layers_of.into_iter().map(place).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Input, Part, Role};

    fn layer(letter: u8) -> Option<Digest> {
        Some(Digest::of(&[letter]))
    }

    fn image(layers: &str) -> Subject {
        let part = |letter, role, position| Part {
            input: Input { digest: layer(letter), role },
            size: 1,
            position,
            name: String::new(),
        };
        let layers = layers.bytes().zip(1..).map(|(letter, at)| part(letter, Role::Layer, Some(Position(at))));
        Subject { parts: [part(b'#', Role::Config, None)].into_iter().chain(layers).collect(), ..Subject::default() }
    }

    #[test]
    fn a_repeated_layer_keeps_every_position_and_nothing_is_guessed() {
        let sightings = [(1, layer(b'a')), (1, layer(b'a')), (1, layer(b'c')), (2, layer(b'#')), (3, None)];
        let attribution = attribute(&image("abca"), sightings).unwrap();
        let positions = |finding| attribution[&finding].iter().map(|it| (it.from_base.0, it.from_top.0)).collect();
        let positions: [Vec<_>; 3] = [1, 2, 3].map(positions);
        assert_eq!(positions, [vec![(1, 4), (3, 2), (4, 1)], vec![], vec![]]);
    }

    #[test]
    fn the_limit_counts_repeated_positions() {
        let (subject, sightings) = (image(&"a".repeat(100)), |count| (0..count).map(|number| (number, layer(b'a'))));
        assert_eq!(attribute(&subject, sightings(1000)).unwrap().len(), 1000);
        assert_eq!(attribute(&subject, sightings(1001)), Err(TooManyRows(100_100)));
    }
}

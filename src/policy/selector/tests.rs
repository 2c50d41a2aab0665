use std::collections::HashSet;

use super::*;
use crate::model::{Layer, Moment};

/// Each letter of `layers` is one layer.
fn image(tag: &str, time: u64, layers: &str) -> Candidate {
    Candidate {
        digest: Digest::of(tag.as_bytes()),
        tags: vec![tag.to_owned()],
        time: Moment(time),
        layers: layers.bytes().map(|letter| Layer { digest: Digest::of(&[letter]), size: 1 }).collect(),
    }
}

fn tags(candidates: &[Candidate]) -> Vec<&str> {
    select(candidates, usize::MAX).iter().map(|selected| selected.candidate.tags[0].as_str()).collect()
}

#[test]
fn the_newest_the_most_novel_and_the_oldest_come_first() {
    let images = [
        image("first", 1, "ab"),
        image("rebased", 2, "wxyz"),
        image("small", 3, "acd"),
        image("large", 4, "aefg"),
        image("last", 5, "ac"),
    ];
    assert_eq!(tags(&images), ["last", "rebased", "first", "large", "small"]);
}

#[test]
fn equal_novelty_goes_to_the_farthest_in_time_and_then_to_the_newer() {
    let images = [(0, "a"), (20, "b"), (30, "c"), (50, "d"), (100, "e"), (1, "f")];
    let images = images.map(|(time, layer)| image(&time.to_string(), time, layer));
    assert_eq!(tags(&images), ["100", "0", "1", "50", "30", "20"]);
}

#[test]
fn repeated_and_empty_graphs_take_no_rank() {
    let images = [image("empty", 9, ""), image("relabelled", 3, "ab"), image("old", 2, "ab"), image("turned", 1, "ba")];
    assert_eq!(tags(&images), ["relabelled", "turned"]);
}

#[test]
fn tags_order_images_that_claim_one_time() {
    let order = ["latest", "1.10.1", "1.10", "v1.10-rc2", "1.10-rc1", "v1.9", "edge"];
    let images: Vec<_> = order.iter().rev().map(|tag| image(tag, 0, tag)).collect();
    assert_eq!(distinct(&images).iter().map(|image| &image.tags[0]).collect::<Vec<_>>(), order);
}

#[test]
fn any_order_of_any_candidates_gives_one_greedy_selection() {
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut images: Vec<_> = (0..random.usize(..25))
            .map(|number| {
                let layers: String = (0..random.usize(..5)).map(|_| random.char('a'..='k')).collect();
                // Few times and tags, so that every tie-break is reached.
                let (time, tag) = (random.u64(..4), random.u8(..2).to_string());
                Candidate { tags: vec![tag], ..image(&number.to_string(), time, &layers) }
            })
            .collect();
        let original = images.clone();
        let (all, depth) = (select(&original, usize::MAX), random.usize(..12));
        random.shuffle(&mut images);
        assert_eq!(select(&images, depth), all[..depth.min(all.len())], "seed {seed}");

        let graphs: HashSet<_> = images.iter().filter(|it| !it.layers.is_empty()).map(Candidate::graph).collect();
        assert_eq!(all.len(), graphs.len(), "seed {seed}");
        let mut seen = HashSet::new();
        for (index, selected) in all.iter().enumerate() {
            let layers =
                |it: &Selected<'_>| it.candidate.layers.iter().map(|layer| layer.digest).collect::<HashSet<_>>();
            let novelty = |it: &Selected<'_>| layers(it).difference(&seen).count();
            let is_best = |other: &Selected<'_>| match selected.reason {
                SelectionReason::Newest => selected.candidate.time >= other.candidate.time,
                SelectionReason::Oldest => selected.candidate.time <= other.candidate.time,
                SelectionReason::MostNovel => novelty(selected) >= novelty(other),
            };
            assert!(all[index..].iter().all(is_best), "seed {seed}");
            assert_eq!((selected.rank as usize, selected.new_layers), (index + 1, novelty(selected)), "seed {seed}");
            seen.extend(layers(selected));
        }
    }
}

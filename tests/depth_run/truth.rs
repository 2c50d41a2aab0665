//! The report that a world must give, worked out the plain way from what was planted, with none of the program's code.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;

use serde_json::{Value, json};

use super::world::{DEPTH, Layer, REACH, REPOSITORIES_FOR_EACH_QUERY, Version, World};

/// Images with their ranks.
type Picks<'a> = Vec<(usize, &'a Version)>;

struct Share<'a> {
    selected: usize,
    skipped: usize,
    replaced: usize,
    picks: Picks<'a>,
}

pub fn report(world: &World) -> Value {
    let shares: Vec<_> = world.searches.iter().map(|(_, results)| share(world, results)).collect();
    let mut images: Picks<'_> = shares.iter().flat_map(|share| share.picks.clone()).collect();
    images.sort_by_key(|(rank, _)| *rank);
    let mut seen = HashSet::new();
    images.retain(|(_, version)| seen.insert(version.image.digest()));
    let queries: Vec<_> = world.searches.iter().zip(&shares).map(|(search, share)| query(search, share)).collect();
    let sum = |key: &str| queries.iter().map(|query| query[key].as_u64().unwrap()).sum::<u64>();
    let count = |is_so: &dyn Fn(&Value) -> bool| queries.iter().filter(|query| is_so(query)).count();
    json!({
        "state": "completed",
        "totals": harvest(&images, 1..=DEPTH),
        "buckets": [harvest(&images, 1..=3), harvest(&images, 4..=DEPTH)],
        "ranks": Vec::from_iter((1..=DEPTH).map(|rank| harvest(&images, rank..=rank))),
        "credited": {"images": sum("images"), "findings": sum("findings")},
        "layers": layers(&images),
        "scarcity": {
            "repositories_wanted": sum("wanted"),
            "repositories_selected": sum("selected"),
            "repositories_replaced": shares.iter().map(|share| share.replaced).sum::<usize>(),
            "searches_cut_short": count(&|query| query["search"] == "cut_short"),
            "queries_without_repositories": count(&|query| query["selected"] == 0),
            "no_eligible_physical_target": sum("skipped"),
            "remote_unavailable_after_attempt_limit": 0,
            "images_excluded": 0,
            "deep_probes": count(&|query| query["depth"] != 0),
            "deep_probes_short_of_depth": count(&|query| query["depth"] != 0 && query["depth"] != DEPTH),
        },
        "queries": queries,
    })
}

fn share<'a>(world: &'a World, results: &[String]) -> Share<'a> {
    let (selected, spares) = results.split_at(results.len().min(REPOSITORIES_FOR_EACH_QUERY));
    let mut members: Vec<_> = selected.iter().filter_map(|name| world.repositories.get(name)).collect();
    let vacant = selected.len() - members.len();
    members.extend(spares.iter().take(vacant).map(|name| &world.repositories[name]));
    let mut picks: Picks<'_> = members.iter().map(|versions| (1, versions.last().unwrap())).collect();
    let deepest = members.iter().map(|versions| ranked(versions)).max_by_key(Vec::len);
    picks.extend((1..=DEPTH).zip(deepest.unwrap_or_default()).skip(1));
    Share {
        selected: selected.len(),
        skipped: selected.len() - members.len(),
        replaced: vacant.min(spares.len()),
        picks,
    }
}

/// Every distinct stack of layers, in the order of its rank.
fn ranked(versions: &[Version]) -> Vec<&Version> {
    let mut chosen: Vec<&Version> = Vec::new();
    loop {
        let is_superseded = |version: &Version| {
            versions.iter().any(|other| other.layers == version.layers && other.pushed > version.pushed)
        };
        let rest =
            versions.iter().filter(|it| !is_superseded(it) && chosen.iter().all(|taken| taken.pushed != it.pushed));
        let known: HashSet<&Layer> = chosen.iter().flat_map(|version| &version.layers).collect();
        let novelty = |version: &Version| HashSet::from_iter(&version.layers).difference(&known).count();
        let distance = |version: &Version| chosen.iter().map(|it| it.pushed.0.abs_diff(version.pushed.0)).min();
        let next = match chosen.len() + 1 {
            1 => rest.max_by_key(|version| version.pushed),
            3 => rest.max_by_key(|version| Reverse(version.pushed)),
            _ => rest.max_by_key(|version| (novelty(version), distance(version), version.pushed)),
        };
        let Some(next) = next else { return chosen };
        chosen.push(next);
    }
}

fn in_layers(version: &Version) -> BTreeSet<u64> {
    version.layers.iter().flat_map(|layer| layer.secrets.clone()).collect()
}

fn secrets(images: &Picks<'_>, ranks: RangeInclusive<usize>) -> BTreeSet<u64> {
    let versions = images.iter().filter(|(rank, _)| ranks.contains(rank));
    versions.flat_map(|(_, version)| in_layers(version).into_iter().chain(version.secret_in_config)).collect()
}

fn harvest(images: &Picks<'_>, ranks: RangeInclusive<usize>) -> Value {
    let (mut seen, mut count, mut read, mut saved) = (HashSet::new(), 0, 0, 0);
    for (rank, version) in images {
        count += usize::from(ranks.contains(rank));
        for (digest, bytes) in &version.image.blobs {
            *if seen.insert(digest) { &mut read } else { &mut saved } +=
                if ranks.contains(rank) { bytes.len() } else { 0 };
        }
    }
    let (earlier, found) = (secrets(images, 0..=ranks.start() - 1), secrets(images, ranks));
    json!({
        "images": count, "scanned": count, "incomplete": 0, "quarantined": 0,
        "findings": found.len(), "new_findings": found.difference(&earlier).count(),
        "bytes_read": read, "bytes_saved": saved,
    })
}

fn query((query, results): &(String, Vec<String>), Share { selected, skipped, picks, .. }: &Share<'_>) -> Value {
    let (all, shallow) = (secrets(picks, 1..=DEPTH).len(), secrets(picks, 1..=3).len());
    json!({
        "query": query,
        "search": if results.len() > REACH { "cut_short" } else { "complete" },
        "wanted": REPOSITORIES_FOR_EACH_QUERY, "selected": selected, "skipped": skipped,
        "depth": picks.iter().map(|(rank, _)| *rank).max().unwrap_or(0), "images": picks.len(),
        "findings": all, "new_in_shallow": shallow, "new_in_deep": all - shallow,
    })
}

fn layers(images: &Picks<'_>) -> Value {
    let by_position = |is_from_top: bool| {
        let mut positions = BTreeMap::<usize, HashMap<u64, usize>>::new();
        for (_, Version { layers, .. }) in images {
            for (index, layer) in layers.iter().enumerate() {
                for secret in BTreeSet::from_iter(&layer.secrets) {
                    let position = if is_from_top { layers.len() - index } else { index + 1 };
                    *positions.entry(position).or_default().entry(*secret).or_default() += 1;
                }
            }
        }
        let row = |(position, secrets): (usize, HashMap<_, _>)| json!({"position": position, "findings": secrets.len(), "sightings": secrets.values().sum::<usize>()});
        Vec::from_iter(positions.into_iter().map(row))
    };
    let only_in_config = |version: &Version| version.secret_in_config.filter(|it| !in_layers(version).contains(it));
    let in_any_layer: BTreeSet<_> = images.iter().flat_map(|(_, version)| in_layers(version)).collect();
    json!({
        "from_base": by_position(false),
        "from_top": by_position(true),
        "unattributed_findings": secrets(images, 1..=DEPTH).difference(&in_any_layer).count(),
        "unattributed_sightings": images.iter().filter_map(|(_, version)| only_in_config(version)).count(),
    })
}

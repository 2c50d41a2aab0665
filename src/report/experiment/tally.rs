//! Counts an experiment's report from its audited evidence.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::RangeInclusive;

use anyhow::Result;

use super::{
    Credited, HashesView, KeyCheckCount, Layers, PositionCount, QueryYield, RankYield, ReportView, Scarcity, Yield,
    span_of,
};
use crate::experiment::{Experiment, Image, ImageState, MemberState, Phase, Scan, ScanOutcome, Shortage, Waves};
use crate::ledger::experiment::{self, Audited, audit};
use crate::model::{Digest, JobId, KeyOutcome};
use crate::report::terminal::{counted, size};
use crate::store::Reader;
use crate::store::tables::KEY_CHECKS;

/// An image, with the scan that counts for it.
struct Entry<'a> {
    image: &'a Image,
    scan: Option<&'a Scan>,
    bytes_read: u64,
    bytes_saved: u64,
}

impl ReportView {
    pub fn named(data: &impl Reader, name: &str) -> Result<Option<Self>> {
        experiment::named(data, name)?.map(|experiment| Self::of(data, &experiment)).transpose()
    }

    /// An error if any evidence has changed since it was written.
    pub fn of(data: &impl Reader, experiment: &Experiment) -> Result<Self> {
        let (rows, depth) = (audit(data, experiment)?, experiment.design.depth);
        let entries = entries(experiment, &rows);
        let lowest_ranks = lowest_ranks(entries.iter().map(|entry| (entry.image.rank(), entry)));
        let of_ranks = |ranks: RangeInclusive<u32>| RankYield {
            ranks: span_of(&ranks),
            counts: count(&entries, &lowest_ranks, ranks),
        };
        let buckets = [1..=Waves::LAST_SHALLOW_RANK, Waves::LAST_SHALLOW_RANK + 1..=depth].map(of_ranks);
        let (is_final, queries) = (experiment.phase >= Phase::Completed, queries(experiment, &rows, &entries));
        Ok(Self {
            answer: answer(&buckets[0].counts, &buckets[1].counts, depth, is_final),
            name: experiment.design.name.clone(),
            state: experiment.state(),
            is_final,
            totals: count(&entries, &lowest_ranks, 1..=depth),
            buckets: buckets.into(),
            ranks: (1..=depth).map(|rank| of_ranks(rank..=rank)).collect(),
            credited: Credited {
                images: queries.iter().map(|query| query.images).sum(),
                findings: queries.iter().map(|query| query.findings).sum(),
            },
            layers: layers(&entries),
            scarcity: scarcity(&rows, &queries, depth),
            key_checks: key_checks(data, &entries)?,
            queries,
            hashes: HashesView::of(experiment),
        })
    }
}

impl<'a> Entry<'a> {
    fn findings(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.scan.into_iter().flat_map(|scan| &scan.findings).map(|finding| finding.id.as_str())
    }
}

/// By rank. Which of two jobs read a blob that they share is chance, so each reading is put down to the lowest rank.
fn entries<'a>(experiment: &Experiment, rows: &'a Audited) -> Vec<Entry<'a>> {
    let scans: HashMap<JobId, &Scan> = rows.scans.iter().map(|scan| (scan.job, scan)).collect();
    let entry = |image: &'a Image| {
        let scan = if let ImageState::Finished(job) = image.state { scans.get(&job).copied() } else { None };
        Entry { image, scan, bytes_read: 0, bytes_saved: 0 }
    };
    let mut entries: Vec<_> = rows.images.iter().map(entry).collect();
    entries.sort_by_key(|entry| entry.image.turn());

    let own_jobs: HashSet<_> = scans.keys().chain(experiment.reservations.iter().map(|it| &it.job)).collect();
    let blobs = entries.iter().filter_map(|entry| entry.scan).flat_map(|scan| &scan.blobs);
    let readings: HashSet<_> =
        blobs.filter(|it| own_jobs.contains(&it.read_by)).map(|it| (it.digest, it.read_by)).collect();
    let mut readings_left = HashMap::<Digest, u32>::new();
    readings.into_iter().for_each(|(digest, _)| *readings_left.entry(digest).or_default() += 1);
    for entry in &mut entries {
        for blob in entry.scan.into_iter().flat_map(|scan| &scan.blobs) {
            let left = readings_left.entry(blob.digest).or_default();
            *if *left > 0 { &mut entry.bytes_read } else { &mut entry.bytes_saved } += blob.size;
            *left = left.saturating_sub(1);
        }
    }
    entries
}

fn lowest_ranks<'a: 'b, 'b>(ranked: impl Iterator<Item = (u32, &'b Entry<'a>)>) -> HashMap<&'a str, u32> {
    let mut lowest = HashMap::new();
    for (rank, finding) in ranked.flat_map(|(rank, entry)| entry.findings().map(move |finding| (rank, finding))) {
        lowest.entry(finding).and_modify(|known: &mut u32| *known = rank.min(*known)).or_insert(rank);
    }
    lowest
}

fn count(entries: &[Entry<'_>], lowest_ranks: &HashMap<&str, u32>, ranks: RangeInclusive<u32>) -> Yield {
    let (mut counts, mut findings) = (Yield::default(), HashSet::new());
    for entry in entries.iter().filter(|entry| ranks.contains(&entry.image.rank())) {
        counts.images += 1;
        counts.bytes_read += entry.bytes_read;
        counts.bytes_saved += entry.bytes_saved;
        match entry.scan.map(|scan| scan.outcome) {
            Some(ScanOutcome::Whole) => counts.scanned += 1,
            Some(ScanOutcome::Incomplete | ScanOutcome::Interrupted) => counts.incomplete += 1,
            Some(ScanOutcome::Quarantined) => counts.quarantined += 1,
            None => {}
        }
        findings.extend(entry.findings());
    }
    let new_findings = findings.iter().filter(|finding| ranks.contains(&lowest_ranks[*finding])).count() as u64;
    Yield { findings: findings.len() as u64, new_findings, ..counts }
}

fn answer(shallow: &Yield, deep: &Yield, depth: u32, is_final: bool) -> String {
    let (last, known) = (Waves::LAST_SHALLOW_RANK, shallow.findings);
    let versions =
        if depth == last + 1 { format!("version {depth}") } else { format!("versions {} to {depth}", last + 1) };
    let images = deep.scanned + deep.incomplete + deep.quarantined;
    if images == 0 {
        let why =
            if is_final { format!("no repository had more than {last}") } else { "none is scanned yet".to_owned() };
        return format!("There is no telling what {versions} would add, since {why}.");
    }
    let (opening, added) = match (is_final, deep.new_findings) {
        (true, 0) if deep.scanned == images => ("No:", "no finding".to_owned()),
        (true, 0) => ("As far as they were read,", "no finding".to_owned()),
        (true, added) => ("Yes:", counted(added as usize, "finding")),
        (false, added) => ("So far,", counted(added as usize, "finding")),
    };
    let doubt = match [shallow, deep].iter().map(|counts| counts.incomplete + counts.quarantined).sum::<u64>() {
        0 => String::new(),
        partial => format!("; {} could not be counted in full", counted(partial as usize, "image")),
    };
    format!(
        "{opening} {versions} added {added} to the {known} in versions 1 to {last}, for {} and {} read \
         on top of {}{doubt}.",
        counted(images as usize, "more image"),
        size(deep.bytes_read),
        size(shallow.bytes_read)
    )
}

fn queries(experiment: &Experiment, rows: &Audited, entries: &[Entry<'_>]) -> Vec<QueryYield> {
    let mut picked = vec![Vec::new(); rows.plans.len()];
    for entry in entries {
        entry.image.picks.iter().for_each(|pick| picked[pick.seat.query as usize].push((pick.rank, entry)));
    }
    let mut queries = Vec::new();
    for ((plan, picked), query) in rows.plans.iter().zip(picked).zip(&experiment.design.queries) {
        let lowest = lowest_ranks(picked.iter().copied());
        let new_in_deep = lowest.values().filter(|rank| **rank > Waves::LAST_SHALLOW_RANK).count() as u64;
        queries.push(QueryYield {
            query: query.clone(),
            search: plan.search.clone(),
            wanted: plan.wanted.into(),
            selected: plan.selected.len() as u64,
            skipped: 0,
            depth: picked.iter().map(|(rank, _)| u64::from(*rank)).max().unwrap_or(0),
            images: picked.len() as u64,
            findings: lowest.len() as u64,
            new_in_shallow: lowest.len() as u64 - new_in_deep,
            new_in_deep,
        });
    }
    for member in rows.members.iter().filter(|member| matches!(member.state, MemberState::Skipped(_))) {
        queries[member.seat.query as usize].skipped += 1;
    }
    queries
}

fn layers(entries: &[Entry<'_>]) -> Layers {
    let sightings =
        || entries.iter().filter_map(|it| it.scan).flat_map(|scan| scan.findings.iter().map(move |it| (scan, it)));
    let by = |position_of: fn(&Scan, u32) -> u32| {
        let mut positions = BTreeMap::<u32, (HashSet<&str>, u64)>::new();
        for (scan, finding) in sightings() {
            for from_base in &finding.positions {
                let (findings, count) = positions.entry(position_of(scan, *from_base)).or_default();
                findings.insert(&finding.id);
                *count += 1;
            }
        }
        let view = |(position, (findings, sightings)): (u32, (HashSet<_>, u64))| PositionCount {
            position,
            findings: findings.len() as u64,
            sightings,
        };
        positions.into_iter().map(view).collect()
    };
    let (unattributed, attributed): (Vec<_>, Vec<_>) =
        sightings().map(|(_, it)| it).partition(|it| it.positions.is_empty());
    let [somewhere_without, somewhere_with] =
        [&unattributed, &attributed].map(|all| all.iter().map(|it| &it.id).collect::<HashSet<_>>());
    Layers {
        from_base: by(|_, from_base| from_base),
        from_top: by(Scan::position_from_top),
        unattributed_findings: somewhere_without.difference(&somewhere_with).count() as u64,
        unattributed_sightings: unattributed.len() as u64,
    }
}

fn scarcity(rows: &Audited, queries: &[QueryYield], depth: u32) -> Scarcity {
    let of_queries = |count: &dyn Fn(&QueryYield) -> u64| queries.iter().map(count).sum();
    let skipped_for =
        |shortage| rows.members.iter().filter(|it| it.state == MemberState::Skipped(shortage)).count() as u64;
    let replaced = rows.members.iter().map(|member| member.repositories().collect::<HashSet<_>>().len() as u64 - 1);
    let deep: Vec<_> = rows.members.iter().filter(|member| member.is_deep).collect();
    let is_short = |query: u32| queries[query as usize].depth < depth.into();
    Scarcity {
        repositories_wanted: of_queries(&|query| query.wanted),
        repositories_selected: of_queries(&|query| query.selected),
        repositories_replaced: replaced.sum(),
        searches_cut_short: of_queries(&|query| (query.search == "cut_short").into()),
        queries_without_repositories: of_queries(&|query| (query.selected == 0).into()),
        no_eligible_physical_target: skipped_for(Shortage::NoEligiblePhysicalTarget),
        remote_unavailable_after_attempt_limit: skipped_for(Shortage::RemoteUnavailableAfterAttemptLimit),
        images_excluded: rows.surveys.iter().map(|survey| survey.excluded.len() as u64).sum(),
        deep_probes: deep.len() as u64,
        deep_probes_short_of_depth: deep.iter().filter(|it| it.has_ended() && is_short(it.seat.query)).count() as u64,
    }
}

fn key_checks(data: &impl Reader, entries: &[Entry<'_>]) -> Result<Vec<KeyCheckCount>> {
    let mut firsts = HashMap::new();
    for finding in entries.iter().filter_map(|entry| entry.scan).flat_map(|scan| &scan.findings) {
        let Some(outcome) = finding.key_check else { continue };
        let first = firsts.entry(&finding.id).or_insert(outcome);
        if *first == KeyOutcome::NotChecked {
            *first = outcome;
        }
    }
    let mut pairs = Vec::new();
    for (id, first) in firsts {
        pairs.push((first, data.get(KEY_CHECKS, id)?.map_or(first, |check| check.current.outcome)));
    }
    let count = |outcome: KeyOutcome| KeyCheckCount {
        outcome: outcome.to_string(),
        first: pairs.iter().filter(|(first, _)| *first == outcome).count() as u64,
        current: pairs.iter().filter(|(_, current)| *current == outcome).count() as u64,
    };
    Ok([KeyOutcome::Live, KeyOutcome::Dead, KeyOutcome::Unknown, KeyOutcome::NotChecked].map(count).into())
}

//! The experiments' tables that people query. Their columns are in `migrations/`.

use anyhow::{Context, Result};

use super::projection::{Projection, Rows, row};
use crate::experiment::{
    Event, Experiment, Hold, Image, ImageState, Member, MemberState, Pass, QueryPlan, Scan, Sealed, Sighting, Survey,
};
use crate::model::KeyCheck;
use crate::store::tables::KEY_CHECKS;
use crate::store::tables::experiments::{
    EVENTS, EXPERIMENTS, HOLDS, IMAGES, MEMBERS, PASSES, QUERY_PLANS, SCANS, SIGHTINGS, SURVEYS,
};

pub fn projections() -> Vec<Projection> {
    vec![
        Projection::new(EXPERIMENTS, &["experiments"], experiment),
        Projection::new(EVENTS, &["experiment_events"], event),
        Projection::new(PASSES, &["experiment_searches"], search),
        Projection::new(SIGHTINGS, &["experiment_sightings"], sighting),
        Projection::new(QUERY_PLANS, &["experiment_plans"], plan),
        Projection::new(HOLDS, &["experiment_holds"], hold),
        Projection::new(MEMBERS, &["experiment_members", "experiment_skips"], member),
        Projection::new(SURVEYS, &["experiment_exclusions"], exclusions),
        Projection::new(IMAGES, &["experiment_images", "experiment_picks", "experiment_layers"], image),
        Projection::new(
            SCANS,
            &["experiment_scans", "experiment_blobs", "experiment_findings", "experiment_positions"],
            scan,
        ),
        Projection::new(KEY_CHECKS, &["key_checks"], key_check),
    ]
}

fn experiment(rows: &mut Rows<'_>, experiment: Experiment) -> Result<()> {
    let design = &experiment.design;
    row!(rows, "experiments",
        id: experiment.id, name: design.name, registry: design.registry,
        state: experiment.state(), phase: experiment.phase,
        held_for: experiment.held.as_ref().map(|held| held.fault.reason),
        depth: design.depth, ceiling: design.ceiling, config_hash: experiment.hashes.config,
        cohort_hash: experiment.approval.map(|approval| approval.cohort), selection_hash: experiment.selection,
        started_at: experiment.started_at,
    );
    Ok(())
}

fn event(rows: &mut Rows<'_>, event: Event) -> Result<()> {
    row!(rows, "experiment_events",
        experiment: event.experiment, number: event.number, at: event.at, done_by: event.by,
        text: event.text, manifest: event.manifest,
    );
    Ok(())
}

fn search(rows: &mut Rows<'_>, pass: Pass) -> Result<()> {
    row!(rows, "experiment_searches",
        experiment: pass.experiment, query: pass.query, text: pass.text, generation: pass.generation,
        outcome: pass.outcome(), pages: pass.pages, found: pass.found, total: pass.total,
    );
    Ok(())
}

fn sighting(rows: &mut Rows<'_>, sighting: Sighting) -> Result<()> {
    row!(rows, "experiment_sightings",
        experiment: sighting.experiment, query: sighting.query, repository: sighting.repository.to_string(),
        search_rank: sighting.search_rank, times: sighting.times,
        first_at: sighting.first_at, last_at: sighting.last_at,
    );
    Ok(())
}

fn plan(rows: &mut Rows<'_>, Sealed { experiment, value: plan, .. }: Sealed<QueryPlan>) -> Result<()> {
    row!(rows, "experiment_plans",
        experiment: experiment, query: plan.query, wanted: plan.wanted,
        selected: plan.selected.len(), spares: plan.spares.len(),
    );
    Ok(())
}

fn hold(rows: &mut Rows<'_>, Hold { experiment, repository, placed_by, released_by }: Hold) -> Result<()> {
    row!(rows, "experiment_holds",
        experiment: experiment, repository: repository, placed_by: placed_by, released_by: released_by,
    );
    Ok(())
}

fn member(rows: &mut Rows<'_>, Sealed { experiment, value: member, .. }: Sealed<Member>) -> Result<()> {
    let (state, shortage) = match member.state {
        MemberState::Pending { .. } => ("pending", None),
        MemberState::Resolving => ("resolving", None),
        MemberState::Vacant => ("vacant", None),
        MemberState::Resolved => ("resolved", None),
        MemberState::Skipped(shortage) => ("skipped", Some(shortage)),
    };
    row!(rows, "experiment_members",
        experiment: experiment, repository: member.found.repository.to_string(), search_rank: member.found.search_rank,
        state: state, shortage: shortage, attempts: member.attempts, is_deep: member.is_deep, ..member.seat
    );
    for skip in &member.skips {
        row!(rows, "experiment_skips",
            experiment: experiment, repository: skip.found.repository.to_string(),
            shortage: skip.shortage, error: skip.error, ..member.seat
        );
    }
    Ok(())
}

fn exclusions(rows: &mut Rows<'_>, Sealed { experiment, value: survey, .. }: Sealed<Survey>) -> Result<()> {
    for (digest, conflict) in &survey.excluded {
        row!(rows, "experiment_exclusions",
            experiment: experiment, repository: survey.repository.to_string(), digest: digest, conflict: conflict,
        );
    }
    Ok(())
}

fn image(rows: &mut Rows<'_>, Sealed { experiment, value: image, .. }: Sealed<Image>) -> Result<()> {
    let (key, candidate) = (image.key(), &image.candidate);
    let (state, job) = match image.state {
        ImageState::Pending { .. } => ("pending", None),
        ImageState::Reserved(job) => ("reserved", Some(job)),
        ImageState::Finished(job) => ("finished", Some(job)),
    };
    row!(rows, "experiment_images",
        experiment: experiment, image: key, repository: image.repository.to_string(), digest: candidate.digest,
        tags: candidate.tags, rank: image.rank(), wave: image.wave() + 1, state: state, job: job,
    );
    for pick in &image.picks {
        row!(rows, "experiment_picks",
            experiment: experiment, image: key, rank: pick.rank, reason: pick.reason, ..pick.seat
        );
    }
    for (from_base, layer) in (1..).zip(&candidate.layers) {
        row!(rows, "experiment_layers",
            experiment: experiment, image: key, from_base: from_base, digest: layer.digest, bytes: layer.size,
        );
    }
    Ok(())
}

fn scan(rows: &mut Rows<'_>, Sealed { experiment, value: scan, .. }: Sealed<Scan>) -> Result<()> {
    let job = scan.job;
    row!(rows, "experiment_scans",
        experiment: experiment, job: job, image: scan.image, outcome: scan.outcome, problem: scan.problem,
    );
    for blob in &scan.blobs {
        row!(rows, "experiment_blobs", job: job, digest: blob.digest, bytes: blob.size, read_by: blob.read_by);
    }
    for finding in &scan.findings {
        row!(rows, "experiment_findings",
            job: job, finding: finding.id, code: finding.code, first_key_check: finding.key_check,
        );
        for from_base in &finding.positions {
            row!(rows, "experiment_positions",
                job: job, finding: finding.id, from_base: from_base, from_top: scan.position_from_top(*from_base),
            );
        }
    }
    Ok(())
}

fn key_check(rows: &mut Rows<'_>, KeyCheck { current, .. }: KeyCheck) -> Result<()> {
    // A key of text ends with one byte that is no part of it.
    let finding = str::from_utf8(rows.key.split_last().context("its key names no finding")?.1)?;
    row!(rows, "key_checks", finding: finding, outcome: current.outcome, checked_at: current.at);
    Ok(())
}

//! `scan`: runs its targets in the foreground, and prints their verdicts.

use std::collections::HashMap;
use std::ffi::OsStr;

use anyhow::{Context, Result};

use super::arguments::Scan;
use super::foreground::{self, Finished};
use super::output::remark;
use super::{Exit, Setup, waive};
use crate::ledger::{Dossier, Scope, Wishes};
use crate::model::{ImageReference, Lane, Moment, Order, Severity, Target};
use crate::report::{Rejection, Report, Reports};
use crate::source::{check_target, parse_target};

pub fn order_for(setup: &Setup, wishes: &Wishes, typed: &OsStr) -> Result<Order, Rejection> {
    let target = parse_target(typed).and_then(|target| match target {
        Target::Upload { .. } => Err("an upload is not kept, so it cannot be scanned again".to_owned()),
        target => check_target(&target, setup.config.offline).map(|()| target),
    });
    Ok(wishes.order(target.map_err(|cause| Rejection::new(&typed.to_string_lossy(), &cause))?, &setup.config))
}

pub async fn run(setup: &Setup, arguments: Scan) -> Result<Exit> {
    let wishes = setup.wishes(arguments.selection, Lane::FirstSeen)?;
    let waivers = waive::from_files(&arguments.waivers, Moment::now())?;
    let names = || arguments.baseline.iter().chain(&arguments.targets);
    let orders: Vec<_> = names().map(|typed| order_for(setup, &wishes, typed)).collect();
    if orders.iter().all(Result::is_err) {
        return setup.print_reports(&Reports {
            reports: Vec::new(),
            errors: orders.into_iter().filter_map(Result::err).collect(),
        });
    }
    let Finished { ledger, jobs } = match foreground::run(setup, orders.iter().flatten().cloned().collect()).await? {
        Ok(finished) => finished,
        Err(signal) => return Ok(signal),
    };
    let (data, mut jobs, mut reports) = (ledger.read()?, jobs.into_iter(), Reports::default());
    let mut baseline = HashMap::new();
    for (index, (typed, order)) in names().zip(orders).enumerate() {
        let outcome = match order {
            Ok(order) => {
                let (job, now) = (jobs.next().expect("each order has a job"), Moment::now());
                let dossier = Dossier::of_job(&data, job, Scope::Asked, now)?;
                let mut dossier = dossier.context("the job was pruned before it was read")?;
                dossier.excuses.add_waivers(waivers.iter().cloned(), &order.target, now);
                dossier.excuses.set_baseline(baseline.clone());
                report(&typed.to_string_lossy(), &dossier)
            }
            Err(rejection) => Err(rejection),
        };
        match outcome {
            Ok(report) if index == 0 && arguments.baseline.is_some() => baseline = as_baseline(report),
            outcome => reports.add(outcome),
        }
    }
    setup.print_reports(&reports)
}

/// What a baseline could not read excuses nothing, so its gaps only make the verdicts stricter.
fn as_baseline(report: Report) -> HashMap<String, Severity> {
    if let Some(gap) = report.gaps.iter().find(|gap| !gap.code.is_a_finished_answer()) {
        remark(&format!("the baseline {} was not scanned in full, so more may count as new: {gap}", report.target));
    }
    // The gravest come first, and of two with one id the last one in stays.
    report.findings.into_iter().rev().map(|finding| (finding.id, finding.severity)).collect()
}

/// A bare word is far more often a mistyped path than an image that Docker Hub failed to serve.
fn report(typed: &str, dossier: &Dossier) -> Result<Report, Rejection> {
    let is_bare_word = matches!(&dossier.job.order.target, Target::Image(image) if image.host == ImageReference::DOCKER_HUB)
        && !typed.contains(':');
    let failure = dossier
        .job
        .decision()
        .filter(|decision| decision.subject.parts.is_empty())
        .and_then(|decision| decision.failure.as_ref());
    let as_image = |cause: &str| Rejection::new(typed, &format!("no such file or directory; as an image: {cause}"));
    match (failure, Report::of_job(typed, dossier)) {
        (Some(gap), _) if is_bare_word => Err(as_image(&gap.reason)),
        (_, Err(rejection)) if is_bare_word => Err(as_image(&rejection.error)),
        (_, report) => report,
    }
}

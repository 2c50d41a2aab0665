//! `scan`: runs its targets in the foreground, and prints their verdicts.

use std::collections::BTreeSet;
use std::ffi::OsStr;

use anyhow::{Context, Result};

use super::arguments::Scan;
use super::dependencies::{Dependencies, doubt};
use super::foreground::{self, Finished};
use super::output::remark;
use super::{Exit, Setup, waive};
use crate::ledger::{Dossier, Scope, Wishes};
use crate::model::{ImageReference, Lane, Moment, Order, Target, Waiver};
use crate::report::baseline::{self, Baseline};
use crate::report::{Rejection, Report, Reports};
use crate::scanner::inventory::Pin;
use crate::source::{check_target, parse_target};

pub fn order_for(setup: &Setup, wishes: &Wishes, typed: &OsStr) -> Result<Order, Rejection> {
    let target = parse_target(typed).and_then(|target| match target {
        Target::Upload { .. } => Err("an upload is not kept, so it cannot be scanned again".to_owned()),
        target => check_target(&target, setup.config.offline).map(|()| target),
    });
    Ok(wishes.order(target.map_err(|cause| Rejection::new(&typed.to_string_lossy(), &cause))?, &setup.config))
}

/// One thing to report on.
struct Wanted {
    shown: String,
    order: Result<Order, Rejection>,
    /// What lock files say of it.
    pins: Vec<Pin>,
}

pub async fn run(setup: &Setup, arguments: Scan) -> Result<Exit> {
    let wishes = setup.wishes(arguments.selection, Lane::FirstSeen)?;
    let waivers = waive::from_files(&arguments.waivers, Moment::now())?;
    let mut dependencies = Dependencies::read(setup, &arguments.deps).await?;
    let saved = arguments.baseline.as_ref().map_or(Ok(None), |typed| baseline::of_saved_report(typed.as_ref()))?;
    let to_compare = arguments.baseline.filter(|_| saved.is_none());
    let typed = to_compare.iter().chain(&arguments.targets).map(|typed| Wanted {
        shown: typed.to_string_lossy().into_owned(),
        order: order_for(setup, &wishes, typed),
        pins: Vec::new(),
    });
    let locked = std::mem::take(&mut dependencies.pinned).into_iter().map(|(coordinate, pins)| Wanted {
        shown: coordinate.to_string(),
        order: Ok(wishes.order(Target::Package(coordinate), &setup.config)),
        pins,
    });
    let wanted: Vec<_> = typed.chain(locked).collect();
    let orders: Vec<_> = wanted.iter().filter_map(|it| it.order.as_ref().ok()).cloned().collect();
    let mut reports = if orders.is_empty() {
        Reports { errors: wanted.into_iter().filter_map(|it| it.order.err()).collect(), ..Reports::default() }
    } else {
        match foreground::run(setup, orders).await? {
            Ok(finished) => {
                reports(wanted, finished, &waivers, to_compare.is_none().then(|| saved.unwrap_or_default()))?
            }
            Err(signal) => return Ok(signal),
        }
    };
    if !arguments.deps.is_empty() {
        dependencies.account_for_the_rest(&mut reports);
    }
    setup.print_reports(&reports)
}

/// Unless the baseline is known already, it is the first of those wanted.
fn reports(
    wanted: Vec<Wanted>,
    finished: Finished,
    waivers: &[Waiver],
    mut baseline: Option<Baseline>,
) -> Result<Reports> {
    let (data, mut jobs) = (finished.ledger.read()?, finished.jobs.into_iter());
    let mut reports = Reports::default();
    for Wanted { shown, order, pins } in wanted {
        let outcome = match order {
            Ok(order) => {
                let (job, now) = (jobs.next().expect("each order has a job"), Moment::now());
                let dossier = Dossier::of_job(&data, job, Scope::Asked, now)?;
                let mut dossier = dossier.context("the job was pruned before it was read")?;
                dossier.excuses.add_waivers(waivers.iter().cloned(), &order.target, now);
                dossier.excuses.set_baseline(baseline.clone().unwrap_or_default());
                let scanned = dossier.job.decision().and_then(|decision| decision.subject.publication.as_ref());
                let doubts: BTreeSet<_> = pins.iter().filter_map(|pin| doubt(pin, scanned?)).collect();
                report(&shown, &dossier).map(|report| doubts.into_iter().fold(report, Report::with_gap))
            }
            Err(rejection) => Err(rejection),
        };
        match outcome {
            Ok(report) if baseline.is_none() => baseline = Some(as_baseline(report)),
            outcome => reports.add(outcome),
        }
        baseline.get_or_insert_default();
    }
    Ok(reports)
}

/// What a baseline could not read excuses nothing, so its gaps only make the verdicts stricter.
fn as_baseline(report: Report) -> Baseline {
    if let Some(gap) = report.gaps.iter().find(|gap| !gap.code.is_a_finished_answer()) {
        remark(&format!("the baseline {} was not scanned in full, so more may count as new: {gap}", report.target));
    }
    baseline::of_report(report)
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

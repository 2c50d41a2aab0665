//! What an operator should look at, the most pressing first.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;

use super::words::{Amount, Label, When, capitalised};
use crate::experiment::{Experiment, Phase};
use crate::ledger::catalogue::findings::shelves;
use crate::ledger::{Ledger, experiment, waivers};
use crate::model::{Code, Lane, State};
use crate::policy::fleet::consequence_of;
use crate::report::advisories::{StateView, States};
use crate::report::status::{LaneView, MirrorView, StatusView};

/// Somebody is waiting for the answer to news. Rescans and backfills may take their time.
const PATIENCE_FOR_NEWS: Duration = Duration::from_mins(10);
const PATIENCE_FOR_ROUTINE: Duration = Duration::from_hours(24);
const PATIENCE_FOR_THE_MIRROR: Duration = Duration::from_mins(1);
const NOTICE_OF_EXPIRY: Duration = Duration::from_hours(7 * 24);

pub struct Concern {
    /// `bad` or `poor`.
    pub mood: &'static str,
    pub text: String,
    pub remedy: Remedy,
}

pub enum Remedy {
    Visit(String),
    Run(String),
    None,
}

pub fn is_unattended(status: &StatusView) -> bool {
    status.workers == 0 && status.fleet.is_empty() && status.running.is_empty() && status.open_jobs > status.held_jobs
}

/// The oldest backfill may be one that an experiment holds back on purpose.
pub fn is_late(lane: &LaneView, status: &StatusView) -> bool {
    let patience = if lane.lane.is_for_news() { PATIENCE_FOR_NEWS } else { PATIENCE_FOR_ROUTINE };
    lane.oldest_age_seconds > patience.as_secs_f64() && (lane.lane != Lane::Backfill || status.held_jobs == 0)
}

pub fn lags(mirror: &MirrorView) -> bool {
    mirror.lag_seconds > PATIENCE_FOR_THE_MIRROR.as_secs_f64()
}

pub fn concerns(ledger: &Ledger, status: &StatusView, advisories: &States) -> Result<Vec<Concern>> {
    let groups =
        [of_the_queue(ledger, status)?, of_verdicts(ledger, status)?, of_experiments(ledger)?, of_feeds(advisories)];
    let mut concerns: Vec<_> =
        groups.into_iter().flatten().chain(status.mirror.as_ref().and_then(of_the_mirror)).collect();
    concerns.sort_by_key(|concern| concern.mood != "bad");
    Ok(concerns)
}

fn bad(text: String, remedy: Remedy) -> Concern {
    Concern { mood: "bad", text, remedy }
}

fn poor(text: String, remedy: Remedy) -> Concern {
    Concern { mood: "poor", text, remedy }
}

fn of_the_queue(ledger: &Ledger, status: &StatusView) -> Result<Vec<Concern>> {
    let mut concerns = Vec::new();
    if is_unattended(status) {
        let text = format!("No worker is running, with {} open.", status.open_jobs.counted("job"));
        concerns.push(bad(text, Remedy::Run("tidewaiter serve --roles worker".into())));
    }
    if let Err(refusal) = ledger.check_intake()? {
        concerns.push(bad(format!("Submissions are refused: {refusal}."), Remedy::None));
    }
    for lane in status.lanes.iter().filter(|lane| is_late(lane, status)) {
        let text = format!(
            "The oldest job in the lane “{}” has waited {}.",
            lane.lane.label(),
            lane.oldest_age_seconds.as_age()
        );
        concerns.push(poor(text, Remedy::Visit("/jobs?show=open".into())));
    }
    for term in BTreeSet::from_iter(status.fleet.iter().flat_map(|member| &member.differs_in)) {
        let text = format!("A fleet worker differs from this box in its {term}, so {}.", consequence_of(term));
        concerns.push(poor(text, Remedy::Run("tidewaiter status".into())));
    }
    if status.undelivered_webhooks > 0 {
        concerns.push(poor(
            format!("{} still to be delivered.", status.undelivered_webhooks.counted("webhook call")),
            Remedy::None,
        ));
    }
    Ok(concerns)
}

fn of_verdicts(ledger: &Ledger, status: &StatusView) -> Result<Vec<Concern>> {
    let (data, mut concerns) = (ledger.read()?, Vec::new());
    let malicious = shelves(&data)?.into_iter().filter(|((_, code), _)| *code == Code::KnownMalicious);
    if let count @ 1.. = malicious.map(|(_, count)| count).sum::<u64>() {
        let text = format!("{} known to be malicious.", count.counted("package"));
        concerns.push(bad(text, Remedy::Visit(format!("/findings?code={}", Code::KnownMalicious))));
    }
    if let Some(count @ 1..) = status.verdicts.get(&State::Quarantined) {
        let text = format!("{} in quarantine, without a whole answer.", count.counted("artifact"));
        concerns.push(poor(text, Remedy::Visit("/artifacts?state=quarantined".into())));
    }
    let in_force = waivers::in_force(&data, status.at)?.into_iter().map(|waiver| waiver.expires_at);
    let ending: Vec<_> = in_force.filter(|end| *end < status.at + NOTICE_OF_EXPIRY).collect();
    if let Some(first) = ending.iter().min() {
        let text =
            format!("{} will expire within a week, the first {}.", ending.len().counted("waiver"), first.relative());
        concerns.push(poor(text, Remedy::Visit("/waivers".into())));
    }
    Ok(concerns)
}

fn of_experiments(ledger: &Ledger) -> Result<Vec<Concern>> {
    let concern = |experiment: Experiment| {
        let name = &experiment.design.name;
        let text = match &experiment.held {
            Some(held) => format!("The experiment {name} is held: {}", held.fault.detail),
            None if experiment.phase == Phase::Planned => {
                format!("The experiment {name} waits for its plan to be approved.")
            }
            None => return None,
        };
        Some(poor(text, Remedy::Visit(format!("/experiments/{name}"))))
    };
    Ok(experiment::all(&ledger.read()?)?.into_iter().filter_map(concern).collect())
}

fn of_feeds(advisories: &States) -> Vec<Concern> {
    let behind = advisories.databases.iter().filter(|database| database.stale);
    let concern = |database: &StateView| {
        let cause =
            database.state.failure.as_ref().map(|cause| format!(" {}.", capitalised(cause))).unwrap_or_default();
        let text = format!("Advisories for {}: {}.{cause}", database.state.ecosystem, database.standing());
        poor(text, Remedy::Run("tidewaiter advisories update".into()))
    };
    behind.map(concern).collect()
}

fn of_the_mirror(mirror: &MirrorView) -> Option<Concern> {
    match &mirror.error {
        Some(error) => Some(bad(format!("The mirror cannot be written. {error}"), Remedy::None)),
        None => {
            lags(mirror).then(|| poor(format!("The mirror is {} behind.", mirror.lag_seconds.as_age()), Remedy::None))
        }
    }
}

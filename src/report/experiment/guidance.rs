//! The sentences of a status.

use super::{NextView, repositories};
use crate::experiment::{Experiment, ImageState, MemberState, Pass, PassEnd, Phase, Reason};
use crate::ledger::experiment::Progress;
use crate::model::{Moment, PullAllowance};
use crate::report::terminal::{age, counted};

pub struct Guide<'a> {
    pub experiment: &'a Experiment,
    pub progress: &'a Progress,
    pub has_service: bool,
    pub now: Moment,
}

/// Like `tidewaiter experiment plan`.
pub fn command(verb: &str, experiment: &Experiment, is_newest: bool) -> String {
    let name = if is_newest { String::new() } else { format!(" --name {}", experiment.design.name) };
    format!("tidewaiter experiment {verb}{name}")
}

/// Where a search saw less than there is.
pub fn search_notes(passes: &[Pass]) -> Vec<String> {
    let cut_short = passes.iter().filter_map(|pass| match &pass.end {
        Some(PassEnd::CutShort(reason)) => Some(reason),
        _ => None,
    });
    let (count, reason) = (cut_short.clone().count(), cut_short.min());
    let limited = passes.iter().filter(|pass| pass.end == Some(PassEnd::PageLimit)).count();
    let of_all = |count| format!("{count} of {} searches", passes.len());
    let by_the_service = reason.map(|reason| format!("The service cut {} short: {reason}.", of_all(count)));
    let by_the_file =
        (limited > 0).then(|| format!("{} stopped at the last page that `pages` allows.", of_all(limited)));
    by_the_service.into_iter().chain(by_the_file).collect()
}

pub fn pull_note(allowance: Option<PullAllowance>, pulls: u64) -> String {
    let Some(allowance) = allowance else {
        return format!("It needs up to {pulls} pulls; the registry has stated no limit.");
    };
    let (PullAllowance { limit, remaining, window }, time) = (allowance, allowance.time_for(pulls));
    let effect = match time.as_secs().div_ceil(3600) {
        0 => "so it need not wait".to_owned(),
        hours => format!("so it may take {}", counted(hours as usize, "hour")),
    };
    format!(
        "It needs up to {pulls} pulls; the registry allows {limit} in {} and {remaining} are left, {effect}.",
        age(window)
    )
}

impl Guide<'_> {
    pub fn happening(&self) -> String {
        let (Experiment { phase, waves, design, .. }, Progress { passes, members, .. }) =
            (self.experiment, self.progress);
        match phase {
            _ if self.experiment.held.is_some() => {
                format!("It stopped while {phase}. Nothing is lost, and nothing new is begun.")
            }
            Phase::Collecting => {
                let done = passes.iter().filter(|pass| pass.end.is_some()).count();
                format!("Searching {}: {done} of {} searches are done.", design.registry, passes.len())
            }
            Phase::Planned => "The searches are done. No image is read until the plan is approved.".to_owned(),
            Phase::Holding => "The plan is approved, and its holds are in place.".to_owned(),
            Phase::Resolving => {
                let done = members.iter().filter(|member| member.has_ended()).count();
                format!("Choosing images: {done} of {} members of the cohort are done.", members.len())
            }
            Phase::Active | Phase::Draining => {
                let wave = waves.open().map_or(waves.0.len(), |wave| wave + 1);
                format!("Scanning wave {wave}: {} of {} images are done.", waves.finished(), waves.images())
            }
            Phase::Completed => format!("It has finished with all {} images.", waves.images()),
            Phase::Released => {
                format!("It has finished with all {} images, and its holds are released.", waves.images())
            }
        }
    }

    pub fn waiting_for(&self) -> Option<String> {
        let (experiment, progress) = (self.experiment, self.progress);
        if !experiment.is_under_way() {
            return (experiment.held.is_none() && experiment.phase == Phase::Planned).then(|| "approval".to_owned());
        }
        if !self.has_service {
            return Some("a service; none is running".to_owned());
        }
        let cooldown = experiment.cooldown.iter().map(|cooldown| (cooldown.until, cooldown.reason.as_str()));
        let of_passes = progress.passes.iter().filter_map(|pass| Some((pass.due, pass.last_error.as_deref()?)));
        let of_members = progress.members.iter().filter_map(|member| match member.state {
            MemberState::Pending { due } => Some((due, member.last_error.as_deref()?)),
            _ => None,
        });
        let of_jobs = progress.deferral.iter().map(|(until, reason)| (*until, reason.as_str()));
        let of_images = progress.images.iter().filter_map(|image| match image.state {
            ImageState::Pending { due } if image.refunds > 0 => Some((due, "a scan was interrupted")),
            ImageState::Pending { due } => Some((due, "another job is scanning one of its images")),
            _ => None,
        });
        let mut waits = cooldown.chain(of_passes).chain(of_members).chain(of_jobs).chain(of_images);
        let (until, reason) = waits.find(|(until, _)| *until > self.now)?;
        Some(format!("another try in {}: {reason}", age(until.since(self.now))))
    }

    pub fn next(&self) -> NextView {
        let own = |verb| command(verb, self.experiment, self.progress.is_newest);
        let (command, why) = match (&self.experiment.held, self.experiment.phase) {
            _ if self.experiment.is_under_way() && self.has_service => {
                (own("status"), "a service is at work; look again later")
            }
            _ if self.experiment.is_under_way() => {
                ("tidewaiter serve --drain".to_owned(), "runs it until it needs you")
            }
            (Some(held), _) => (own("resume"), self.remedy(held.fault.reason)),
            (None, Phase::Planned) => (own("plan"), "shows the plan, and the SHA-256 that approves it"),
            (None, _) => (own("report"), "answers the question"),
        };
        NextView { command, why: why.to_owned() }
    }

    fn remedy(&self, reason: Reason) -> &'static str {
        let may_start_again = self.experiment.approval.is_none();
        match reason {
            Reason::ConfigDrift | Reason::QueryDrift if may_start_again => {
                "once the file is as it was; or keep the change with `tidewaiter experiment start`"
            }
            Reason::ConfigDrift | Reason::QueryDrift => "once the file is as it was; if it has moved, add its new path",
            Reason::SelectorDrift => "with the release that started it",
            Reason::Disabled => "once the file says enabled = true",
            Reason::IncompleteCoverage => {
                "tries the search again; after correcting the file, use `tidewaiter experiment start`"
            }
            Reason::StaleResolverFence => "checks the evidence, and goes on",
            Reason::EvidenceChanged => "once the data directory has been restored from a backup",
            Reason::CeilingReached => "goes no further than the ceiling; a larger one needs a new experiment",
            Reason::NoCapacity => "once there is room",
            Reason::QuarantineFull => "once max_quarantined has been raised",
        }
    }

    pub fn notes(&self) -> Vec<String> {
        let (experiment, progress) = (self.experiment, self.progress);
        let own = |verb| command(verb, experiment, progress.is_newest);
        let mut notes = search_notes(&progress.passes);
        if experiment.phase == Phase::Resolving && experiment.pull_allowance.is_some() {
            let unread = progress.members.iter().filter(|member| !member.has_ended());
            let pulls = unread.map(|member| u64::from(experiment.design.candidates_for(member.is_deep))).sum();
            notes.push(pull_note(experiment.pull_allowance, pulls));
        }
        let failed =
            progress.members.iter().filter(|member| member.has_ended() && member.has_failed_attempts()).count();
        if failed + progress.unfinished_scans > 0 && experiment.release.is_none() {
            let (members, scans) = (repositories(failed as u64), counted(progress.unfinished_scans, "scan"));
            notes
                .push(format!("{members} did not answer and {scans} did not finish; see `{}`.", own("recover refund")));
        }
        if let (Phase::Completed, Some(holds @ 1..)) = (experiment.phase, experiment.approval.map(|it| it.holds)) {
            notes.push(format!("Backfill still waits on {}; see `{}`.", repositories(holds), own("release")));
        }
        notes
    }
}

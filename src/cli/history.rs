//! `history`: scans a repository's tags, and follows each finding through them.

use std::ffi::{OsStr, OsString};

use anyhow::{Context, Result};
use clap::Args;
use indicatif::HumanDuration;

use super::arguments::Selection;
use super::foreground::{self, Finished};
use super::output::{complain_of, conclude, remark};
use super::{Exit, Setup};
use crate::discover::{Discovery, Listing, Setback};
use crate::ledger::{Dossier, Scope, Standing};
use crate::model::{Lane, Moment, Platform, Repository, ScanError, Target, Version};
use crate::policy::selector::{self, Selected};
use crate::report::Rejection;
use crate::report::timeline::{self, Draft, Timeline};
use crate::source::{check_target, parse_target};

/// Where pulls are counted, `--depth` looks at this many images for each that it scans.
const CANDIDATES_FOR_EACH_RANK: usize = 3;

#[derive(Args)]
pub struct History {
    /// A repository, such as alpine or host:5000/shop/app; or oci:PATH
    #[arg(value_name = "REPOSITORY")]
    repository: OsString,
    /// Scan only this many versions: the newest, the most novel, the oldest, then those that add most layers
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    depth: Option<u32>,
    /// Only tags that match one of these patterns, with * and ?
    #[arg(long, value_name = "PATTERNS", value_delimiter = ',')]
    tags: Option<Vec<String>>,
    #[command(flatten)]
    selection: Selection,
}

/// The tags to scan.
struct Choice {
    tags: Vec<(String, Option<timeline::Selection>)>,
    left_out: usize,
    cut_short: Option<String>,
}

pub async fn run(setup: &Setup, History { repository: typed, depth, tags, selection }: History) -> Result<Exit> {
    let platform = selection.platform.clone();
    let (wishes, name) = (setup.wishes(selection, Lane::FirstSeen)?, typed.to_string_lossy());
    let fail = |cause: &str, exit| {
        let timeline = Timeline::of_failure(&name, cause);
        complain_of(&timeline.errors);
        setup.print(&timeline).map(|()| exit)
    };
    let repository = match parse_repository(&typed, setup.config.offline) {
        Ok(repository) => repository,
        Err(cause) => return fail(&cause, Exit::Wrong),
    };
    setup.data_dir.create()?;
    let discovery = Discovery::new(setup.config.clone(), &setup.data_dir);
    let chooser = Chooser { setup, discovery, platform, started: Moment::now() };
    let choice = match chooser.choose(&repository, tags.as_deref(), depth).await {
        Ok(choice) => choice,
        Err(Setback::Gone(cause)) => return fail(&cause, Exit::Wrong),
        Err(setback) => return fail(&setback.to_string(), Exit::Quarantined),
    };
    let order = |(tag, _): &(String, _)| wishes.order(repository.target(Version::Tag(tag.clone())), &setup.config);
    let Finished { ledger, jobs } = match foreground::run(setup, choice.tags.iter().map(order).collect()).await? {
        Ok(finished) => finished,
        Err(signal) => return Ok(signal),
    };
    let (data, mut draft) = (ledger.read()?, Draft::default());
    for (job, (_, selected)) in jobs.into_iter().zip(choice.tags) {
        let dossier = Dossier::of_job(&data, job, Scope::Asked, Moment::now())?;
        let dossier = dossier.context("a job was pruned before it was read")?;
        draft.add(&Standing { decided: Some(dossier), later: None }, selected);
    }
    let mut timeline = draft.finish(&name, choice.left_out);
    timeline.errors.extend(choice.cut_short.map(|cause| Rejection::new(&name, &cause)));
    setup.print(&timeline)?;
    Ok(conclude(&timeline.errors, |state| timeline.has(state)))
}

fn parse_repository(typed: &OsStr, is_offline: bool) -> Result<Repository, String> {
    let target = match parse_target(typed)? {
        Target::Path(path) => Target::Layout { path, image: None },
        target => target,
    };
    check_target(&target, is_offline)?;
    let names_one_image = match &target {
        Target::Image(_) => typed.to_string_lossy().rsplit('/').next().is_some_and(|name| name.contains(':')),
        Target::Layout { image, .. } => image.is_some(),
        _ => false,
    };
    if names_one_image {
        return Err("this names one image; leave the tag out, or choose tags with --tags".to_owned());
    }
    Repository::of(&target).ok_or_else(|| "only a registry's repository or oci:PATH has a history".to_owned())
}

struct Chooser<'a> {
    setup: &'a Setup,
    discovery: Discovery,
    platform: Option<Platform>,
    started: Moment,
}

impl Chooser<'_> {
    async fn choose(
        &self,
        repository: &Repository,
        patterns: Option<&[String]>,
        depth: Option<u32>,
    ) -> Result<Choice, Setback> {
        let mut listing = self.discovery.list(repository.clone());
        while !listing.is_done() {
            self.persist(async || listing.advance(&self.discovery).await).await?;
        }
        let (all, cut_short) = (listing.tags.len(), listing.cut_short.clone());
        listing.keep(patterns, self.platform.as_ref());
        // Only for advice, so a registry that will not say is taken not to count.
        let allowance = self.discovery.pull_allowance(repository).await.ok().flatten();
        let most =
            depth.filter(|_| allowance.is_some()).map_or(usize::MAX, |it| CANDIDATES_FOR_EACH_RANK * it as usize);
        let pulls = listing.images().min(most) as u64;
        if let Some(allowance) = allowance.filter(|allowance| allowance.remaining < pulls) {
            let (left, time) = (allowance.remaining, HumanDuration(allowance.time_for(pulls)));
            remark(&format!(
                "this needs up to {pulls} pulls and {left} are left, so it may take {time}; --depth and --tags need fewer"
            ));
        }
        let tags: Vec<_> = match depth {
            None => listing.tags.into_keys().map(|tag| (tag, None)).collect(),
            Some(depth) => self.select(listing, depth as usize, most).await?,
        };
        match (all, tags.len()) {
            (0, _) => Err(Setback::Gone("it has no tags".to_owned())),
            (_, 0) => Err(Setback::Gone(format!("none of its {all} tags is among those asked for"))),
            (_, chosen) => Ok(Choice { left_out: all - chosen, tags, cut_short }),
        }
    }

    async fn select(
        &self,
        listing: Listing,
        depth: usize,
        most: usize,
    ) -> Result<Vec<(String, Option<timeline::Selection>)>, Setback> {
        let mut resolution = listing.resolve(self.platform.clone(), most);
        let resolved = loop {
            if let Some(resolved) = self.persist(async || resolution.advance(&self.discovery).await).await? {
                break resolved;
            }
        };
        // A tag that would not open may be the newest. Its scan says what is wrong with it.
        let mut tags: Vec<_> = resolved.unusable.into_keys().map(|tag| (tag, None)).collect();
        for Selected { rank, reason, candidate, .. } in selector::select(&resolved.candidates, depth) {
            tags.extend(candidate.tags.iter().map(|tag| (tag.clone(), Some(timeline::Selection { rank, reason }))));
        }
        Ok(tags)
    }

    /// Waits and tries again as a scan would.
    async fn persist<T>(&self, mut stage: impl AsyncFnMut() -> Result<T, Setback>) -> Result<T, Setback> {
        let (retries, mut attempts) = (self.setup.config.worker.retries(), 0);
        loop {
            let (reason, wait) = match stage().await {
                Err(Setback::Cooldown { reason, until }) if retries.may_wait(self.started, until, Moment::now()) => {
                    (reason, until.since(Moment::now()))
                }
                Err(Setback::TryAgain { reason, after }) => {
                    attempts += 1;
                    let error = ScanError::Upstream { message: reason.clone(), retry_after: after };
                    (reason, retries.wait_after(&error, attempts, fastrand::f64()).ok_or(error)?)
                }
                outcome => return outcome,
            };
            remark(&format!("{reason}; trying again in {} s", wait.as_secs_f64().ceil()));
            tokio::time::sleep(wait).await;
        }
    }
}

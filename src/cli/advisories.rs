//! `advisories`, and fetching on behalf of `scan` and `serve`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Subcommand;
use futures_util::future::join_all;
use indicatif::{MultiProgress, ProgressDrawTarget};
use url::Url;

use super::output::{complain, progress_bar, remark};
use super::{Exit, Setup};
use crate::advisory::{Advisories, Change, Feed, Outcome};
use crate::config::nearest;
use crate::ledger::Ledger;
use crate::model::Moment;
use crate::report::advisories::{Changes, Shortfall, States};
use crate::scanner;

/// What a first `update` fetches, when no scan has shown yet what is needed.
const USUAL_FEEDS: [&str; 8] = ["Alpine", "crates.io", "Debian", "Go", "Maven", "npm", "PyPI", "RubyGems"];
/// For a feed to begin its answer. Scans wait for it, and must say within seconds that advisories are missing.
const SCANS_PATIENCE: Duration = Duration::from_secs(8);
const BETWEEN_ROUNDS: Duration = Duration::from_secs(1);
const SERVICE_PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(60);

#[derive(Subcommand)]
pub enum Command {
    /// Fetch the latest advisories, and judge stored scans again
    Update {
        /// As OSV names it, such as npm or Debian; or KEV or EPSS [default: those in use]
        #[arg(value_name = "ECOSYSTEM", value_parser = feed_named)]
        feeds: Vec<&'static Feed>,
    },
    /// Add advisories from files, and judge stored scans again
    Import {
        /// An all.zip of the OSV dump, an OSV record, the KEV or EPSS file, or a directory of these
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Show which advisories are here, and how old they are
    Status,
}

fn feed_named(typed: &str) -> Result<&'static Feed, String> {
    Feed::named(typed).ok_or_else(|| {
        let names: Vec<_> = Feed::all().map(|feed| feed.name).collect();
        let meant = nearest(typed, names.iter().copied()).unwrap_or_default();
        format!("did you mean `{meant}`? (there are: {})", names.join(", "))
    })
}

pub async fn run(setup: &Setup, command: Command) -> Result<Exit> {
    match command {
        Command::Update { feeds } => update(setup, feeds).await,
        Command::Import { paths } => import(setup, paths).await,
        Command::Status => {
            let advisories = Advisories::open(&setup.data_dir);
            let states = Feed::all().map(|feed| advisories.state(feed));
            setup.print(&States::of(states, setup.config.advisories.refresh_interval(), Moment::now()))?;
            Ok(Exit::Fine)
        }
    }
}

async fn update(setup: &Setup, mut feeds: Vec<&'static Feed>) -> Result<Exit> {
    let (ledger, is_named) = (setup.ledger()?, !feeds.is_empty());
    if feeds.is_empty() {
        feeds = in_use(&ledger)?;
    }
    if feeds.is_empty() {
        feeds.extend(USUAL_FEEDS.into_iter().filter_map(Feed::named));
    }
    let turned_off: Vec<_> = feeds.iter().filter_map(|feed| setup.config.advisory_feed(feed.name).err()).collect();
    if let Some(cause) = turned_off.first().filter(|_| is_named || turned_off.len() == feeds.len()) {
        bail!("{cause} turns fetching off; `tidewaiter advisories import PATH` needs no network");
    }
    let (mut changes, mut exit) = (Vec::new(), Exit::Fine);
    // A caching mirror may get the whole dump before it answers.
    let patience = Duration::from_secs(setup.config.network.timeout_secs);
    for (feed, outcome) in fetch(setup, &feeds, patience, &MultiProgress::new()).await {
        match outcome {
            Ok(change) => changes.push(change),
            Err(error) => exit = complain(&format!("cannot update the {} advisories: {error:#}", feed.name)),
        }
    }
    setup.print(&Changes::of_update(changes, ledger.review_if_stale(Moment::now()).await?))?;
    Ok(exit)
}

async fn import(setup: &Setup, paths: Vec<PathBuf>) -> Result<Exit> {
    let (advisories, bar) = (Advisories::open(&setup.data_dir), progress_bar(&MultiProgress::new()));
    let imported = tokio::task::spawn_blocking(move || advisories.import(&paths, &bar)).await??;
    if imported.changes.is_empty() {
        imported.malformed.iter().for_each(|it| _ = complain(&format!("{}: {}", it.file, it.cause)));
        bail!("nothing was imported: no readable advisory names a package of an ecosystem that Tidewaiter matches");
    }
    setup.print(&Changes::of_import(imported, setup.ledger()?.review_if_stale(Moment::now()).await?))?;
    Ok(Exit::Fine)
}

/// Fetches those of a scan's feeds that are missing or stale, and says whether there was any to fetch.
///
/// A failure is told to the user, and the scan goes on.
pub async fn fetch_for_scan(setup: &Setup, needed: &BTreeSet<String>) -> bool {
    let (advisories, interval) = (Advisories::open(&setup.data_dir), setup.config.advisories.refresh_interval());
    let (mut due, mut others) = (Vec::new(), Vec::new());
    for feed in needed.iter().filter_map(|name| Feed::named(name)) {
        let state = advisories.state(feed);
        let can_do_without = || state.updated_at.is_some() && advisories.is_being_written(feed);
        let is_due = state.is_due(interval, Duration::ZERO, Moment::now()) && !can_do_without();
        if is_due && setup.config.advisory_feed(feed.name).is_ok() { due.push(feed) } else { others.push(state) }
    }
    for (feed, outcome) in fetch(setup, &due, SCANS_PATIENCE, &MultiProgress::new()).await {
        if let Err(error) = outcome {
            let mut state = advisories.state(feed);
            state.failure = Some(format!("{error:#}"));
            others.push(state);
        }
    }
    for shortfall in others.into_iter().filter_map(|state| Shortfall::of(state, interval, Moment::now())) {
        remark(&shortfall.to_string());
    }
    !due.is_empty()
}

/// Runs for as long as the service does: fetches the feeds that verdicts lack, and keeps all of them fresh.
pub async fn keep_fresh(setup: &Setup, ledger: &Ledger) {
    loop {
        fetch_missing(setup, ledger).await;
        tokio::time::sleep(BETWEEN_ROUNDS).await;
    }
}

/// One round of [`keep_fresh`], for the end of a drain.
pub async fn fetch_missing(setup: &Setup, ledger: &Ledger) {
    let (advisories, interval) = (Advisories::open(&setup.data_dir), setup.config.advisories.refresh_interval());
    let mut feeds = in_use(ledger).inspect_err(|error| tracing::error!("{error:#}")).unwrap_or_default();
    feeds.retain(|feed| advisories.state(feed).is_due(interval, SERVICE_PAUSE_AFTER_FAILURE, Moment::now()));
    let unseen = MultiProgress::with_draw_target(ProgressDrawTarget::hidden());
    for (Feed { name: ecosystem, .. }, outcome) in fetch(setup, &feeds, SCANS_PATIENCE, &unseen).await {
        match outcome {
            Ok(Change { outcome: Outcome::Unchanged, .. }) => {}
            Ok(Change { advisories, malformed, discarded, .. }) => {
                tracing::info!(ecosystem, advisories, malformed = malformed.len(), discarded, "fetched advisories");
            }
            Err(error) => tracing::warn!(ecosystem, "cannot update the advisories: {error:#}"),
        }
    }
}

/// The feeds that have a database, or that a verdict has lacked. To have imported a list of CVEs is not to want it.
fn in_use(ledger: &Ledger) -> Result<Vec<&'static Feed>> {
    let (advisories, wanted) = (Advisories::open(ledger.data_dir()), ledger.wanted_feeds()?);
    let named: Vec<_> = ledger.config().policies().flat_map(|(_, policy)| scanner::named_by(policy)).collect();
    let may_be_asked = |feed: &Feed| !feed.is_a_list_of_cves() || named.contains(&feed.name.to_lowercase());
    Ok(Feed::all().filter(|feed| wanted.contains(feed.name) || (advisories.has(feed) && may_be_asked(feed))).collect())
}

/// Those whose fetching is on. All at once, so that a feed that does not answer costs its timeout only once.
async fn fetch(
    setup: &Setup,
    feeds: &[&'static Feed],
    patience: Duration,
    bars: &MultiProgress,
) -> Vec<(&'static Feed, Result<Change>)> {
    let advisories = &Advisories::open(&setup.data_dir);
    let update = |(feed, url): (&'static Feed, Url)| async move {
        let bar = progress_bar(bars).with_message(format!("Asking for {} advisories", feed.name));
        (feed, advisories.update(feed, &url, patience, &bar).await)
    };
    join_all(feeds.iter().filter_map(|feed| Some((*feed, setup.config.advisory_feed(feed.name).ok()?))).map(update))
        .await
}

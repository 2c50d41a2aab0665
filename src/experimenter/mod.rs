//! Runs the experiments inside `serve`: takes a step in the ledger, asks the registry what that step claimed, and
//! hands the answers back. All state is in the ledger, so any number of services may do this, and any may be killed.

mod requests;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use crate::discover::Discovery;
use crate::experiment::{Experiment, Fault, Settings};
use crate::host;
use crate::ledger::Ledger;
use crate::ledger::experiment::{Room, all, announce_service};
use crate::model::{ExperimentId, Moment};
use crate::scanner::secrets::matcher;

/// Each may itself fetch a few manifests at once.
const REQUESTS_AT_ONCE: usize = 4;
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const BETWEEN_AUDITS: Duration = Duration::from_secs(60);
/// An editor may be halfway through saving the file.
const BEFORE_READING_AGAIN: Duration = Duration::from_millis(200);

type Query = (ExperimentId, u32);

struct Experimenter<'a> {
    ledger: &'a Ledger,
    discovery: &'a Discovery,
    scanners: &'a [String],
    /// One that fetches a page ends with its query.
    requests: FuturesUnordered<BoxFuture<'a, Option<Query>>>,
    busy_queries: HashSet<Query>,
    next_audit: Instant,
}

/// The error is for the operator, and may be stored.
pub fn read_settings(file: &str, scanners: &[String]) -> Result<Settings, String> {
    let text = host::read_text(Path::new(file));
    let settings =
        text.and_then(|text| Settings::parse(&text, scanners).map_err(|error| error.context(file.to_owned())));
    settings.map_err(|error| matcher().mask(&format!("{error:#}")))
}

/// Never ends, unless the service is offline.
pub async fn run(ledger: &Ledger, scanners: &[String]) {
    if ledger.config().offline {
        if is_any_under_way(ledger).unwrap_or(false) {
            tracing::warn!("an experiment is under way, but an offline service leaves it alone");
        }
        return;
    }
    let _announced = report(announce_service(ledger.data_dir()).await);
    let discovery = &Discovery::new(Arc::new(ledger.config().clone()), ledger.data_dir());
    let (requests, busy_queries, next_audit) = (FuturesUnordered::new(), HashSet::new(), Instant::now());
    let mut experimenter = Experimenter { ledger, discovery, scanners, requests, busy_queries, next_audit };
    let mut pause = SHORTEST_PAUSE;
    loop {
        let has_moved = report(experimenter.step_all().await).unwrap_or(false);
        pause = if has_moved { SHORTEST_PAUSE } else { (pause * 2).min(LONGEST_PAUSE) };
        if experimenter.wait(pause).await {
            pause = SHORTEST_PAUSE;
        }
    }
}

/// Ends when every experiment waits for a person or is done, or at `stop`. None if that is so already.
pub fn until_at_rest<Stop: Future<Output = ()> + Send + 'static>(
    ledger: &Arc<Ledger>,
    stop: Stop,
) -> Result<Option<impl Future<Output = ()> + Send + use<Stop>>> {
    let (has_work, ledger) = (!ledger.config().offline && is_any_under_way(ledger)?, ledger.clone());
    let at_rest = async move {
        while report(is_any_under_way(&ledger)) == Some(true) {
            tokio::time::sleep(SHORTEST_PAUSE * 5).await;
        }
    };
    Ok(has_work.then_some(async {
        tokio::select! {
            () = stop => {}
            () = at_rest => {}
        }
    }))
}

fn is_any_under_way(ledger: &Ledger) -> Result<bool> {
    Ok(all(&ledger.read()?)?.iter().any(Experiment::is_under_way))
}

/// A service outlasts errors. A fault is none of its own: the ledger has held the experiment, and said so.
fn report<T>(outcome: Result<T>) -> Option<T> {
    if let Err(error) = &outcome
        && !error.is::<Fault>()
    {
        tracing::error!("an experiment's step failed: {error:#}");
    }
    outcome.ok()
}

impl Experimenter<'_> {
    async fn step_all(&mut self) -> Result<bool> {
        let (experiments, mut has_moved) = (all(&self.ledger.read()?)?, false);
        let is_audit_due = Instant::now() >= self.next_audit;
        // The scans that a held one had reserved still end, and are counted.
        for experiment in experiments.iter().filter(|it| it.is_under_way() || !it.reservations.is_empty()) {
            if is_audit_due {
                self.next_audit = Instant::now() + BETWEEN_AUDITS;
                report(self.ledger.audit_experiment(experiment.id, Moment::now()).await);
            }
            has_moved |= report(self.step(experiment).await).unwrap_or(false);
        }
        Ok(has_moved)
    }

    async fn step(&mut self, experiment: &Experiment) -> Result<bool> {
        let (Self { ledger, discovery, .. }, id) = (&*self, experiment.id);
        let (ledger, discovery) = (*ledger, *discovery);
        let mut settings = read_settings(&experiment.file, self.scanners);
        if experiment.held.is_none() && experiment.authorise(&settings).is_err() {
            tokio::time::sleep(BEFORE_READING_AGAIN).await;
            settings = read_settings(&experiment.file, self.scanners);
        }
        let busy_queries = self.busy_queries.iter().filter(|(of, _)| *of == id).map(|(_, query)| *query).collect();
        let room = Room { requests: REQUESTS_AT_ONCE - self.requests.len(), busy_queries };
        let work = ledger.step_experiment(id, settings, room, Moment::now()).await?;
        for pass in work.pages {
            let query = (id, pass.query);
            self.busy_queries.insert(query);
            let request = requests::fetch_page(ledger, discovery, experiment.design.clone(), pass);
            self.requests.push(request.map(report).map(move |_| Some(query)).boxed());
        }
        for claim in work.claims {
            self.requests.push(requests::resolve(ledger, discovery, claim).map(report).map(|_| None).boxed());
        }
        Ok(work.has_moved)
    }

    /// True if a request has ended.
    async fn wait(&mut self, pause: Duration) -> bool {
        let first = tokio::select! {
            Some(ended) = self.requests.next() => ended,
            () = tokio::time::sleep(pause) => return false,
        };
        let others = std::iter::from_fn(|| self.requests.next().now_or_never().flatten());
        for query in others.chain([first]).flatten() {
            self.busy_queries.remove(&query);
        }
        true
    }
}

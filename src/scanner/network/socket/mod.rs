//! Asks Socket about the packages, with the user's token. Socket says 200 even for those that it has not looked at.

mod alert;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde_json::json;

use super::batcher::Batcher;
use super::service::{Call, Service, with_bearer};
use super::{Lookup, Question};
use crate::advisory::some_of;
use crate::config::{self, Config};
use crate::http::under;
use crate::model::{Code, Ecosystem, Gap, Package, ScanError};
use crate::scanner::Yield;
use alert::Alert;

pub const NAME: &str = "socket";
const LARGEST_BATCH: usize = 1024;
/// Each request costs the same quota, however few packages it names.
const LINGER: Duration = Duration::from_millis(250);

struct Socket {
    settings: config::Socket,
    /// How long Socket may hold a request for analyses to end.
    patience_secs: u64,
    /// By package URL. None if Socket said nothing about it.
    batcher: Batcher<String, Option<Vec<Alert>>>,
}

/// One of a package's files, or a note about the request.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    input_purl: Option<String>,
    #[serde(default)]
    alerts: Vec<Alert>,
}

pub fn start(config: &Config) -> Arc<dyn Lookup> {
    let settings = config.network.socket.clone();
    let batcher = Batcher::new(Service::new("Socket", settings.per_minute), LARGEST_BATCH, LINGER);
    Arc::new(Socket { settings, patience_secs: config.network.timeout_secs.div_ceil(2), batcher })
}

/// Socket analyses the packages of languages' registries.
fn asked_about<'a>(question: &Question<'a>) -> impl Iterator<Item = &'a Package> {
    let is_go_itself = |package: &Package| package.ecosystem == Ecosystem::Go && package.name == "stdlib";
    question.packages.iter().filter(move |package| !package.ecosystem.is_of_a_distribution() && !is_go_itself(package))
}

fn purls(question: &Question<'_>) -> BTreeSet<String> {
    asked_about(question).filter(|package| !package.version.is_empty()).map(Package::purl).collect()
}

impl Lookup for Socket {
    fn name(&self) -> &str {
        NAME
    }

    fn announce(&self, question: &Question<'_>) {
        self.batcher.announce(question.job.id, &purls(question));
    }

    fn ask<'a>(&'a self, question: &'a Question<'a>) -> BoxFuture<'a, Result<Yield, ScanError>> {
        Box::pin(async move {
            let answers = self.batcher.ask(question, &purls(question), |call, batch| self.send(call, batch)).await?;
            let (mut found, mut pending, mut unknown) = (Yield::default(), Vec::new(), Vec::new());
            for package in asked_about(question) {
                let name = || format!("{} {}", package.name, package.version);
                let says = |alerts: &[Alert], kind| alerts.iter().any(|alert| alert.kind == kind);
                match answers.get(&package.purl()) {
                    Some(Some(alerts)) => {
                        pending.extend(says(alerts, alert::PENDING).then(name));
                        unknown.extend(says(alerts, alert::NOT_FOUND).then(name));
                        found.findings.extend(alert::findings(alerts, package));
                    }
                    Some(None) => pending.push(name()),
                    None => unknown.push(name()),
                }
            }
            if !unknown.is_empty() {
                let reason = format!("Socket does not know {}", some_of(unknown.into_iter()));
                found.gaps.push(Gap::of_whole_input(Code::NotMatched, reason));
            }
            if !pending.is_empty() {
                let reason = format!("Socket has no answer yet about {}", some_of(pending.into_iter()));
                if !question.is_last_attempt {
                    return Err(ScanError::upstream(reason));
                }
                // An error would lose what it found in the other packages.
                let reason = format!("{reason}; not tried again (worker.max_attempts)");
                found.gaps.push(Gap::of_whole_input(Code::ScannerError, reason));
            }
            Ok(found)
        })
    }
}

impl Socket {
    async fn send(&self, call: Call<'_>, purls: Vec<String>) -> Result<Vec<Option<Vec<Alert>>>, ScanError> {
        let mut url = under(&self.settings.url, ["v0", "orgs", self.settings.organization.trim(), "purl"]);
        url.set_query(Some(&format!("alerts=true&poll=true&timeoutSec={}", self.patience_secs)));
        let components = Vec::from_iter(purls.iter().map(|purl| json!({"purl": purl})));
        let reply = call.post(&url, self.credentials()?, &json!({"components": components})).await?;
        let mut alerts = HashMap::<_, Vec<_>>::new();
        for line in serde_json::Deserializer::from_slice(reply.content()?).into_iter::<Line>() {
            let line = line.map_err(|cause| reply.garbled(cause))?;
            if let Some(package) = line.input_purl.as_deref().and_then(Package::from_purl) {
                alerts.entry(package.purl()).or_default().extend(line.alerts);
            }
        }
        Ok(purls.iter().map(|purl| alerts.remove(purl)).collect())
    }

    fn credentials(&self) -> Result<HeaderMap, ScanError> {
        let (headers, variable) = (with_bearer(self.settings.token())?, &self.settings.token_env);
        if headers.is_empty() || self.settings.organization.trim().is_empty() {
            let needs = format!("network.socket.organization, and a token in {variable} or network.socket.token_file");
            return Err(ScanError::Scanner(format!("Socket cannot be asked without {needs}")));
        }
        Ok(headers)
    }
}

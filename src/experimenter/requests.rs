//! What an experiment asks of its registry: a page of search results, or a repository's images.

use anyhow::Result;

use crate::discover::{Discovery, Page, PageEnd, Resolved, Setback};
use crate::experiment::{Cooldown, Design, Found, Pass, PassEnd, Survey};
use crate::ledger::Ledger;
use crate::ledger::experiment::{Claim, LEASE, PageAnswer, Resolving};
use crate::model::Moment;
use crate::scanner::secrets::matcher;

const LONGEST_ERROR: usize = 300;

/// A service's words may quote anything.
fn quoted(text: &str) -> String {
    matcher().quote(text, LONGEST_ERROR)
}

pub async fn fetch_page(ledger: &Ledger, discovery: &Discovery, design: Design, pass: Pass) -> Result<()> {
    let page = discovery.search(&design.registry, &pass.text, pass.pages + 1, design.page_size).await;
    // The plan says how long the pull limit will make the run take, and asking for the limit costs no pull.
    let allowance = match page.iter().flat_map(|page| &page.hits).next() {
        Some(hit) if pass.pages == 0 => discovery.pull_allowance(&hit.repository).await.ok().flatten(),
        _ => None,
    };
    let answer = match page {
        Ok(Page { hits, total, end }) => PageAnswer::Page {
            hits: hits.into_iter().map(|hit| Found { search_rank: hit.rank, repository: hit.repository }).collect(),
            total,
            end: match end {
                PageEnd::More => None,
                PageEnd::Last => Some(PassEnd::Complete),
                PageEnd::CutShort(reason) => Some(PassEnd::CutShort(quoted(&reason))),
            },
        },
        Err(Setback::Gone(reason)) => PageAnswer::Refused(quoted(&reason)),
        Err(Setback::TryAgain { reason, after }) => {
            let error = quoted(&reason);
            tracing::warn!(query = pass.text, error, "a page of search results failed");
            PageAnswer::Failed { error, asked_to_wait: after }
        }
        Err(Setback::Cooldown { reason, until }) => PageAnswer::Cooldown(cooldown(&reason, until)),
    };
    ledger.admit_page(pass, answer, allowance, Moment::now()).await
}

/// The lease is renewed for as long as the reading takes. If it is lost, the reading stops and nothing is written.
pub async fn resolve(ledger: &Ledger, discovery: &Discovery, claim: Claim) -> Result<()> {
    let resolved = tokio::select! {
        resolved = read(discovery, &claim) => resolved,
        lost = keep_lease(ledger, &claim) => return lost,
    };
    let mut allowance = None;
    if claim.are_pulls_counted {
        allowance = discovery.pull_allowance(&claim.repository).await.ok().flatten();
    }
    let mut survey = Survey::new(claim.repository.clone(), claim.most_candidates);
    let ending = match resolved {
        Ok(Resolved { candidates, unusable, images, cut_short, .. }) => {
            survey.problem = cut_short.or(unusable.into_values().next()).as_deref().map(quoted);
            Resolving::Read(Survey { candidates, listed: images, ..survey })
        }
        Err(Setback::Gone(reason)) => Resolving::Read(Survey { problem: Some(quoted(&reason)), ..survey }),
        Err(Setback::TryAgain { reason, after }) => {
            let error = quoted(&reason);
            tracing::warn!(repository = %claim.repository, error, "a repository could not be read");
            Resolving::Failed { error, asked_to_wait: after }
        }
        Err(Setback::Cooldown { reason, until }) => Resolving::Cooldown(cooldown(&reason, until)),
    };
    ledger.end_claim(claim, ending, allowance, Moment::now()).await.map(drop)
}

async fn read(discovery: &Discovery, claim: &Claim) -> Result<Resolved, Setback> {
    let mut resolution =
        discovery.resolve(claim.repository.clone(), Some(claim.platform.clone()), claim.most_candidates);
    loop {
        if let Some(resolved) = resolution.advance(discovery).await? {
            return Ok(resolved);
        }
    }
}

/// Returns when the lease is lost.
async fn keep_lease(ledger: &Ledger, claim: &Claim) -> Result<()> {
    loop {
        tokio::time::sleep(LEASE / 4).await;
        if !ledger.renew_claim(claim.token, Moment::now()).await? {
            return Ok(());
        }
    }
}

fn cooldown(reason: &str, until: Moment) -> Cooldown {
    let reason = quoted(reason);
    tracing::warn!(%until, reason, "the experiment waits");
    Cooldown { until, reason }
}

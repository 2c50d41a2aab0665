//! The service's look at watched repositories.

use std::future::pending;

use anyhow::{Result, anyhow};
use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::Setup;
use crate::config::Watch;
use crate::discover::{Discovery, Setback, Tag};
use crate::ledger::{Ledger, Wishes};
use crate::model::{Digest, Lane, Moment, Repository, Version};

const TAGS_AT_ONCE: usize = 8;

pub async fn keep_watching<Never>(setup: &Setup, ledger: &Ledger) -> Never {
    let discovery = Discovery::new(setup.config.clone(), &setup.data_dir);
    let keep = async |watch: &Watch| {
        loop {
            look_and_log(setup, ledger, &discovery, watch).await;
            tokio::time::sleep(watch.interval()).await;
        }
    };
    join_all(setup.config.watch.iter().map(keep)).await;
    pending().await
}

pub async fn look_once(setup: &Setup, ledger: &Ledger) {
    let discovery = Discovery::new(setup.config.clone(), &setup.data_dir);
    join_all(setup.config.watch.iter().map(|watch| look_and_log(setup, ledger, &discovery, watch))).await;
}

async fn look_and_log(setup: &Setup, ledger: &Ledger, discovery: &Discovery, watch: &Watch) {
    match look(setup, ledger, discovery, watch).await {
        Ok(0) => {}
        Ok(count) => tracing::info!(count, repository = watch.repository, "queued new and moved tags"),
        Err(error) => tracing::warn!(repository = watch.repository, "cannot look for new tags: {error:#}"),
    }
}

async fn look(setup: &Setup, ledger: &Ledger, discovery: &Discovery, watch: &Watch) -> Result<usize> {
    let (repository, platform) =
        watch.repository().and_then(|it| Ok((it, watch.platform()?))).map_err(|it| anyhow!(it))?;
    // A layout's path is spelled as `scan` and `why` spell it.
    let repository = match repository {
        Repository::Layout(path) => Repository::Layout(std::fs::canonicalize(path)?.into()),
        remote => remote,
    };
    let mut listing = discovery.list(repository.clone());
    while !listing.is_done() {
        listing.advance(discovery).await?;
    }
    listing.cut_short.iter().for_each(|cause| tracing::warn!(repository = watch.repository, "{cause}"));
    listing.keep(watch.tags.as_deref(), platform.as_ref());
    let wishes = Wishes::new(platform.clone(), Lane::Webhook, None, &setup.scanners)?;
    let sight = async |(name, tag): (String, Tag)| {
        let digest = discovery.digest_of(&repository, &name, &tag).await?;
        Ok::<_, Setback>((wishes.order(repository.target(Version::Tag(name)), &setup.config), digest))
    };
    let seen = stream::iter(listing.tags).map(sight).buffered(TAGS_AT_ONCE).try_collect().await?;
    ledger.queue_news(Digest::of_value(&(&repository, platform, &watch.tags)), seen, Moment::now()).await
}

//! Brings one database up to date with the feed. The request names the ecosystem, and never a package.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use reqwest::header::{self, HeaderMap};
use reqwest::{Response, StatusCode};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;
use url::Url;

use super::batch::{Delivery, Gathering};
use super::database::{Database, DatabaseWriter, Validators};
use super::feed::Feed;
use super::{Advisories, Change, Outcome, cve_lists, dump};
use crate::http;
use crate::model::{GIB, Moment, codec};

const LARGEST_DUMP: u64 = 16 * GIB;

/// How asking the feed last went. It is kept beside the database, which an unchanged dump leaves untouched.
#[derive(Default, Serialize, Deserialize)]
pub struct Attempt {
    pub ended_at: Moment,
    pub failure: Option<String>,
    pub last_success: Option<Moment>,
}

impl Advisories {
    pub(super) fn last_attempt(&self, feed: &Feed) -> Attempt {
        let bytes = fs::read(self.path(feed).with_extension("attempt")).unwrap_or_default();
        codec::decode(&bytes).unwrap_or_default()
    }

    /// Whoever has to wait for another's attempt takes its outcome, so one download serves them all.
    ///
    /// The feed must begin to answer within `patience`.
    pub async fn update(
        &self,
        feed: &'static Feed,
        url: &Url,
        patience: Duration,
        bar: &ProgressBar,
    ) -> Result<Change> {
        self.create_folder()?;
        let seen = self.last_attempt(feed);
        let _lock = self.lock(feed).await?;
        let latest = self.last_attempt(feed);
        if latest.ended_at != seen.ended_at {
            match (latest.failure, self.database(feed)) {
                (Some(failure), _) => bail!(failure),
                (None, Ok(Some(database))) => return Ok(Change::new(feed, Outcome::Unchanged, &database.contents)),
                _ => {}
            }
        }
        let outcome = self.fetch(feed, file_of(feed, url), patience, bar).await;
        let (ended_at, failure) = (Moment::now(), outcome.as_ref().err().map(|error| format!("{error:#}")));
        let last_success = if failure.is_none() { Some(ended_at) } else { latest.last_success };
        let attempt = codec::encode(&Attempt { ended_at, failure, last_success });
        let noted = fs::write(self.path(feed).with_extension("attempt"), attempt);
        outcome.and_then(|change| Ok(noted.map(|()| change)?))
    }

    async fn fetch(&self, feed: &'static Feed, url: Url, patience: Duration, bar: &ProgressBar) -> Result<Change> {
        let advisories = self.clone();
        let (old, discarded) = spawn_blocking(move || advisories.sound_database(feed)).await?;
        let known = old.as_ref().and_then(|old| old.contents.provenance.validators.as_ref());
        let conditions = known.filter(|known| known.url == address(&url)).map(conditions).unwrap_or_default();
        let is_conditional = !conditions.is_empty();
        let response = http::within(patience, http::host_of(&url), http::get(&url, conditions)).await?;
        match (response.status(), &old) {
            (StatusCode::NOT_MODIFIED, Some(old)) if is_conditional => {
                return Ok(Change::new(feed, Outcome::Unchanged, &old.contents));
            }
            (StatusCode::OK, _) => {}
            (status, _) => bail!("{} answered {status}", address(&url)),
        }
        let text = |name| http::header_text(response.headers(), name).map(str::to_owned);
        let validators = Validators { url: address(&url), etag: text("etag"), last_modified: text("last-modified") };
        bar.set_message(format!("Fetching {} advisories", feed.name));
        let file = self.download(response, bar).await?;
        bar.set_message(format!("Indexing {} advisories", feed.name));
        let (advisories, bar) = (self.clone(), bar.clone());
        let stored = spawn_blocking(move || advisories.store_dump(feed, file, validators, old, &bar)).await?;
        Ok(Change { discarded, ..stored.with_context(|| address(&url))? })
    }

    async fn download(&self, mut response: Response, bar: &ProgressBar) -> Result<File> {
        let (mut file, mut size, stated) = (self.data_dir.scratch_file()?, 0, response.content_length().unwrap_or(0));
        bar.set_length(stated);
        while size.max(stated) <= LARGEST_DUMP {
            let Some(chunk) = http::chunk(&mut response).await? else {
                file.rewind()?;
                return Ok(file);
            };
            file.write_all(&chunk).context("cannot write to the data directory")?;
            size += chunk.len() as u64;
            bar.set_position(size);
        }
        bail!("the dump is larger than {} GiB", LARGEST_DUMP / GIB)
    }

    fn store_dump(
        &self,
        feed: &'static Feed,
        file: File,
        validators: Validators,
        old: Option<Database>,
        bar: &ProgressBar,
    ) -> Result<Change> {
        if feed.is_a_list_of_cves() {
            return self.store_list(feed, cve_lists::read(feed, file)?, Some(validators));
        }
        let mut gathering = Gathering::new(&self.data_dir)?;
        dump::read(file, false, bar, |file, record| gathering.take(file, Some(feed), record))?;
        let mut batch = gathering.finish()?;
        // It would make every package look clean.
        ensure!(batch.is_about(feed), "it holds no readable advisory about {}", feed.name);
        batch.store(feed, Delivery::Fetched(validators), old, DatabaseWriter::create(&self.path(feed))?)
    }
}

/// A list's address is the file itself, and an ecosystem's is the folder that holds them all.
fn file_of(feed: &Feed, url: &Url) -> Url {
    if feed.is_a_list_of_cves() { url.clone() } else { http::under(url, [feed.name, "all.zip"]) }
}

/// Without the query, which may hold a signature.
fn address(url: &Url) -> String {
    url[..url::Position::AfterPath].to_owned()
}

fn conditions(known: &Validators) -> HeaderMap {
    let conditions = [(header::IF_NONE_MATCH, &known.etag), (header::IF_MODIFIED_SINCE, &known.last_modified)];
    conditions.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?.parse().ok()?))).collect()
}

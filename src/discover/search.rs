//! Searches for repositories: on Docker Hub by its own search, elsewhere by name in the registry's catalogue.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use serde::Deserialize;
use wildmatch::WildMatch;

use super::hub::{self, Answer};
use super::{Discovery, Setback};
use crate::model::Repository;

const MOST_CATALOGUE_PAGES: usize = 10_000;
const MOST_CATALOGUED: usize = 1_000_000;
/// One reading of a catalogue serves all the queries of a pass.
const CATALOGUE_IS_FRESH_FOR: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    /// A repository may come again on a later page, since Hub's order shifts. Rows with no valid name are left out.
    pub hits: Vec<Hit>,
    /// How many the service says that there are, which is never below any rank. None if it withheld the page.
    pub total: Option<u64>,
    pub end: PageEnd,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hit {
    /// From 1, over all pages.
    pub rank: u64,
    pub repository: Repository,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PageEnd {
    More,
    Last,
    /// There are more, but the service shows none of them. This says why, and whether a login goes deeper.
    CutShort(String),
}

#[derive(Default)]
pub struct Catalogues(tokio::sync::Mutex<HashMap<String, Catalogue>>);

struct Catalogue {
    read_at: Instant,
    names: BTreeSet<String>,
    /// The latest query, with its matches for its later pages.
    latest: Option<(String, Vec<String>)>,
}

impl Catalogue {
    /// The names that contain the query. It may hold `*` and `?`, and a leading `^` ties it to the start.
    fn matches(&mut self, query: &str) -> &[String] {
        self.latest.take_if(|(latest, _)| latest != query);
        let (_, matches) = self.latest.get_or_insert_with(|| {
            let pattern = query.strip_prefix('^').map_or(format!("*{query}*"), |start| format!("{start}*"));
            let pattern = WildMatch::new(&pattern.to_lowercase());
            (query.to_owned(), self.names.iter().filter(|name| pattern.matches(name)).cloned().collect())
        });
        matches
    }
}

impl Discovery {
    /// Pages count from 1, and hold up to 100.
    pub async fn search(&self, host: &str, query: &str, page: u32, page_size: u32) -> Result<Page, Setback> {
        let page_size = page_size.clamp(1, hub::LARGEST_PAGE);
        let before = u64::from(page.saturating_sub(1)) * u64::from(page_size);
        if self.config.docker_hub.describes(host) {
            return self.search_hub(host, query, page, page_size, before).await;
        }
        let mut catalogues = self.catalogues.0.lock().await;
        // A query's later pages come from the same reading as its first.
        if catalogues.get(host).is_none_or(|known| page == 1 && known.read_at.elapsed() > CATALOGUE_IS_FRESH_FOR) {
            catalogues.insert(host.to_owned(), self.read_catalogue(host).await?);
        }
        let matches = catalogues.get_mut(host).map_or(&[][..], |catalogue| catalogue.matches(query));
        let (total, names) = (matches.len() as u64, matches.iter().skip(before as usize).take(page_size as usize));
        let end = if before + u64::from(page_size) < total { PageEnd::More } else { PageEnd::Last };
        Ok(Page { hits: hits(host, names.cloned(), before), total: Some(total), end })
    }

    async fn search_hub(&self, host: &str, query: &str, page: u32, size: u32, before: u64) -> Result<Page, Setback> {
        #[derive(Deserialize)]
        struct Row {
            #[serde(default)]
            repo_name: String,
        }
        let query = [("query", query.to_owned()), ("page", page.to_string()), ("page_size", size.to_string())];
        let cut_short = |reason| Page { hits: Vec::new(), total: None, end: PageEnd::CutShort(reason) };
        let rows = match self.ask_hub::<Row>("v2/search/repositories/", &query).await? {
            Answer::Rows(rows) => rows,
            Answer::Withheld(reason) => return Ok(cut_short(reason)),
            Answer::NotFound if page > 1 => return Ok(cut_short(format!("Docker Hub has no page {page}"))),
            Answer::NotFound => return Err(Setback::Gone("there is no search at docker_hub.url".to_owned())),
        };
        let (has_more, total, rows) = (rows.has_more(), rows.count, rows.results.unwrap_or_default());
        let reached = before + rows.len() as u64;
        if total < reached || rows.len() > size as usize {
            let reason = format!("Docker Hub counts {total} results, but its page {page} reaches number {reached}");
            return Err(Setback::TryAgain { reason, after: None });
        }
        let end = match has_more {
            true => PageEnd::More,
            false if reached == total => PageEnd::Last,
            false => PageEnd::CutShort(format!("Docker Hub counts {total} results, but shows only {reached}")),
        };
        let in_full = |Row { repo_name: name }| if name.contains('/') { name } else { format!("library/{name}") };
        Ok(Page { hits: hits(host, rows.into_iter().map(in_full), before), total: Some(total), end })
    }

    async fn read_catalogue(&self, host: &str) -> Result<Catalogue, Setback> {
        let (mut names, mut next) = (BTreeSet::new(), None);
        for _ in 0..MOST_CATALOGUE_PAGES {
            let page = self.politely(host, || self.sources.catalogue(host, next.as_ref())).await?;
            names.extend(page.names);
            if page.next.is_none() {
                return Ok(Catalogue { read_at: Instant::now(), names, latest: None });
            }
            if page.next == next || names.len() > MOST_CATALOGUED {
                break;
            }
            next = page.next;
        }
        Err(Setback::Gone(format!("the catalogue of {host} does not end within {MOST_CATALOGUED} repositories")))
    }
}

fn hits(host: &str, names: impl Iterator<Item = String>, before: u64) -> Vec<Hit> {
    let hit = |(name, rank): (String, u64)| Some(Hit { rank, repository: Repository::on_host(host, &name)? });
    names.zip(before + 1..).filter_map(hit).collect()
}

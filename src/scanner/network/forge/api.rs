//! What GitHub's and GitLab's APIs say about one repository.

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use crate::config::{Forge, ForgeKind};
use crate::http::{Reply, under};
use crate::model::ScanError;
use crate::scanner::network::repository::Repository;
use crate::scanner::network::service::{Call, with_bearer};

const MOST_PAGES: u32 = 100;

pub struct Api<'a> {
    forge: &'a Forge,
    call: Call<'a>,
    headers: HeaderMap,
    /// The repository's, in the API.
    url: Url,
    path: String,
}

#[derive(Deserialize)]
struct Project {
    archived: Option<bool>,
}

#[derive(Deserialize)]
struct Tag {
    #[serde(alias = "ref")]
    name: String,
}

impl<'a> Api<'a> {
    pub fn new(forge: &'a Forge, call: Call<'a>, repository: &Repository) -> Result<Self, ScanError> {
        let path = repository.path.join("/");
        let url = match forge.kind {
            ForgeKind::GitHub => under(&forge.api(), ["repos", &repository.path[0], &repository.path[1]]),
            ForgeKind::GitLab => under(&forge.api(), ["projects", &path]),
        };
        Ok(Self { forge, call, headers: with_bearer(forge.token())?, url, path })
    }

    /// None if it is not there for us to see.
    pub async fn is_archived(&self) -> Result<Option<bool>, ScanError> {
        let reply = self.call.get(&self.url, self.headers.clone()).await?;
        if matches!(reply.status, StatusCode::NOT_FOUND | StatusCode::GONE | StatusCode::UNAVAILABLE_FOR_LEGAL_REASONS)
        {
            return Ok(None);
        }
        let archived = match (reply.json::<Project>()?.archived, self.forge.kind) {
            (None, ForgeKind::GitLab) => self.is_archived_by_graphql().await?,
            (archived, _) => archived,
        };
        archived.map(Some).ok_or_else(|| reply.garbled("it does not say whether the repository is archived"))
    }

    /// GitLab's REST API tells that only to a caller with a token.
    async fn is_archived_by_graphql(&self) -> Result<Option<bool>, ScanError> {
        let url = under(&self.forge.api(), [""]).join("../graphql").expect("a path can be joined to an HTTP address");
        let query = "query($path: ID!) { project(fullPath: $path) { archived } }";
        let body = json!({"query": query, "variables": {"path": self.path}});
        let answer: Value = self.call.post(&url, self.headers.clone(), &body).await?.json()?;
        Ok(answer.pointer("/data/project/archived").and_then(Value::as_bool))
    }

    /// None if its code is not there for us to see.
    ///
    /// The usual spelling is asked for first, since all tags may be megabytes.
    pub async fn has_tag(
        &self,
        version: &str,
        is_wanted: impl Fn(&str) -> bool + Sync,
    ) -> Result<Option<bool>, ScanError> {
        let likely = match self.forge.kind {
            ForgeKind::GitHub => format!("v{version}"),
            ForgeKind::GitLab => version.to_owned(),
        };
        match self.has_among(&likely, &is_wanted).await? {
            Some(false) => self.has_among("", &is_wanted).await,
            answer => Ok(answer),
        }
    }

    async fn has_among(
        &self,
        filter: &str,
        is_wanted: &(impl Fn(&str) -> bool + Sync),
    ) -> Result<Option<bool>, ScanError> {
        for page in 1..=MOST_PAGES {
            let reply = self.call.get(&self.tags(filter, page), self.headers.clone()).await?;
            // GitHub's answer for a repository without commits.
            if reply.status == StatusCode::CONFLICT {
                return Ok(Some(false));
            }
            if self.forge.kind == ForgeKind::GitLab && withholds_code(&reply) {
                return Ok(None);
            }
            let has_it =
                reply.json::<Vec<Tag>>()?.iter().any(|tag| is_wanted(tag.name.trim_start_matches("refs/tags/")));
            if has_it || !reply.has_next_page() {
                return Ok(Some(has_it));
            }
        }
        Err(ScanError::Scanner(format!("{} has more than {MOST_PAGES} pages of tags", self.path)))
    }

    fn tags(&self, filter: &str, page: u32) -> Url {
        let (mut url, search) = match self.forge.kind {
            // GitHub answers 404 to an address that ends in a slash.
            ForgeKind::GitHub if filter.is_empty() => (under(&self.url, ["git", "matching-refs", "tags"]), ""),
            ForgeKind::GitHub => (under(&self.url, ["git", "matching-refs", "tags", filter]), ""),
            ForgeKind::GitLab => (under(&self.url, ["repository", "tags"]), filter),
        };
        let search = Some(("search", search)).filter(|_| !search.is_empty());
        url.query_pairs_mut().extend_pairs([("per_page", "100"), ("page", &page.to_string())]).extend_pairs(search);
        url
    }
}

/// A public project at GitLab may have no repository, or one for members only. Other refusals are worded otherwise.
fn withholds_code(reply: &Reply) -> bool {
    reply.status == StatusCode::NOT_FOUND || (reply.status == StatusCode::FORBIDDEN && reply.says("\"403 Forbidden\""))
}

//! Lists a repository's tags, a page at a time.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use url::Url;
use wildmatch::WildMatch;

use super::hub::{self, Answer};
use super::{Discovery, Setback};
use crate::model::{Digest, ImageReference, Moment, Platform, Repository, Version};

const MOST_TAGS: usize = 100_000;
const MOST_PAGES: u32 = 2000;

/// A tag, and what its list tells for no pull. A plain registry tells nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tag {
    pub pushed: Option<Moment>,
    /// Changes when the tag moves.
    pub digest: Option<Digest>,
    /// Each platform's manifest.
    pub images: Vec<(Platform, Digest)>,
}

/// A repository's tags, as far as they have been read.
pub struct Listing {
    pub repository: Repository,
    pub tags: BTreeMap<String, Tag>,
    /// Why some are missing.
    pub cut_short: Option<String>,
    pages: u32,
    next: Next,
}

#[derive(PartialEq)]
enum Next {
    HubPage,
    RegistryPage(Option<Url>),
    Nothing,
}

#[derive(Deserialize)]
struct HubTag {
    name: String,
    digest: Option<String>,
    tag_last_pushed: Option<String>,
    last_updated: Option<String>,
    images: Option<Vec<HubImage>>,
}

#[derive(Deserialize)]
struct HubImage {
    os: Option<String>,
    architecture: Option<String>,
    variant: Option<String>,
    digest: Option<String>,
}

impl Discovery {
    /// Asks nothing yet.
    pub fn list(&self, repository: Repository) -> Listing {
        let is_on_hub = repository.host().is_some_and(|host| self.config.docker_hub.describes(host));
        let next = if is_on_hub { Next::HubPage } else { Next::RegistryPage(None) };
        Listing { repository, tags: BTreeMap::new(), cut_short: None, pages: 0, next }
    }

    /// Changes when the tag moves, and costs no pull. None if the registry does not say.
    pub async fn digest_of(&self, repository: &Repository, name: &str, tag: &Tag) -> Result<Option<Digest>, Setback> {
        match repository {
            Repository::Remote { host, name: repository } if tag.digest.is_none() => {
                self.politely(host, || self.sources.peek(host, repository, name)).await
            }
            _ => Ok(tag.digest),
        }
    }
}

impl Listing {
    pub fn is_done(&self) -> bool {
        self.next == Next::Nothing
    }

    /// Keeps the tags that match any of the patterns, unless they are known to be for other platforms.
    pub fn keep(&mut self, patterns: Option<&[String]>, platform: Option<&Platform>) {
        let patterns = patterns.map(|patterns| Vec::from_iter(patterns.iter().map(|it| WildMatch::new(it.trim()))));
        let matches = |name: &str| patterns.as_ref().is_none_or(|patterns| patterns.iter().any(|it| it.matches(name)));
        self.tags.retain(|name, tag| matches(name) && !tag.lacks(platform));
    }

    /// How many distinct images the tags may stand for.
    pub fn images(&self) -> usize {
        self.tags.iter().map(|(name, tag)| tag.digest.ok_or(name)).collect::<HashSet<_>>().len()
    }

    /// Reads one more page. After a setback it can be called again.
    pub async fn advance(&mut self, discovery: &Discovery) -> Result<(), Setback> {
        self.next = match (self.repository.clone(), &self.next) {
            (_, Next::Nothing) => Next::Nothing,
            (Repository::Layout(path), _) => {
                let tags = discovery.sources.layout_tags(path.as_ref()).await?.into_iter();
                self.tags = tags.map(|(name, digest)| (name, Tag { digest: Some(digest), ..Tag::default() })).collect();
                Next::Nothing
            }
            (Repository::Remote { name, .. }, Next::HubPage) => self.read_hub_page(discovery, &name).await?,
            (Repository::Remote { host, name }, Next::RegistryPage(url)) => {
                let page =
                    discovery.politely(&host, || discovery.sources.remote_tags(&host, &name, url.as_ref())).await?;
                page.names.into_iter().for_each(|name| self.add(name, Tag::default()));
                page.next.map_or(Next::Nothing, |url| Next::RegistryPage(Some(url)))
            }
        };
        self.pages += 1;
        if !self.is_done() && (self.tags.len() >= MOST_TAGS || self.pages >= MOST_PAGES) {
            self.cut_short =
                Some(format!("its list of tags does not end within {MOST_TAGS} tags or {MOST_PAGES} pages"));
            self.next = Next::Nothing;
        }
        Ok(())
    }

    /// Where Hub's API stops or will not show the repository, its registry lists the tags, though without dates.
    async fn read_hub_page(&mut self, discovery: &Discovery, name: &str) -> Result<Next, Setback> {
        let Some((namespace, name)) = name.split_once('/') else { return Ok(Next::RegistryPage(None)) };
        let path = format!("v2/namespaces/{namespace}/repositories/{name}/tags");
        let query = [
            ("page", (self.pages + 1).to_string()),
            ("page_size", hub::LARGEST_PAGE.to_string()),
            // Newest first.
            ("ordering", "last_updated".to_owned()),
        ];
        let rows = match discovery.ask_hub::<HubTag>(&path, &query).await {
            Ok(Answer::Rows(rows)) => rows,
            Ok(_) | Err(Setback::Gone(_)) => return Ok(Next::RegistryPage(None)),
            Err(setback) => return Err(setback),
        };
        let next = if rows.has_more() { Next::HubPage } else { Next::Nothing };
        for row in rows.results.into_iter().flatten() {
            self.add(row.name.clone(), row.into());
        }
        Ok(next)
    }

    /// A name goes into addresses, so it must be a valid tag. Signatures are filed under tags too, but are no versions.
    fn add(&mut self, name: String, tag: Tag) {
        let is_valid =
            format!("a:{name}").parse().is_ok_and(|it: ImageReference| it.version == Version::Tag(name.clone()));
        let signed = name.strip_prefix("sha256-").and_then(|rest| Digest::from_hex(rest.split('.').next()?));
        if is_valid && signed.is_none() {
            self.tags.entry(name).or_insert(tag);
        }
    }
}

impl Tag {
    /// None stands for this machine's platform.
    pub(super) fn image_for(&self, platform: Option<&Platform>) -> Option<Digest> {
        let wanted = platform.cloned().unwrap_or_else(Platform::of_this_machine);
        wanted.closest(self.images.iter().map(|(platform, digest)| (platform, *digest)))
    }

    /// As for a scan, a lone image will do unless a platform is asked for.
    pub(super) fn lacks(&self, platform: Option<&Platform>) -> bool {
        let images = self.images.iter().filter(|(platform, _)| platform.os != "unknown").count();
        self.image_for(platform).is_none() && images > usize::from(platform.is_none())
    }
}

impl From<HubTag> for Tag {
    fn from(row: HubTag) -> Self {
        let moment = |text: String| text.parse::<jiff::Timestamp>().ok().map(Moment::from);
        let image = |HubImage { os, architecture, variant, digest }| {
            let platform = Platform { os: os.filter(|os| !os.is_empty())?, architecture: architecture?, variant };
            Some((platform, digest?.parse().ok()?))
        };
        Self {
            pushed: row.tag_last_pushed.and_then(moment).or(row.last_updated.and_then(moment)),
            digest: row.digest.and_then(|digest| digest.parse().ok()),
            // Unless every image is described, the list cannot say that a platform is missing.
            images: row.images.into_iter().flatten().map(image).collect::<Option<_>>().unwrap_or_default(),
        }
    }
}

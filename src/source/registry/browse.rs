//! What a registry or a layout holds, without reading any layer.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use reqwest::{Method, Response};
use serde::Deserialize;
use url::Url;

use super::limits::RateLimits;
use crate::http;
use crate::model::{Digest, ImageReference, MIB, Moment, Platform, Repository, ScanError, Version};
use crate::source::manifest::{self, LARGEST_CONFIG};
use crate::source::{Choice, Opened, Sources, login};

/// The most that registries are known to allow.
const PAGE_SIZE: usize = 1000;
/// Some registries ignore the page size.
const LARGEST_PAGE: u64 = 32 * MIB;

/// One page of tags or of repositories.
pub struct Names {
    pub names: Vec<String>,
    pub next: Option<Url>,
}

impl Sources {
    pub fn rate_limits(&self) -> &RateLimits {
        &self.registries.limits
    }

    pub async fn password(&self, host: &str) -> Option<(String, String)> {
        login::password(host.to_owned()).await
    }

    pub async fn catalogue(&self, host: &str, page: Option<&Url>) -> Result<Names, ScanError> {
        let registry = self.remote(host, "").await?;
        let first = registry.registry.join(&format!("_catalog?n={PAGE_SIZE}")).expect("this is a valid path");
        registry.names(page.unwrap_or(&first), "catalogue").await
    }

    pub async fn remote_tags(&self, host: &str, name: &str, page: Option<&Url>) -> Result<Names, ScanError> {
        let repository = self.remote(host, name).await?;
        repository.names(page.unwrap_or(&repository.url(&format!("tags/list?n={PAGE_SIZE}"))), "repository").await
    }

    /// With a digest that changes when the tag moves.
    pub async fn layout_tags(&self, path: &Path) -> Result<BTreeMap<String, Digest>, ScanError> {
        Ok(self.layout(path).await?.tags())
    }

    /// Costs no pull. None if the registry does not say.
    pub async fn peek(&self, host: &str, name: &str, tag: &str) -> Result<Option<Digest>, ScanError> {
        self.remote(host, name).await?.peek(&Version::Tag(tag.to_owned())).await
    }

    pub async fn open_version(
        &self,
        repository: &Repository,
        version: Version,
        platform: Option<&Platform>,
    ) -> Result<Opened, ScanError> {
        match repository.clone() {
            Repository::Remote { host, name } => {
                self.registries.open(&ImageReference { host, repository: name, version }, platform, &self.config).await
            }
            Repository::Layout(path) => {
                self.layout(path.as_ref()).await?.open(Choice { image: Some(&version.to_string()), platform }).await
            }
        }
    }

    async fn remote(&self, host: &str, name: &str) -> Result<Arc<super::Repository>, ScanError> {
        let version = Version::Tag(String::new());
        let image = ImageReference { host: host.to_owned(), repository: name.to_owned(), version };
        self.registries.repository(&image, &self.config).await
    }
}

impl Opened {
    /// When the image was built, if its config says so.
    pub async fn created(&self) -> Result<Option<Moment>, ScanError> {
        #[derive(Deserialize)]
        struct Config {
            created: jiff::Timestamp,
        }
        let Some(config) = self.blobs.first() else { return Ok(None) };
        let config = manifest::parse::<Config>(&config.bytes(LARGEST_CONFIG).await?, "the config").ok();
        Ok(config.and_then(|config| config.created.as_millisecond().try_into().ok()).map(Moment))
    }
}

impl super::Repository {
    async fn names(&self, url: &Url, noun: &str) -> Result<Names, ScanError> {
        #[derive(Deserialize)]
        struct Page {
            #[serde(alias = "repositories")]
            tags: Option<Vec<String>>,
        }
        let response = self.ask(Method::GET, url, "application/json", noun, ScanError::Target).await?;
        // The login goes along, so the link's own scheme and host, which proxies get wrong anyway, are not followed.
        let next = next_link(&response).map(|link| {
            let mut next = url.clone();
            next.set_query(link.query());
            next
        });
        let what = format!("the list from {}", self.image.host);
        let page: Page = manifest::parse(&http::body(response, LARGEST_PAGE).await?, &what)?;
        let names = page.tags.unwrap_or_default();
        Ok(Names { next: next.or_else(|| after_full_page(url, &names)), names })
    }
}

/// A registry need not send a link, so a page that is as long as was asked for may not be the last.
fn after_full_page(url: &Url, names: &[String]) -> Option<Url> {
    let last = names.last().filter(|_| names.len() == PAGE_SIZE)?;
    let mut next = url.clone();
    next.query_pairs_mut().clear().append_pair("n", &PAGE_SIZE.to_string()).append_pair("last", last);
    // One that ignores `last` sends the same page again.
    (next != *url).then_some(next)
}

/// From `Link: </v2/a/tags/list?last=b&n=2>; rel="next"`.
fn next_link(response: &Response) -> Option<Url> {
    let headers = response.headers().get_all("link").into_iter().filter_map(|value| value.to_str().ok());
    let mut links = headers.flat_map(|header| header.split('<')).filter_map(|link| link.split_once('>'));
    response.url().join(links.find(|(_, parameters)| parameters.contains("next"))?.0).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_page_without_a_link_leads_on_from_its_last_name() {
        let first = Url::parse("https://registry.test/v2/a/tags/list?n=1000").unwrap();
        let names = Vec::from_iter((0..=PAGE_SIZE).map(|number| format!("v{number}")));
        let second = after_full_page(&first, &names[..PAGE_SIZE]).unwrap();
        assert_eq!(second.as_str(), "https://registry.test/v2/a/tags/list?n=1000&last=v999");
        assert_eq!(after_full_page(&second, &names[..PAGE_SIZE]), None);
        assert_eq!(after_full_page(&first, &names[..PAGE_SIZE - 1]), None);
        assert_eq!(after_full_page(&first, &names), None);
    }
}

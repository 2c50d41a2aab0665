//! Where advisories come from.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use url::Url;

use super::Config;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AdvisoryFeed {
    /// Under it lies `ECOSYSTEM/all.zip`. Empty turns fetching off.
    pub url: String,
    /// Each is fetched only for its scanner. Empty turns that off.
    pub kev_url: String,
    pub epss_url: String,
    /// A database that was last compared with the feed longer ago than this is stale.
    pub refresh_secs: u64,
}

impl Default for AdvisoryFeed {
    fn default() -> Self {
        Self {
            url: "https://storage.googleapis.com/osv-vulnerabilities".to_owned(),
            kev_url: "https://www.cisa.gov/sites/default/files/feeds/known_exploited_vulnerabilities.json".to_owned(),
            epss_url: "https://epss.empiricalsecurity.com/epss_scores-current.csv.gz".to_owned(),
            refresh_secs: 86_400,
        }
    }
}

impl AdvisoryFeed {
    pub const URL_VARIABLE: &str = "TIDEWAITER_ADVISORIES_URL";

    pub fn refresh_interval(&self) -> Duration {
        Duration::from_secs(self.refresh_secs)
    }

    pub(super) fn validate(&self) -> Result<()> {
        ensure!(self.refresh_secs > 0, "advisories.refresh_secs = 0, but it must be at least 1");
        for (key, text) in ["", "KEV", "EPSS"].map(|feed| self.setting(feed)) {
            match address(text) {
                Some(url) => {
                    ensure!(url.username().is_empty() && url.password().is_none(), "{key} must not hold a login")
                }
                None => ensure!(text.trim().is_empty(), "{key} must start with https:// or http://, or be empty"),
            }
        }
        Ok(())
    }

    /// The key that says where a feed is, and its value.
    fn setting(&self, feed: &str) -> (String, &str) {
        match feed {
            "KEV" => ("advisories.kev_url".to_owned(), &self.kev_url),
            "EPSS" => ("advisories.epss_url".to_owned(), &self.epss_url),
            _ => (format!("advisories.url (or {})", Self::URL_VARIABLE), &self.url),
        }
    }
}

fn address(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "https" | "http"))
}

impl Config {
    /// The error says what turns fetching off.
    pub fn advisory_feed(&self, feed: &str) -> Result<Url, String> {
        let (key, text) = self.advisories.setting(feed);
        let url = address(text).ok_or_else(|| format!("an empty {key}"));
        if self.offline { Err("offline mode".to_owned()) } else { url }
    }
}

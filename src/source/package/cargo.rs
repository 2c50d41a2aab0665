//! A crate in a sparse index, and what the registry's API adds to that.

use std::sync::Arc;

use semver::Version;
use serde::Deserialize;
use serde_json::Value;

use super::client::{Document, moment};
use super::history::{Ranked, history};
use super::setup::{CargoToken, Registry};
use super::{Packages, Request};
use crate::host::Budget;
use crate::http::host_of;
use crate::model::{
    Checksum, Ecosystem, Edition, History, Link, Moment, Package, PackageKind, Release, ReleaseFile, ScanError,
};

/// The most that the public registry's API allows.
const API_CALLS_PER_MINUTE: u32 = 60;
/// A busy service reads the token anew this often.
const TOKEN_PERIOD_MS: u64 = 300_000;

pub struct Index {
    registry: Registry,
    settings: Settings,
}

/// The index's `config.json`.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Settings {
    dl: String,
    api: Option<String>,
    #[serde(default)]
    auth_required: bool,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    #[serde(deserialize_with = "version")]
    vers: Version,
    #[serde(default)]
    cksum: String,
    yanked: Option<bool>,
    pubtime: Option<String>,
}

impl Packages {
    pub(super) async fn cargo_release(&self, request: Request) -> Result<Release, ScanError> {
        let (registry, token) = self.cargo_registry_of(&request.coordinate).await?;
        let key = (registry.url.clone(), Moment::now().0 / TOKEN_PERIOD_MS);
        let index = self.cargo_indexes.get(key, self.open_index(registry, token)).await?;
        let (name, registry) = (&request.coordinate.name, &index.registry);
        let link = registry.link_to(&format!("{}/{name}", prefix(name)))?;
        let entries = self.client.read(&link, "text/plain", entries).await?;
        let entries = entries.ok_or_else(|| request.no_such_package(&registry.url))?;
        let entry = choose(&entries, &request, registry)?;
        let api = index.api_link(&entry.name);
        // The public index has the times, so only a mirror's own API is worth asking for them.
        let lacks_time = request.wants_time && entry.pubtime.is_none();
        let details = match api.filter(|api| request.wants_history || (lacks_time && index.is_at_home(api))) {
            Some(api) => self.call_api(&index, &api).await,
            None => Ok(Value::Null),
        };
        let known = details.as_ref().or_else(|error| if lacks_time { Err(error.clone()) } else { Ok(&Value::Null) })?;
        let (own, version) = (entry.edition(known), entry.vers.to_string());
        let reason = entry.in_details(known)["yank_message"].as_str().unwrap_or_default();
        Ok(Release {
            kind: PackageKind::Cargo,
            package: Package::new(Ecosystem::Cargo, &entry.name, &version),
            published_at: own.published_at,
            withdrawn: entry.yanked.unwrap_or(false).then(|| reason.to_owned()),
            files: vec![ReleaseFile {
                name: format!("{name}-{version}.crate"),
                link: registry.link(&registry.url, &index.download_address(entry))?,
                checksums: Checksum::from_hex("sha256", &entry.cksum).into_iter().collect(),
                attestations: None,
            }],
            history: details.map(|details| match request.wants_history {
                true => {
                    history(Ranked::by_semver(own), entries.iter().map(|it| Ranked::by_semver(it.edition(&details))))
                }
                false => History::default(),
            }),
        })
    }

    /// As in cargo, the token is sent only to a registry that asks for it.
    async fn open_index(&self, registry: Registry, token: Option<CargoToken>) -> Result<Arc<Index>, ScanError> {
        let settings = match (self.index_settings(&registry).await, token) {
            (Ok(Settings { auth_required: true, .. }) | Err(ScanError::Target(_)), Some(token)) => {
                let registry = registry.with_authorization(token.read(&registry.url).await?);
                return Ok(Arc::new(Index { settings: self.index_settings(&registry).await?, registry }));
            }
            (settings, _) => settings?,
        };
        Ok(Arc::new(Index { registry, settings }))
    }

    async fn index_settings(&self, registry: &Registry) -> Result<Settings, ScanError> {
        let (link, parse) = (registry.link_to("config.json")?, |it: Document| serde_json::from_str(&it.text).ok());
        let missing =
            || ScanError::Target(format!("{} has no config.json, so it is no sparse index", host_of(&link.url)));
        self.client.read(&link, "application/json", parse).await?.ok_or_else(missing)
    }

    async fn call_api(&self, index: &Index, api: &Link) -> Result<Value, ScanError> {
        if !index.is_at_home(api) {
            let budget = Budget { budgets: &self.data_dir, name: host_of(&api.url), per_minute: API_CALLS_PER_MINUTE };
            budget.wait_for_a_turn(Moment::now() + self.config.worker.job_timeout()).await?;
        }
        self.client.read_if_offered(api).await
    }
}

impl Index {
    fn api_link(&self, name: &str) -> Option<Link> {
        let api = self.settings.api.as_ref()?.trim_end_matches('/');
        self.registry.link(&self.registry.url, &format!("{api}/api/v1/crates/{name}")).ok()
    }

    /// The public registry has its API on another host, and some mirrors pass that address on.
    fn is_at_home(&self, api: &Link) -> bool {
        api.url.origin() == self.registry.url.origin()
    }

    fn download_address(&self, entry: &Entry) -> String {
        let (dl, prefix) = (&self.settings.dl, prefix(&entry.name));
        let markers = [
            ("{crate}", &entry.name),
            ("{version}", &entry.vers.to_string()),
            ("{prefix}", &prefix),
            ("{lowerprefix}", &prefix.to_lowercase()),
            ("{sha256-checksum}", &entry.cksum),
        ];
        let filled = markers.iter().fold(dl.clone(), |address, (marker, value)| address.replace(marker, value));
        if filled == *dl {
            format!("{}/{}/{}/download", dl.trim_end_matches('/'), entry.name, entry.vers)
        } else {
            filled
        }
    }
}

impl Entry {
    fn in_details<'a>(&self, details: &'a Value) -> &'a Value {
        let number = self.vers.to_string();
        details["versions"].as_array().into_iter().flatten().find(|it| it["num"] == number).unwrap_or(&Value::Null)
    }

    fn edition(&self, details: &Value) -> Edition {
        let detail = self.in_details(details);
        Edition {
            version: self.vers.to_string(),
            published_at: self.pubtime.as_deref().or(detail["created_at"].as_str()).and_then(moment),
            publisher: detail["published_by"]["login"].as_str().map(str::to_owned),
            repository: detail["repository"].as_str().or(details["crate"]["repository"].as_str()).map(str::to_owned),
            has_install_hook: None,
            has_provenance: detail["trustpub_data"].is_object(),
        }
    }
}

fn version<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Version, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
}

/// Like cargo, it passes over lines that it cannot read.
fn entries(document: Document) -> Option<Vec<Entry>> {
    let entries: Vec<_> = document.text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    (!entries.is_empty()).then_some(entries)
}

fn choose<'a>(entries: &'a [Entry], request: &Request, registry: &Registry) -> Result<&'a Entry, ScanError> {
    let entries = || entries.iter().filter(|entry| entry.name.eq_ignore_ascii_case(&request.coordinate.name));
    let latest = entries().max_by_key(|entry| (entry.yanked != Some(true), entry.vers.pre.is_empty(), &entry.vers));
    let chosen = match request.coordinate.version.as_deref().map(Version::parse) {
        // Build metadata may be left out.
        Some(Ok(wanted)) => {
            entries().filter(|it| it.vers.cmp_precedence(&wanted).is_eq()).max_by_key(|it| it.vers == wanted)
        }
        Some(Err(_)) => None,
        None => latest,
    };
    chosen.ok_or_else(|| request.no_such_version(&registry.url, latest.map(|it| it.vers.to_string()).as_deref()))
}

/// The folder of a crate's file. Names are ASCII.
fn prefix(name: &str) -> String {
    match name.len() {
        length @ ..=2 => length.to_string(),
        3 => format!("3/{}", &name[..1]),
        _ => format!("{}/{}", &name[..2], &name[2..4]),
    }
}

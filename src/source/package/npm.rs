//! An npm registry's document about a package. Only its full form has the publish times.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use url::Url;

use super::client::moment;
use super::history::{Ranked, history};
use super::setup::Registry;
use super::{Packages, Request};
use crate::http::host_of;
use crate::model::{
    Checksum, Ecosystem, Edition, History, Link, Package, PackageKind, Release, ReleaseFile, ScanError,
};

const INSTALL_HOOKS: [&str; 3] = ["preinstall", "install", "postinstall"];

/// There may be thousands of versions, so each is parsed only if it is needed.
#[derive(Deserialize)]
struct Packument<'a> {
    #[serde(borrow)]
    versions: Option<BTreeMap<String, &'a RawValue>>,
    #[serde(default, rename = "dist-tags")]
    tags: Value,
    #[serde(default)]
    time: Value,
}

impl Packages {
    pub(super) async fn npm_release(&self, request: Request) -> Result<Release, ScanError> {
        let registry = self.npm_registry_of(&request.coordinate).await?;
        let link = registry.link_to(&request.coordinate.name.replace('/', "%2f"))?;
        let unknown = request.no_such_package(&registry.url);
        let release = self.client.read(&link, "application/json", move |document| {
            let packument: Packument<'_> = serde_json::from_str(&document.text).ok()?;
            let is_about_a_package = packument.versions.is_some() || packument.time.is_object();
            is_about_a_package.then(|| packument.release(&request, &registry, &document.url))
        });
        release.await?.ok_or(unknown)?
    }
}

impl Packument<'_> {
    fn release(&self, request: &Request, registry: &Registry, base: &Url) -> Result<Release, ScanError> {
        let (name, latest) = (&request.coordinate.name, self.latest());
        let wanted = request.coordinate.version.as_deref().map(|wanted| self.tags[wanted].as_str().unwrap_or(wanted));
        // A version goes before a tag of the same name.
        let found = request.coordinate.version.as_deref().and_then(|it| self.manifest(it));
        let (version, manifest) = found
            .or_else(|| self.manifest(wanted.or(latest)?))
            .ok_or_else(|| request.no_such_version(&registry.url, latest.filter(|_| wanted.is_some())))?;
        let (dist, own) = (&manifest["dist"], self.edition(version, &manifest));
        let tarball = dist["tarball"].as_str().ok_or_else(|| {
            ScanError::Input(format!("{} names no archive for version {version}", host_of(&registry.url)))
        })?;
        let integrity = dist["integrity"].as_str().unwrap_or_default().split_whitespace().filter_map(Checksum::parse);
        let shasum = dist["shasum"].as_str().and_then(|digits| Checksum::from_hex("sha1", digits));
        let attestations = dist["attestations"]["url"].as_str().and_then(|url| base.join(url).ok());
        let file = ReleaseFile {
            name: format!("{}-{version}.tgz", name.rsplit('/').next().unwrap_or(name)),
            link: through_mirror(registry, registry.link(base, tarball)?, name)?,
            checksums: integrity.chain(shasum).collect(),
            attestations: attestations.map(|url| at_registry(registry, &url)).transpose()?,
        };
        Ok(Release {
            kind: PackageKind::Npm,
            package: Package::new(Ecosystem::Npm, name, version),
            published_at: own.published_at,
            withdrawn: manifest["deprecated"].as_str().filter(|reason| !reason.is_empty()).map(str::to_owned),
            files: vec![file],
            history: Ok(if request.wants_history { self.history(own) } else { History::default() }),
        })
    }

    fn all_versions(&self) -> impl Iterator<Item = &str> {
        self.versions.iter().flat_map(BTreeMap::keys).map(String::as_str)
    }

    /// A mirror that hides versions may leave the tag pointing at nothing.
    fn latest(&self) -> Option<&str> {
        let rank = |text: &&str| semver::Version::parse(text).ok().map(|version| (version.pre.is_empty(), version));
        let tagged = self.all_versions().find(|version| self.tags["latest"] == *version);
        tagged.or_else(|| self.all_versions().max_by_key(rank))
    }

    /// In the wild any of its fields may be of any type.
    fn manifest(&self, version: &str) -> Option<(&str, Value)> {
        let (version, raw) = self.versions.as_ref()?.get_key_value(version)?;
        Some((version, serde_json::from_str(raw.get()).unwrap_or_default()))
    }

    fn edition(&self, version: &str, manifest: &Value) -> Edition {
        let (user, repository) = (&manifest["_npmUser"], &manifest["repository"]);
        let has_script = |hook: &&str| manifest["scripts"][hook].as_str().is_some_and(|script| !script.is_empty());
        Edition {
            version: version.to_owned(),
            published_at: self.time[version].as_str().and_then(moment),
            // A trusted publisher is a workflow, and has the same name for every package.
            publisher: user["name"].as_str().filter(|_| user["trustedPublisher"].is_null()).map(str::to_owned),
            repository: repository.as_str().or(repository["url"].as_str()).map(str::to_owned),
            has_install_hook: Some(INSTALL_HOOKS.iter().any(has_script) || manifest["hasInstallScript"] == true),
            has_provenance: manifest["dist"]["attestations"].is_object(),
        }
    }

    fn history(&self, own: Edition) -> History {
        let manifests = self.all_versions().filter_map(|version| self.manifest(version));
        let all = manifests.map(|(version, manifest)| Ranked::by_semver(self.edition(version, &manifest)));
        history(Ranked::by_semver(own), all)
    }
}

/// Some mirrors pass the public registry's own links on unchanged. Like npm, this asks the mirror all the same.
fn through_mirror(registry: &Registry, link: Link, name: &str) -> Result<Link, ScanError> {
    let url = &link.url;
    let is_laid_out_so = url.path().starts_with(&format!("/{name}/-/")) && url.query().is_none();
    if is_laid_out_so && url.scheme() == "https" && url.port().is_none() {
        at_registry(registry, url)
    } else {
        Ok(link)
    }
}

/// The same path, under the registry's own address.
fn at_registry(registry: &Registry, url: &Url) -> Result<Link, ScanError> {
    match url.origin() == registry.url.origin() {
        true => registry.link(url, url.as_str()),
        false => registry.link_to(url.path().trim_start_matches('/')),
    }
}

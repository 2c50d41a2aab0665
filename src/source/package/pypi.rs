//! A release in Python indexes: every file that pip might choose for one version.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::try_join_all;
use pep440_rs::Version;
use serde_json::Value;
use url::Url;

use super::client::moment;
use super::history::{Ranked, history};
use super::setup::Registry;
use super::simple_page::{ACCEPT, Listed, Page};
use super::{Packages, Request};
use crate::model::{Ecosystem, Edition, History, Moment, Package, PackageKind, Release, ReleaseFile, ScanError};

const SOURCE_LABELS: [&str; 6] = ["source", "sourcecode", "repository", "code", "github", "gitlab"];
const FORGES: [&str; 4] = ["github.com", "gitlab.com", "codeberg.org", "bitbucket.org"];

struct File {
    listed: Listed,
    /// The index that lists it, and the address of its page there.
    place: Arc<(Registry, Url)>,
}

type Versions = BTreeMap<Version, Vec<File>>;

impl Packages {
    pub(super) async fn pypi_release(&self, request: Request) -> Result<Release, ScanError> {
        let (name, indexes) = (&request.coordinate.name, self.python_indexes_of(&request.coordinate).await?);
        let pages = try_join_all(indexes.iter().map(|index| self.python_files(index, name))).await?;
        let mut versions = Versions::new();
        for file in pages.into_iter().flatten() {
            if let Some(version) = version_in(&file.listed.filename, name) {
                versions.entry(version).or_default().push(file);
            }
        }
        let latest = versions.iter().max_by_key(|(version, files)| (yank_reason(files).is_none(), version.is_stable()));
        let (latest, _) = latest.ok_or_else(|| request.no_such_package(&indexes[0].url))?;
        let wanted = request.coordinate.version.as_ref().map_or(Some(latest.clone()), |typed| typed.parse().ok());
        // `==1.0` lets pip take `1.0+cpu` too.
        let is_wanted = |it: &Version| [it.clone(), it.clone().without_local()].map(Some).contains(&wanted);
        let chosen: Vec<_> = versions.iter().filter(|(version, _)| is_wanted(version)).collect();
        let Some((version, own)) = chosen.first().copied() else {
            return Err(request.no_such_version(&indexes[0].url, Some(&latest.to_string())));
        };
        let files: Vec<_> = chosen.iter().flat_map(|(_, files)| *files).collect();
        Ok(Release {
            kind: PackageKind::PyPi,
            package: Package::new(Ecosystem::PyPi, name, &version.to_string()),
            published_at: self.newest_upload(&request, version, &files).await?,
            withdrawn: yank_reason(own).map(str::to_owned),
            files: distinct(&files)?,
            history: match request.wants_history {
                true => self.python_history(name, version, &versions).await,
                false => Ok(History::default()),
            },
        })
    }

    async fn python_files(&self, index: &Registry, name: &str) -> Result<Vec<File>, ScanError> {
        let page = self.client.read(&index.link_to(&format!("{name}/"))?, ACCEPT, Page::read).await?;
        let Some(Page { base, files }) = page else { return Ok(Vec::new()) };
        let place = Arc::new((index.clone(), base));
        Ok(files.into_iter().map(|listed| File { listed, place: place.clone() }).collect())
    }

    /// From the JSON API that many indexes have beside `simple/`.
    async fn python_details(&self, file: &File, name: &str, version: &str) -> Result<Value, ScanError> {
        self.client.read_if_offered(&file.place.0.link_to(&format!("../pypi/{name}/{version}/json"))?).await
    }

    async fn newest_upload(
        &self,
        request: &Request,
        version: &Version,
        files: &[&File],
    ) -> Result<Option<Moment>, ScanError> {
        let details = match files.iter().find(|file| file.uploaded_at().is_none() && request.wants_time) {
            Some(file) => self.python_details(file, &request.coordinate.name, &version.to_string()).await?,
            None => Value::Null,
        };
        let in_details = |file: &File| {
            let entry = details["urls"].as_array()?.iter().find(|entry| entry["filename"] == file.listed.filename)?;
            moment(entry["upload_time_iso_8601"].as_str().or(entry["upload_time"].as_str())?)
        };
        Ok(files.iter().filter_map(|file| file.uploaded_at().or_else(|| in_details(file))).max())
    }

    async fn python_history(&self, name: &str, own: &Version, versions: &Versions) -> Result<History, ScanError> {
        let mut history = history(ranked((own, &versions[own])), versions.iter().map(ranked));
        let file = &versions[own][0];
        for edition in [Some(&mut history.own), history.previous.as_mut()].into_iter().flatten() {
            edition.repository = repository(&self.python_details(file, name, &edition.version).await?["info"]);
        }
        Ok(history)
    }
}

impl File {
    fn uploaded_at(&self) -> Option<Moment> {
        moment(self.listed.upload_time.as_ref()?)
    }
}

/// By name. A file that two indexes list with one hash comes once.
fn distinct(files: &[&File]) -> Result<Vec<ReleaseFile>, ScanError> {
    let described = files.iter().map(|File { listed, place }| {
        let link = |url: &str| place.0.link(&place.1, url);
        Ok(ReleaseFile {
            name: listed.filename.clone(),
            link: link(&listed.url)?,
            checksums: listed.checksums(),
            attestations: listed.provenance.as_deref().map(link).transpose()?,
        })
    });
    let mut files = described.collect::<Result<Vec<_>, ScanError>>()?;
    files.sort_by(|a, b| a.name.cmp(&b.name));
    files.dedup_by(|a, b| a.name == b.name && a.checksums.iter().any(|checksum| b.checksums.contains(checksum)));
    Ok(files)
}

fn yank_reason(files: &[File]) -> Option<&str> {
    files.iter().map(|file| file.listed.yank_reason()).min().flatten()
}

fn ranked<'a>((version, files): (&'a Version, &Vec<File>)) -> Ranked<&'a Version> {
    let edition = Edition {
        version: version.to_string(),
        published_at: files.iter().filter_map(File::uploaded_at).min(),
        // Without a wheel, installing it runs its build.
        has_install_hook: Some(!files.iter().any(|file| file.listed.filename.ends_with(".whl"))),
        has_provenance: files.iter().any(|file| file.listed.provenance.is_some()),
        ..Edition::default()
    };
    Ranked { version, is_stable: version.is_stable(), edition }
}

/// Older names hold dashes and dots anywhere, so the version is the longest one that follows the project's name.
fn version_in(filename: &str, project: &str) -> Option<Version> {
    let is_project = |dash: &usize| PackageKind::PyPi.canonical_name(&filename[..*dash]) == project;
    let rest = &filename[filename.match_indices('-').map(|(dash, _)| dash).find(is_project)? + 1..];
    if [".whl", ".egg", ".rpm"].iter().any(|ending| rest.ends_with(ending)) {
        let version = rest.split('-').next()?;
        return version.parse().or_else(|_| version.replace('_', "-").parse()).ok();
    }
    let stem = rest.rsplit_once('.')?.0.trim_end_matches(".tar");
    let mut ends = [stem.len()].into_iter().chain(stem.rmatch_indices(['.', '-']).map(|(end, _)| end));
    ends.find_map(|end| stem[..end].parse().ok())
}

/// A link that is labelled as the source, else any that leads to a repository.
fn repository(info: &Value) -> Option<String> {
    let labelled = || info["project_urls"].as_object().into_iter().flatten();
    let is_source = |label: &str| SOURCE_LABELS.contains(&&*label.to_lowercase().replace([' ', '-', '_'], ""));
    let is_on_a_forge = |link: &&str| {
        Url::parse(link).is_ok_and(|url| FORGES.contains(&url.host_str().unwrap_or_default()))
            && !link.contains("/sponsors/")
    };
    let source = labelled().find(|(label, _)| is_source(label)).and_then(|(_, link)| link.as_str());
    let mut links = [&info["home_page"]].into_iter().chain(labelled().map(|(_, link)| link)).filter_map(Value::as_str);
    source.or_else(|| links.find(is_on_a_forge)).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_found_in_every_kind_of_file_name() {
        for (filename, version) in [
            ("shop_2_cart-1.0-7-py3-none-any.whl", Some("1.0")),
            ("Shop.2-Cart-1.0rc1.tar.gz", Some("1.0rc1")),
            ("shop-2-cart-1.0-1.zip", Some("1.0.post1")),
            ("shop_2_cart-2!1.0+cpu.tar.gz", Some("2!1.0+cpu")),
            ("shop_2_cart-1.0_1-py2.7.egg", Some("1.0.post1")),
            ("shop-2-cart-1.0.win-amd64-py2.7.exe", Some("1.0")),
            ("shop-2-cart-1.0.linux-x86_64.tar.gz", Some("1.0")),
            ("shop-2-cart-1.0-1.noarch.rpm", Some("1.0")),
            ("shop-2-cartel-1.0.zip", None),
            ("index.html", None),
        ] {
            assert_eq!(version_in(filename, "shop-2-cart").map(|it| it.to_string()).as_deref(), version, "{filename}");
        }
    }
}

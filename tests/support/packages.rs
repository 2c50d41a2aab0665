//! An npm registry, a Python index and a sparse cargo index on one loopback server, with real archives.

use std::sync::{Arc, Mutex, MutexGuard};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256, Sha512};

use super::archives::{gzip, tgz, zip};
use super::mock::{Mock, Request};

pub const LONG_AGO: &str = "2020-01-02T03:04:05Z";

/// One published version.
#[derive(Clone)]
pub struct Version {
    kind: &'static str,
    pub name: String,
    pub version: String,
    pub published_at: Option<String>,
    pub repository: Option<String>,
    /// Each archive under its file name.
    pub files: Vec<(String, Vec<u8>)>,
    /// Merged into its npm manifest, each of its files' entries in the Python index, or its line in cargo's index.
    pub fields: Value,
    /// Merged into what cargo's API says of it.
    pub details: Value,
    /// What is served as each file's attestations.
    pub attestations: Option<Value>,
}

/// Answers in the registries' place where it gives something.
pub type Interference = Arc<dyn Fn(&Request) -> Option<Response> + Send + Sync>;

#[derive(Default)]
pub struct Shelves {
    /// For npm, the last one of a name is its latest.
    pub versions: Vec<Version>,
    /// The Python index answers in HTML, which has no times.
    pub is_html_only: bool,
    interference: Option<Interference>,
}

pub struct PackageRegistries {
    pub mock: Mock,
    shelves: Arc<Mutex<Shelves>>,
}

pub fn integrity(archive: &[u8]) -> String {
    format!("sha512-{}", BASE64_STANDARD.encode(Sha512::digest(archive)))
}

pub fn sha256(archive: &[u8]) -> String {
    hex::encode(Sha256::digest(archive))
}

/// `files` go into the archive beside a manifest.
impl Version {
    pub fn npm(name: &str, version: &str, files: &[(&str, &str)]) -> Self {
        let manifest = json!({"name": name, "version": version, "license": "MIT"}).to_string();
        let archive = packed("package/", ("package.json", &manifest), files);
        Self::new("npm", name, version, vec![(format!("{}-{version}.tgz", name.replace('/', "-")), archive)])
    }

    /// A wheel and an sdist.
    pub fn pypi(name: &str, version: &str, files: &[(&str, &str)]) -> Self {
        let stem = format!("{}-{version}", name.replace('-', "_"));
        let metadata = format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nLicense: MIT\n");
        let wheel = packed("", (&format!("{stem}.dist-info/METADATA"), &metadata), files);
        let sdist = packed(&format!("{stem}/"), ("PKG-INFO", &metadata), files);
        let files = vec![(format!("{stem}-py3-none-any.whl"), wheel), (format!("{stem}.tar.gz"), sdist)];
        Self::new("pypi", name, version, files)
    }

    pub fn cargo(name: &str, version: &str, files: &[(&str, &str)]) -> Self {
        let manifest = format!("[package]\nname = \"{name}\"\nversion = \"{version}\"\nlicense = \"MIT\"\n");
        let archive = packed(&format!("{name}-{version}/"), ("Cargo.toml", &manifest), files);
        Self::new("cargo", name, version, vec![(format!("{name}-{version}.crate"), archive)])
    }

    fn new(kind: &'static str, name: &str, version: &str, files: Vec<(String, Vec<u8>)>) -> Self {
        let (name, version, published_at) = (name.to_owned(), version.to_owned(), Some(LONG_AGO.to_owned()));
        let (fields, details) = (json!({}), json!({}));
        Self { kind, name, version, published_at, repository: None, files, fields, details, attestations: None }
    }

    pub fn at(self, time: impl ToString) -> Self {
        Self { published_at: Some(time.to_string()), ..self }
    }

    pub fn with(self, fields: Value) -> Self {
        Self { fields: merged(self.fields, &fields), ..self }
    }

    pub fn kept_in(self, repository: &str) -> Self {
        Self { repository: Some(repository.to_owned()), ..self }
    }

    /// Of its first file.
    pub fn archive(&self) -> &[u8] {
        &self.files[0].1
    }

    fn attestations_at(&self, file: &str) -> Option<String> {
        self.attestations.as_ref().map(|_| format!("/attestations/{file}"))
    }
}

/// One of `files` may take the manifest's place.
fn packed(folder: &str, manifest: (&str, &str), files: &[(&str, &str)]) -> Vec<u8> {
    let manifest = Some(manifest).filter(|(path, _)| files.iter().all(|(own, _)| own != path));
    let all: Vec<_> =
        manifest.iter().chain(files).map(|(path, content)| (format!("{folder}{path}"), content)).collect();
    let all: Vec<_> = all.iter().map(|(path, content)| (path.as_str(), content)).collect();
    if folder.is_empty() { zip(&all) } else { tgz(&all) }
}

fn merged(base: Value, changes: &Value) -> Value {
    let (Value::Object(mut base), Value::Object(changes)) = (base, changes) else { return changes.clone() };
    for (key, change) in changes {
        let old = base.remove(key).unwrap_or_default();
        base.insert(key.clone(), merged(old, change));
    }
    base.into()
}

impl PackageRegistries {
    pub fn start(versions: impl IntoIterator<Item = Version>) -> Self {
        let shelves = Arc::new(Mutex::new(Shelves { versions: versions.into_iter().collect(), ..Shelves::default() }));
        let served = shelves.clone();
        let mock = Mock::start(move |request| {
            let interference = served.lock().unwrap().interference.clone();
            let answer = interference.and_then(|interfere| interfere(request));
            answer.or_else(|| served.lock().unwrap().answer(request)).unwrap_or(StatusCode::NOT_FOUND.into_response())
        });
        Self { mock, shelves }
    }

    pub fn shelves(&self) -> MutexGuard<'_, Shelves> {
        self.shelves.lock().unwrap()
    }

    pub fn interfere(&self, answer: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static) {
        self.shelves().interference = Some(Arc::new(answer));
    }

    /// `kind` is `npm`, `pypi` or `cargo`.
    pub fn url(&self, kind: &str) -> String {
        format!("{}/{kind}/{}", self.mock.url(), if kind == "pypi" { "simple/" } else { "" })
    }

    /// The three `[[registries]]`, for the end of a configuration file.
    pub fn configuration(&self) -> String {
        let entry =
            |kind| format!("[[registries]]\nname = \"{kind}\"\nkind = \"{kind}\"\nurl = \"{}\"\n", self.url(kind));
        ["npm", "pypi", "cargo"].map(entry).concat()
    }

    pub fn downloads(&self) -> usize {
        self.mock.requests().iter().filter(|request| request.uri.path().starts_with("/files/")).count()
    }
}

impl Shelves {
    fn answer(&self, request: &Request) -> Option<Response> {
        let path = percent_encoding::percent_decode_str(request.uri.path()).decode_utf8_lossy();
        let origin = format!("http://{}", request.header("host")?);
        let with_file = |name: &str| self.versions.iter().find(|it| it.files.iter().any(|(file, _)| file == name));
        let document = match path[1..].split('/').collect::<Vec<_>>()[..] {
            ["files", name] => {
                return Some(with_file(name)?.files.iter().find(|(file, _)| file == name)?.1.clone().into_response());
            }
            ["attestations", name] => with_file(name)?.attestations.as_ref()?.to_string(),
            ["npm", ..] => packument(&self.of("npm", &path["/npm/".len()..])?, &origin).to_string(),
            ["pypi", "simple", name, ""] if self.is_html_only => html_page(&self.of("pypi", name)?),
            ["pypi", "simple", name, ""] => json_page(&self.of("pypi", name)?).to_string(),
            ["pypi", "pypi", name, version, "json"] => {
                python_details(self.of("pypi", name)?.iter().find(|it| it.version == version)?).to_string()
            }
            ["cargo", "config.json"] => {
                json!({"dl": format!("{origin}/files/{{crate}}-{{version}}.crate"), "api": origin}).to_string()
            }
            ["cargo", ref folders @ .., name] if folders == cargo_folders(name) => {
                index_lines(&self.of("cargo", name)?)
            }
            ["api", "v1", "crates", name] => crate_details(&self.of("cargo", name)?).to_string(),
            _ => return None,
        };
        Some(match request.header("accept-encoding") {
            Some("gzip") => ([("content-encoding", "gzip")], gzip(document.as_bytes())).into_response(),
            _ => document.into_response(),
        })
    }

    fn of(&self, kind: &str, name: &str) -> Option<Vec<&Version>> {
        let versions: Vec<_> =
            self.versions.iter().filter(|it| it.kind == kind && it.name.eq_ignore_ascii_case(name)).collect();
        (!versions.is_empty()).then_some(versions)
    }
}

fn packument(versions: &[&Version], origin: &str) -> Value {
    let manifest = |it: &Version| {
        let (file, archive) = &it.files[0];
        let attestations = it.attestations_at(file).map(|path| json!({"url": format!("{origin}{path}")}));
        let dist = json!({
            "tarball": format!("{origin}/files/{file}"),
            "integrity": integrity(archive),
            "shasum": hex::encode(sha1::Sha1::digest(archive)),
            "attestations": attestations,
        });
        let repository = it.repository.as_ref().map(|url| json!({"type": "git", "url": url}));
        merged(json!({"name": it.name, "version": it.version, "repository": repository, "dist": dist}), &it.fields)
    };
    json!({
        "name": versions[0].name,
        "dist-tags": {"latest": versions[versions.len() - 1].version, "first": versions[0].version},
        "versions": Map::from_iter(versions.iter().map(|it| (it.version.clone(), manifest(it)))),
        "time": Map::from_iter(versions.iter().map(|it| (it.version.clone(), json!(it.published_at)))),
    })
}

fn python_files(version: &Version) -> impl Iterator<Item = Value> {
    version.files.iter().map(|(file, archive)| {
        let entry = json!({
            "filename": file,
            "url": format!("../../../files/{file}"),
            "hashes": {"sha256": sha256(archive)},
            "upload-time": version.published_at,
            "provenance": version.attestations_at(file),
            "yanked": false,
        });
        merged(entry, &version.fields)
    })
}

fn json_page(versions: &[&Version]) -> Value {
    let files: Vec<_> = versions.iter().flat_map(|version| python_files(version)).collect();
    json!({"meta": {"api-version": "1.3"}, "name": versions[0].name, "files": files})
}

fn html_page(versions: &[&Version]) -> String {
    let files = versions.iter().flat_map(|version| &version.files);
    let links =
        files.map(|(file, archive)| format!("<a href=\"/files/{file}#sha256={}\">{file}</a><br>\n", sha256(archive)));
    format!("<!DOCTYPE html>\n<html><body>\n{}</body></html>", links.collect::<String>())
}

fn python_details(version: &Version) -> Value {
    let entry = |(file, _): &(String, _)| json!({"filename": file, "upload_time_iso_8601": version.published_at});
    json!({"info": {"project_urls": {"Source": version.repository}}, "urls": Vec::from_iter(version.files.iter().map(entry))})
}

fn cargo_folders(name: &str) -> Vec<&str> {
    match name.len() {
        1 => vec!["1"],
        2 => vec!["2"],
        3 => vec!["3", &name[..1]],
        _ => vec![&name[..2], &name[2..4]],
    }
}

fn index_lines(versions: &[&Version]) -> String {
    let line = |it: &&Version| {
        let entry = json!({
            "name": it.name,
            "vers": it.version,
            "deps": [],
            "cksum": sha256(it.archive()),
            "yanked": false,
            "pubtime": it.published_at,
        });
        format!("{}\n", merged(entry, &it.fields))
    };
    versions.iter().map(line).collect()
}

fn crate_details(versions: &[&Version]) -> Value {
    let entry = |it: &&Version| {
        merged(json!({"num": it.version, "created_at": it.published_at, "repository": it.repository}), &it.details)
    };
    json!({"crate": {"name": versions[0].name}, "versions": Vec::from_iter(versions.iter().map(entry))})
}

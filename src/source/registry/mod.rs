//! Pulls from a registry, by the OCI distribution specification.

mod browse;
mod download;
mod limits;
mod pulls;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use reqwest::header::{ACCEPT, HeaderMap, HeaderValue};
use reqwest::{Method, Response, StatusCode};
use url::Url;

pub use download::{BlobDownload, Chunks};

use super::Opened;
use super::blob::Origin;
use super::login::{self, Login};
use super::manifest::{self, Descriptor, Manifest, Shelf};
use super::recent::Recent;
use crate::config::Config;
use crate::http;
use crate::model::{Digest, ImageReference, Platform, ScanError, Version};
use limits::RateLimits;
use pulls::Receipts;

const DOCKER_HUB_API: &str = "registry-1.docker.io";
const MOST_REMEMBERED: usize = 1000;

/// Whether each registry on loopback speaks TLS.
static PROBES: Recent<String, bool> = Recent::new();

/// Remembers each repository's address and token between jobs.
#[derive(Default)]
pub struct Registries {
    limits: Arc<RateLimits>,
    repositories: Mutex<HashMap<(String, String), Arc<Repository>>>,
}

pub struct Repository {
    limits: Arc<RateLimits>,
    image: ImageReference,
    registry: Url,
    receipts: Receipts,
    /// Held while a token is fetched, so that many blobs ask for one.
    login: tokio::sync::Mutex<Login>,
}

impl Registries {
    pub async fn open(
        &self,
        image: &ImageReference,
        platform: Option<&Platform>,
        config: &Config,
    ) -> Result<Opened, ScanError> {
        let resolve = async {
            let repository = self.repository(image, config).await?;
            let manifest = repository.manifest_at(&image.version, ScanError::Target).await?;
            manifest::open_image(&repository, manifest, platform).await
        };
        // A credential helper may wait for a person, and a server may answer a byte at a time.
        let time = config.worker.job_timeout();
        let timed_out =
            |_| Err(ScanError::Input(format!("no manifest after {} s (worker.job_timeout_secs)", time.as_secs())));
        tokio::time::timeout(time, resolve).await.unwrap_or_else(timed_out)
    }

    async fn repository(&self, image: &ImageReference, config: &Config) -> Result<Arc<Repository>, ScanError> {
        let key = (image.host.clone(), image.repository.clone());
        if let Some(known) = self.repositories.lock().unwrap().get(&key) {
            return Ok(known.clone());
        }
        let registry = address(image, config).await?;
        let repository = Repository {
            limits: self.limits.clone(),
            image: image.clone(),
            registry,
            receipts: Receipts::of(image, config),
            login: Default::default(),
        };
        let mut repositories = self.repositories.lock().unwrap();
        if repositories.len() >= MOST_REMEMBERED {
            repositories.clear();
        }
        Ok(repositories.entry(key).or_insert(Arc::new(repository)).clone())
    }
}

/// HTTPS, unless the configuration says otherwise or a registry on loopback speaks plain HTTP.
async fn address(image: &ImageReference, config: &Config) -> Result<Url, ScanError> {
    let host = if image.host == ImageReference::DOCKER_HUB { DOCKER_HUB_API } else { &image.host };
    let with = |scheme: &str| {
        Url::parse(&format!("{scheme}://{host}/v2/")).map_err(|error| ScanError::Target(format!("{host}: {error}")))
    };
    let plain = with("http")?;
    match config.registry_of(image) {
        Some(registry) => with(registry.url.scheme()),
        None if !http::is_loopback(&plain) => with("https"),
        None if PROBES.get(host.to_owned(), speaks_tls(&plain, &with("https")?)).await? => with("https"),
        None => Ok(plain),
    }
}

async fn speaks_tls(plain: &Url, secure: &Url) -> Result<bool, ScanError> {
    match http::get(plain, HeaderMap::new()).await {
        // That is how a TLS server turns down plain HTTP, if it does not just hang up.
        Ok(response) => Ok(response.status() == StatusCode::BAD_REQUEST),
        Err(error) => http::get(secure, HeaderMap::new()).await.map(|_| true).map_err(|_| error),
    }
}

impl Repository {
    fn url(&self, path: &str) -> Url {
        self.registry.join(&format!("./{}/{path}", self.image.repository)).expect("a parsed reference is a valid path")
    }

    /// `refused` makes the error for an answer that is final.
    async fn ask(
        &self,
        method: Method,
        url: &Url,
        accept: &'static str,
        noun: &str,
        refused: fn(String) -> ScanError,
    ) -> Result<Response, ScanError> {
        let send = async |login: &Login| {
            let mut headers = login.headers.clone();
            headers.insert(ACCEPT, HeaderValue::from_static(accept));
            match method {
                Method::GET => http::get(url, headers).await,
                _ => http::send(http::request(method.clone(), url)?.headers(headers), url).await,
            }
        };
        let mut login = self.login.lock().await.clone();
        let mut response = send(&login).await?;
        // A challenge from wherever a redirect led is not the registry's, and gets no credentials.
        if response.status() == StatusCode::UNAUTHORIZED && response.url().origin() == url.origin() {
            login = self.log_in_again(&login, response.headers()).await?;
            response = send(&login).await?;
        }
        let host = &self.image.host;
        self.limits.note(host, &response);
        match response.status() {
            StatusCode::OK => Ok(response),
            StatusCode::NOT_FOUND => Err(refused(format!("{host} has no such {noun}"))),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(refused(
                format!("{host} has no such {noun}, or denies access {}", login.note).trim_end().to_owned(),
            )),
            status => Err(http::transient_error(&response)
                .unwrap_or_else(|| ScanError::Input(format!("{host} answered {status}")))),
        }
    }

    async fn log_in_again(&self, refused: &Login, challenge: &HeaderMap) -> Result<Login, ScanError> {
        let mut login = self.login.lock().await;
        if login.headers == refused.headers {
            *login = login::answer(&self.registry, &self.image, challenge).await?;
        }
        Ok(login.clone())
    }
}

impl Shelf for Arc<Repository> {
    async fn manifest(&self, descriptor: &Descriptor) -> Result<Manifest, ScanError> {
        Ok(self.manifest_at(&Version::Digest(descriptor.digest), ScanError::Input).await?.1)
    }

    fn origin(&self, digest: Digest) -> Origin {
        Origin::Registry(BlobDownload::new(self.clone(), digest))
    }

    fn may_hold(&self, _: Digest) -> bool {
        true
    }
}

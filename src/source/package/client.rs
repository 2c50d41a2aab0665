//! Requests to package registries, and what their statuses mean.

use std::time::Duration;

use reqwest::header::{ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Response, StatusCode};
use tokio::sync::Semaphore;
use url::Url;

use crate::http::{self, Http, host_of};
use crate::model::{Link, MIB, Moment, ScanError};
use crate::source::blocking;
use crate::unpack::Format;

/// The list of a package with a nightly release runs to a hundred MiB.
const LARGEST_DOCUMENT: u64 = 512 * MIB;

pub struct Client {
    http: Http,
    patience: Duration,
    /// Documents wait here while they are still compressed.
    parsers: Semaphore,
}

/// A registry's answer, with the address that relative links in it start from.
pub struct Document {
    pub url: Url,
    pub text: String,
}

impl Client {
    pub fn new(patience: Duration) -> Self {
        Self { http: Http::default(), patience, parsers: Semaphore::new(crate::host::cores()) }
    }

    /// None if there is no such thing. A refusal is the target's fault, since only other credentials can mend it.
    async fn get(&self, link: &Link, mut headers: HeaderMap) -> Result<Option<Response>, ScanError> {
        let host = host_of(&link.url);
        if let Some(authorization) = &link.authorization {
            let mut value = HeaderValue::from_str(authorization)
                .map_err(|_| ScanError::Target(format!("the credentials for {host} hold a control character")))?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let response = self.http.get(&link.url, headers).await?;
        match response.status() {
            StatusCode::OK => Ok(Some(response)),
            StatusCode::NOT_FOUND | StatusCode::GONE | StatusCode::UNAVAILABLE_FOR_LEGAL_REASONS => Ok(None),
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                let whose = if link.authorization.is_some() { "with your credentials" } else { "without credentials" };
                Err(ScanError::Target(format!("{host} denies access {whose} ({status})")))
            }
            status => Err(http::transient_error(&response)
                .unwrap_or_else(|| ScanError::Input(format!("{host} answered {status}")))),
        }
    }

    /// The registry has listed this file, so not getting it leaves the scan incomplete.
    pub async fn file(&self, link: &Link) -> Result<Response, ScanError> {
        match self.get(link, HeaderMap::new()).await {
            Ok(Some(response)) => Ok(response),
            Ok(None) => Err(ScanError::Input(format!("{} does not have the file", host_of(&link.url)))),
            Err(ScanError::Target(refusal)) => Err(ScanError::Input(refusal)),
            Err(error) => Err(error),
        }
    }

    /// `parse` gives None for garbage, which is taken for an outage. None if there is no such document.
    pub async fn read<T: Send + 'static>(
        &self,
        link: &Link,
        accept: &'static str,
        parse: impl FnOnce(Document) -> Option<T> + Send + 'static,
    ) -> Result<Option<T>, ScanError> {
        let host = host_of(&link.url);
        let headers =
            [(ACCEPT, accept), (ACCEPT_ENCODING, "gzip")].map(|(name, it)| (name, HeaderValue::from_static(it)));
        let fetch = async {
            let Some(response) = self.get(link, HeaderMap::from_iter(headers)).await? else { return Ok(None) };
            Ok(Some((response.url().clone(), http::body(response, LARGEST_DOCUMENT).await?)))
        };
        let too_slow = |_| Err(ScanError::upstream(format!("{host} took too long (worker.job_timeout_secs)")));
        let Some((url, body)) = tokio::time::timeout(self.patience, fetch).await.unwrap_or_else(too_slow)? else {
            return Ok(None);
        };
        let _turn = self.parsers.acquire().await;
        let parsed = blocking(move || parse(Document { url, text: text_of(body)? })).await;
        parsed.map(Some).ok_or_else(|| ScanError::upstream(format!("{host} answered with something unreadable")))
    }

    /// For the APIs that only some registries have. The others answer in all sorts of ways.
    pub async fn read_if_offered(&self, link: &Link) -> Result<serde_json::Value, ScanError> {
        let parse = |document: Document| Some(serde_json::from_str(&document.text).unwrap_or_default());
        match self.read(link, "application/json", parse).await {
            Err(ScanError::Target(_) | ScanError::Input(_)) => Ok(serde_json::Value::Null),
            answer => answer.map(Option::unwrap_or_default),
        }
    }
}

fn text_of(mut body: Vec<u8>) -> Option<String> {
    if matches!(Format::of(&body), Format::Compressed(_)) {
        body = sirocco::decompress(sirocco::Format::Gzip, &body, LARGEST_DOCUMENT as usize).ok()?;
    }
    let text = String::from_utf8_lossy(&body);
    Some(text.trim_start_matches('\u{feff}').to_owned())
}

/// Some indexes leave out the time zone, and mean UTC.
pub fn moment(text: &str) -> Option<Moment> {
    let time: jiff::Timestamp = text.parse().or_else(|_| format!("{text}Z").parse()).ok()?;
    Some(Moment(time.as_millisecond().try_into().ok()?))
}

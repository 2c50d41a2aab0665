//! Requests to package registries, and what their statuses mean.

use std::time::Duration;

use reqwest::header::{ACCEPT, ACCEPT_ENCODING, HeaderValue};
use reqwest::{Response, StatusCode};
use tokio::sync::Semaphore;
use url::Url;

use crate::http::{self, Reply, host_of};
use crate::model::{Link, MIB, Moment, ScanError};
use crate::source::blocking;
use crate::unpack::Format;

/// The list of a package with a nightly release runs to a hundred MiB.
const LARGEST_DOCUMENT: u64 = 512 * MIB;

pub struct Client {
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
        Self { patience, parsers: Semaphore::new(crate::host::cores()) }
    }

    /// `parse` gives None for garbage, which is taken for an outage. None if there is no such document.
    pub async fn read<T: Send + 'static>(
        &self,
        link: &Link,
        accept: &'static str,
        parse: impl FnOnce(Document) -> Option<T> + Send + 'static,
    ) -> Result<Option<T>, ScanError> {
        let (host, mut headers) = (host_of(&link.url), http::authorized(link.authorization.as_deref())?);
        headers.insert(ACCEPT, HeaderValue::from_static(accept));
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        let fetch = async { Reply::read(http::get(&link.url, headers).await?, LARGEST_DOCUMENT).await };
        let reply = http::within(self.patience, host, fetch).await?;
        if !is_there(link, &reply)? {
            return Ok(None);
        }
        let _turn = self.parsers.acquire().await;
        let parsed = blocking(move || parse(Document { url: reply.url, text: text_of(reply.body)? })).await;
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

/// The registry has listed this file, so not getting it leaves the scan incomplete.
pub async fn file(link: &Link) -> Result<Response, ScanError> {
    let response = http::get(&link.url, http::authorized(link.authorization.as_deref())?).await?;
    match is_there(link, &Reply::without_body(&response)?) {
        Ok(true) => Ok(response),
        Ok(false) => Err(ScanError::Input(format!("{} does not have the file", host_of(&link.url)))),
        Err(refusal) => Err(ScanError::Input(refusal.to_string())),
    }
}

/// A refusal is the target's fault, since only other credentials can mend it.
fn is_there(link: &Link, reply: &Reply) -> Result<bool, ScanError> {
    match reply.status {
        StatusCode::OK => Ok(true),
        StatusCode::NOT_FOUND | StatusCode::GONE | StatusCode::UNAVAILABLE_FOR_LEGAL_REASONS => Ok(false),
        status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
            let whose = if link.authorization.is_some() { "with your credentials" } else { "without credentials" };
            Err(ScanError::Target(format!("{} denies access {whose} ({status})", host_of(&link.url))))
        }
        _ => Err(ScanError::Input(reply.summary())),
    }
}

fn text_of(mut body: Vec<u8>) -> Option<String> {
    if matches!(Format::of(&body), Format::Compressed(_)) {
        body = sirocco::decompress(sirocco::Format::Gzip, &body, LARGEST_DOCUMENT as usize).ok()?;
    }
    Some(encoding_rs::UTF_8.decode(&body).0.into_owned())
}

/// Some indexes leave out the time zone, and mean UTC.
pub fn moment(text: &str) -> Option<Moment> {
    text.parse::<jiff::Timestamp>().or_else(|_| format!("{text}Z").parse()).ok().map(Moment::from)
}

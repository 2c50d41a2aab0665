//! A whole answer, which is any but "ask again later".

use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Response, StatusCode};
use serde::de::DeserializeOwned;
use url::Url;

use super::{body, header_text, host_of, pause_asked_by, transient_error};
use crate::model::ScanError;

/// What GitHub asks for when it refuses without naming a time.
const UNSTATED_PAUSE: Duration = Duration::from_secs(60);

pub struct Reply {
    pub status: StatusCode,
    /// After any redirects.
    pub url: Url,
    pub body: Vec<u8>,
    headers: HeaderMap,
    pause: Option<Duration>,
}

impl Reply {
    pub async fn read(response: Response, largest: u64) -> Result<Self, ScanError> {
        let mut reply = Self::without_body(&response)?;
        reply.body = body(response, largest).await?;
        if reply.status == StatusCode::FORBIDDEN && reply.says("rate limit") {
            let message = format!("{}, for its rate limit", reply.summary());
            return Err(ScanError::Upstream { message, retry_after: Some(UNSTATED_PAUSE) });
        }
        Ok(reply)
    }

    pub fn without_body(response: &Response) -> Result<Self, ScanError> {
        transient_error(response).map_or(Ok(()), Err)?;
        Ok(Self {
            status: response.status(),
            url: response.url().clone(),
            body: Vec::new(),
            headers: response.headers().clone(),
            pause: pause_asked_by(response),
        })
    }

    /// How long the service wants to be left alone, whether or not it served this request.
    pub fn pause_after(outcome: &Result<Self, ScanError>) -> Option<Duration> {
        match outcome {
            Ok(reply) => reply.pause,
            Err(ScanError::Upstream { retry_after, .. }) => *retry_after,
            Err(_) => None,
        }
    }

    pub fn says(&self, text: &str) -> bool {
        memchr::memmem::find(&self.body, text.as_bytes()).is_some()
    }

    pub fn has_next_page(&self) -> bool {
        header_text(&self.headers, "link").is_some_and(|links| links.contains("\"next\""))
    }

    pub fn summary(&self) -> String {
        format!("{} answered {}", host_of(&self.url), self.status)
    }

    /// The body of a 200. Any other status fails the scanner that asked.
    pub fn content(&self) -> Result<&[u8], ScanError> {
        match self.status {
            StatusCode::OK => Ok(&self.body),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Err(ScanError::Scanner(format!("{}; check the token for it", self.summary())))
            }
            _ => Err(ScanError::Scanner(self.summary())),
        }
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, ScanError> {
        serde_json::from_slice(self.content()?).map_err(|cause| self.garbled(cause))
    }

    pub fn garbled(&self, cause: impl std::fmt::Display) -> ScanError {
        ScanError::Scanner(format!("{} sent an answer that makes no sense: {cause}", host_of(&self.url)))
    }
}

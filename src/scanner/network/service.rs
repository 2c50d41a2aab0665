//! Calls to one outside service, under the rate limit that all jobs share.

use std::sync::Mutex;
use std::time::Duration;

use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::{Method, Response, StatusCode};
use serde::de::DeserializeOwned;
use url::Url;

use super::Question;
use crate::host::Budget;
use crate::http::{self, Http};
use crate::model::{MIB, Moment, ScanError};

const LARGEST_REPLY: u64 = 128 * MIB;
/// What GitHub asks for when it refuses without naming a time.
const UNSTATED_PAUSE: Duration = Duration::from_secs(60);

pub struct Service {
    name: String,
    per_minute: u32,
    http: Http,
    /// When the last job that was put off comes back.
    promised: Mutex<Moment>,
}

/// One turn of a service's rate limit.
pub struct Call<'a> {
    http: &'a Http,
    budget: Budget<'a>,
    longest_pause: Duration,
}

/// Any answer but "ask again later".
pub struct Reply {
    pub status: StatusCode,
    pub has_next_page: bool,
    host: String,
    body: Vec<u8>,
}

impl Service {
    pub fn new(name: &str, per_minute: u32) -> Self {
        Self { name: name.to_owned(), per_minute, http: Http::default(), promised: Mutex::default() }
    }

    /// Jobs that get no turn all come back at the next one, which suits those that one request can answer together.
    pub async fn take_turn<'a>(&'a self, question: &Question<'a>) -> Result<Call<'a>, ScanError> {
        if question.config.offline {
            return Err(ScanError::Scanner(format!("this is an offline run, so {} cannot be asked", self.name)));
        }
        let budget = self.budget(question);
        budget.take_turn().await?;
        Ok(Call { http: &self.http, budget, longest_pause: question.config.worker.job_timeout() })
    }

    /// Jobs that get no turn come back one by one, each when there should be one for it.
    pub async fn line_up<'a>(&'a self, question: &Question<'a>) -> Result<Call<'a>, ScanError> {
        let mut turn = self.take_turn(question).await;
        if let Err(ScanError::Postponed { until, .. }) = &mut turn {
            let mut promised = self.promised.lock().unwrap();
            *until = (*promised + self.budget(question).interval()).max(*until);
            *promised = *until;
        }
        turn
    }

    fn budget<'a>(&'a self, question: &Question<'a>) -> Budget<'a> {
        Budget { budgets: question.budgets, name: &self.name, per_minute: self.per_minute }
    }
}

impl Call<'_> {
    pub async fn get(&self, url: &Url, headers: HeaderMap) -> Result<Reply, ScanError> {
        self.read(self.http.get(url, headers).await?).await
    }

    /// It follows no redirect.
    pub async fn post(&self, url: &Url, headers: HeaderMap, body: &serde_json::Value) -> Result<Reply, ScanError> {
        self.read(http::send(self.http.request(Method::POST, url)?.headers(headers).json(body), url).await?).await
    }

    /// Whatever wait the service asks for holds for all jobs.
    async fn read(&self, response: Response) -> Result<Reply, ScanError> {
        if let Some(pause) = http::pause_asked_by(&response) {
            self.budget.pause(pause.min(self.longest_pause)).await?;
        }
        if let Some(error) = http::transient_error(&response) {
            return Err(error);
        }
        let (status, host) = (response.status(), http::host_of(response.url()).to_owned());
        let has_next_page = http::header_text(response.headers(), "link").is_some_and(|it| it.contains("\"next\""));
        let body = http::body(response, LARGEST_REPLY).await?;
        if status == StatusCode::FORBIDDEN && memchr::memmem::find(&body, b"rate limit").is_some() {
            self.budget.pause(UNSTATED_PAUSE.min(self.longest_pause)).await?;
            let message = format!("{host} answered {status}, for its rate limit");
            return Err(ScanError::Upstream { message, retry_after: Some(UNSTATED_PAUSE) });
        }
        Ok(Reply { status, has_next_page, host, body })
    }
}

impl Reply {
    pub fn body(&self) -> Result<&[u8], ScanError> {
        let Self { status, host, body, .. } = self;
        match *status {
            StatusCode::OK => Ok(body),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Err(ScanError::Scanner(format!("{host} answered {status}; check the token for it")))
            }
            _ => Err(ScanError::Scanner(format!("{host} answered {status}"))),
        }
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, ScanError> {
        serde_json::from_slice(self.body()?).map_err(|cause| self.garbled(cause))
    }

    pub fn garbled(&self, cause: impl std::fmt::Display) -> ScanError {
        ScanError::Scanner(format!("{} sent an answer that makes no sense: {cause}", self.host))
    }
}

pub fn authorized(authorization: Option<&str>) -> Result<HeaderMap, ScanError> {
    let Some(authorization) = authorization else { return Ok(HeaderMap::new()) };
    let mut value = HeaderValue::from_str(authorization)
        .map_err(|_| ScanError::Scanner("the token has a line break or another control character".to_owned()))?;
    value.set_sensitive(true);
    Ok(HeaderMap::from_iter([(header::AUTHORIZATION, value)]))
}

pub fn with_bearer(token: anyhow::Result<Option<String>>) -> Result<HeaderMap, ScanError> {
    let token = token.map_err(|error| ScanError::Scanner(format!("{error:#}")))?;
    authorized(token.map(|token| format!("Bearer {token}")).as_deref())
}

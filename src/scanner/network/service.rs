//! Calls to one outside service, under the rate limit that all jobs share.

use std::sync::Mutex;
use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Method, Response};
use url::Url;

use super::Question;
use crate::host::Budget;
use crate::http::{self, Reply};
use crate::model::{MIB, Moment, ScanError};

const LARGEST_REPLY: u64 = 128 * MIB;

pub struct Service {
    name: String,
    per_minute: u32,
    /// When the last job that was put off comes back.
    promised: Mutex<Moment>,
}

/// One turn of a service's rate limit.
pub struct Call<'a> {
    budget: Budget<'a>,
    longest_pause: Duration,
}

impl Service {
    pub fn new(name: &str, per_minute: u32) -> Self {
        Self { name: name.to_owned(), per_minute, promised: Mutex::default() }
    }

    /// Jobs that get no turn all come back at the next one, which suits those that one request can answer together.
    pub async fn take_turn<'a>(&'a self, question: &Question<'a>) -> Result<Call<'a>, ScanError> {
        if question.config.offline {
            return Err(ScanError::Scanner(format!("this is an offline run, so {} cannot be asked", self.name)));
        }
        let budget = self.budget(question);
        budget.take_turn().await?;
        Ok(Call { budget, longest_pause: question.config.worker.job_timeout() })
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
        self.read(http::get(url, headers).await?).await
    }

    /// It follows no redirect.
    pub async fn post(&self, url: &Url, headers: HeaderMap, body: &serde_json::Value) -> Result<Reply, ScanError> {
        self.read(http::send(http::request(Method::POST, url)?.headers(headers).json(body), url).await?).await
    }

    /// Whatever wait the service asks for holds for all jobs.
    async fn read(&self, response: Response) -> Result<Reply, ScanError> {
        let reply = Reply::read(response, LARGEST_REPLY).await;
        if let Some(pause) = Reply::pause_after(&reply) {
            self.budget.pause(pause.min(self.longest_pause)).await?;
        }
        reply
    }
}

pub fn with_bearer(token: anyhow::Result<Option<String>>) -> Result<HeaderMap, ScanError> {
    let token = token.map_err(|error| ScanError::Scanner(format!("{error:#}")))?;
    http::authorized(token.map(|token| format!("Bearer {token}")).as_deref())
}

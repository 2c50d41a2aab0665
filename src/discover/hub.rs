//! Docker Hub's own API, which is apart from its registry: its login, and the ways in which its lists end.

use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Method, Response, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;
use url::Url;

use super::{Discovery, Setback};
use crate::http::{self, Http};
use crate::model::{MIB, ScanError};

/// Larger pages are silently cut to this.
pub const LARGEST_PAGE: u32 = 100;
const LARGEST_ANSWER: u64 = 16 * MIB;

#[derive(Default)]
pub struct Session {
    http: Http,
    /// None before the first request; then the token, unless there is no login.
    token: Mutex<Option<Option<HeaderValue>>>,
}

pub enum Answer<Row> {
    Rows(Rows<Row>),
    NotFound,
    /// The list goes on, but Hub shows no more of it. This says why.
    Withheld(String),
}

#[derive(Deserialize)]
pub struct Rows<Row> {
    pub count: u64,
    pub results: Option<Vec<Row>>,
    next: Option<String>,
}

impl<Row> Rows<Row> {
    /// Searches end with an empty `next`, and tags with a null one.
    pub fn has_more(&self) -> bool {
        self.next.as_ref().is_some_and(|next| !next.is_empty())
    }
}

impl Discovery {
    pub(super) async fn ask_hub<Row: DeserializeOwned>(
        &self,
        path: &str,
        query: &[(&str, String)],
    ) -> Result<Answer<Row>, Setback> {
        let mut url = self.hub_url(path);
        url.query_pairs_mut().extend_pairs(query);
        self.politely(http::host_of(&url), || self.read_hub(&url)).await
    }

    fn hub_url(&self, path: &str) -> Url {
        http::under(&self.config.docker_hub.url, path.split('/'))
    }

    async fn read_hub<Row: DeserializeOwned>(&self, url: &Url) -> Result<Answer<Row>, ScanError> {
        let get = |token: Option<HeaderValue>| {
            self.hub.http.get(url, token.map(|token| (AUTHORIZATION, token)).into_iter().collect())
        };
        let token = self.hub_token(None).await?;
        let mut response = get(token.clone()).await?;
        // Tokens are short-lived.
        if response.status() == StatusCode::UNAUTHORIZED && token.is_some() {
            response = get(self.hub_token(token.as_ref()).await?).await?;
        }
        let (host, (status, body)) = (http::host_of(url), self.hub_answer(response).await?);
        let says = |words: &str| String::from_utf8_lossy(&body).contains(words);
        match status {
            // A page that is no JSON comes from a proxy or an outage.
            StatusCode::OK => serde_json::from_slice(&body)
                .map(Answer::Rows)
                .map_err(|error| ScanError::upstream(format!("{host} sent no valid list (line {})", error.line()))),
            StatusCode::NOT_FOUND => Ok(Answer::NotFound),
            StatusCode::FORBIDDEN if says("too large") && token.is_none() => Ok(Answer::Withheld(format!(
                "Docker Hub shows no more without a login; `docker login {}` goes deeper",
                self.config.docker_hub.registry
            ))),
            StatusCode::FORBIDDEN if says("too large") => Ok(Answer::Withheld("Docker Hub shows no more".to_owned())),
            _ => Err(ScanError::Input(format!("{host} answered {status}"))),
        }
    }

    async fn hub_answer(&self, response: Response) -> Result<(StatusCode, Vec<u8>), ScanError> {
        self.sources.rate_limits().note(http::host_of(&self.config.docker_hub.url), &response);
        match http::transient_error(&response) {
            Some(error) => Err(error),
            None => Ok((response.status(), http::body(response, LARGEST_ANSWER).await?)),
        }
    }

    async fn hub_token(&self, refused: Option<&HeaderValue>) -> Result<Option<HeaderValue>, ScanError> {
        let mut token = self.hub.token.lock().await;
        if token.as_ref().is_none_or(|token| refused.is_some() && token.as_ref() == refused) {
            *token = Some(self.log_in_to_hub().await?);
        }
        Ok(token.clone().flatten())
    }

    /// A refused login is not tried again, since Hub locks an account after a few.
    async fn log_in_to_hub(&self) -> Result<Option<HeaderValue>, ScanError> {
        #[derive(Deserialize)]
        struct Granted {
            access_token: String,
        }
        let registry = &self.config.docker_hub.registry;
        let Some((identifier, secret)) = self.sources.password(registry).await else { return Ok(None) };
        let (url, login) =
            (self.hub_url("v2/auth/token"), serde_json::json!({ "identifier": identifier, "secret": secret }));
        let response = http::send(self.hub.http.request(Method::POST, &url)?.json(&login), &url).await?;
        let (status, body) = self.hub_answer(response).await?;
        let granted = serde_json::from_slice::<Granted>(&body).ok().filter(|_| status.is_success());
        let mut token = granted.and_then(|it| HeaderValue::try_from(format!("Bearer {}", it.access_token)).ok());
        match &mut token {
            Some(token) => token.set_sensitive(true),
            None => tracing::error!("Docker Hub refused the login for {registry} ({status}); going on without one"),
        }
        Ok(token)
    }
}

//! Docker Hub's own API, which is apart from its registry: its login, and the ways in which its lists end.

use reqwest::header::HeaderMap;
use reqwest::{Method, Response, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;
use url::Url;

use super::{Discovery, Setback};
use crate::http::{self, Reply};
use crate::model::{MIB, ScanError};

/// Larger pages are silently cut to this.
pub const LARGEST_PAGE: u32 = 100;
const LARGEST_ANSWER: u64 = 16 * MIB;

#[derive(Default)]
pub struct Session {
    /// None before the first request; then the headers with the token, which are empty without a login.
    login: Mutex<Option<HeaderMap>>,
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
        let login = self.hub_login(None).await?;
        let mut response = http::get(url, login.clone()).await?;
        // Tokens are short-lived.
        if response.status() == StatusCode::UNAUTHORIZED && !login.is_empty() {
            response = http::get(url, self.hub_login(Some(&login)).await?).await?;
        }
        let reply = self.hub_reply(response).await?;
        match reply.status {
            // A page that is no JSON comes from a proxy or an outage.
            StatusCode::OK => serde_json::from_slice(&reply.body).map(Answer::Rows).map_err(|error| {
                ScanError::upstream(format!("{} sent no valid list (line {})", http::host_of(url), error.line()))
            }),
            StatusCode::NOT_FOUND => Ok(Answer::NotFound),
            StatusCode::FORBIDDEN if reply.says("too large") => {
                let registry = &self.config.docker_hub.registry;
                let advice = format!(" without a login; `docker login {registry}` goes deeper");
                Ok(Answer::Withheld(format!("Docker Hub shows no more{}", if login.is_empty() { &advice } else { "" })))
            }
            _ => Err(ScanError::Input(reply.summary())),
        }
    }

    async fn hub_reply(&self, response: Response) -> Result<Reply, ScanError> {
        let reply = Reply::read(response, LARGEST_ANSWER).await;
        if let Some(pause) = Reply::pause_after(&reply) {
            self.pauses.of(http::host_of(&self.config.docker_hub.url)).pause(pause).await?;
        }
        reply
    }

    async fn hub_login(&self, refused: Option<&HeaderMap>) -> Result<HeaderMap, ScanError> {
        let mut login = self.hub.login.lock().await;
        match &*login {
            Some(known) if Some(known) != refused => Ok(known.clone()),
            _ => Ok(login.insert(self.log_in_to_hub().await?).clone()),
        }
    }

    /// A refused login is not tried again, since Hub locks an account after a few.
    async fn log_in_to_hub(&self) -> Result<HeaderMap, ScanError> {
        #[derive(Deserialize)]
        struct Granted {
            access_token: String,
        }
        let (registry, url) = (&self.config.docker_hub.registry, self.hub_url("v2/auth/token"));
        let Some((identifier, secret)) = self.sources.password(registry).await else { return Ok(HeaderMap::new()) };
        let login = serde_json::json!({ "identifier": identifier, "secret": secret });
        let reply = self.hub_reply(http::send(http::request(Method::POST, &url)?.json(&login), &url).await?).await?;
        let Ok(Granted { access_token }) = reply.json() else {
            tracing::error!("Docker Hub refused the login for {registry} ({}); going on without one", reply.status);
            return Ok(HeaderMap::new());
        };
        http::authorized(Some(&format!("Bearer {access_token}")))
    }
}

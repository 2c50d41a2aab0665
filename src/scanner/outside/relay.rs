//! Carries Trivy's requests to its server, from a loopback port that is the only one its cage admits.
//!
//! So the tool needs no DNS, certificates, proxy or token, and an outage is told from a crash and tried again.

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use url::Url;

use super::Outsider;
use crate::host;
use crate::http;
use crate::model::{MIB, ScanError};
use crate::sandbox::Warden;

const LARGEST_BODY: u64 = 64 * MIB;

pub struct Relay {
    port: u16,
    /// Other users of this machine can reach the port, but cannot guess this start of every path.
    prefix: String,
    server: Arc<Server>,
    /// Dropping it closes the port.
    _serving: JoinSet<std::io::Result<()>>,
}

struct Server {
    tool: String,
    url: Url,
    token: Option<String>,
    first_fault: Mutex<Option<ScanError>>,
}

impl Relay {
    /// None for a tool that has no server.
    pub async fn start(tool: &Outsider) -> Result<Option<Self>, ScanError> {
        let Some(url) = tool.settings.server.clone() else { return Ok(None) };
        if tool.config.offline {
            return Err(tool.failure("it needs its server, and this is an offline run"));
        }
        let token = tool.settings.token_file.as_deref().map(host::read_text).transpose();
        let token = token.map_err(|error| tool.failure(error))?.map(|token| token.trim().to_owned());
        let server = Arc::new(Server { tool: tool.name.clone(), url, token, first_fault: Mutex::default() });
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(|error| tool.failure(error))?;
        let port = listener.local_addr().map_err(|error| tool.failure(error))?.port();
        let (prefix, shared) = (format!("/{}", hex::encode(host::random::<16>())), server.clone());
        let forward = move |method, uri, headers, body| shared.clone().answer(method, uri, headers, body);
        let router = Router::new().nest(&prefix, Router::new().fallback(forward));
        let mut serving = JoinSet::new();
        serving.spawn(axum::serve(listener, router.layer(DefaultBodyLimit::max(LARGEST_BODY as usize))).into_future());
        Ok(Some(Self { port, prefix, server, _serving: serving }))
    }

    pub fn admit(&self, warden: &mut Warden) {
        warden.cage.port = Some(self.port);
        warden.environment.push(("TRIVY_SERVER".to_owned(), format!("http://127.0.0.1:{}{}", self.port, self.prefix)));
    }

    pub fn fault(self) -> Option<ScanError> {
        self.server.first_fault.lock().unwrap().take()
    }
}

impl Server {
    async fn answer(self: Arc<Self>, method: Method, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
        self.forward(method, uri.path(), &headers, body).await.unwrap_or_else(|error| {
            let message = format!("{}: {error}", self.tool);
            self.first_fault.lock().unwrap().get_or_insert(match error {
                ScanError::Upstream { retry_after, .. } => ScanError::Upstream { message, retry_after },
                _ => ScanError::Scanner(message),
            });
            // With a status for an outage, Trivy would try again by itself for minutes.
            StatusCode::BAD_REQUEST.into_response()
        })
    }

    async fn forward(
        &self,
        method: Method,
        path: &str,
        headers: &HeaderMap,
        body: Bytes,
    ) -> Result<Response, ScanError> {
        let mut url = self.url.clone();
        url.set_path(&[self.url.path().trim_end_matches('/'), path].concat());
        let mut request = http::request(method, &url)?.headers(content_type(headers)).body(body);
        if let Some(token) = &self.token {
            request = request.header("trivy-token", token);
        }
        let response = http::send(request, &url).await?;
        http::transient_error(&response).map_or(Ok(()), Err)?;
        let (status, headers) = (response.status(), content_type(response.headers()));
        Ok((status, headers, http::body(response, LARGEST_BODY).await?).into_response())
    }
}

fn content_type(headers: &HeaderMap) -> HeaderMap {
    headers.get(CONTENT_TYPE).map(|value| (CONTENT_TYPE, value.clone())).into_iter().collect()
}

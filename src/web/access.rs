//! Who may ask. Reading from this machine is free; all else takes the token, or a sign-in that was made with it.

use std::net::SocketAddr;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use url::{Host, Url};

use super::sessions::Sessions;
use super::{Answer, ApiError, Shared};
use crate::http::{header_text, is_loopback};
use crate::model::Digest;

pub struct Access {
    /// Comparing hashes takes a time that says nothing about the token.
    token: Digest,
    listens_on_loopback: bool,
    pub(super) sessions: Sessions,
}

impl Access {
    pub fn new(token: &str, address: SocketAddr) -> Self {
        let (token, sessions) = (Digest::of(token.as_bytes()), Sessions::new(address.port()));
        Self { token, listens_on_loopback: address.ip().is_loopback(), sessions }
    }

    pub(super) fn is_token(&self, offered: &str) -> bool {
        Digest::of(offered.trim().as_bytes()) == self.token
    }

    pub(super) fn check(&self, request: &Request) -> Answer<()> {
        if !self.allows(request) {
            let cause = "this needs the service's token, as `Authorization: Bearer TOKEN`";
            return Err(ApiError::new(StatusCode::UNAUTHORIZED, cause));
        }
        check_site(request.method(), request.headers())
    }

    pub(super) fn allows(&self, request: &Request) -> bool {
        let headers = request.headers();
        let offered = header_text(headers, header::AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '));
        self.is_local_reading(request)
            || offered.is_some_and(|(scheme, token)| scheme.eq_ignore_ascii_case("bearer") && self.is_token(token))
            || self.sessions.operator(headers).is_some()
    }

    /// A proxy, or a web page whose name was pointed at 127.0.0.1, reaches loopback on behalf of others.
    fn is_local_reading(&self, request: &Request) -> bool {
        let headers = request.headers();
        self.listens_on_loopback
            && request.method().is_safe()
            && host(headers).as_ref().is_some_and(is_loopback)
            && !["forwarded", "x-forwarded-for", "x-real-ip", "via"].iter().any(|name| headers.contains_key(*name))
    }

    /// Anybody can point a name of theirs at this machine, and nobody should be asked for the token under it.
    pub(super) fn check_host(&self, headers: &HeaderMap, listed: &[String]) -> Answer<()> {
        let is_listed = |name: &str| {
            let mut urls = listed.iter().filter_map(|it| as_url(it.trim().rsplit("://").next()?));
            urls.any(|url| url.host_str() == Some(name.trim_end_matches('.')))
        };
        let is_known = |url: Url| {
            let is_address = matches!(url.host(), Some(Host::Ipv4(_) | Host::Ipv6(_)));
            is_loopback(&url) || (is_address && !self.listens_on_loopback) || url.host_str().is_some_and(is_listed)
        };
        let cause = "the console does not answer under this host name; if the name is yours, list it in `server.hosts`";
        if host(headers).is_some_and(is_known) { Ok(()) } else { Err(ApiError::new(StatusCode::FORBIDDEN, cause)) }
    }
}

fn host(headers: &HeaderMap) -> Option<Url> {
    as_url(header_text(headers, "host")?)
}

fn as_url(host_and_port: &str) -> Option<Url> {
    Url::parse(&format!("http://{host_and_port}")).ok()
}

/// A browser says where a request comes from, and no page can make it lie. Other clients say nothing.
pub fn check_site(method: &Method, headers: &HeaderMap) -> Answer<()> {
    let is_own = match (header_text(headers, "sec-fetch-site"), header_text(headers, "origin")) {
        (Some(site), _) => site == "same-origin" || site == "none",
        (None, Some(origin)) => {
            origin.split_once("://").is_some_and(|(_, it)| Some(it) == header_text(headers, "host"))
        }
        (None, None) => true,
    };
    let cause = "this was sent by a page of another site, so nothing was done";
    if is_own || method.is_safe() { Ok(()) } else { Err(ApiError::new(StatusCode::FORBIDDEN, cause)) }
}

pub async fn guard(State(service): Shared, request: Request, next: Next) -> Answer<Response> {
    service.access.check(&request)?;
    Ok(next.run(request).await)
}

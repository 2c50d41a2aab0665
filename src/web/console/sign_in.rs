//! Signing in with the service's token, and out again.

use askama::Template;
use axum::Form;
use axum::extract::rejection::FormRejection;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;

use super::{Shown, show};
use crate::scanner::secrets::matcher;
use crate::web::{Answer, Service, Shared, Visit};

const LONGEST_NAME: usize = 80;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    visit: &'a Visit,
    next: &'a str,
    was_wrong: bool,
}

#[derive(Deserialize)]
pub struct Attempt {
    token: String,
    #[serde(default)]
    name: String,
    #[serde(default)]
    next: String,
}

pub async fn guard(State(service): Shared, request: Request, next: Next) -> Response {
    if service.access.allows(&request) {
        return next.run(request).await;
    }
    let visit = Visit::of(&request, &service);
    let visit = if request.method() == Method::GET { visit } else { visit.form_page() };
    demand(&SignIn { visit: &visit, next: &visit.address(), was_wrong: false })
}

fn demand(page: &SignIn<'_>) -> Response {
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], show(page)).into_response()
}

pub fn page(_: &Service, visit: &Visit) -> Shown {
    visit.takes(&["next"])?;
    show(&SignIn { visit, next: visit.text("next"), was_wrong: false })
}

pub async fn begin(
    State(service): Shared,
    headers: HeaderMap,
    attempt: Result<Form<Attempt>, FormRejection>,
) -> Answer<Response> {
    let Form(Attempt { token, name, next }) = attempt?;
    // Anything else could lead to another site.
    let is_a_page_here = next.starts_with('/')
        && !next.starts_with("//")
        && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let next = if is_a_page_here { &next } else { "/" };
    if !service.access.is_token(&token) {
        tracing::warn!("someone tried to sign in with a wrong token");
        return Ok(demand(&SignIn { visit: &Visit::default(), next, was_wrong: true }));
    }
    // A password manager may fill in the token for the name too.
    let name = Some(name.trim()).filter(|name| !name.is_empty() && !service.access.is_token(name));
    let cookie = service.access.sessions.begin(matcher().quote(name.unwrap_or("console"), LONGEST_NAME), &headers);
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to(next)).into_response())
}

pub async fn end(State(service): Shared, headers: HeaderMap) -> impl IntoResponse {
    ([(header::SET_COOKIE, service.access.sessions.end(&headers))], Redirect::to("/"))
}

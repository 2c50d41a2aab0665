//! The console: pages over the same views as the command line and the API. They need no script.

mod actions;
mod artifacts;
mod attention;
mod cache;
mod chart;
mod downloads;
mod experiments;
pub mod export;
mod findings;
mod jobs;
mod overview;
mod repository;
mod sections;
mod sign_in;
mod words;

use std::fmt::Write;
use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};

use super::access::check_site;
use super::visit::reading;
use super::{Answer, ApiError, Service, Shared, Visit};
use crate::report::Plain;

const STYLE: &str = concat!(
    include_str!("assets/base.css"),
    include_str!("assets/frame.css"),
    include_str!("assets/parts.css"),
    include_str!("assets/charts.css")
);

type Shown = Answer<Html<String>>;

#[derive(Template)]
#[template(path = "problem.html")]
struct Problem<'a> {
    visit: &'a Visit,
    error: &'a ApiError,
    way_back: &'a str,
}

pub fn router(service: &Arc<Service>) -> Router<Arc<Service>> {
    let asset = |kind: &'static str, content: &'static str| get(([(header::CONTENT_TYPE, kind)], content));
    Router::new()
        .route("/", reading(overview::page))
        .route("/artifacts", reading(artifacts::list))
        .route("/artifacts/{id}", reading(artifacts::one))
        .route("/artifacts/{id}/download", reading(downloads::of_artifact))
        .route("/artifacts/{id}/rescan", post(actions::rescan))
        .route("/repositories/{id}", reading(repository::page))
        .route("/findings", reading(findings::list))
        .route("/findings/{id}", reading(findings::one))
        .route("/findings/{id}/waive", post(actions::waive))
        .route("/findings/{id}/revoke", post(actions::revoke))
        .route("/waivers", reading(findings::waivers))
        .route("/jobs", reading(jobs::list).post(actions::submit))
        .route("/jobs/{id}", reading(jobs::one))
        .route("/jobs/{id}/cancel", post(actions::cancel))
        .route("/experiments", reading(experiments::list))
        .route("/experiments/{name}", reading(experiments::one))
        .route("/experiments/{name}/report", reading(experiments::report))
        .route("/experiments/{name}/download", reading(experiments::download))
        .route("/cache", reading(cache::page))
        .route("/sign-out", post(sign_in::end))
        .fallback(async || ApiError::not_found("there is no such page"))
        .method_not_allowed_fallback(async || {
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "this address takes another method; use the form on its page")
        })
        .layer(middleware::from_fn_with_state(service.clone(), sign_in::guard))
        .route("/sign-in", reading(sign_in::page).post(sign_in::begin))
        .route("/assets/console.css", asset("text/css; charset=utf-8", STYLE))
        .route("/assets/console.js", asset("text/javascript; charset=utf-8", include_str!("assets/console.js")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .layer(middleware::from_fn_with_state(service.clone(), front_door))
}

/// Turns away what another site has a hand in, and gives every refusal as a page.
async fn front_door(State(service): Shared, request: Request, next: Next) -> Response {
    if let Err(error) = service.access.check_host(request.headers(), &service.ledger.config().server.hosts) {
        // Not even the stylesheet is served under that name.
        return (error.status, error.message).into_response();
    }
    let (visit, is_reading) = (Visit::of(&request, &service), request.method().is_safe());
    let visit = if is_reading { visit } else { visit.form_page() };
    let response = match check_site(request.method(), request.headers()) {
        Ok(()) => next.run(request).await,
        Err(error) => error.into_response(),
    };
    match response.extensions().get::<ApiError>() {
        Some(error) => {
            let is_a_page = (!is_reading || visit.address() != visit.path) && error.status != StatusCode::NOT_FOUND;
            let way_back = if is_a_page && !visit.path.starts_with("//") { &visit.path } else { "/" };
            (error.status, show(&Problem { visit: &visit, error, way_back })).into_response()
        }
        None => response,
    }
}

/// Templates escape markup. This also spells out the characters that could hide text or turn it around.
fn tidied(html: &str) -> String {
    let mut tidy = String::with_capacity(html.len());
    for line in html.split('\n').map(|line| line.trim_start_matches(' ')).filter(|line| !line.is_empty()) {
        writeln!(tidy, "{}", Plain(line)).expect("writing to a string cannot fail");
    }
    tidy
}

fn show(page: &impl Template) -> Shown {
    Ok(Html(tidied(&page.render().map_err(anyhow::Error::from)?)))
}

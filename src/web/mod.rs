//! The HTTP side of `serve`: the console, the JSON API, metrics and the health check.

mod access;
mod api;
mod chores;
mod console;
mod error;
mod lists;
mod memory;
mod metrics;
mod notifications;
mod server;
mod sessions;
mod uploads;
mod visit;
mod worker;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, any, get, post};
use axum::{Router, middleware};

pub use access::Access;
pub use console::export;
pub use metrics::Metrics;
pub use server::serve;
pub use worker::WorkerPages;

use crate::config::{Roles, ServiceRole};
use crate::ledger::{Ledger, Status};
use crate::model::Moment;
use crate::report::status::StatusView;
use error::ApiError;
use memory::Memory;
use visit::{Visit, reading};

const DESCRIPTION: &str = "/api/v1/openapi.json";
const LARGEST_JSON_BODY: usize = 1 << 20;
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub struct Service {
    ledger: Arc<Ledger>,
    metrics: Arc<Metrics>,
    access: Access,
    scanners: Vec<String>,
    memory: Memory,
}

type Shared = State<Arc<Service>>;
type Answer<T> = Result<T, ApiError>;
type Routes = Vec<(&'static str, MethodRouter<Arc<Service>>)>;

/// All but the console's pages. A worker without the console role answers only for its health and its metrics.
pub fn routes(roles: &Roles) -> Routes {
    let mut routes: Routes = vec![("/healthz", get(health)), ("/metrics", get(metrics::page))];
    if roles.has(ServiceRole::Console) {
        routes.extend([
            (DESCRIPTION, get(([(header::CONTENT_TYPE, "application/json")], include_str!("openapi.json")))),
            ("/api/v1/status", get(api::status)),
            ("/api/v1/activity", reading(lists::activity)),
            ("/api/v1/artifacts", reading(lists::artifacts)),
            ("/api/v1/artifacts/{id}", reading(lists::artifact)),
            ("/api/v1/experiments", reading(lists::experiments)),
            ("/api/v1/findings", reading(lists::findings)),
            ("/api/v1/findings/{id}", reading(lists::finding)),
            ("/api/v1/jobs", reading(lists::jobs).post(api::submit)),
            ("/api/v1/jobs/{id}", reading(api::job)),
            ("/api/v1/jobs/{id}/cancel", post(api::cancel)),
            ("/api/v1/uploads", post(uploads::submit)),
            ("/api/v1/verdict", reading(api::verdict)),
            ("/api/v1/rescans", post(api::rescan)),
            ("/api/v1/registries/{name}/notifications", post(notifications::receive)),
        ]);
    }
    routes
}

impl Service {
    pub fn new(ledger: Arc<Ledger>, metrics: Arc<Metrics>, access: Access, scanners: Vec<String>) -> Self {
        Self { ledger, metrics, access, scanners, memory: Memory::default() }
    }

    pub fn router(self) -> Router {
        let service = Arc::new(self);
        let roles = &service.ledger.config().roles;
        let no_route = any(async || ApiError::not_found(&format!("no such route; see {DESCRIPTION}")));
        let unknown = if roles.has(ServiceRole::Console) { ["/api", "/api/{*rest}"] } else { ["/", "/{*rest}"] };
        let mut router = (routes(roles).into_iter().chain(unknown.map(|path| (path, no_route.clone()))))
            .fold(Router::new(), |router, (path, methods)| router.route(path, methods))
            .method_not_allowed_fallback(async || {
                ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method")
            })
            .route_layer(middleware::from_fn_with_state(service.clone(), access::guard));
        if roles.has(ServiceRole::Console) {
            router = router.merge(console::router(&service));
            chores::start(service.clone());
        }
        router
            .layer(DefaultBodyLimit::max(LARGEST_JSON_BODY))
            .layer(middleware::map_response(confine))
            .with_state(service)
    }

    fn status(&self) -> anyhow::Result<StatusView> {
        Ok(StatusView::of(Status::read(&self.ledger.read()?, self.ledger.data_dir(), Moment::now())?))
    }
}

/// Answers quote scanned text, which no browser may run, keep or take for another type.
async fn confine(mut response: Response) -> Response {
    response.headers_mut().extend([
        (header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(CONTENT_SECURITY_POLICY)),
        (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
        (header::REFERRER_POLICY, HeaderValue::from_static("same-origin")),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
    ]);
    response
}

async fn health(State(service): Shared) -> Answer<impl IntoResponse> {
    as_health(service.status().map(drop))
}

fn as_health(check: anyhow::Result<()>) -> Answer<impl IntoResponse> {
    check.map_err(|error| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, &format!("{error:#}")))?;
    Ok(axum::Json(serde_json::json!({ "status": "ok" })))
}

//! All that a fleet's worker serves: its health and its own metrics. The queue's are the home box's.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::routing::get;

use super::{Access, ApiError, Metrics, as_health, metrics};

pub struct WorkerPages {
    pub metrics: Arc<Metrics>,
    pub access: Access,
    /// Whether it is in touch with its queue.
    pub health: Box<dyn Fn() -> anyhow::Result<()> + Send + Sync>,
}

type Shared = State<Arc<WorkerPages>>;

impl WorkerPages {
    pub fn router(self) -> Router {
        let pages = Arc::new(self);
        let guard = async |State(pages): Shared, request: Request, next: Next| {
            pages.access.check(&request)?;
            Ok::<_, ApiError>(next.run(request).await)
        };
        Router::new()
            .route("/healthz", get(async |State(pages): Shared| as_health((pages.health)())))
            .route("/metrics", get(async |State(pages): Shared| metrics::respond(&pages.metrics.registry())))
            .fallback(async || ApiError::not_found("a worker serves only /healthz and /metrics"))
            .layer(middleware::from_fn_with_state(pages.clone(), guard))
            .with_state(pages)
    }
}

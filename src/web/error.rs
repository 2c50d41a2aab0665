//! Every refusal is JSON with its cause. The console makes a page of it.

use axum::Json;
use axum::extract::rejection::{BytesRejection, FormRejection, PathRejection, QueryRejection};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::ledger::Refusal;
use crate::ledger::admission::Denial;
use crate::report::Rejection;
use crate::scanner::secrets;

const LONGEST_MESSAGE: usize = 500;

#[derive(Clone)]
pub struct ApiError {
    pub status: StatusCode,
    pub message: String,
}

impl ApiError {
    /// The message may quote the request.
    pub fn new(status: StatusCode, message: &str) -> Self {
        Self { status, message: secrets::matcher().quote(message, LONGEST_MESSAGE) }
    }

    pub fn not_found(message: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn no_such_job() -> Self {
        Self::not_found("there is no such job, or it is no longer kept")
    }

    pub fn no_such_artifact() -> Self {
        Self::not_found("no artifact with this id has a verdict")
    }

    pub fn bad_request(cause: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, &format!("{cause:#}"))
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(serde_json::json!({ "error": self.message }))).into_response();
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            StatusCode::TOO_MANY_REQUESTS => Some((header::RETRY_AFTER, HeaderValue::from_static("10"))),
            _ => None,
        };
        response.headers_mut().extend(advice);
        response.extensions_mut().insert(self);
        response
    }
}

impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        tracing::error!("{error:#}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, &format!("{error:#}"))
    }
}

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::QueueFull(_) => StatusCode::TOO_MANY_REQUESTS,
            Refusal::DiskFull { .. } => StatusCode::INSUFFICIENT_STORAGE,
        };
        Self::new(status, &refusal.to_string())
    }
}

impl From<Denial> for ApiError {
    fn from(denial: Denial) -> Self {
        match denial {
            Denial::Malformed(cause) => Self::bad_request(cause),
            Denial::Forbidden(cause) => Self::new(StatusCode::FORBIDDEN, cause),
        }
    }
}

impl From<Rejection> for ApiError {
    fn from(rejection: Rejection) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, &rejection.error)
    }
}

macro_rules! from_rejections {
    ($($rejection:ty),+) => {$(
        impl From<$rejection> for ApiError {
            fn from(rejection: $rejection) -> Self {
                Self::new(rejection.status(), &rejection.body_text())
            }
        }
    )+};
}

from_rejections!(BytesRejection, FormRejection, PathRejection, QueryRejection);

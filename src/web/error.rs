//! Every refusal is JSON with its cause.

use axum::Json;
use axum::extract::rejection::{BytesRejection, PathRejection, QueryRejection};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::ledger::Refusal;
use crate::ledger::admission::Denial;
use crate::scanner::secrets;

const LONGEST_MESSAGE: usize = 500;

pub struct ApiError {
    status: StatusCode,
    message: String,
}

impl ApiError {
    /// The message may quote the request.
    pub fn new(status: StatusCode, message: &str) -> Self {
        Self { status, message: secrets::matcher().quote(message, LONGEST_MESSAGE) }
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

macro_rules! from_rejections {
    ($($rejection:ty),+) => {$(
        impl From<$rejection> for ApiError {
            fn from(rejection: $rejection) -> Self {
                Self::new(rejection.status(), &rejection.body_text())
            }
        }
    )+};
}

from_rejections!(BytesRejection, PathRejection, QueryRejection);

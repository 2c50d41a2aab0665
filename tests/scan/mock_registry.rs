//! A registry that misbehaves as a test says.

use std::io;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use tidewaiter::model::Digest;

use crate::support::images::Image;
use crate::support::mock::{Mock, Request};

/// Serves the image under any name, wherever `interfere` gives no answer of its own.
pub fn start(image: &Image, interfere: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static) -> Mock {
    let image = image.clone();
    Mock::start(move |request| interfere(request).unwrap_or_else(|| serve(&image, request)))
}

fn serve(image: &Image, request: &Request) -> Response {
    match image.blobs.values().find(|blob| request.is_for(blob)) {
        Some(blob) => blob.clone().into_response(),
        None if request.is_for_a_manifest() => image.manifest().to_string().into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

/// Sends these bytes, and then nothing, for ever.
pub fn stalling(bytes: &[u8]) -> Response {
    Body::from_stream(stream::iter([io::Result::Ok(bytes.to_vec())]).chain(stream::pending())).into_response()
}

/// Sends these bytes, and hangs up.
pub fn breaking_off(bytes: &[u8]) -> Response {
    // Yielding lets the server send what it has.
    let fault = stream::once(tokio::task::yield_now()).map(|()| Err(io::Error::other("hang up")));
    Body::from_stream(stream::iter([Ok(bytes.to_vec())]).chain(fault)).into_response()
}

impl Mock {
    pub fn reference(&self) -> String {
        format!("{}/shop/app:v1", self.address)
    }

    pub fn downloads_of(&self, blob: &[u8]) -> usize {
        self.requests().iter().filter(|request| request.is_for(blob)).count()
    }
}

impl Request {
    pub fn is_for(&self, blob: &[u8]) -> bool {
        self.uri.path().ends_with(&format!("/blobs/{}", Digest::of(blob)))
    }

    pub(super) fn is_for_a_manifest(&self) -> bool {
        self.uri.path().contains("/manifests/")
    }
}

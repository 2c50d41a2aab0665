//! Takes a file in. It is on the disk before its job is acknowledged, and gone once the job has ended.

use std::io::{self, Write};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use futures_util::StreamExt;
use serde::Deserialize;
use tempfile::NamedTempFile;
use tokio::task::block_in_place;

use super::api::accepted;
use super::{ApiError, Service, Shared};
use crate::http::header_text;
use crate::ledger::admission::Submission;
use crate::model::{Digest, DigestWriter, MIB, Moment, Target};
use crate::scanner::secrets;

const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const LONGEST_NAME: usize = 255;
const BYTES_BETWEEN_DISK_CHECKS: u64 = 16 * MIB;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Upload {
    name: Option<String>,
    platform: Option<String>,
    lane: Option<String>,
    /// Separated by commas.
    scanners: Option<String>,
}

pub async fn submit(
    State(service): Shared,
    upload: Result<Query<Upload>, QueryRejection>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, ApiError> {
    // Inside a form's envelope an archive would be scanned as plain bytes, and seem clean.
    if header_text(&headers, "content-type").is_some_and(|kind| kind.to_lowercase().starts_with("multipart/")) {
        let advice = "send the file itself as the body, not a form: `curl --data-binary @FILE`";
        return Err(ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, advice));
    }
    let Upload { name, platform, lane, scanners } = upload?.0;
    let scanners = scanners.map(|names| vec![names]);
    let wishes = Submission { platform, lane, scanners, ..Submission::default() }.wishes(&service.scanners)?;
    let name = name.unwrap_or_else(|| "upload".to_owned());
    if name.is_empty()
        || name.len() > LONGEST_NAME
        || name.contains(|character: char| character == '/' || character.is_control())
    {
        return Err(ApiError::bad_request(format!(
            "name must be a file's name without a folder, of up to {LONGEST_NAME} bytes"
        )));
    }
    let (file, digest) = receive(&service, body).await?;
    let order = wishes.order(Target::Upload { digest, name: secrets::matcher().mask(&name) }, service.ledger.config());
    Ok(accepted(&service.ledger.submit_upload(order, file.into_temp_path(), Moment::now()).await??))
}

async fn receive(service: &Service, body: Body) -> Result<(NamedTempFile, Digest), ApiError> {
    let limit_mb = service.ledger.config().server.max_upload_mb;
    let check_size = |size: u64| match size > limit_mb.saturating_mul(MIB) {
        true => Err(ApiError::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            &format!("larger than {limit_mb} MiB (server.max_upload_mb)"),
        )),
        false => Ok(()),
    };
    check_size(body.size_hint().lower())?;
    service.ledger.check_intake()??;
    let mut file = service.ledger.new_upload().map_err(no_room)?;
    let (mut chunks, mut hasher, mut size) = (body.into_data_stream(), DigestWriter::default(), 0);
    let silent = |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "the upload stalled");
    while let Some(chunk) = tokio::time::timeout(LONGEST_SILENCE, chunks.next()).await.map_err(silent)? {
        let chunk = chunk.map_err(|error| ApiError::bad_request(format!("the upload broke off: {error}")))?;
        if size % BYTES_BETWEEN_DISK_CHECKS + chunk.len() as u64 >= BYTES_BETWEEN_DISK_CHECKS {
            service.ledger.check_intake()??;
        }
        size += chunk.len() as u64;
        check_size(size)?;
        hasher.update(&chunk);
        file.write_all(&chunk).map_err(no_room)?;
    }
    if size == 0 {
        return Err(ApiError::bad_request("the body is empty; it should be the file itself"));
    }
    block_in_place(|| file.as_file().sync_all()).map_err(no_room)?;
    Ok((file, hasher.finish()))
}

fn no_room(error: io::Error) -> ApiError {
    ApiError::new(StatusCode::INSUFFICIENT_STORAGE, &format!("cannot keep the upload in the data directory: {error}"))
}

//! Receives a registry's push notifications, in the envelope of the CNCF Distribution registry.

use axum::Json;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde::Deserialize;

use super::api::{Body, json};
use super::{ApiError, Shared};
use crate::ledger::Wishes;
use crate::model::{ImageReference, Lane, Target};
use crate::report::Rejection;
use crate::report::job::{JobView, Jobs};

#[derive(Deserialize)]
struct Envelope {
    events: Vec<Event>,
}

#[derive(Deserialize)]
struct Event {
    action: String,
    #[serde(default)]
    target: Pushed,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Pushed {
    media_type: String,
    repository: String,
    tag: String,
    digest: String,
}

/// The host comes from the configuration, never from the event.
///
/// An event that can never be served is still acknowledged: the registry would repeat it, and hold back all later ones.
pub async fn receive(
    State(service): Shared,
    name: Result<Path<String>, PathRejection>,
    body: Body,
) -> Result<(StatusCode, Json<Jobs>), ApiError> {
    let (config, name) = (service.ledger.config(), name?.0);
    let registry = config.registries.iter().find(|registry| registry.name == name);
    let registry =
        registry.ok_or_else(|| ApiError::new(StatusCode::NOT_FOUND, "no registry of that name is configured"))?;
    let is_manifest =
        |pushed: &Pushed| pushed.media_type.contains("manifest") || pushed.media_type.contains("image.index");
    let wishes = Wishes::new(None, Lane::Webhook, None, &service.scanners)?;
    let (mut orders, mut errors) = (Vec::new(), Vec::new());
    for Event { target, .. } in
        json::<Envelope>(body)?.events.iter().filter(|event| event.action == "push" && is_manifest(&event.target))
    {
        let version = if target.tag.is_empty() { format!("@{}", target.digest) } else { format!(":{}", target.tag) };
        let text = format!("{}/{}{version}", registry.host(), target.repository);
        match text.parse::<ImageReference>() {
            Ok(image) if registry.holds(&image) => orders.push(wishes.order(Target::Image(image), config)),
            Ok(_) => errors.push(Rejection::new(&text, "it is outside the registry's configured path")),
            Err(cause) => errors.push(Rejection::new(&text, &cause)),
        }
    }
    let jobs = service.submit_admissible(&orders).await?.iter().map(JobView::of_submission).collect();
    Ok((StatusCode::ACCEPTED, Json(Jobs { jobs, errors })))
}

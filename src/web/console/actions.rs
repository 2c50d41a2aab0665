//! What a signed-in operator can do. Each leads to the page that shows its outcome.

use axum::Form;
use axum::extract::rejection::{FormRejection, PathRejection};
use axum::extract::{Path, Request, State};
use axum::http::HeaderMap;
use axum::response::Redirect;
use serde::Deserialize;
use tokio::task::block_in_place;

use crate::config::waivers::{checked, parse_expiry, parse_finding};
use crate::ledger::admission::Submission;
use crate::ledger::{catalogue, waivers};
use crate::model::{Code, JobId, Moment, Order, Waiver};
use crate::report::lists::{DistinctView, Paging};
use crate::web::api::names_in;
use crate::web::{Answer, ApiError, Service, Shared, Visit};

/// The rest of the verdicts that a waiver touches are judged again in the background.
const JUDGED_AT_ONCE: Paging = Paging::first(100);

type Filled<T> = Result<Form<T>, FormRejection>;
type Id<T> = Result<Path<T>, PathRejection>;

#[derive(Deserialize)]
pub struct Wish {
    target: String,
    lane: Option<String>,
    platform: Option<String>,
    scanners: Option<String>,
}

#[derive(Deserialize)]
pub struct Excuse {
    reason: String,
    expires: String,
    target: Option<String>,
}

/// A form sends its empty fields too.
fn given(field: Option<String>) -> Option<String> {
    field.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

pub async fn submit(State(service): Shared, wish: Filled<Wish>) -> Answer<Redirect> {
    let Form(Wish { target, lane, platform, scanners }) = wish?;
    let scanners = given(scanners).map(|names| vec![names]);
    let mut submission = Submission { lane: given(lane), platform: given(platform), scanners, ..Submission::default() };
    let mut orders = Vec::new();
    for name in names_in(&target) {
        submission.target = name.to_owned();
        let order = submission.admit(service.ledger.config(), &service.scanners).map_err(ApiError::from);
        orders.push(order.map_err(|error| ApiError::new(error.status, &format!("`{name}`: {}", error.message)))?);
    }
    if orders.is_empty() {
        return Err(ApiError::bad_request("no target is named"));
    }
    queue(&service, &orders).await
}

pub async fn rescan(State(service): Shared, request: Request) -> Answer<Redirect> {
    let card = catalogue::card(&service.ledger.read()?, Visit::of(&request, &service).digest_in("artifacts")?)?;
    let card = card.ok_or_else(ApiError::no_such_artifact)?;
    queue(&service, &[service.ledger.rescan_of(&card.order)]).await
}

async fn queue(service: &Service, orders: &[Order]) -> Answer<Redirect> {
    Ok(match service.submit_admissible(orders).await?.as_slice() {
        [only] => Redirect::to(&format!("/jobs/{}", only.job.id)),
        _ => Redirect::to("/jobs"),
    })
}

pub async fn cancel(State(service): Shared, id: Id<u64>) -> Answer<Redirect> {
    Ok(Redirect::to(&format!("/jobs/{}", service.cancel(JobId(id?.0)).await?.id)))
}

pub async fn waive(
    State(service): Shared,
    id: Id<String>,
    headers: HeaderMap,
    form: Filled<Excuse>,
) -> Answer<Redirect> {
    let (Form(Excuse { reason, expires, target }), now) = (form?, Moment::now());
    let expires_at = parse_expiry(&expires, now).map_err(ApiError::bad_request)?;
    let waiver = Waiver { finding: id?.0, target: given(target), reason, expires_at, by: operator(&service, &headers) };
    let waiver = waivers::masked(checked(waiver).map_err(ApiError::bad_request)?);
    let id = waiver.finding.clone();
    let finding = DistinctView::with_id(&block_in_place(|| service.read_findings())?, &id)?;
    if finding.is_some_and(|finding| finding.code == Code::KnownMalicious) {
        return Err(ApiError::bad_request("a package that is known to be malicious cannot be waived"));
    }
    service.ledger.grant_waivers(vec![waiver], now).await?;
    judge_again(&service, &id).await
}

pub async fn revoke(State(service): Shared, id: Id<String>, headers: HeaderMap) -> Answer<Redirect> {
    let id = parse_finding(&id?.0).map_err(ApiError::bad_request)?;
    if service.ledger.revoke_waivers(id.clone(), operator(&service, &headers), Moment::now()).await?.is_empty() {
        return Err(ApiError::not_found("this finding has no waiver"));
    }
    judge_again(&service, &id).await
}

/// Whom the audit trail names.
fn operator(service: &Service, headers: &HeaderMap) -> String {
    service.access.sessions.operator(headers).unwrap_or_else(|| "token".to_owned())
}

async fn judge_again(service: &Service, id: &String) -> Answer<Redirect> {
    let shown = block_in_place(|| {
        let data = service.read_findings()?;
        let finding = DistinctView::with_id(&data, id)?;
        Answer::Ok(finding.map(|finding| finding.occurrences(&data, JUDGED_AT_ONCE)).transpose()?)
    })?;
    let jobs = shown.iter().flat_map(|page| &page.items).map(|occurrence| occurrence.artifact.job).collect();
    service.ledger.review(jobs, Moment::now()).await?;
    Ok(Redirect::to(&shown.map_or("/waivers".to_owned(), |_| format!("/findings/{id}"))))
}

//! Jobs and verdicts.

use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::{BytesRejection, PathRejection};
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Answer, ApiError, Service, Shared, Visit};
use crate::ledger::admission::{Denial, Submission, check_admissible};
use crate::ledger::{Cancellation, Dossier, Scope, Standing, Submitted};
use crate::model::{JobId, Moment, Order};
use crate::report::Report;
use crate::report::job::JobView;
use crate::report::status::StatusView;
use crate::store::Reader;
use crate::store::tables::JOBS;

pub type Body = Result<Bytes, BytesRejection>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Name {
    target: String,
    platform: Option<String>,
}

#[derive(Serialize)]
pub struct JobWithReport {
    #[serde(flatten)]
    pub job: JobView,
    pub report: Option<Arc<Report>>,
}

/// Whatever type the caller says it is.
pub fn json<T: DeserializeOwned>(body: Body) -> Answer<T> {
    let body = body?;
    let json = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
    serde_json::from_slice(json)
        .map_err(|error| ApiError::bad_request(format!("the body is not the expected JSON: {error}")))
}

/// The targets of a list that somebody typed or pasted.
pub fn names_in(list: &str) -> impl Iterator<Item = &str> {
    list.split(|character: char| character.is_whitespace() || ",;\u{feff}".contains(character))
        .filter(|it| !it.is_empty())
}

pub fn accepted(submitted: &Submitted) -> Response {
    let location = [(header::LOCATION, format!("/api/v1/jobs/{}", submitted.job.id))];
    (StatusCode::ACCEPTED, location, Json(JobView::of_submission(submitted))).into_response()
}

impl Service {
    pub(super) async fn submit_admissible(&self, orders: &[Order]) -> Answer<Vec<Submitted>> {
        orders.iter().try_for_each(|order| check_admissible(&order.target, self.ledger.config()))?;
        Ok(self.ledger.submit(orders, Moment::now()).await?.into_iter().collect::<Result<_, _>>()?)
    }

    pub(super) async fn cancel(&self, id: JobId) -> Answer<JobView> {
        match self.ledger.cancel(id, Moment::now()).await? {
            Cancellation::Cancelled(job) => Ok(JobView::of(&job)),
            Cancellation::AlreadyEnded => Err(ApiError::new(StatusCode::CONFLICT, "the job has already ended")),
            Cancellation::NoSuchJob => Err(ApiError::no_such_job()),
        }
    }

    fn standing(&self, Name { target, platform }: Name) -> Answer<Standing> {
        let name = Submission { target, platform, ..Submission::default() };
        let artifact = Order::artifact_of(&name.target()?, name.platform()?.as_ref());
        let standing = Standing::of(&self.ledger.read()?, artifact, Moment::now())?;
        standing.ok_or_else(|| ApiError::new(StatusCode::NOT_FOUND, "that target has never been submitted"))
    }
}

pub async fn status(State(service): Shared) -> Answer<Json<StatusView>> {
    Ok(Json(service.status()?))
}

pub async fn submit(State(service): Shared, body: Body) -> Answer<Response> {
    let submission: Submission = json(body)?;
    let order = submission.admit(service.ledger.config(), &service.scanners).map_err(|denial| match denial {
        Denial::Malformed(cause) if names_in(&submission.target).count() > 1 => {
            Denial::Malformed(format!("a request takes one target, not a list; read as one: {cause}"))
        }
        denial => denial,
    })?;
    Ok(accepted(&service.submit_admissible(&[order]).await?[0]))
}

pub async fn rescan(State(service): Shared, body: Body) -> Answer<Response> {
    let Standing { decided, later } = service.standing(json(body)?)?;
    let known = decided.map(|dossier| dossier.job).or(later).expect("a standing has a job");
    Ok(accepted(&service.submit_admissible(&[service.ledger.rescan_of(&known.order)]).await?[0]))
}

pub fn verdict(service: &Service, visit: &Visit) -> Answer<Json<Report>> {
    let name: Name = Query::try_from_uri(&visit.uri)?.0;
    Ok(Json(Report::of_standing(&name.target.clone(), &service.standing(name)?)?))
}

pub fn job(service: &Service, visit: &Visit) -> Answer<Json<JobWithReport>> {
    let (data, id, now) = (service.ledger.read()?, visit.job()?, Moment::now());
    let stored = data.get(JOBS, &id)?.ok_or_else(ApiError::no_such_job)?;
    let job = JobView::of(&stored);
    let assemble = || {
        let dossier = Dossier::of_job(&data, id, Scope::Asked, now)?.ok_or_else(ApiError::no_such_job)?;
        Ok(Report::of_job(&job.target, &dossier)?)
    };
    let report = stored.decision().map(|_| service.memory.report.get(&data, &stored, assemble)).transpose()?;
    Ok(Json(JobWithReport { job, report }))
}

pub async fn cancel(State(service): Shared, id: Result<Path<u64>, PathRejection>) -> Answer<Json<JobView>> {
    Ok(Json(service.cancel(JobId(id?.0)).await?))
}

//! A request for a page or a list: its parameters, who asks, and links to its neighbours.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::Uri;
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, get};
use serde::de::DeserializeOwned;
use serde::de::value::{Error, StrDeserializer};
use url::form_urlencoded;

use super::{Answer, ApiError, Service, Shared};
use crate::model::{Digest, JobId};
use crate::report::lists::Paging;
use crate::scanner::secrets::matcher;

const LONGEST_PARAMETER: usize = 1000;
const MOST_PAGES: usize = 1_000_000;
const ROWS_PER_PAGE: usize = 50;
const MOST_ROWS_PER_PAGE: usize = 1000;

#[derive(Clone, Default)]
pub struct Visit {
    /// As it came, so never to be shown.
    pub uri: Uri,
    pub path: String,
    /// Trimmed, and without the blank ones that a form sends. They are masked, since pages repeat them.
    parameters: Vec<(String, String)>,
    /// Who is signed in.
    pub operator: Option<String>,
}

/// Answers `GET` on a thread of its own, since reading the data file and rendering both block.
pub fn reading<R: IntoResponse + 'static>(read: fn(&Service, &Visit) -> Answer<R>) -> MethodRouter<Arc<Service>> {
    get(move |State(service): Shared, request: Request| {
        let visit = Visit::of(&request, &service);
        async move {
            let turn = service.memory.readers.clone().acquire_owned().await;
            let answer = tokio::task::spawn_blocking(move || {
                let _turn = turn;
                read(&service, &visit).into_response()
            });
            answer.await.map_err(|error| ApiError::from(anyhow::Error::from(error)))
        }
    })
}

impl Visit {
    pub fn of(request: &Request, service: &Service) -> Self {
        let pairs = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
        let given = pairs.filter(|(_, value)| !value.trim().is_empty());
        Self {
            uri: request.uri().clone(),
            path: matcher().mask(request.uri().path()),
            parameters: given.map(|(name, value)| (matcher().mask(&name), matcher().mask(value.trim()))).collect(),
            operator: service.access.sessions.operator(request.headers()),
        }
    }

    /// A misspelt filter must not look like one that everything passes.
    pub fn takes(&self, known: &[&str]) -> Answer<()> {
        for (index, (name, value)) in self.parameters.iter().enumerate() {
            let fault = if !known.contains(&name.as_str()) {
                let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
                format!("is not known here; the parameters are: {known}")
            } else if self.parameters[..index].iter().any(|(earlier, _)| earlier == name) {
                "is given twice".to_owned()
            } else if value.len() > LONGEST_PARAMETER {
                format!("is longer than {LONGEST_PARAMETER} bytes")
            } else {
                continue;
            };
            return Err(ApiError::bad_request(format!("the parameter `{name}` {fault}")));
        }
        Ok(())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.parameters.iter().find(|(given, _)| given == name).map(|(_, value)| value.as_str())
    }

    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    pub fn has(&self, name: &str, value: impl ToString) -> bool {
        self.text(name).eq_ignore_ascii_case(&value.to_string())
    }

    /// One of an enum's names, in any letter case.
    pub fn choice<T: DeserializeOwned>(&self, name: &str) -> Answer<Option<T>> {
        let read = |text: String| T::deserialize(StrDeserializer::<Error>::new(&text));
        let choice = self.get(name).map(|text| read(text.to_uppercase()).or_else(|_| read(text.to_lowercase())));
        let explain = |error: Error| {
            format!("the parameter `{name}` has an {}", error.to_string().replacen("variant", "value", 1))
        };
        choice.transpose().map_err(|error| ApiError::bad_request(explain(error)))
    }

    pub fn number(&self, name: &str, most: usize) -> Answer<Option<usize>> {
        let wrong = || ApiError::bad_request(format!("`{name}` must be a number from 1 to {most}"));
        self.get(name).map(|text| text.parse().ok().filter(|it| (1..=most).contains(it)).ok_or_else(wrong)).transpose()
    }

    pub fn paging(&self) -> Answer<Paging> {
        let per_page = self.number("per_page", MOST_ROWS_PER_PAGE)?.unwrap_or(ROWS_PER_PAGE);
        Ok(Paging { page: self.number("page", MOST_PAGES)?.unwrap_or(1), per_page })
    }

    /// The part of the path that follows `/{collection}/`.
    pub fn id_in(&self, collection: &str) -> &str {
        self.path.split('/').skip_while(|segment| *segment != collection).nth(1).unwrap_or_default()
    }

    pub fn digest_in(&self, collection: &str) -> Answer<Digest> {
        let cause = "this id must be 64 hexadecimal digits; to go by a name or a digest, search the artifacts";
        Digest::from_hex(self.id_in(collection)).ok_or_else(|| ApiError::bad_request(cause))
    }

    pub fn job(&self) -> Answer<JobId> {
        let id = self.id_in("jobs");
        id.parse().map(JobId).map_err(|_| ApiError::bad_request(format!("a job is named by its number, not `{id}`")))
    }

    /// The page that holds the form which posts here.
    pub fn form_page(self) -> Self {
        let path = match self.path.as_str() {
            "/sign-in" | "/sign-out" => "/".to_owned(),
            path => path.split('/').take(3).collect::<Vec<_>>().join("/"),
        };
        Self { path, parameters: Vec::new(), ..self }
    }

    pub fn is_under(&self, page: &str) -> bool {
        let first = match self.path.split('/').nth(1) {
            Some("repositories") => Some("artifacts"),
            Some("waivers") => Some("findings"),
            first => first,
        };
        first == page.strip_prefix('/')
    }

    pub fn sign_in(&self) -> String {
        if self.is_under("/sign-in") { self.address() } else { link("/sign-in", [("next", self.address().as_str())]) }
    }

    pub fn address(&self) -> String {
        link(&self.path, self.parameters.iter().map(|(name, value)| (name.as_str(), value.as_str())))
    }

    /// The first page of this list with one parameter changed. An empty value takes it away.
    pub fn with(&self, name: &str, value: impl ToString) -> String {
        let (value, others) = (value.to_string(), self.parameters.iter().filter(|(it, _)| it != name && it != "page"));
        link(&self.path, others.map(|(name, value)| (name.as_str(), value.as_str())).chain([(name, value.as_str())]))
    }
}

pub fn link<'a>(path: &str, parameters: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let given = parameters.into_iter().filter(|(_, value)| !value.is_empty());
    match form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish() {
        query if query.is_empty() => path.to_owned(),
        query => format!("{path}?{query}"),
    }
}

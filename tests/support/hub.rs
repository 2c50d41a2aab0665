//! Docker Hub's API and its pull limit, as mocks in front of a real registry.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Json;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use serde_json::{Value, json};
use tidewaiter::model::Moment;

use super::images::Image;
use super::mock::{Mock, Request};
use super::registry::{self, Registry};
use super::site::Site;

const LOGIN: [&str; 2] = ["someone", "a-word-for-the-mock"];
const LARGEST_PAGE: usize = 100;

pub struct Hub {
    /// The registry, as image references spell it.
    pub host: String,
    pub api: Mock,
    front: Mock,
    registry: Registry,
    state: Arc<Mutex<State>>,
}

/// A test may change any of it at any time.
#[derive(Default)]
pub struct State {
    /// Each query's repositories, best first. A name may come twice, as it does when Hub's order shifts.
    pub searches: HashMap<String, Vec<String>>,
    /// How far lists go without a login. None is no limit.
    pub anonymous_depth: Option<usize>,
    /// Every so many requests to the API, one gets a 429.
    pub refuses_every: Option<usize>,
    /// How many seconds a 429 asks for.
    pub pause: u64,
    /// So many search pages count fewer results than they show.
    pub undercounts: usize,
    /// None counts no pulls.
    pub pull_limit: Option<u64>,
    /// A window's length in seconds. Only the test ends one, by setting `pulls` back.
    pub window: u64,
    /// Manifests served by GET.
    pub pulls: u64,
    pub refused_pulls: u64,
    /// To the API and the registry together.
    pub requests: usize,
    api_requests: usize,
    /// A token expires with the list that it is used for.
    token_generation: u32,
    tags: HashMap<String, BTreeMap<String, (Moment, Value)>>,
}

impl Hub {
    pub fn start() -> Self {
        let (registry, state) = (Registry::start(), Arc::new(Mutex::new(State { window: 21_600, ..State::default() })));
        let (for_api, for_front, upstream) = (state.clone(), state.clone(), format!("http://{}", registry.host));
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let api = Mock::start(move |request| for_api.lock().unwrap().answer(request));
        let front = Mock::start(move |request| pass_on(request, &client, &upstream, &for_front));
        Self { host: front.address.to_string(), api, front, registry, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The table for a configuration file.
    pub fn configuration(&self) -> String {
        format!("[docker_hub]\nurl = \"{}\"\nregistry = \"{}\"\n", self.api.url(), self.host)
    }

    pub fn log_in(&self, site: &Site) {
        registry::log_in(site, &self.host, LOGIN[0], LOGIN[1]);
    }

    /// `name` is like `shop/app:v1`.
    pub fn put(&self, name: &str, image: &Image, pushed: Moment) {
        self.registry.stock(name, image);
        let (repository, tag) = name.split_once(':').unwrap();
        let entry = |platform: &Value, digest: &Value| {
            let [os, architecture, variant] = ["os", "architecture", "variant"].map(|key| &platform[key]);
            json!({"os": os, "architecture": architecture, "variant": variant, "digest": digest})
        };
        let images: Vec<_> = match image.manifest()["manifests"].as_array() {
            Some(entries) => entries.iter().map(|it| entry(&it["platform"], &it["digest"])).collect(),
            None => vec![entry(&json!({"os": "linux", "architecture": "amd64"}), &json!(image.digest()))],
        };
        let row = json!({"name": tag, "tag_last_pushed": pushed, "digest": image.digest(), "images": images});
        self.state().tags.entry(repository.to_owned()).or_default().insert(tag.to_owned(), (pushed, row));
    }

    /// How often the registry was asked for a path with this in it.
    pub fn requests_for(&self, part: &str) -> usize {
        self.front.requests().iter().filter(|request| request.uri.path().contains(part)).count()
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> Response {
        (self.requests, self.api_requests) = (self.requests + 1, self.api_requests + 1);
        if self.refuses_every.is_some_and(|every| self.api_requests.is_multiple_of(every)) {
            // Hub has sent both seconds and a Unix time.
            let now = if self.api_requests.is_multiple_of(2) { 0 } else { Moment::now().0 / 1000 };
            return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", (now + self.pause).to_string())]).into_response();
        }
        let token = format!("token-{}", self.token_generation);
        if request.uri.path() == "/v2/auth/token" {
            let is_right = serde_json::from_slice::<Value>(&request.body).unwrap()
                == json!({"identifier": LOGIN[0], "secret": LOGIN[1]});
            return if is_right {
                Json(json!({"access_token": token})).into_response()
            } else {
                StatusCode::UNAUTHORIZED.into_response()
            };
        }
        match request.header("authorization") {
            Some(header) if header != format!("Bearer {token}") => StatusCode::UNAUTHORIZED.into_response(),
            header => self.list(request, header.is_some()),
        }
    }

    fn list(&mut self, request: &Request, is_logged_in: bool) -> Response {
        let query: HashMap<_, _> = url::form_urlencoded::parse(request.uri.query().unwrap().as_bytes()).collect();
        let (page, size) = (query["page"].parse::<usize>().unwrap(), query["page_size"].parse::<usize>().unwrap());
        let size = size.min(LARGEST_PAGE);
        self.token_generation += u32::from(is_logged_in);
        if !is_logged_in && self.anonymous_depth.is_some_and(|depth| page * size > depth) {
            let message = json!({"message": "pagination offset too large for anonymous requests"});
            return (StatusCode::FORBIDDEN, Json(message)).into_response();
        }
        let (rows, last_next) = match request.uri.path().split('/').collect::<Vec<_>>()[1..] {
            ["v2", "search", "repositories", ""] => {
                let names = self.searches.get(query["query"].as_ref()).into_iter().flatten();
                (names.map(|name| json!({"repo_name": name.trim_start_matches("library/")})).collect(), json!(""))
            }
            ["v2", "namespaces", namespace, "repositories", name, "tags"] => {
                let mut tags: Vec<_> = self.tags.get(&format!("{namespace}/{name}")).into_iter().flatten().collect();
                tags.sort_by_key(|(_, (pushed, _))| *pushed);
                if query["ordering"] == "last_updated" {
                    tags.reverse();
                }
                (tags.into_iter().map(|(_, (_, row))| row.clone()).collect::<Vec<_>>(), Value::Null)
            }
            _ => return StatusCode::NOT_FOUND.into_response(),
        };
        let results: Vec<_> = rows.iter().skip((page - 1) * size).take(size).collect();
        if results.is_empty() && last_next.is_null() {
            return StatusCode::NOT_FOUND.into_response();
        }
        let next = if page * size < rows.len() { json!("https://hub.invalid/next") } else { last_next.clone() };
        let undercounts = self.undercounts > 0 && last_next == "" && !results.is_empty();
        self.undercounts -= usize::from(undercounts);
        Json(json!({"count": if undercounts { 0 } else { rows.len() }, "next": next, "results": results}))
            .into_response()
    }
}

/// Counts the manifests, and redirects for all else, as Hub does for blobs.
fn pass_on(request: &Request, client: &reqwest::Client, upstream: &str, state: &Mutex<State>) -> Response {
    let url = format!("{upstream}{}", request.uri);
    state.lock().unwrap().requests += 1;
    if !request.uri.path().contains("/manifests/") {
        return Redirect::temporary(&url).into_response();
    }
    let (is_refused, counts) = {
        let mut state = state.lock().unwrap();
        let is_pull = request.method == Method::GET;
        let is_refused = is_pull && state.pull_limit.is_some_and(|limit| state.pulls >= limit);
        state.refused_pulls += u64::from(is_refused);
        state.pulls += u64::from(is_pull && !is_refused);
        let counts =
            |limit: u64| [("ratelimit-limit", limit), ("ratelimit-remaining", limit.saturating_sub(state.pulls))];
        let header = |(name, count)| (name, format!("{count};w={}", state.window));
        (is_refused, state.pull_limit.map(|limit| counts(limit).map(header)))
    };
    if is_refused {
        return (StatusCode::TOO_MANY_REQUESTS, counts, "You have reached your pull rate limit.").into_response();
    }
    tokio::runtime::Handle::current().block_on(async {
        let asked = client.request(request.method.clone(), url).header("accept", request.header("accept").unwrap());
        let answer = asked.send().await.unwrap();
        (answer.status(), answer.headers().clone(), counts, answer.bytes().await.unwrap()).into_response()
    })
}

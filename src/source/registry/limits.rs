//! What services have said about how often they may be asked.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Response, StatusCode};

use crate::http::{self, header_text};
use crate::model::{Moment, PullAllowance, ScanError};

const SHORTEST_POSTPONEMENT: Duration = Duration::from_secs(1);
const USUAL_PAUSE: Duration = Duration::from_secs(60);
/// Docker Hub's window for pulls.
const LONGEST_PAUSE: Duration = Duration::from_secs(6 * 3600);

#[derive(Default)]
pub struct RateLimits(Mutex<HashMap<String, Standing>>);

#[derive(Clone, Copy, Default)]
pub struct Standing {
    pub allowance: Option<PullAllowance>,
    pub paused_until: Moment,
}

impl Standing {
    pub fn has_no_pulls_left(&self) -> bool {
        self.allowance.is_some_and(|allowance| allowance.remaining == 0)
    }

    pub fn pause(&self) -> Duration {
        self.paused_until.since(Moment::now())
    }

    /// The error for a request that is not made.
    pub fn postponement(&self, host: &str) -> ScanError {
        let message = match self.has_no_pulls_left() {
            true => format!("the pull limit of {host} is used up (a login raises it)"),
            false => format!("{host} asks for a pause"),
        };
        ScanError::Postponed { message, until: self.paused_until.max(Moment::now() + SHORTEST_POSTPONEMENT) }
    }
}

impl RateLimits {
    pub fn of(&self, host: &str) -> Standing {
        self.0.lock().unwrap().get(host).copied().unwrap_or_default()
    }

    pub fn note(&self, host: &str, response: &Response) {
        let (now, allowance) = (Moment::now(), allowance(response.headers()));
        // Pulls come back as they leave the window, and nothing says when the next one does.
        let until_next_pull = allowance.filter(|it| it.remaining == 0).map(|it| it.window.div_f64(it.limit as f64));
        let is_refused = response.status() == StatusCode::TOO_MANY_REQUESTS;
        let pause = http::pause_asked_by(response).or(until_next_pull).or(is_refused.then_some(USUAL_PAUSE));
        let mut hosts = self.0.lock().unwrap();
        let standing = hosts.entry(host.to_owned()).or_default();
        // A manifest that comes without a count is not counted, as after a login.
        if allowance.is_some() || (response.status().is_success() && response.url().path().contains("/manifests/")) {
            standing.allowance = allowance;
        }
        standing.paused_until = standing.paused_until.max(now + pause.unwrap_or_default().min(LONGEST_PAUSE));
    }
}

/// From `ratelimit-limit: 100;w=21600` and `ratelimit-remaining: 76;w=21600`.
pub fn allowance(headers: &HeaderMap) -> Option<PullAllowance> {
    let count = |name| header_text(headers, name)?.split([';', ',']).next()?.trim().parse().ok();
    let seconds =
        header_text(headers, "ratelimit-limit")?.split([';', ',']).find_map(|it| it.trim().strip_prefix("w="));
    Some(PullAllowance {
        limit: count("ratelimit-limit").filter(|limit| *limit > 0)?,
        remaining: count("ratelimit-remaining")?,
        window: Duration::from_secs(seconds?.parse::<u32>().ok()?.into()),
    })
}

//! How many pulls each registry has said that are left.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use reqwest::Response;
use reqwest::header::HeaderMap;

use crate::http::{self, header_text};
use crate::model::{Moment, PullAllowance, ScanError};

const SHORTEST_POSTPONEMENT: Duration = Duration::from_secs(1);
/// Docker Hub's.
const LONGEST_WINDOW: Duration = Duration::from_secs(6 * 3600);

#[derive(Default)]
pub struct RateLimits(Mutex<HashMap<String, Standing>>);

#[derive(Clone, Copy, Default)]
pub struct Standing {
    /// None where pulls are not counted.
    pub allowance: Option<PullAllowance>,
    /// None unless they are used up.
    next_pull: Option<Instant>,
}

impl Standing {
    pub fn has_no_pulls_left(&self) -> bool {
        self.next_pull.is_some()
    }

    /// Until there should be a pull again.
    pub fn pause(&self) -> Duration {
        self.next_pull.map_or(Duration::ZERO, |next| next.saturating_duration_since(Instant::now()))
    }

    /// The error for a pull that is not made.
    pub fn postponement(&self, host: &str) -> ScanError {
        let message = format!("the pull limit of {host} is used up (a login raises it)");
        ScanError::Postponed { message, until: Moment::now() + self.pause().max(SHORTEST_POSTPONEMENT) }
    }
}

impl RateLimits {
    pub fn of(&self, host: &str) -> Standing {
        self.0.lock().unwrap().get(host).copied().unwrap_or_default()
    }

    pub fn note(&self, host: &str, response: &Response) {
        let allowance = allowance(response.headers());
        let next_pull = allowance.filter(|it| it.remaining == 0).map(|PullAllowance { window, limit, .. }| {
            // Pulls come back as they leave the window, and mostly nothing says when the next one does.
            let wait = http::pause_asked_by(response).unwrap_or(window.div_f64(limit as f64));
            Instant::now() + wait.min(LONGEST_WINDOW)
        });
        // A manifest that comes without a count is not counted, as after a login.
        if allowance.is_some() || (response.status().is_success() && response.url().path().contains("/manifests/")) {
            self.0.lock().unwrap().insert(host.to_owned(), Standing { allowance, next_pull });
        }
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

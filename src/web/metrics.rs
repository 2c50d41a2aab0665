//! Prometheus metrics. Counters follow this process's worker; gauges are read from the data file when asked.

use std::sync::atomic::AtomicU64;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::{ApiError, Shared};
use crate::advisory::{Advisories, Feed};
use crate::config::Config;
use crate::model::{Lane, Outcome, Source};
use crate::report::status::StatusView;
use crate::scanner::VULNS;
use crate::worker::Event;

type Labels = Vec<(&'static str, String)>;
type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

pub struct Metrics {
    invocations: Family<Labels, Counter>,
    reused_bytes: Family<Labels, Counter>,
    invocation_seconds: Histograms,
    job_seconds: Histograms,
}

macro_rules! labels {
    ($($name:ident = $value:expr),*) => { vec![$((stringify!($name), $value.to_string())),*] };
}

impl Metrics {
    /// Each series is there from the start, so that a rate over its first event is right.
    pub fn new(scanners: &[String]) -> Self {
        let histograms = || Histograms::new_with_constructor(|| Histogram::new(exponential_buckets(0.005, 4.0, 10)));
        let metrics = Self {
            invocations: Family::default(),
            reused_bytes: Family::default(),
            invocation_seconds: histograms(),
            job_seconds: histograms(),
        };
        for scanner in scanners.iter().filter(|scanner| *scanner != VULNS) {
            drop(metrics.reused_bytes.get_or_create(&labels!(scanner = scanner)));
            for (outcome, source) in [
                (Outcome::Ok, Source::Ran),
                (Outcome::Ok, Source::Reused),
                (Outcome::Error, Source::Ran),
                (Outcome::Exhausted, Source::Ran),
            ] {
                drop(metrics.invocations.get_or_create(&labels!(
                    scanner = scanner,
                    outcome = outcome,
                    source = source
                )));
            }
            let usual =
                labels!(registry = Config::LOCAL, scanner = scanner, outcome = Outcome::Ok, source = Source::Ran);
            drop(metrics.invocation_seconds.get_or_create(&usual));
        }
        drop(metrics.job_seconds.get_or_create(&labels!(registry = Config::LOCAL, trigger = Lane::FirstSeen)));
        metrics
    }

    pub fn observe(&self, event: &Event<'_>) {
        match event {
            Event::Landed { order, row, duration, input_bytes } => {
                let mut labels = labels!(scanner = row.key.scanner, outcome = row.outcome, source = row.source);
                self.invocations.get_or_create(&labels).inc();
                labels.insert(0, ("registry", order.registry.clone()));
                let is_reused = row.source == Source::Reused;
                self.invocation_seconds.get_or_create(&labels).observe(if is_reused {
                    0.0
                } else {
                    duration.as_secs_f64()
                });
                if is_reused {
                    self.reused_bytes.get_or_create(&labels!(scanner = row.key.scanner)).inc_by(*input_bytes);
                }
            }
            Event::Finished { order, duration } => {
                self.job_seconds
                    .get_or_create(&labels!(registry = order.registry, trigger = order.lane))
                    .observe(duration.as_secs_f64());
            }
            Event::Planned(_) | Event::Advanced(_) | Event::Deferred { .. } => {}
        }
    }

    /// What this process has done.
    pub(super) fn registry(&self) -> Registry {
        let mut registry = Registry::with_prefix("tidewaiter_scan");
        registry.register("invocations", "Invocations that have landed", self.invocations.clone());
        registry.register("results_reused_bytes", "Bytes that reuse did not open", self.reused_bytes.clone());
        registry.register("job_duration_seconds", "Time of one invocation", self.invocation_seconds.clone());
        registry.register("job_total_seconds", "Time from lease to verdict", self.job_seconds.clone());
        registry
    }

    fn with_gauges(&self, status: &StatusView, advisories: &Advisories) -> Registry {
        let mut registry = self.registry();
        let mut gauge = |name: &str, help: &str, values: Vec<(Labels, f64)>| {
            let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
            for (labels, value) in values {
                family.get_or_create(&labels).set(value);
            }
            registry.register(name, help, family);
        };
        let lanes = || status.lanes.iter().map(|lane| (labels!(trigger = lane.lane), lane));
        gauge(
            "jobs_oldest_age_seconds",
            "Age of the oldest open job",
            lanes().map(|(it, lane)| (it, lane.oldest_age_seconds)).collect(),
        );
        gauge("jobs_queued", "Open jobs, running or not", lanes().map(|(it, lane)| (it, lane.open as f64)).collect());
        gauge("jobs_leased", "Jobs being worked on", lanes().map(|(it, lane)| (it, lane.running as f64)).collect());
        let pools = || status.pools.iter().map(|(name, pool)| (labels!(pool = name), pool));
        gauge("pool_in_use", "Slots taken", pools().map(|(it, pool)| (it, pool.in_use as f64)).collect());
        gauge("pool_size", "Slots in all", pools().map(|(it, pool)| (it, pool.size as f64)).collect());
        gauge(
            "verdicts",
            "Current verdicts",
            status.verdicts.iter().map(|(state, count)| (labels!(state = state), *count as f64)).collect(),
        );
        let age = |feed: &'static Feed| {
            Some((labels!(feed = feed.name), status.at.since(advisories.state(feed).updated_at?).as_secs_f64()))
        };
        gauge("advisories_age_seconds", "Time since a feed was last up to date", Feed::all().filter_map(age).collect());
        let undelivered = ConstGauge::new(status.undelivered_webhooks);
        registry.register("webhooks_undelivered", "Webhook calls still to be delivered", undelivered);
        registry.register("jobs_held", "Open jobs that an experiment holds back", ConstGauge::new(status.held_jobs));
        let places = status.fleet.iter().map(|member| member.places as u64).sum::<u64>();
        registry.register("fleet_workers", "Workers on other machines", ConstGauge::new(status.fleet.len() as u64));
        registry.register("fleet_places", "Jobs that they can run at once", ConstGauge::new(places));
        if let Some(mirror) = &status.mirror {
            let (lag, pending) = (ConstGauge::new(mirror.lag_seconds), ConstGauge::new(mirror.pending_commits));
            registry.register("mirror_lag_seconds", "Age of the oldest change that PostgreSQL lacks", lag);
            registry.register("mirror_pending_commits", "Commits that PostgreSQL lacks", pending);
            let failing = ConstGauge::new(u64::from(mirror.error.is_some()));
            registry.register("mirror_failing", "1 if the last try to reach or write the mirror failed", failing);
        }
        registry
    }
}

pub(super) fn respond(registry: &Registry) -> impl IntoResponse + use<> {
    let mut text = String::new();
    encode(&mut text, registry).expect("writing to a string cannot fail");
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
}

pub async fn page(State(service): Shared) -> Result<impl IntoResponse, ApiError> {
    let advisories = Advisories::open(service.ledger.data_dir());
    Ok(respond(&service.metrics.with_gauges(&service.status()?, &advisories)))
}

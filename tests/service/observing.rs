//! Metrics, the health check and logs.

use serde_json::{Value, json};

use super::harness::{Service, Shelf, clean, leaky, wait_until};
use crate::support::fakes::github_token;
use crate::support::site::{Site, column};

#[track_caller]
fn metric(service: &Service, series: &str) -> f64 {
    let (page, start) = (service.get("/metrics").has_status(200).text, format!("tidewaiter_scan_{series} "));
    let value = page.lines().find_map(|line| line.strip_prefix(&start));
    value.unwrap_or_else(|| panic!("no {series} in\n{page}")).parse().unwrap()
}

#[test]
fn metrics_count_invocations_reuse_and_time() {
    let (site, shelf) = (Site::new(), Shelf::start());
    site.configure(&shelf.toml());
    let service = Service::start(&site);
    assert_eq!(service.get("/healthz").has_status(200).json(), json!({"status": "ok"}));
    for name in ["a.tgz", "b.tgz"] {
        service.outcome(service.send(&format!("/api/v1/uploads?name={name}"), leaky(1)));
    }
    shelf.rate_limit(&clean(1), 3);
    service.outcome(service.post("/api/v1/jobs", json!({"target": shelf.put("v1", &[clean(1)]), "lane": "rescan"})));
    wait_until(|| {
        service.get("/metrics").text.contains(r#"job_total_seconds_count{registry="shelf",trigger="rescan"} 1"#)
    });
    for (series, expected) in [
        (r#"invocations_total{scanner="secrets",outcome="ok",source="ran"}"#, 2),
        (r#"invocations_total{scanner="secrets",outcome="ok",source="reused"}"#, 1),
        (r#"invocations_total{scanner="secrets",outcome="error",source="ran"}"#, 2),
        (r#"invocations_total{scanner="secrets",outcome="exhausted",source="ran"}"#, 1),
        (r#"results_reused_bytes_total{scanner="secrets"}"#, leaky(1).len()),
        (r#"job_duration_seconds_count{registry="local",scanner="secrets",outcome="ok",source="reused"}"#, 1),
        (r#"job_total_seconds_count{registry="local",trigger="first_seen"}"#, 2),
        (r#"verdicts{state="denied"}"#, 2),
        (r#"verdicts{state="quarantined"}"#, 1),
    ] {
        assert_eq!(metric(&service, series), expected as f64, "{series}");
    }
}

#[test]
fn gauges_show_the_backlog_and_the_pools() {
    let (site, shelf) = (Site::new(), Shelf::start());
    site.configure(&format!("worker = {{ max_concurrent = 1, pools.sandbox = 1 }}\n{}", shelf.toml()));
    shelf.stall(&clean(1));
    let service = Service::start(&site);
    site.run(&["submit", "--lane", "backfill", &shelf.put("v1", &[clean(1)]), &shelf.put("v2", &[])]).exits(0);
    shelf.wait_for_download(&clean(1));
    wait_until(|| metric(&service, r#"jobs_oldest_age_seconds{trigger="backfill"}"#) > 0.0);
    for (series, expected) in [
        (r#"jobs_oldest_age_seconds{trigger="webhook"}"#, 0.0),
        (r#"jobs_queued{trigger="backfill"}"#, 2.0),
        (r#"jobs_leased{trigger="backfill"}"#, 1.0),
        (r#"pool_in_use{pool="sandbox"}"#, 1.0),
        (r#"pool_size{pool="sandbox"}"#, 1.0),
        (r#"pool_in_use{pool="network"}"#, 0.0),
        (r#"pool_size{pool="network"}"#, 16.0),
    ] {
        assert_eq!(metric(&service, series), expected, "{series}");
    }
}

#[test]
fn json_logs_put_each_invocation_under_its_job_and_hold_no_secret() {
    let (site, image) = (Site::new(), format!("registry.invalid/app:{}", github_token(2)));
    site.write("app.tgz", leaky(1));
    site.run(&["submit", "app.tgz", &image, "--scanners", "secrets"]).exits(0);
    let log = site.run(&["serve", "--drain", "--offline", "--log-format", "json"]).exits(0).stderr;
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let line = |message: &str| lines.iter().find(|line| line["message"] == message).unwrap();
    let landed = line("landed");
    assert_eq!(column(&landed["spans"], "/name"), ["job", "invocation"]);
    assert_eq!([&landed["scanner"], &landed["source"], &landed["spans"][1]["pool"]], ["secrets", "ran", "sandbox"]);
    assert_eq!((&line("decided")["state"], &line("decided")["spans"][0]["id"]), (&json!("denied"), &json!(1)));
    assert!(!log.contains(&github_token(1)) && !log.contains(&github_token(2)), "{log}");
}

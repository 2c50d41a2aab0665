//! Jobs and verdicts over HTTP.

use serde_json::json;

use super::harness::{Service, Shelf, clean, leaky};
use crate::support::fakes::github_token;
use crate::support::site::{Site, column};

const JOBS: &str = "/api/v1/jobs";
const RESCANS: &str = "/api/v1/rescans";

fn site_with_a_registry(toml: &str) -> (Site, Shelf) {
    let (site, shelf) = (Site::new(), Shelf::start());
    site.configure(&format!("{toml}\n{}", shelf.toml()));
    (site, shelf)
}

#[test]
fn an_image_is_submitted_decided_and_rescanned() {
    let (site, shelf) = site_with_a_registry("");
    let (service, image) = (Service::start(&site), shelf.put("v1", &[leaky(1)]));
    let verdict = || service.get(&format!("/api/v1/verdict?target={image}"));
    verdict().refuses(404, "never been submitted");
    service.post(RESCANS, json!({"target": image})).refuses(404, "never been submitted");

    let job = service.outcome(service.post(JOBS, json!({"target": image})));
    assert_eq!([&job["state"], &job["registry"], &job["verdict"]["state"]], ["decided", "shelf", "denied"]);
    assert_eq!(column(&job["report"]["findings"], "/rule"), ["github-pat"]);
    assert_eq!(verdict().has_status(200).json(), job["report"]);
    assert!(!job.to_string().contains(&github_token(1)));

    shelf.put("v1", &[clean(1)]);
    assert_eq!(service.outcome(service.post(RESCANS, json!({"target": image})))["lane"], "rescan");
    assert_eq!(verdict().json()["verdict"]["state"], "allowed");
    assert_eq!(service.get("/api/v1/status").has_status(200).json()["verdicts"]["allowed"], 1);
}

#[test]
fn an_open_job_is_pending_and_can_be_promoted_and_cancelled() {
    let (site, shelf) = site_with_a_registry("");
    let (service, image) = (Service::console(&site), shelf.put("v1", &[clean(1)]));
    let submit = |lane| service.post(JOBS, json!({"target": image, "lane": lane})).has_status(202).json();
    assert_eq!(submit("backfill")["is_new"], true);
    let again = submit("webhook");
    assert_eq!([&again["id"], &again["is_new"], &again["lane"]], [&json!(1), &json!(false), &json!("webhook")]);
    assert_eq!(service.get("/api/v1/jobs/1").json()["report"], json!(null));
    let verdict = service.get(&format!("/api/v1/verdict?target={image}")).json();
    assert_eq!(verdict["verdict"], json!({"state": "quarantined", "reasons": ["SCAN_PENDING"]}));

    assert_eq!(service.send("/api/v1/jobs/1/cancel", "").has_status(200).json()["state"], "cancelled");
    service.send("/api/v1/jobs/1/cancel", "").refuses(409, "already ended");
    service.send("/api/v1/jobs/2/cancel", "").refuses(404, "no such job");
    service.get("/api/v1/jobs/2").refuses(404, "no such job");
}

#[test]
fn a_narrow_job_does_not_clear_an_image_whose_policy_wants_more() {
    let (site, shelf) = site_with_a_registry("");
    let (service, image) = (Service::start(&site), shelf.put("v1", &[leaky(1)]));
    let job = service.outcome(service.post(JOBS, json!({"target": image, "scanners": ["malware"]})));
    assert_eq!(job["verdict"]["state"], "allowed");
    let stored = service.get(&format!("/api/v1/verdict?target={image}")).json();
    assert_eq!(stored["verdict"]["reasons"], json!(["SCAN_PENDING"]));
}

#[test]
fn an_image_that_does_not_exist_is_rejected_with_the_cause() {
    let (site, shelf) = site_with_a_registry("");
    let (service, image) = (Service::start(&site), format!("{}/app:absent", shelf.mock.address));
    assert_eq!(service.outcome(service.post(JOBS, json!({"target": image})))["state"], "rejected");
    service.get(&format!("/api/v1/verdict?target={image}")).refuses(422, "no such image");
}

#[test]
fn a_malformed_request_gets_a_4xx_with_the_cause() {
    let (site, shelf) = site_with_a_registry("");
    let (service, image) = (Service::console(&site), shelf.put("v1", &[]));
    for (body, cause) in [
        (json!({}), "missing field `target`"),
        (json!({"target": 7}), "expected a string"),
        (json!({"target": "Not An Image"}), "not an image reference"),
        (json!({"target": format!("{image}, {image}")}), "one target, not a list"),
        (json!({"target": image, "lanes": "rescan"}), "unknown field `lanes`"),
        (json!({"target": image, "lane": "fast"}), "the lanes are"),
        (json!({"target": image, "scanners": []}), "no scanner is named"),
        (json!({"target": image, "scanners": ["secret"]}), "did you mean `secrets`"),
        (json!({"target": image, "platform": "arm"}), "OS/ARCH"),
    ] {
        service.post(JOBS, body).refuses(400, cause);
    }
    for body in [&b""[..], b"{\"target\"", b"\xff\xfe", &[b'['; 100_000]] {
        service.send(JOBS, body).refuses(400, "not the expected JSON");
    }
    service.send(JOBS, vec![b' '; (1 << 20) + 1]).refuses(413, "limit");
    service.get("/api/v1/verdict").refuses(400, "missing field `target`");
    service.get("/api/v1/jobs/first").refuses(400, "first");
    let quoted = service.post(JOBS, json!({"target": image, github_token(1): 1})).has_status(400);
    assert!(!quoted.text.contains(&github_token(1)));
    assert_eq!(quoted.headers["x-content-type-options"], "nosniff");
    assert_eq!(service.get("/api/v1/status").json()["open_jobs"], 0);
}

#[test]
fn a_full_queue_answers_429_until_there_is_room() {
    let (site, shelf) = site_with_a_registry("queue.max_open_jobs = 1");
    let service = Service::console(&site);
    let submit = |tag| service.post(JOBS, json!({"target": shelf.put(tag, &[])}));
    submit("v1").has_status(202);
    assert!(submit("v2").refuses(429, "queue.max_open_jobs").headers.contains_key("retry-after"));
    service.send("/api/v1/uploads", "text").refuses(429, "the queue is full");
    assert!(site.run(&["submit", &shelf.put("v2", &[])]).exits(2).stderr.contains("the queue is full"));
    service.send("/api/v1/jobs/1/cancel", "").has_status(200);
    submit("v2").has_status(202);
}

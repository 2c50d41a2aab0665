use axum::http::StatusCode;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{OUTCOME, findings, site_with};
use crate::support::fakes::token;
use crate::support::mock::{Mock, Request};
use crate::support::site::column;

const NPM_REGISTRY: &str = "npm_registry = 'https://packages.test/npm/'";

/// The outcomes of the checked keys in a file with this text, and the requests that were made.
fn check(
    text: &str,
    answer: impl Fn(&Request) -> (u16, &'static str) + Send + Sync + 'static,
) -> (Vec<String>, Vec<Request>) {
    let providers = Mock::start(move |request| {
        let (status, body) = answer(request);
        (StatusCode::from_u16(status).unwrap(), body)
    });
    let site = site_with(&providers, &format!("{NPM_REGISTRY}\n[security]\nmax_severity = 'medium'"));
    site.write("own/settings", text);
    (column(&findings(&site, "own/settings"), OUTCOME), providers.requests())
}

#[test]
fn each_bearer_token_goes_to_its_own_provider_whose_answer_decides() {
    let slack = [
        (200, r#"{"ok":true}"#, "live"),
        (200, r#"{"ok":false,"error":"token_revoked"}"#, "dead"),
        (200, r#"{"ok":false,"error":"ratelimited"}"#, "unknown"),
        (401, "<html>", "unknown"),
    ];
    let by_status = |forbidden| [(200, "", "live"), (401, "", "dead"), (403, "{}", forbidden), (403, "<p>", "unknown")];
    let installation = (403, r#"{"message":"Resource not accessible by integration"}"#, "live");
    let elsewhere = (401, r#"{"error":{"message":"It does not allow requests from your IP address."}}"#, "unknown");
    let openai = [
        (200, "", "live"),
        (401, r#"{"error":{"code":"invalid_api_key"}}"#, "dead"),
        (401, r#"{"error":{"message":"Your IP is not authorized"}}"#, "unknown"),
        (503, "", "unknown"),
    ];
    for (rule, question, answers) in [
        ("github-pat", "GET /api.github.com/user", &by_status("unknown")[..]),
        ("github-app-token", "GET /api.github.com/user", &[installation]),
        ("github-stateless-token", "GET /api.github.com/user", &[installation]),
        ("gitlab-pat", "GET /gitlab.com/api/v4/user", &by_status("live")),
        ("gitlab-pat", "GET /gitlab.com/api/v4/user", &[(401, r#"{"error":"dpop_error"}"#, "unknown")]),
        ("stripe-live-key", "GET /api.stripe.com/v1/charges", &by_status("live")),
        ("stripe-live-key", "GET /api.stripe.com/v1/charges", &[elsewhere]),
        ("npm-token", "GET /packages.test/npm/-/whoami", &by_status("unknown")),
        ("openai-api-key", "GET /api.openai.com/v1/me", &openai),
        ("slack-token", "POST /slack.com/api/auth.test", &slack),
    ] {
        let key = token(rule, 1);
        for &(status, body, outcome) in answers {
            let (outcomes, requests) = check(&key, move |_| (status, body));
            assert_eq!(outcomes, [outcome], "{rule} after {status} {body}");
            let [request] = &requests[..] else { panic!("{requests:?}") };
            assert_eq!(format!("{} {}", request.method, request.uri.path()), question);
            assert_eq!(request.header("authorization"), Some(format!("Bearer {key}").as_str()));
        }
    }
}

#[test]
fn an_aws_secret_signs_for_the_id_beside_it_and_is_never_sent() {
    let (id, secret) = (token("aws-access-key-id", 1), token("aws-secret-access-key", 2));
    let profile = format!("aws_access_key_id = {id}\naws_secret_access_key = {secret}\n");
    let (outcomes, requests) = check(&profile, |_| (200, ""));
    assert_eq!(outcomes, ["live"]);
    assert_eq!(requests[0].uri, "/sts.amazonaws.com/?Action=GetCallerIdentity&Version=2011-06-15");
    assert!(requests[0].header("authorization").unwrap().starts_with(&format!("AWS4-HMAC-SHA256 Credential={id}/")));
    assert!(!format!("{requests:?}").contains(&secret));

    assert_eq!(check(&profile, |_| (403, "<Code>InvalidClientTokenId</Code>")).0, ["dead"]);
    assert_eq!(check(&profile, |_| (403, "<Code>SignatureDoesNotMatch</Code>Signature expired")).0, ["unknown"]);
    assert_eq!(check(&format!("aws_secret_access_key = {secret}"), |_| (200, "")).0, ["not_checked"]);
}

#[test]
fn a_wrong_aws_signature_is_dead_only_the_second_time() {
    let profile =
        format!("{}\naws_secret_access_key={}", token("aws-access-key-id", 1), token("aws-secret-access-key", 2));
    let (outcomes, requests) = check(&profile, |_| (403, "<Code>SignatureDoesNotMatch</Code>"));
    assert_eq!((outcomes, requests.len()), (vec!["dead".to_owned()], 2));
}

#[test]
fn a_docker_hub_token_is_tried_only_with_the_one_user_beside_it() {
    let key = token("docker-hub-token", 1);
    let stored_login = format!(r#"{{"auth": "{}"}}"#, STANDARD.encode(format!("harbour:{key}")));
    for text in [format!("docker login -u harbour -p {key}"), format!("HUB_USERNAME=harbour\nHUB={key}"), stored_login]
    {
        let (outcomes, requests) = check(&text, |_| (200, "{}"));
        assert_eq!(outcomes, ["live"]);
        let login: serde_json::Value = serde_json::from_slice(&requests[0].body).unwrap();
        assert_eq!(login, serde_json::json!({"identifier": "harbour", "secret": key}));
    }
    let login = format!("username: harbour\npassword: {key}");
    assert_eq!(check(&login, |_| (401, r#"{"login_2fa_token":"x"}"#)).0, ["live"]);
    assert_eq!(check(&login, |_| (401, "{}")).0, ["dead"]);
    for unclear in [key.clone(), format!("user: other\n{login}")] {
        let (outcomes, requests) = check(&unclear, |_| (200, ""));
        assert_eq!((outcomes, requests.len()), (vec!["not_checked".to_owned()], 0));
    }
}

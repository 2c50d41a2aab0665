//! Each provider's one read-only question, and what its answers mean. Whatever is not listed is unknown.

use reqwest::{Method, RequestBuilder};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::{Key, aws};
use crate::http::{self, Reply};
use crate::model::{KeyOutcome, ScanError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Provider {
    GitHub,
    GitLab,
    Slack,
    Stripe,
    Npm,
    OpenAi,
    Aws,
    DockerHub,
}

impl Provider {
    pub fn of_rule(rule: &str) -> Option<Self> {
        Some(match rule {
            "github-pat" | "github-fine-grained-pat" | "github-app-token" | "github-stateless-token" => Self::GitHub,
            "gitlab-pat" => Self::GitLab,
            "slack-token" => Self::Slack,
            "stripe-live-key" | "stripe-test-key" => Self::Stripe,
            "npm-token" => Self::Npm,
            "openai-api-key" => Self::OpenAi,
            "aws-secret-access-key" => Self::Aws,
            "docker-hub-token" => Self::DockerHub,
            _ => return None,
        })
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::GitHub => "GitHub",
            Self::GitLab => "GitLab",
            Self::Slack => "Slack",
            Self::Stripe => "Stripe",
            Self::Npm => "npm",
            Self::OpenAi => "OpenAI",
            Self::Aws => "AWS",
            Self::DockerHub => "Docker Hub",
        }
    }

    pub(super) fn address(self, npm_registry: Option<&Url>) -> Result<Url, &'static str> {
        let address = match self {
            Self::GitHub => "https://api.github.com/user",
            Self::GitLab => "https://gitlab.com/api/v4/user",
            Self::Slack => "https://slack.com/api/auth.test",
            Self::Stripe => "https://api.stripe.com/v1/charges?limit=1",
            Self::OpenAi => "https://api.openai.com/v1/me",
            Self::Aws => aws::ADDRESS,
            Self::DockerHub => "https://hub.docker.com/v2/auth/token",
            Self::Npm => {
                let registry = npm_registry.ok_or("keycheck.npm_registry is not set")?;
                &format!("{}/-/whoami", registry.as_str().trim_end_matches('/'))
            }
        };
        Ok(address.parse().expect("the addresses are valid"))
    }

    /// The accounts to try the key with. Most keys need none.
    pub(super) fn accounts(self, key: &Key) -> Result<Vec<&str>, &'static str> {
        match (self, key.accounts.as_slice()) {
            (Self::Aws, []) => Err("no long-term access key id stands beside it"),
            // Failed logins lock the account, so there is no guessing.
            (Self::DockerHub, [] | [_, _, ..]) => Err("it is not clear whose it is"),
            (Self::Aws | Self::DockerHub, accounts) => Ok(accounts.iter().map(String::as_str).collect()),
            (Self::Slack, _) if key.value.starts_with("xoxe-") => Err("trying a refresh token would use it up"),
            _ => Ok(vec![""]),
        }
    }

    pub(super) fn request(self, url: &Url, account: &str, key: &str) -> Result<RequestBuilder, ScanError> {
        Ok(match self {
            Self::Aws => aws::sign(http::request(Method::GET, url)?, url, account, key),
            Self::DockerHub => http::request(Method::POST, url)?.json(&json!({"identifier": account, "secret": key})),
            Self::Slack => http::request(Method::POST, url)?.bearer_auth(key).form(&[("", ""); 0]),
            _ => http::request(Method::GET, url)?.bearer_auth(key),
        })
    }

    pub(super) fn judge(self, reply: &Reply) -> KeyOutcome {
        let json: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        match (self, reply.status.as_u16()) {
            (Self::Slack, 200) if json["ok"] == true => KeyOutcome::Live,
            (Self::Slack, 200) => match json["error"].as_str() {
                Some("invalid_auth" | "account_inactive" | "token_revoked" | "token_expired") => KeyOutcome::Dead,
                _ => KeyOutcome::Unknown,
            },
            (Self::Aws, 403) if aws::is_unknown_id(reply) || aws::is_wrong_signature(reply) => KeyOutcome::Dead,
            (Self::DockerHub, 401) if json["login_2fa_token"].as_str().is_some_and(|token| !token.is_empty()) => {
                KeyOutcome::Live
            }
            (_, 200) | (Self::GitHub | Self::Npm, 200..300) => KeyOutcome::Live,
            // These say 403 to a key that they know, if it lacks the scope. A proxy's refusal is no JSON.
            (Self::GitLab | Self::Stripe, 403) if json.is_object() => KeyOutcome::Live,
            (Self::GitHub, 403) if reply.says("Resource not accessible by") => KeyOutcome::Live,
            // A good key gets 401 too, from outside its list of addresses.
            (Self::OpenAi, 401) if json["error"]["code"] != "invalid_api_key" => KeyOutcome::Unknown,
            (Self::Stripe, 401) if reply.says("from your IP address") => KeyOutcome::Unknown,
            // GitLab asks for a proof of possession only once it has accepted the token.
            (Self::GitLab, 401) if json["error"] == "dpop_error" => KeyOutcome::Unknown,
            (Self::Slack | Self::Aws, _) => KeyOutcome::Unknown,
            (_, 401) => KeyOutcome::Dead,
            _ => KeyOutcome::Unknown,
        }
    }
}

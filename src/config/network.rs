//! How connections are made, and where the network scanners' services are.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::host::read_text;
use crate::http::{self, USUAL_TIMEOUT, is_loopback};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    /// Certificates in PEM, trusted beside the system's.
    pub ca_file: Option<PathBuf>,
    /// How long a server may be silent.
    pub timeout_secs: u64,
    pub osv: Osv,
    pub socket: Socket,
    pub provenance: Provenance,
    /// Beside the public GitHub and GitLab, or in their place.
    pub forges: Vec<Forge>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Osv {
    pub url: Url,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Socket {
    pub url: Url,
    pub organization: String,
    pub token_env: String,
    pub token_file: Option<PathBuf>,
    /// Each request takes up to 1,024 packages along.
    pub per_minute: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Provenance {
    /// None means that of Sigstore's public instance, as it was when this program was built.
    pub trusted_root: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Forge {
    pub kind: ForgeKind,
    /// As packages name it.
    pub host: String,
    /// Of its API. None means the usual place on that host.
    pub url: Option<Url>,
    #[serde(default)]
    pub token_env: String,
    pub token_file: Option<PathBuf>,
    /// Packages, each of which takes two or three requests.
    #[serde(default = "Forge::usual_per_minute")]
    pub per_minute: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ForgeKind {
    GitHub,
    GitLab,
}

fn address(text: &str) -> Url {
    text.parse().expect("it is a valid address")
}

impl Default for Network {
    fn default() -> Self {
        let (osv, socket, provenance) = Default::default();
        Self { ca_file: None, timeout_secs: USUAL_TIMEOUT.as_secs(), osv, socket, provenance, forges: Vec::new() }
    }
}

impl Default for Osv {
    fn default() -> Self {
        Self { url: address("https://api.osv.dev") }
    }
}

impl Default for Socket {
    fn default() -> Self {
        Self {
            url: address("https://api.socket.dev"),
            organization: String::new(),
            token_env: "TIDEWAITER_SOCKET_TOKEN".to_owned(),
            token_file: None,
            per_minute: 20,
        }
    }
}

impl Socket {
    pub fn token(&self) -> Result<Option<String>> {
        token(&self.token_env, self.token_file.as_deref())
    }
}

impl Forge {
    /// GitHub allows 900 requests a minute.
    fn usual_per_minute() -> u32 {
        300
    }

    fn public(kind: ForgeKind, host: &str, token_env: &str) -> Self {
        let (host, token_env, per_minute) = (host.to_owned(), token_env.to_owned(), Self::usual_per_minute());
        Self { kind, host, url: None, token_env, token_file: None, per_minute }
    }

    pub fn api(&self) -> Url {
        self.url.clone().unwrap_or_else(|| match self.kind {
            ForgeKind::GitHub if self.host.eq_ignore_ascii_case("github.com") => address("https://api.github.com"),
            ForgeKind::GitHub => address(&format!("https://{}/api/v3", self.host)),
            ForgeKind::GitLab => address(&format!("https://{}/api/v4", self.host)),
        })
    }

    pub fn token(&self) -> Result<Option<String>> {
        token(&self.token_env, self.token_file.as_deref())
    }
}

/// It is read for each use, so that it can be replaced under a running service.
fn token(variable: &str, file: Option<&Path>) -> Result<Option<String>> {
    let of_variable = std::env::var(variable).ok().filter(|token| !token.trim().is_empty());
    let token = of_variable.map(Ok).or_else(|| file.map(read_text)).transpose()?;
    Ok(token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty()))
}

impl Network {
    /// To every request of this process.
    pub fn apply(&self) -> Result<()> {
        http::configure(self.ca_file.as_deref(), Duration::from_secs(self.timeout_secs))
    }

    /// Of two with one host, the first counts.
    pub fn all_forges(&self) -> impl Iterator<Item = Forge> {
        self.forges.iter().cloned().chain([
            Forge::public(ForgeKind::GitHub, "github.com", "TIDEWAITER_GITHUB_TOKEN"),
            Forge::public(ForgeKind::GitLab, "gitlab.com", "TIDEWAITER_GITLAB_TOKEN"),
        ])
    }

    pub(super) fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let own = [&mut self.ca_file, &mut self.socket.token_file, &mut self.provenance.trusted_root];
        own.into_iter().chain(self.forges.iter_mut().map(|forge| &mut forge.token_file)).flatten()
    }

    pub(super) fn validate(&self) -> Result<()> {
        ensure!((1..=86_400).contains(&self.timeout_secs), "network.timeout_secs must be from 1 to 86400");
        check_address(&self.osv.url, false).context("network.osv.url")?;
        check_address(&self.socket.url, true).context("network.socket.url")?;
        for (index, Forge { host, url, token_env, token_file, .. }) in self.forges.iter().enumerate() {
            let is_plain = host.chars().all(|it| it.is_ascii_alphanumeric() || "-.".contains(it));
            ensure!(
                is_plain && url::Host::parse(host).is_ok(),
                "network.forges: a host must be a bare name, like git.example.com; a scheme or port goes in its url"
            );
            let is_new = self.forges[..index].iter().all(|other| !other.host.eq_ignore_ascii_case(host));
            ensure!(is_new, "network.forges: two have the host `{host}`");
            let gets_a_token = !token_env.is_empty() || token_file.is_some();
            let checked = url.iter().try_for_each(|url| check_address(url, gets_a_token));
            checked.with_context(|| format!("network.forges: the url of `{host}`"))?;
        }
        Ok(())
    }
}

fn check_address(url: &Url, gets_a_token: bool) -> Result<()> {
    ensure!(matches!(url.scheme(), "https" | "http"), "it must start with https:// or http://");
    ensure!(url.username().is_empty() && url.password().is_none(), "it must not hold a login");
    ensure!(!gets_a_token || url.scheme() == "https" || is_loopback(url), "it gets a token, so it must be https://");
    Ok(())
}

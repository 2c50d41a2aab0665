//! Answers a registry's challenge, with the user's Docker credentials if there are any.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use docker_credential::{CredentialRetrievalError, DockerCredential, get_credential_from_reader};
use reqwest::Method;
use reqwest::header::{HeaderMap, WWW_AUTHENTICATE};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::blocking;
use crate::host::read_text;
use crate::http;
use crate::model::{ImageReference, MIB, ScanError};

/// The key that `docker login` files Docker Hub under.
const DOCKER_HUB_KEY: &str = "https://index.docker.io/v1/";

#[derive(Clone, Default)]
pub struct Login {
    /// Empty for an anonymous one.
    pub headers: HeaderMap,
    /// Whose rights these are, for the message when they are not enough.
    pub note: String,
}

/// Where no credentials can be had, a public image still can be.
fn credentials(host: &str) -> (Option<DockerCredential>, String) {
    let mut note = format!("without credentials; try `docker login {host}`");
    for file in login_files().into_iter().flatten().filter(|file| file.exists()) {
        match credential_in(&file, host) {
            Ok(None) => {}
            Ok(credential) => return (credential, format!("with the credentials from {}", file.display())),
            Err(cause) => note = format!("without credentials, because {cause:#}"),
        }
    }
    (None, note)
}

/// Docker's, then those of podman, buildah and skopeo.
fn login_files() -> [Option<PathBuf>; 4] {
    let named = |variable| std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
    let at_home = |folder| Some(named("HOME")?.join(folder));
    let of_podman = |folder: Option<PathBuf>| Some(folder?.join("containers/auth.json"));
    [
        named("DOCKER_CONFIG").or_else(|| at_home(".docker")).map(|folder| folder.join("config.json")),
        named("REGISTRY_AUTH_FILE"),
        of_podman(named("XDG_RUNTIME_DIR")),
        of_podman(named("XDG_CONFIG_HOME").or_else(|| at_home(".config"))),
    ]
}

fn credential_in(file: &Path, host: &str) -> anyhow::Result<Option<DockerCredential>> {
    use CredentialRetrievalError::{HelperFailure, NoCredentialConfigured};
    let mut settings =
        serde_json::from_str(&read_text(file)?).with_context(|| format!("{} is no JSON", file.display()))?;
    drop_empty_texts(&mut settings);
    let under = |key| get_credential_from_reader(settings.to_string().as_bytes(), key);
    let credential = match host {
        // Other tools file it under its name.
        ImageReference::DOCKER_HUB => under(DOCKER_HUB_KEY).or_else(|error| under(host).or(Err(error))),
        _ => under(host),
    };
    match credential {
        Ok(credential) => Ok(Some(credential)),
        Err(NoCredentialConfigured) => Ok(None),
        // What a helper prints may be the secret itself.
        Err(HelperFailure { helper, .. }) => bail!("{helper} gave none"),
        Err(error) => bail!("{} gave none: {error}", file.display()),
    }
}

/// To Docker an empty field is one that is not set, but the library would take it for the login.
fn drop_empty_texts(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| *field != "");
        fields.values_mut().for_each(drop_empty_texts);
    }
}

/// The user name and password that `docker login` keeps for this registry.
pub async fn password(host: String) -> Option<(String, String)> {
    match blocking(move || credentials(&host)).await.0? {
        DockerCredential::UsernamePassword(user, password) => Some((user, password)),
        DockerCredential::IdentityToken(_) => None,
    }
}

fn basic(credential: Option<&DockerCredential>) -> Result<HeaderMap, ScanError> {
    let Some(DockerCredential::UsernamePassword(user, password)) = credential else { return Ok(HeaderMap::new()) };
    http::authorized(Some(&format!("Basic {}", STANDARD.encode(format!("{user}:{password}")))))
}

/// `refusal` is the headers of the 401 from `registry`.
pub async fn answer(registry: &Url, image: &ImageReference, refusal: &HeaderMap) -> Result<Login, ScanError> {
    let host = image.host.clone();
    let (credential, note) = blocking(move || credentials(&host)).await;
    let headers = refusal.get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
    let challenges: Vec<_> =
        headers.flat_map(|header| http_auth::parse_challenges(header).unwrap_or_default()).collect();
    let Some(bearer) = challenges.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer")) else {
        return Ok(Login { headers: basic(credential.as_ref())?, note });
    };
    let parameter = |name: &str| {
        bearer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_unescaped())
    };
    let realm =
        parameter("realm").and_then(|realm| Url::parse(&realm).ok()).filter(|realm| http::may_lead_to(registry, realm));
    let realm =
        realm.ok_or_else(|| ScanError::Input(format!("{} names a token service that is not HTTPS", image.host)))?;
    // A mirror may know the repository by another name.
    let scope = parameter("scope").unwrap_or_else(|| match image.repository.as_str() {
        "" => "registry:catalog:*".to_owned(),
        name => format!("repository:{name}:pull"),
    });
    Ok(Login { headers: token(realm, &scope, parameter("service"), credential).await?, note })
}

/// Empty if the service refuses.
async fn token(
    mut realm: Url,
    scopes: &str,
    service: Option<String>,
    credential: Option<DockerCredential>,
) -> Result<HeaderMap, ScanError> {
    #[derive(Deserialize)]
    struct Answer {
        token: Option<String>,
        access_token: Option<String>,
    }
    let service = service.as_deref().map(|service| ("service", service));
    let response = if let Some(DockerCredential::IdentityToken(token)) = &credential {
        let grant = [("grant_type", "refresh_token"), ("client_id", "tidewaiter"), ("refresh_token", token.as_str())];
        let form: Vec<_> = [("scope", scopes)].into_iter().chain(service).chain(grant).collect();
        http::send(http::request(Method::POST, &realm)?.form(&form), &realm).await?
    } else {
        // A form takes several scopes as one, but a query takes each apart.
        realm.query_pairs_mut().extend_pairs(scopes.split(' ').map(|scope| ("scope", scope)).chain(service));
        http::get(&realm, basic(credential.as_ref())?).await?
    };
    if !response.status().is_success() {
        return http::transient_error(&response).map_or(Ok(HeaderMap::new()), Err);
    }
    let answer = serde_json::from_slice::<Answer>(&http::body(response, MIB).await?).ok();
    let token = answer.and_then(|answer| answer.token.filter(|token| !token.is_empty()).or(answer.access_token));
    let token =
        token.ok_or_else(|| ScanError::upstream(format!("{} answered with no token", http::host_of(&realm))))?;
    http::authorized(Some(&format!("Bearer {token}")))
}

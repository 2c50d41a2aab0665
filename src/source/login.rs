//! Answers a registry's challenge, with the user's Docker credentials if there are any.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use docker_credential::{CredentialRetrievalError, DockerCredential, get_credential};
use reqwest::Method;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, WWW_AUTHENTICATE};
use serde::Deserialize;
use url::Url;

use super::blocking;
use crate::http::{self, Http};
use crate::model::{ImageReference, MIB, ScanError};

/// The key that `docker login` files Docker Hub under.
const DOCKER_HUB_KEY: &str = "https://index.docker.io/v1/";

#[derive(Clone, Default)]
pub struct Login {
    pub authorization: Option<HeaderValue>,
    /// Whose rights these are, for the message when they are not enough.
    pub note: String,
}

/// Where no credentials can be had, a public image still can be.
fn credentials(host: &str) -> (Option<DockerCredential>, String) {
    use CredentialRetrievalError::{ConfigNotFound, ConfigReadError, HelperFailure, NoCredentialConfigured};
    let credential = match host {
        // Other tools file it under its name.
        ImageReference::DOCKER_HUB => {
            get_credential(DOCKER_HUB_KEY).or_else(|error| get_credential(host).or(Err(error)))
        }
        _ => get_credential(host),
    };
    let note = match credential {
        Ok(credential) => return (Some(credential), "with the credentials from Docker's configuration".to_owned()),
        // A file that is not there counts as one that cannot be read.
        Err(ConfigNotFound | ConfigReadError | NoCredentialConfigured) => {
            format!("without credentials; try `docker login {host}`")
        }
        // What a helper prints may be the secret itself.
        Err(HelperFailure { helper, .. }) => format!("without credentials, because {helper} gave none"),
        Err(error) => format!("without credentials, because Docker's configuration gave none: {error}"),
    };
    (None, note)
}

/// The user name and password that `docker login` keeps for this registry.
pub async fn password(host: String) -> Option<(String, String)> {
    match blocking(move || credentials(&host)).await.0? {
        DockerCredential::UsernamePassword(user, password) => Some((user, password)),
        DockerCredential::IdentityToken(_) => None,
    }
}

fn sensitive(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}

fn basic(credential: Option<&DockerCredential>) -> Option<HeaderValue> {
    let DockerCredential::UsernamePassword(user, password) = credential? else { return None };
    sensitive(&format!("Basic {}", STANDARD.encode(format!("{user}:{password}"))))
}

/// `refusal` is the headers of the 401 from `registry`.
pub async fn answer(
    http: &Http,
    registry: &Url,
    image: &ImageReference,
    refusal: &HeaderMap,
) -> Result<Login, ScanError> {
    let host = image.host.clone();
    let (credential, note) = blocking(move || credentials(&host)).await;
    let headers = refusal.get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
    let challenges: Vec<_> =
        headers.flat_map(|header| http_auth::parse_challenges(header).unwrap_or_default()).collect();
    let Some(bearer) = challenges.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer")) else {
        return Ok(Login { authorization: basic(credential.as_ref()), note });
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
    let mut query = vec![("scope", scope)];
    query.extend(parameter("service").map(|service| ("service", service)));
    Ok(Login { authorization: token(http, realm, query, credential).await?, note })
}

/// None if the service refuses.
async fn token(
    http: &Http,
    mut realm: Url,
    mut query: Vec<(&str, String)>,
    credential: Option<DockerCredential>,
) -> Result<Option<HeaderValue>, ScanError> {
    #[derive(Deserialize)]
    struct Answer {
        token: Option<String>,
        access_token: Option<String>,
    }
    let response = if let Some(DockerCredential::IdentityToken(token)) = credential {
        query.extend([
            ("grant_type", "refresh_token".to_owned()),
            ("client_id", "tidewaiter".to_owned()),
            ("refresh_token", token),
        ]);
        http::send(http.request(Method::POST, &realm)?.form(&query), &realm).await?
    } else {
        realm.query_pairs_mut().extend_pairs(query);
        http.get(&realm, basic(credential.as_ref()).map(|value| (AUTHORIZATION, value)).into_iter().collect()).await?
    };
    if !response.status().is_success() {
        return http::transient_error(&response).map_or(Ok(None), Err);
    }
    let answer = serde_json::from_slice::<Answer>(&http::body(response, MIB).await?).ok();
    let token = answer.and_then(|answer| answer.token.filter(|token| !token.is_empty()).or(answer.access_token));
    let value = token.and_then(|token| sensitive(&format!("Bearer {token}")));
    value.map(Some).ok_or_else(|| ScanError::upstream(format!("{} answered with no token", http::host_of(&realm))))
}

//! The one HTTP client. It follows redirects itself, to keep credentials and TLS from being dropped on the way.

mod reply;
mod waiting;

use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, ensure};
use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::{Certificate, Client, Method, RequestBuilder, Response};
use url::{Host, Url};

pub use reply::Reply;
pub use waiting::{pause_asked_by, transient_error};

use crate::model::ScanError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
pub const USUAL_TIMEOUT: Duration = Duration::from_secs(60);
const MOST_REDIRECTS: usize = 10;

static SETTINGS: OnceLock<Settings> = OnceLock::new();
/// For plain HTTP and for TLS, to other hosts and to loopback. Each is built on first use, since loading the system's
/// certificates takes longer than a small scan.
static CLIENTS: [[OnceLock<Result<Client, String>>; 2]; 2] = [const { [const { OnceLock::new() }; 2] }; 2];

struct Settings {
    own_roots: Vec<Certificate>,
    timeout: Duration,
}

/// For every request of this process, so it must come before the first.
pub fn configure(ca_file: Option<&Path>, timeout: Duration) -> anyhow::Result<()> {
    let read = |path: &Path| {
        let certificates = Certificate::from_pem_bundle(&std::fs::read(path)?)?;
        ensure!(!certificates.is_empty(), "it holds no certificate in PEM");
        Ok(certificates)
    };
    let own_roots = ca_file.map(|path| read(path).with_context(|| format!("network.ca_file {}", path.display())));
    let own_roots = own_roots.transpose()?.unwrap_or_default();
    SETTINGS.get_or_init(|| Settings { own_roots, timeout });
    Ok(())
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Whether a service at `from` may send us on to `to`. Only one that is plain HTTP itself may lead to plain HTTP.
pub fn may_lead_to(from: &Url, to: &Url) -> bool {
    match to.scheme() {
        "https" => true,
        "http" if is_loopback(from) => is_loopback(to),
        "http" => from.scheme() == "http",
        _ => false,
    }
}

/// A URL's host and port. The rest may hold a signature.
pub fn host_of(url: &Url) -> &str {
    &url[url::Position::BeforeHost..url::Position::AfterPort]
}

/// Each segment stays one, whatever it holds.
pub fn under<'a>(base: &Url, segments: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = base.clone();
    url.path_segments_mut().expect("it is an HTTP address").pop_if_empty().extend(segments);
    url
}

/// Headers with this `Authorization`, if there is one.
pub fn authorized(authorization: Option<&str>) -> Result<HeaderMap, ScanError> {
    let Some(authorization) = authorization else { return Ok(HeaderMap::new()) };
    let mut value = HeaderValue::from_str(authorization)
        .map_err(|_| ScanError::Target("the credentials hold a line break or another control character".to_owned()))?;
    value.set_sensitive(true);
    Ok(HeaderMap::from_iter([(header::AUTHORIZATION, value)]))
}

fn build_client(is_tls: bool, is_local: bool) -> Result<Client, String> {
    let Settings { own_roots, timeout } =
        SETTINGS.get_or_init(|| Settings { own_roots: Vec::new(), timeout: USUAL_TIMEOUT });
    let builder = Client::builder()
        .user_agent(concat!("tidewaiter/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT.min(*timeout))
        .read_timeout(*timeout);
    let roots = own_roots.iter().cloned();
    let builder = if is_tls { builder.tls_certs_merge(roots) } else { builder.tls_certs_only(roots) };
    let builder = if is_local { builder.no_proxy() } else { builder };
    builder.build().map_err(|error| root_cause(&error))
}

/// For [`send`], which follows no redirect.
pub fn request(method: Method, url: &Url) -> Result<RequestBuilder, ScanError> {
    let (is_tls, is_local) = (url.scheme() == "https", is_loopback(url));
    match CLIENTS[usize::from(is_tls)][usize::from(is_local)].get_or_init(|| build_client(is_tls, is_local)) {
        Ok(client) => Ok(client.request(method, url.clone())),
        Err(cause) => Err(ScanError::Input(format!("cannot set up HTTPS: {cause}"))),
    }
}

/// `Authorization` goes to the first URL's origin only.
pub async fn get(first: &Url, mut headers: HeaderMap) -> Result<Response, ScanError> {
    let mut url = first.clone();
    for _ in 0..=MOST_REDIRECTS {
        let response = send(request(Method::GET, &url)?.headers(headers.clone()), &url).await?;
        let location = header_text(response.headers(), "location").filter(|_| response.status().is_redirection());
        let Some(location) = location else { return Ok(response) };
        let next = url.join(location).ok().filter(|next| may_lead_to(&url, next));
        url = next
            .ok_or_else(|| ScanError::Input(format!("{} redirects to an address that is not HTTPS", host_of(&url))))?;
        if url.origin() != first.origin() {
            headers.remove(header::AUTHORIZATION);
        }
    }
    Err(ScanError::Input(format!("{} redirects more than {MOST_REDIRECTS} times", host_of(first))))
}

/// The client's own timeout is for silence, and a server may answer a byte at a time.
pub async fn within<T>(
    time: Duration,
    host: &str,
    exchange: impl Future<Output = Result<T, ScanError>>,
) -> Result<T, ScanError> {
    let too_slow = |_| Err(ScanError::upstream(format!("{host} has not answered after {} s", time.as_secs())));
    tokio::time::timeout(time, exchange).await.unwrap_or_else(too_slow)
}

pub async fn send(request: RequestBuilder, url: &Url) -> Result<Response, ScanError> {
    request
        .send()
        .await
        .map_err(|error| ScanError::upstream(format!("cannot reach {}: {}", host_of(url), root_cause(&error))))
}

/// The next piece of a body.
pub async fn chunk(response: &mut Response) -> Result<Option<bytes::Bytes>, ScanError> {
    let chunk = response.chunk().await;
    chunk.map_err(|error| ScanError::upstream(format!("{} broke off: {}", host_of(response.url()), root_cause(&error))))
}

pub async fn body(mut response: Response, largest: u64) -> Result<Vec<u8>, ScanError> {
    let (mut body, stated) = (Vec::new(), response.content_length().unwrap_or(0));
    while stated.max(body.len() as u64) <= largest {
        let Some(chunk) = chunk(&mut response).await? else { return Ok(body) };
        body.extend_from_slice(&chunk);
    }
    Err(ScanError::Input(format!("{} sent more than {largest} bytes", host_of(response.url()))))
}

pub fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// The outer errors only repeat the URL.
fn root_cause(error: &reqwest::Error) -> String {
    let cause = anyhow::Chain::new(error).last().map(ToString::to_string).unwrap_or_default();
    match cause {
        _ if cause.contains("UnknownIssuer") => format!("{cause} (a private CA goes in network.ca_file)"),
        _ if error.is_timeout() => "it did not answer in time (network.timeout_secs)".to_owned(),
        _ => cause,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_leads_from_tls_or_loopback_to_plain_http_elsewhere() {
        let leads = |from: &str, to: &str| may_lead_to(&from.parse().unwrap(), &to.parse().unwrap());
        assert!(leads("http://127.0.0.1:1", "https://a.test"));
        assert!(leads("http://127.0.0.1:1", "http://localhost:2"));
        assert!(leads("http://configured.test", "http://store.test"));
        assert!(!leads("http://127.0.0.1:1", "http://a.test"));
        assert!(!leads("https://a.test", "http://a.test"));
        assert!(!leads("https://a.test", "http://127.0.0.1"));
        assert!(!leads("https://a.test", "file:///etc/hostname"));
    }
}

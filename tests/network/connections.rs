//! The HTTP client: proxies, private CAs, timeouts and bounds. Names under `.test` are only ever given to a proxy.

use std::io::{BufRead, BufReader, Read, Write, copy};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::thread::spawn;

use axum::response::{IntoResponse, Redirect};
use serde_json::json;

use super::exploitation::catalogue;
use super::{assert_quarantined_for, osv_at, osv_with, scan, site_with};
use crate::support::mock::Mock;
use crate::support::packages::{PackageRegistries, Version};
use crate::support::site::{Ran, Site};

/// Serves the site's files over TLS, under a certificate from the site's own `ca.pem`.
struct TlsServer {
    process: Child,
    address: String,
}

impl TlsServer {
    fn start(site: &Site) -> Self {
        let openssl = |arguments: &str| {
            let mut command = Command::new("openssl");
            command.args(arguments.split(' ')).current_dir(site.path(""));
            command
        };
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
        let leaf = "-addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1,DNS:lists.test";
        Ran::of(&mut openssl(&format!("{request} -subj /CN=ca -keyout ca.key -out ca.pem"))).exits(0);
        let issued = format!("{request} -subj /CN=lists -keyout own.key -out own.pem -CA ca.pem -CAkey ca.key {leaf}");
        Ran::of(&mut openssl(&issued)).exits(0);
        site.write("kev.json", catalogue("CVE-2026-1000"));
        let mut server = openssl("s_server -WWW -accept 127.0.0.1:0 -cert own.pem -key own.key");
        let mut process = server.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let address = lines.find_map(|line| Some(line.strip_prefix("ACCEPT ")?.to_owned())).unwrap();
        Self { process, address }
    }
}

impl Drop for TlsServer {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

/// Hands one connection to `serve`, with the head of its request. Gives the address.
fn serve_once(serve: impl FnOnce(String, TcpStream) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    spawn(move || {
        let (stream, _) = listener.accept().unwrap();
        let head = BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        serve(head, stream);
    });
    address
}

fn update_kev(site: &Site, variables: &[(&str, &str)]) -> Ran {
    Ran::of(site.command(&["advisories", "update", "KEV"]).envs(variables.iter().copied()))
}

#[test]
fn a_private_ca_is_trusted_only_where_it_is_named() {
    let site = Site::new();
    let server = TlsServer::start(&site);
    let list = format!("advisories.kev_url = 'https://{}/kev.json'\n", server.address);
    site.configure(&list);
    assert!(update_kev(&site, &[]).exits(2).stderr.contains("network.ca_file"));
    update_kev(&site, &[("SSL_CERT_FILE", "ca.pem")]).exits(0);
    site.configure(&format!("{list}network.ca_file = 'ca.pem'"));
    update_kev(&site, &[]).exits(0);
    site.configure(&format!("{list}network.ca_file = 'ca.key'"));
    assert!(update_kev(&site, &[]).exits(2).stderr.contains("holds no certificate"));
}

#[test]
fn https_is_tunnelled_through_a_proxy_with_its_login() {
    let site = site_with("advisories.kev_url = 'https://lists.test/kev.json'\nnetwork.ca_file = 'ca.pem'");
    let server = TlsServer::start(&site);
    let upstream = server.address.clone();
    let proxy = serve_once(move |head, mut client| {
        assert!(head.starts_with("CONNECT lists.test:443") && head.contains("Basic bWU6d29yZA=="), "{head}");
        let mut server = TcpStream::connect(upstream).unwrap();
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
        spawn(move || copy(&mut from, &mut to));
        copy(&mut server, &mut client).and_then(|_| client.shutdown(Shutdown::Write)).ok();
    });
    update_kev(&site, &[("HTTPS_PROXY", &format!("http://me:word@{proxy}"))]).exits(0);
}

#[test]
fn plain_http_goes_through_a_proxy_but_loopback_never_does() {
    let (proxy, local) = (osv_with(Vec::new()), osv_with(Vec::new()));
    for setting in ["network.osv.url = 'http://osv.test'".to_owned(), osv_at(&local)] {
        let site = site_with(&setting);
        Ran::of(site.command(&["scan", "--scanners", "osv", "app"]).env("http_proxy", proxy.url())).exits(0);
    }
    let proxied = Vec::from_iter(proxy.requests().iter().map(|request| request.uri.to_string()));
    assert_eq!((proxied, local.requests().len()), (vec!["http://osv.test/v1/querybatch".to_owned()], 1));
}

#[test]
fn a_server_that_falls_silent_breaks_off_or_has_no_end_is_never_clean() {
    let head = |length: u64| format!("HTTP/1.1 200 OK\r\ncontent-length: {length}\r\n\r\n{{\"results\":[{{}}]}}");
    let endless = "HTTP/1.1 200 OK\r\n\r\n".to_owned();
    for (answer, spaces, hangs_up, cause) in [
        (String::new(), 0, false, "network.timeout_secs"),
        (head(99), 0, false, "network.timeout_secs"),
        (head(99), 0, true, "broke off"),
        (head(1 << 40), 0, false, "sent more than"),
        (endless, u64::MAX, false, "sent more than"),
    ] {
        let address = serve_once(move |_, mut stream| {
            let sent = copy(&mut answer.as_bytes().chain(std::io::repeat(b' ').take(spaces)), &mut stream);
            if sent.is_ok() && hangs_up {
                stream.shutdown(Shutdown::Write).unwrap();
            }
            stream.read_to_end(&mut Vec::new()).ok();
        });
        let timeout = if cause.contains("timeout") { 1 } else { 60 };
        let settings = format!("network = {{ timeout_secs = {timeout}, osv.url = 'http://{address}' }}");
        assert_quarantined_for(scan(&site_with(&(settings + "\nworker.max_attempts = 1")), "osv", &["app"]), cause);
    }
}

/// States this length, and sends none of it.
fn promising(bytes: u64) -> String {
    let address = serve_once(move |_, mut stream| {
        write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: {bytes}\r\n\r\n").unwrap();
        stream.shutdown(Shutdown::Write).unwrap();
        stream.read_to_end(&mut Vec::new()).ok();
    });
    format!("http://{address}")
}

#[test]
fn a_download_is_begun_at_its_limit_and_refused_one_byte_past_it() {
    for (excess, refusals) in [(0, ["broke off"; 3]), (1, ["larger than 16 GiB", "sent more than", "max_spill_gb"])] {
        let site = site_with(&format!("advisories.kev_url = '{}'", promising((16 << 30) + excess)));
        let of_dump = update_kev(&site, &[]).exits(2).stderr;

        let of_package = |url: &str| {
            let registry = format!("[[registries]]\nname = 'own'\nkind = 'npm'\nurl = '{url}'");
            let site = site_with(&format!("worker.max_attempts = 1\nlimits.max_spill_gb = 1\n{registry}"));
            scan(&site, "secrets", &["npm:cart"]).exits(3).stdout
        };
        let dist = json!({"dist": {"tarball": promising((1 << 30) + excess)}});
        let registries = PackageRegistries::start([Version::npm("cart", "1.0.0", &[]).with(dist)]);
        let said = [of_dump, of_package(&promising((512 << 20) + excess)), of_package(&registries.url("npm"))];
        said.iter().zip(refusals).for_each(|(said, refusal)| assert!(said.contains(refusal), "{said}"));
    }
}

#[test]
fn ten_redirects_are_followed_and_no_more() {
    let lists = Mock::start(|request| match request.uri.path()[1..].parse::<u32>().unwrap() {
        0 => catalogue("CVE-2026-1000").into_response(),
        left => Redirect::temporary(&format!("/{}", left - 1)).into_response(),
    });
    for (redirects, code) in [(10, 0), (11, 2)] {
        update_kev(&site_with(&format!("advisories.kev_url = '{}/{redirects}'", lists.url())), &[]).exits(code);
    }
}

#[test]
fn an_address_that_would_expose_a_token_is_refused() {
    for (setting, complaint) in [
        ("network.socket.url = 'http://socket.test'", "must be https://"),
        ("network.osv.url = 'https://me:word@osv.test'", "must not hold a login"),
        ("network.forges = [{ kind = 'gitlab', host = 'https://git.test' }]", "must be a bare name"),
        ("network.forges = [{ kind = 'GitLab', host = 'a.test', url = 'http://a.test', token_env = 'A' }]", "https://"),
    ] {
        let complained = site_with(setting).run(&["explain-config"]).exits(2).stderr;
        assert!(complained.contains(complaint), "{complained}");
    }
}

//! A real registry on a loopback port: Debian's `docker-registry`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use base64::Engine;
use reqwest::{Client, Method, Response};
use serde_json::json;
use tempfile::TempDir;
use tidewaiter::model::Digest;

use super::images::Image;
use super::site::Site;

#[derive(Default)]
pub struct Options {
    /// The one user and password that it admits. Without them it admits anyone.
    pub login: Option<(String, String)>,
    /// A URL that it tells of each push, and the bearer token for that.
    pub notify: Option<(String, String)>,
}

pub struct Registry {
    /// With its port.
    pub host: String,
    login: Option<(String, String)>,
    server: Child,
    storage: TempDir,
}

impl Registry {
    pub fn start() -> Self {
        Self::with(Options::default())
    }

    pub fn with(Options { login, notify }: Options) -> Self {
        let storage = TempDir::new().unwrap();
        let mut config = json!({
            "version": "0.1",
            "log": {"level": "info", "accesslog": {"disabled": true}},
            "storage": {"filesystem": {"rootdirectory": storage.path()}},
            "http": {"addr": "127.0.0.1:0"},
        });
        if let Some((user, password)) = &login {
            let users = storage.path().join("htpasswd");
            let made = Command::new("htpasswd").arg("-Bbc").arg(&users).args([user, password]).output();
            assert!(made.expect("tests/run installs htpasswd").status.success());
            config["auth"] = json!({"htpasswd": {"realm": "test", "path": users}});
        }
        if let Some((url, token)) = notify {
            let headers = json!({"Authorization": [format!("Bearer {token}")]});
            let endpoint =
                json!({"name": "test", "url": url, "headers": headers, "timeout": "30s", "backoff": "100ms"});
            config["notifications"] = json!({"endpoints": [endpoint]});
        }
        // JSON is YAML.
        let file = storage.path().join("config.yml");
        std::fs::write(&file, config.to_string()).unwrap();
        let mut command = Command::new("docker-registry");
        command.arg("serve").arg(file).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut server = command.spawn().expect("tests/run installs docker-registry");
        Self { host: announced_address(&mut server), login, server, storage }
    }

    /// Like `push`, but straight into its storage, which is far quicker and tells nobody.
    pub fn stock(&self, name: &str, image: &Image) {
        let (repository, tag) = name.split_once(':').unwrap();
        let write = |path: String, bytes: &[u8]| {
            let path = self.storage.path().join("docker/registry/v2").join(path);
            std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, bytes)).unwrap();
        };
        let link = |place: String, digest: Digest| {
            write(format!("repositories/{repository}/{place}/link"), digest.to_string().as_bytes());
        };
        let keep = |folder: &str, bytes: &[u8]| {
            let (digest, hex) = (Digest::of(bytes), Digest::of(bytes).hex());
            write(format!("blobs/sha256/{}/{hex}/data", &hex[..2]), bytes);
            link(format!("{folder}/sha256/{hex}"), digest);
        };
        image.blobs.values().for_each(|blob| keep("_layers", blob));
        image.manifests.iter().for_each(|manifest| keep("_manifests/revisions", manifest.to_string().as_bytes()));
        link(format!("_manifests/tags/{tag}/current"), image.digest());
    }

    /// `name` is like `shop/app:v1`. Gives the reference that pulls the image.
    pub fn push(&self, name: &str, image: &Image) -> String {
        let (repository, tag) = name.split_once(':').unwrap();
        let base = format!("http://{}/v2/{repository}", self.host);
        let client = Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let send = async |method, url: String, media_type: &str, body: Vec<u8>| -> Response {
            let mut request = client.request(method, url).header("content-type", media_type).body(body);
            if let Some((user, password)) = &self.login {
                request = request.basic_auth(user, Some(password));
            }
            let response = request.send().await.unwrap();
            assert!(response.status().is_success(), "{}", response.text().await.unwrap());
            response
        };
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            for (digest, bytes) in &image.blobs {
                let started = send(Method::POST, format!("{base}/blobs/uploads/"), "", Vec::new()).await;
                let upload = started.headers()["location"].to_str().unwrap();
                send(Method::PUT, format!("{upload}&digest={digest}"), "application/octet-stream", bytes.clone()).await;
            }
            for manifest in &image.manifests {
                let (media_type, bytes) = (manifest["mediaType"].as_str().unwrap(), manifest.to_string().into_bytes());
                let version =
                    if manifest == image.manifest() { tag.to_owned() } else { Digest::of(&bytes).to_string() };
                send(Method::PUT, format!("{base}/manifests/{version}"), media_type, bytes).await;
            }
        });
        format!("{}/{name}", self.host)
    }
}

/// As `docker login` would.
pub fn log_in(site: &Site, host: &str, user: &str, password: &str) {
    let auth = base64::engine::general_purpose::STANDARD.encode(format!("{user}:{password}"));
    site.write("home/.docker/config.json", json!({"auths": {host: {"auth": auth}}}).to_string());
}

/// Reads the log until it names the port, and throws the rest away.
fn announced_address(server: &mut Child) -> String {
    let (mut log, mut said) = (BufReader::new(server.stderr.take().unwrap()), String::new());
    while !said.contains("listening on ") {
        assert!(log.read_line(&mut said).unwrap() > 0, "docker-registry did not start:\n{said}");
    }
    std::thread::spawn(move || std::io::copy(&mut log, &mut std::io::sink()));
    said.split("listening on ").nth(1).unwrap().split('"').next().unwrap().to_owned()
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

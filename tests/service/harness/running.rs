//! A `serve` process, and a client for its API.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use reqwest::Client;
use reqwest::header::HeaderMap;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::description::assert_described;
use super::{PATIENCE, wait_until};
use crate::support::site::Site;

pub const TOKEN: &str = "only-for-these-tests";

/// Dropping it is `kill -9`.
pub struct Service {
    pub port: u16,
    process: Child,
    log: NamedTempFile,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Service {
    pub fn start(site: &Site) -> Self {
        Self::start_with(site, &[])
    }

    pub fn start_with(site: &Site, arguments: &[&str]) -> Self {
        let arguments = [&["serve", "--listen", "127.0.0.1:0"], arguments].concat();
        Self::of(site.command(&arguments).env("TIDEWAITER_TOKEN", TOKEN))
    }

    /// Without a worker, so that jobs stay queued.
    pub fn console(site: &Site) -> Self {
        Self::start_with(site, &["--roles", "console"])
    }

    pub fn of(command: &mut Command) -> Self {
        Self::try_of(command).unwrap_or_else(|log| panic!("it did not start: {log}"))
    }

    /// The error is its log.
    pub fn try_of(command: &mut Command) -> Result<Self, String> {
        let log = NamedTempFile::new().unwrap();
        let process = command.stdout(Stdio::piped()).stderr(log.reopen().unwrap()).spawn().unwrap();
        let (mut service, mut line) = (Self { port: 0, process, log }, String::new());
        BufReader::new(service.process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let (_, port) = line.trim().rsplit_once(':').ok_or_else(|| service.log())?;
        service.port = port.parse().unwrap();
        Ok(service)
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.process.id().cast_signed())
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub fn is_running(&mut self) -> bool {
        self.process.try_wait().unwrap().is_none()
    }

    /// Gives the log.
    pub fn kill(mut self) -> String {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
        self.log()
    }

    /// Sends SIGTERM, expects a clean exit, and gives the log.
    pub fn stop(mut self) -> String {
        kill(self.pid(), Signal::SIGTERM).unwrap();
        wait_until(|| !self.is_running());
        assert!(self.process.wait().unwrap().success(), "{}", self.log());
        self.log()
    }

    /// Sends no token unless the headers have one.
    pub fn ask(&self, method: &str, path: &str, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Reply {
        let reply = self.fetch(method, path, headers, body);
        assert_described(method, path, &reply);
        reply
    }

    /// For the console's pages, which are no part of the API.
    pub fn fetch(&self, method: &str, path: &str, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Reply {
        self.try_fetch(method, path, headers, body.into()).unwrap()
    }

    pub fn try_fetch(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: Vec<u8>,
    ) -> reqwest::Result<Reply> {
        let client = Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none());
        let request = client.timeout(PATIENCE).build()?.request(method.parse().unwrap(), self.url() + path).body(body);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let response = request.send().await?;
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            Ok(Reply { status, headers, text: response.text().await? })
        })
    }

    pub fn get(&self, path: &str) -> Reply {
        self.ask("GET", path, &[], "")
    }

    pub fn send(&self, path: &str, body: impl Into<Vec<u8>>) -> Reply {
        self.ask("POST", path, &[("authorization", &format!("Bearer {TOKEN}"))], body)
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.send(path, body.to_string())
    }

    /// Waits for the job that was accepted to end, and gives it with its report.
    pub fn outcome(&self, accepted: Reply) -> Value {
        let accepted = accepted.has_status(202);
        let job = || self.get(accepted.headers["location"].to_str().unwrap()).has_status(200).json();
        wait_until(|| !job()["ended_at"].is_null());
        job()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Reply {
    #[track_caller]
    pub fn has_status(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn refuses(self, status: u16, cause: &str) -> Self {
        assert!(self.json()["error"].as_str().is_some_and(|error| error.contains(cause)), "{self:?}");
        self.has_status(status)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

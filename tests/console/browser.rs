//! Headless Chromium, driven through chromedriver's WebDriver protocol.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use reqwest::{Client, Method};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::service::harness::{TOKEN, wait_until};

/// The last two keep it from reaching anything but this machine's own address.
const FLAGS: [&str; 10] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";

#[derive(PartialEq)]
pub enum Scripts {
    On,
    Off,
}

pub struct Browser {
    driver: Child,
    session: String,
    client: Client,
    runtime: Runtime,
    _home: TempDir,
}

impl Browser {
    pub fn start(scripts: Scripts) -> Self {
        let home = TempDir::new().unwrap();
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("HOME", home.path()).env("TMPDIR", home.path()).process_group(0);
        let mut driver = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().expect("`tests/run` installs it");
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines.find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', ""))).unwrap();
        // Chromium refuses to start its sandbox as root.
        let is_root = home.path().metadata().unwrap().uid() == 0;
        let flags: Vec<_> = FLAGS.into_iter().chain(is_root.then_some("--no-sandbox")).collect();
        let mut browser = Self {
            driver,
            session: format!("http://127.0.0.1:{port}/session"),
            client: Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(90)).build().unwrap(),
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap(),
            _home: home,
        };
        let preferences = json!({"webkit.webprefs.javascript_enabled": scripts == Scripts::On});
        let wishes = json!({"goog:chromeOptions": {"args": flags, "prefs": preferences}, "goog:loggingPrefs": {"browser": "WARNING"}});
        let session = browser.post("", json!({"capabilities": {"alwaysMatch": wishes}}));
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser.resize(1280);
        browser
    }

    fn ask(&self, method: Method, path: &str, body: Option<Value>) -> Result<Value, Value> {
        let request = self.client.request(method, format!("{}{path}", self.session));
        let request = body.iter().fold(request, |request, body| request.json(body));
        let answer = self.runtime.block_on(async { request.send().await?.json::<Value>().await });
        let value = answer.map_err(|error| json!(error.to_string()))?["value"].take();
        if value.get("error").is_some() { Err(value) } else { Ok(value) }
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        self.ask(Method::POST, path, Some(body)).unwrap()
    }

    /// It runs whether or not the page's own scripts may.
    fn evaluate(&self, expression: &str) -> Result<Value, Value> {
        let command = json!({"cmd": "Runtime.evaluate", "params": {"expression": expression, "returnByValue": true}});
        self.ask(Method::POST, "/goog/cdp/execute", Some(command)).map(|mut answer| answer["result"]["value"].take())
    }

    #[track_caller]
    pub fn value_of(&self, expression: &str) -> Value {
        self.evaluate(expression).unwrap()
    }

    pub fn resize(&self, width: u32) {
        let metrics = json!({"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false});
        self.post("/goog/cdp/execute", json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": metrics}));
    }

    /// On a busy machine the driver may answer before the page is there.
    pub fn open(&self, address: &str) {
        self.leaving(|| drop(self.post("/url", json!({"url": address}))));
    }

    pub fn address(&self) -> String {
        self.value_of("location.href").as_str().unwrap().to_owned()
    }

    #[track_caller]
    fn find(&self, using: &str, value: &str) -> String {
        format!(
            "/element/{}",
            self.post("/element", json!({"using": using, "value": value}))[ELEMENT].as_str().unwrap()
        )
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.post(&(self.find("css selector", selector) + "/click"), json!({}));
    }

    /// Clicks the first link or button with this text, and waits for the page that it leads to.
    #[track_caller]
    pub fn follow(&self, text: &str) {
        let element = self.find("xpath", &format!("(//a | //button)[contains(normalize-space(), '{text}')]"));
        self.leaving(|| drop(self.post(&(element + "/click"), json!({}))));
    }

    pub fn leaving(&self, act: impl FnOnce()) {
        self.value_of("window.isOld = true");
        act();
        wait_until(|| self.evaluate("!window.isOld && document.readyState == 'complete'") == Ok(json!(true)));
    }

    #[track_caller]
    pub fn fill(&self, field: &str, text: &str) {
        let element = self.find("css selector", &format!("input[name={field}]"));
        self.post(&format!("{element}/clear"), json!({}));
        self.post(&format!("{element}/value"), json!({"text": text}));
    }

    pub fn press(&self, key: &str) {
        let strokes = json!([{"type": "keyDown", "value": key}, {"type": "keyUp", "value": key}]);
        self.post("/actions", json!({"actions": [{"type": "key", "id": "keyboard", "actions": strokes}]}));
    }

    /// On the page that asks for the token.
    pub fn sign_in(&self, name: &str) {
        self.fill("name", name);
        self.fill("token", TOKEN);
        self.leaving(|| self.press(ENTER));
    }

    /// What can be seen of each element that matches, with white space made plain.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let texts = format!("[...document.querySelectorAll({})].map(it => it.innerText)", json!(selector));
        let texts: Vec<String> = serde_json::from_value(self.value_of(&texts)).unwrap();
        texts.iter().map(|text| text.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }

    #[track_caller]
    pub fn shows(&self, selector: &str, text: &str) {
        let texts = self.texts(selector);
        let has_it = texts.iter().any(|shown| shown.contains(text));
        assert!(has_it, "no `{selector}` has `{text}`: {texts:#?} at {}: {:?}", self.address(), self.texts("body"));
    }

    pub fn wait_for(&self, selector: &str, text: &str) {
        let any = format!(
            "[...document.querySelectorAll({})].some(it => it.innerText.includes({}))",
            json!(selector),
            json!(text)
        );
        wait_until(|| self.evaluate(&any) == Ok(json!(true)));
    }

    /// Nothing from an artifact became markup, the page broke no rule of its own policy, and it fits a phone.
    #[track_caller]
    pub fn assert_sound(&self) {
        let foreign = "document.querySelectorAll('main :is(img, script, marquee), [onerror], [style]').length";
        assert_eq!(self.value_of(foreign), 0, "{}", self.address());
        assert_eq!(self.post("/se/log", json!({"type": "browser"})), json!([]), "{}", self.address());
        self.resize(360);
        let overflow = self.value_of("document.documentElement.scrollWidth - document.documentElement.clientWidth");
        assert_eq!(overflow, 0, "{}", self.address());
        self.resize(1280);
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // The group is the driver's own, and holds the browser too.
        let _ = killpg(Pid::from_raw(self.driver.id().cast_signed()), Signal::SIGKILL);
        let _ = self.driver.wait();
    }
}

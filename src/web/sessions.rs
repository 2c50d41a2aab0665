//! Sign-ins. They live in this process alone, and a cookie holds a random key to one, never the token.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use axum::http::{HeaderMap, header};

use crate::http::header_text;
use crate::model::{Digest, Moment};

const LIFE: Duration = Duration::from_hours(7 * 24);
const MOST_SESSIONS: usize = 1000;

pub struct Sessions {
    /// Browsers share cookies between the ports of a host, so the name tells two services apart.
    cookie: String,
    /// By the hash of the key.
    open: Mutex<HashMap<Digest, Session>>,
}

struct Session {
    operator: String,
    ends_at: Moment,
}

impl Sessions {
    pub fn new(port: u16) -> Self {
        Self { cookie: format!("tidewaiter-{port}"), open: Mutex::default() }
    }

    /// Gives the value for `Set-Cookie`.
    pub fn begin(&self, operator: String, headers: &HeaderMap) -> String {
        let (key, mut open) = (hex::encode(crate::host::random::<32>()), self.open.lock().unwrap());
        if open.len() >= MOST_SESSIONS {
            let earliest = open.values().map(|session| session.ends_at).min();
            open.retain(|_, session| Some(session.ends_at) > earliest);
        }
        open.insert(Digest::of(key.as_bytes()), Session { operator, ends_at: Moment::now() + LIFE });
        let is_behind_tls = header_text(headers, "origin").is_some_and(|origin| origin.starts_with("https:"));
        self.set_cookie(&key, LIFE) + if is_behind_tls { "; Secure" } else { "" }
    }

    /// Gives the value for `Set-Cookie`.
    pub fn end(&self, headers: &HeaderMap) -> String {
        self.key(headers).map(|key| self.open.lock().unwrap().remove(&key));
        self.set_cookie("", Duration::ZERO)
    }

    /// Who is signed in.
    pub fn operator(&self, headers: &HeaderMap) -> Option<String> {
        let open = self.open.lock().unwrap();
        open.get(&self.key(headers)?).filter(|it| it.ends_at > Moment::now()).map(|it| it.operator.clone())
    }

    fn key(&self, headers: &HeaderMap) -> Option<Digest> {
        // As bytes, since another program's cookie for this host may hold any.
        let cookies = headers.get_all(header::COOKIE).iter().flat_map(|it| it.as_bytes().split(|byte| *byte == b';'));
        let mut values =
            cookies.filter_map(|it| it.trim_ascii().strip_prefix(self.cookie.as_bytes())?.strip_prefix(b"="));
        values.next().map(Digest::of)
    }

    fn set_cookie(&self, key: &str, life: Duration) -> String {
        format!("{}={key}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax", self.cookie, life.as_secs())
    }
}

//! A registry's address, and which credentials go with each link that it gives.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::http::{host_of, may_lead_to};
use crate::model::{Link, ScanError};

#[derive(Clone)]
pub struct Registry {
    /// It ends with a slash, and has no user or password.
    pub url: Url,
    logins: Vec<Login>,
}

#[derive(Clone)]
pub struct Login {
    pub reach: Reach,
    pub authorization: String,
}

#[derive(Clone)]
pub enum Reach {
    /// All under `host[:port]/path`.
    Under(String),
    /// Any port, as in netrc.
    Machine(String),
}

impl Login {
    /// From the user and password in an address, for all of its host.
    pub fn in_address(url: &Url) -> Option<Self> {
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
        let authorization = basic(&decoded(url.username()), &decoded(url.password().unwrap_or_default()));
        let has_any = !url.username().is_empty() || url.password().is_some();
        has_any.then(|| Self { reach: Reach::Under(host_of(url).to_owned()), authorization })
    }

    /// None if it is not for this address. The closest fit is the greatest.
    fn fit(&self, url: &Url) -> Option<usize> {
        match &self.reach {
            Reach::Machine(name) => url.host_str()?.eq_ignore_ascii_case(name).then_some(0),
            Reach::Under(place) => {
                let address = format!("{}{}/", host_of(url), url.path());
                address.starts_with(&format!("{}/", place.trim_end_matches('/'))).then_some(place.len())
            }
        }
    }
}

pub fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

fn parse(address: &str) -> Option<Url> {
    let address = format!("{}/", address.trim().trim_start_matches("sparse+").trim_end_matches('/'));
    Url::parse(&address).ok().filter(|url| matches!(url.scheme(), "https" | "http"))
}

fn without_login(mut url: Url) -> Url {
    // These fail only for an address that can hold neither.
    let _ = (url.set_username(""), url.set_password(None));
    url
}

/// One spelling for each registry.
pub fn plain_url(address: &str) -> Option<Url> {
    parse(address).map(without_login)
}

impl Registry {
    /// The address may hold a password, so an error names the `setting` instead.
    pub fn at(address: &str, mut logins: Vec<Login>, setting: &str) -> Result<Self, ScanError> {
        let refusal = || {
            ScanError::Target(format!(
                "{setting} must be an address that starts with https:// or http://, without quotes or a comment"
            ))
        };
        if address.contains("${") {
            let cause = "holds a variable that is not set, or that only your own .npmrc may put inside an address";
            return Err(ScanError::Target(format!("{setting} {cause}")));
        }
        // pip has no comments after a value, and would take one for part of the address.
        let url = parse(address).filter(|_| !address.contains(" #") && !address.contains(" ;")).ok_or_else(refusal)?;
        logins.extend(Login::in_address(&url));
        Ok(Self { url: without_login(url), logins })
    }

    pub fn with_authorization(&self, authorization: String) -> Self {
        let login = Login { reach: Reach::Under(host_of(&self.url).to_owned()), authorization };
        Self { url: self.url.clone(), logins: vec![login] }
    }

    pub fn link_to(&self, path: &str) -> Result<Link, ScanError> {
        self.link(&self.url, &format!("./{path}"))
    }

    /// Reads a link in the document at `base`.
    pub fn link(&self, base: &Url, text: &str) -> Result<Link, ScanError> {
        let refusal = || ScanError::Input(format!("{} links to an address that is not HTTPS", host_of(&self.url)));
        let url = base.join(text).ok().filter(|url| may_lead_to(&self.url, url)).ok_or_else(refusal)?;
        let for_url = |url| self.logins.iter().filter(|it| it.fit(url).is_some()).max_by_key(|it| it.fit(url));
        let login = match url.origin() == self.url.origin() {
            true => for_url(&url).or_else(|| for_url(&self.url)),
            // A registry must not be able to have another's credentials sent in the clear.
            false => for_url(&url).filter(|_| url.scheme() == "https" || crate::http::is_loopback(&url)),
        };
        let authorization = Login::in_address(&url).or(login.cloned()).map(|login| login.authorization);
        Ok(Link { url: without_login(url), authorization })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_go_only_where_they_were_set_up_for() {
        let login = |place: &str| Login { reach: Reach::Under(place.to_owned()), authorization: place.to_owned() };
        let logins = ["own.test/team/", "own.test/team/deep", "other.test/"].map(login).to_vec();
        let registry = Registry::at("http://own.test/team", logins, "").unwrap();
        for (link, authorization) in [
            ("cart", Some("own.test/team/")),
            ("deep/cart", Some("own.test/team/deep")),
            ("deeper/cart", Some("own.test/team/")),
            ("/files/cart", Some("own.test/team/")),
            ("https://other.test/cart", Some("other.test/")),
            ("http://other.test/cart", None),
            ("http://own.test:8080/team/cart", None),
            ("https://own.test.example/team/cart", None),
        ] {
            assert_eq!(registry.link(&registry.url, link).unwrap().authorization.as_deref(), authorization, "{link}");
        }
    }
}

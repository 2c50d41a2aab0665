//! Image references, as Docker spells them.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::Digest;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImageReference {
    /// With its port, if it has one.
    pub host: String,
    pub repository: String,
    pub version: Version,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Version {
    Tag(String),
    Digest(Digest),
}

impl ImageReference {
    pub const DOCKER_HUB: &str = "docker.io";

    /// One spelling for each registry.
    pub fn canonical_host(host: &str) -> String {
        match host.to_ascii_lowercase().as_str() {
            "index.docker.io" | "registry-1.docker.io" => Self::DOCKER_HUB.to_owned(),
            other => other.to_owned(),
        }
    }
}

impl FromStr for ImageReference {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, digest) = text.split_once('@').map_or((text, None), |(name, digest)| (name, Some(digest)));
        let (host, path) = match name.split_once('/') {
            Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => (host, path),
            _ => (Self::DOCKER_HUB, name),
        };
        let (repository, tag) = path.split_once(':').unwrap_or((path, "latest"));
        if !is_host(host) {
            return Err("the registry must be a host name or address, with an optional port".to_owned());
        }
        let host = Self::canonical_host(host);
        let is_official = host == Self::DOCKER_HUB && !repository.contains('/');
        let repository = if is_official { format!("library/{repository}") } else { repository.to_owned() };
        if repository.len() > 255 || !repository.split('/').all(is_repository_component) {
            return Err("a repository's name is lower-case letters and digits, joined by `.`, `_`, `-` or `/`".into());
        }
        if !is_tag(tag) {
            return Err("a tag is up to 128 letters, digits, `_`, `.` and `-`".to_owned());
        }
        let version = match digest {
            Some(digest) => Version::Digest(digest.parse()?),
            None => Version::Tag(tag.to_owned()),
        };
        Ok(Self { host, repository, version })
    }
}

fn is_host(host: &str) -> bool {
    let name = match host.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() && !port.starts_with('+') => name,
        _ => host,
    };
    let is_label = |label: &str| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    match name.strip_prefix('[').and_then(|name| name.strip_suffix(']')) {
        Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
        None => name.len() <= 253 && name.split('.').all(is_label),
    }
}

fn is_repository_component(component: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    component.starts_with(is_plain)
        && component.ends_with(is_plain)
        && component.chars().all(|c| is_plain(c) || "._-".contains(c))
}

fn is_tag(tag: &str) -> bool {
    (1..=128).contains(&tag.len())
        && !tag.starts_with(['.', '-'])
        && tag.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tag(tag) => tag.fmt(formatter),
            Self::Digest(digest) => digest.fmt(formatter),
        }
    }
}

impl fmt::Display for ImageReference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if matches!(self.version, Version::Tag(_)) { ':' } else { '@' };
        write!(formatter, "{}/{}{separator}{}", self.host, self.repository, self.version)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_take_dockers_defaults() {
        let digest = Digest::of(b"");
        for (typed, meant) in [
            ("alpine", "docker.io/library/alpine:latest"),
            ("acme/app:1.2", "docker.io/acme/app:1.2"),
            ("index.docker.io/alpine:3", "docker.io/library/alpine:3"),
            ("Host.Test:5000/a/b", "host.test:5000/a/b:latest"),
            ("localhost/a", "localhost/a:latest"),
            ("[::1]:5000/a:b", "[::1]:5000/a:b"),
            (&format!("host:1/a:tag@{digest}"), &format!("host:1/a@{digest}")),
        ] {
            assert_eq!(typed.parse::<ImageReference>().unwrap().to_string(), meant);
        }
    }

    #[test]
    fn references_cannot_reach_outside_their_repository() {
        for text in ["", "App", "a/../b", "a//b", "a:", "a:b/c?d", "a:..", "u:p@host/a", "h.test#/a", "a@sha256:0"] {
            assert!(text.parse::<ImageReference>().is_err(), "{text}");
        }
    }

    #[test]
    fn what_is_accepted_is_accepted_again_in_full() {
        assert!("a".repeat(247).parse::<ImageReference>().unwrap().to_string().parse::<ImageReference>().is_ok());
        assert!("a".repeat(248).parse::<ImageReference>().is_err());
        assert!("host:+80/a".parse::<ImageReference>().is_err());
    }
}

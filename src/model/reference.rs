//! Image references and platforms, as Docker spells them.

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
        if repository.len() > 255 || !repository.split('/').all(is_repository_component) {
            return Err("a repository's name is lower-case letters and digits, joined by `.`, `_`, `-` or `/`".into());
        }
        if !is_tag(tag) {
            return Err("a tag is up to 128 letters, digits, `_`, `.` and `-`".to_owned());
        }
        let host = Self::canonical_host(host);
        let is_official = host == Self::DOCKER_HUB && !repository.contains('/');
        Ok(Self {
            host,
            repository: if is_official { format!("library/{repository}") } else { repository.to_owned() },
            version: match digest {
                Some(digest) => Version::Digest(digest.parse()?),
                None => Version::Tag(tag.to_owned()),
            },
        })
    }
}

fn is_host(host: &str) -> bool {
    let name = match host.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Platform {
    #[serde(default)]
    pub os: String,
    #[serde(default)]
    pub architecture: String,
    #[serde(default)]
    pub variant: Option<String>,
}

impl Platform {
    pub fn of_this_machine() -> Self {
        Self::new("linux", std::env::consts::ARCH, None)
    }

    fn new(os: &str, architecture: &str, variant: Option<&str>) -> Self {
        let architecture = match architecture {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        };
        Self { os: os.to_owned(), architecture: architecture.to_owned(), variant: variant.map(str::to_owned) }
    }

    /// The variant that goes without saying for an architecture is filled in.
    pub fn effective_variant(&self) -> Option<&str> {
        let usual = match self.architecture.as_str() {
            "amd64" => Some("v1"),
            "arm64" => Some("v8"),
            "arm" => Some("v7"),
            _ => None,
        };
        self.variant.as_deref().filter(|variant| !variant.is_empty()).or(usual)
    }

    /// Whether an image for `offered` is what was asked for. No variant asks for any.
    pub fn accepts(&self, offered: &Self) -> bool {
        (&self.os, &self.architecture) == (&offered.os, &offered.architecture)
            && (self.variant.is_none() || self.effective_variant() == offered.effective_variant())
    }

    /// Of the offers that it accepts, the first for its own variant, or else the first.
    pub fn closest<'a, T>(&self, offers: impl Iterator<Item = (&'a Self, T)>) -> Option<T> {
        let accepted = offers.filter(|(offered, _)| self.accepts(offered));
        Some(accepted.min_by_key(|(offered, _)| offered.effective_variant() != self.effective_variant())?.1)
    }
}

impl FromStr for Platform {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_ascii_lowercase();
        let words: Vec<&str> = text.split('/').collect();
        let is_word =
            |word: &&str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "._".contains(c));
        if !(2..=3).contains(&words.len()) || !words.iter().all(is_word) {
            return Err("a platform is OS/ARCH or OS/ARCH/VARIANT, such as linux/arm64".to_owned());
        }
        Ok(Self::new(words[0], words[1], words.get(2).copied()))
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.os, self.architecture)?;
        self.variant.iter().try_for_each(|variant| write!(formatter, "/{variant}"))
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
    fn the_usual_variant_goes_without_saying() {
        let accepts =
            |wanted: &str, offered: &str| wanted.parse::<Platform>().unwrap().accepts(&offered.parse().unwrap());
        assert!(accepts("linux/arm64/v8", "linux/arm64"));
        assert!(accepts("Linux/aarch64", "linux/arm64/v8"));
        assert!(!accepts("linux/arm/v6", "linux/arm/v7"));
        assert!(!accepts("linux/amd64", "windows/amd64"));
    }
}

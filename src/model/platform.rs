//! The system and processor that an image is for, as Docker spells them.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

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
    fn the_usual_variant_goes_without_saying() {
        let accepts =
            |wanted: &str, offered: &str| wanted.parse::<Platform>().unwrap().accepts(&offered.parse().unwrap());
        assert!(accepts("linux/arm64/v8", "linux/arm64"));
        assert!(accepts("Linux/aarch64", "linux/arm64/v8"));
        assert!(!accepts("linux/arm/v6", "linux/arm/v7"));
        assert!(!accepts("linux/amd64", "windows/amd64"));
    }
}

//! A package's name and version, as a target spells them: `npm:@scope/name@1.0.0`.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Ecosystem, Package};

const LONGEST_NAME: usize = 256;

/// The kinds of registry that packages are fetched from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PackageKind {
    Npm,
    PyPi,
    Cargo,
}

/// Equal packages have equal coordinates, however they were typed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Coordinate {
    pub kind: PackageKind,
    /// One of cargo's named registries, in place of its default one.
    pub registry: Option<String>,
    pub name: String,
    /// A version or an npm tag. None means the latest.
    pub version: Option<String>,
}

impl PackageKind {
    pub const ALL: [Self; 3] = [Self::Npm, Self::PyPi, Self::Cargo];

    pub fn of(ecosystem: &Ecosystem) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.ecosystem() == *ecosystem)
    }

    pub fn ecosystem(self) -> Ecosystem {
        match self {
            Self::Npm => Ecosystem::Npm,
            Self::PyPi => Ecosystem::PyPi,
            Self::Cargo => Ecosystem::Cargo,
        }
    }

    /// One spelling for all the names that the registry takes to be the same. Only npm tells letter cases apart.
    pub fn canonical_name(self, name: &str) -> String {
        match self {
            Self::Npm => name.to_owned(),
            Self::PyPi => {
                let words: Vec<_> = name.split(['-', '_', '.']).filter(|word| !word.is_empty()).collect();
                words.join("-").to_ascii_lowercase()
            }
            Self::Cargo => name.to_ascii_lowercase(),
        }
    }

    /// A name becomes part of an address, so nothing in it may lead elsewhere.
    fn allows_name(self, name: &str) -> bool {
        let is_word = |word: &str, marks: &str| {
            word.contains(|it: char| it != '.')
                && word.chars().all(|it| it.is_ascii_alphanumeric() || marks.contains(it))
        };
        match (self, name.strip_prefix('@').and_then(|scoped| scoped.split_once('/'))) {
            (Self::Npm, Some((scope, name))) => is_word(scope, "-_.~") && is_word(name, "-_.~!'()*"),
            (Self::Npm, None) => is_word(name, "-_.~!'()*"),
            (Self::PyPi, _) => is_word(name, "-_.") && name.starts_with(|it: char| it.is_ascii_alphanumeric()),
            (Self::Cargo, _) => is_word(name, "-_"),
        }
    }
}

impl Coordinate {
    pub fn new(kind: PackageKind, name: &str, version: Option<&str>) -> Result<Self, String> {
        if !kind.allows_name(name) || name.len() > LONGEST_NAME {
            return Err(format!("`{name}` is not a package's name; write {kind}:NAME or {kind}:NAME@VERSION"));
        }
        let version = version.map(exact).transpose()?.filter(|version| !version.eq_ignore_ascii_case("latest"));
        Ok(Self { kind, registry: None, name: kind.canonical_name(name), version })
    }

    /// None if the text does not mean to be one. A package URL is read too.
    pub fn parse(text: &str) -> Option<Result<Self, String>> {
        if let Some(Package { ecosystem, name, version, .. }) = Package::from_purl(text) {
            let kind = PackageKind::of(&ecosystem).ok_or("only npm, pypi and cargo packages are fetched".to_owned());
            return Some(kind.and_then(|kind| Self::new(kind, &name, Some(&*version).filter(|it| !it.is_empty()))));
        }
        let (prefix, rest) = text.trim().split_once(':')?;
        let kind = PackageKind::ALL.into_iter().find(|kind| prefix.eq_ignore_ascii_case(&kind.to_string()))?;
        let (registry, rest) = match rest.split_once('/') {
            Some((registry, rest)) if kind == PackageKind::Cargo && kind.allows_name(registry) => {
                (Some(registry), rest)
            }
            _ => (None, rest),
        };
        let versioned = rest.split_once("==").or(rest.rsplit_once('@').filter(|(name, _)| !name.is_empty()));
        let (name, version) = versioned.map_or((rest, None), |(name, version)| (name, Some(version.trim())));
        let coordinate = Self::new(kind, name.trim(), version);
        Some(coordinate.map(|coordinate| Self { registry: registry.map(str::to_owned), ..coordinate }))
    }
}

fn exact(typed: &str) -> Result<String, String> {
    let version = typed.trim_start_matches('=');
    let starts_with_a_digit = |rest: &&str| rest.starts_with(|it: char| it.is_ascii_digit());
    let version = version.strip_prefix(['v', 'V']).filter(starts_with_a_digit).unwrap_or(version);
    let is_plain = version.starts_with(|it: char| it.is_ascii_alphanumeric())
        && version.chars().all(|it| it.is_ascii_alphanumeric() || "-_.+!".contains(it));
    if is_plain && version.len() <= LONGEST_NAME {
        Ok(version.to_owned())
    } else {
        Err(format!("`{typed}` is not one exact version; leave it out for the latest"))
    }
}

impl fmt::Display for PackageKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for Coordinate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:", self.kind)?;
        self.registry.iter().try_for_each(|registry| write!(formatter, "{registry}/"))?;
        formatter.write_str(&self.name)?;
        self.version.iter().try_for_each(|version| write!(formatter, "@{version}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_package_is_one_target() {
        for (typed, canonical) in [
            ("npm:@shop/cart", "npm:@shop/cart"),
            ("NPM:JSONCart@v1.0.0-rc.1", "npm:JSONCart@1.0.0-rc.1"),
            ("npm:@shop/cart@latest", "npm:@shop/cart"),
            ("npm:cart@=latest", "npm:cart"),
            ("pkg:npm/%40shop/cart@1.0.0", "npm:@shop/cart@1.0.0"),
            ("PyPI:Shop_.Cart == 1!2.0", "pypi:shop-cart@1!2.0"),
            ("cargo:Shop_Cart@=1.0.0+build", "cargo:shop_cart@1.0.0+build"),
            ("cargo:inhouse/cart", "cargo:inhouse/cart"),
        ] {
            assert_eq!(Coordinate::parse(typed).unwrap().unwrap().to_string(), canonical);
        }
    }

    #[test]
    fn ranges_and_names_that_lead_elsewhere_are_refused() {
        for typed in
            ["npm:", "npm:..", "npm:a/b", "npm:@a/..", "npm:a?b", "npm:a@", "npm:a@^1", "pypi:a>=1", "pkg:gem/a"]
        {
            assert!(Coordinate::parse(typed).unwrap().is_err(), "{typed}");
        }
        assert_eq!(Coordinate::parse("alpine:3.20"), None);
    }
}

//! Puts a version among the others of its package.

use crate::model::{Edition, History};

/// A version with its place in the ecosystem's order.
pub struct Ranked<V> {
    pub version: V,
    pub is_stable: bool,
    pub edition: Edition,
}

impl Ranked<Option<semver::Version>> {
    pub fn by_semver(edition: Edition) -> Self {
        let version = semver::Version::parse(&edition.version).ok();
        Self { is_stable: version.as_ref().is_some_and(|version| version.pre.is_empty()), version, edition }
    }
}

/// A fix for an old line succeeds that line, and a stable version succeeds a stable one.
pub fn history<V: Ord>(own: Ranked<V>, all: impl Iterator<Item = Ranked<V>>) -> History {
    let is_earlier = |other: &Ranked<V>| match other.edition.published_at.zip(own.edition.published_at) {
        Some((theirs, ours)) => (theirs, &other.version) < (ours, &own.version),
        None => other.version < own.version,
    };
    let earlier: Vec<_> = all.filter(is_earlier).collect();
    let below = earlier.iter().filter(|other| other.version < own.version);
    let previous = below.max_by_key(|other| (other.is_stable || !own.is_stable, &other.version));
    History {
        previous: previous.map(|previous| previous.edition.clone()),
        earlier: earlier.into_iter().map(|other| other.edition).collect(),
        own: own.edition,
    }
}

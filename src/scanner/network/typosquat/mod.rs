//! Names that are one slip away from a popular package's. It asks no service.

mod slips;

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, LazyLock};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::{Lookup, Question, about};
use crate::config::Config;
use crate::model::{Code, Finding, Package, PackageKind, ScanError, Severity};
use crate::scanner::Yield;
use slips::Name;

pub const NAME: &str = "typosquat";

const ADVICE: &str = "Check that this is the package that was meant.";

/// One registry's list. A name after `!` is a package in its own right that looks like a popular one.
struct Names {
    popular: Vec<Name>,
    genuine: HashSet<String>,
}

static NAMES: LazyLock<BTreeMap<PackageKind, Names>> = LazyLock::new(|| {
    BTreeMap::from([
        (PackageKind::Npm, Names::read(include_str!("npm.txt"))),
        (PackageKind::PyPi, Names::read(include_str!("pypi.txt"))),
        (PackageKind::Cargo, Names::read(include_str!("cargo.txt"))),
    ])
});

impl Names {
    fn read(list: &str) -> Self {
        let words = || list.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace);
        Self {
            popular: words().filter(|word| !word.starts_with('!')).map(Name::new).collect(),
            genuine: words().map(|word| word.trim_start_matches('!').to_owned()).collect(),
        }
    }
}

struct Typosquat;

pub fn start(_: &Config) -> Arc<dyn Lookup> {
    Arc::new(Typosquat)
}

impl Lookup for Typosquat {
    fn name(&self) -> &str {
        NAME
    }

    fn ask<'a>(&'a self, question: &'a Question<'a>) -> BoxFuture<'a, Result<Yield, ScanError>> {
        let findings = question.packages.iter().filter_map(suspect).collect();
        std::future::ready(Ok(Yield { findings, ..Yield::default() })).boxed()
    }
}

fn suspect(package: &Package) -> Option<Finding> {
    let kind = PackageKind::of(&package.ecosystem)?;
    let (names, name) = (&NAMES[&kind], kind.canonical_name(&package.name));
    // No two crates may differ only in `-` and `_`.
    let name = if kind == PackageKind::Cargo { name.replace('_', "-") } else { name };
    let name = Name::new(Some(&name).filter(|name| !names.genuine.contains(*name))?);
    let (slip, meant) = names.popular.iter().find_map(|popular| Some((name.slip_from(popular)?, &popular.spelled)))?;
    let title = format!("Named like the popular {meant}, but {slip}");
    Some(about(package, Code::TyposquatSuspect, NAME, Severity::Medium, &title, ADVICE))
}

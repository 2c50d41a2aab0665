//! The scanners that ask a service about a target. Their answers depend on more than the bytes, so none is reused.
//!
//! To add one, implement [`Lookup`] in a new file and list it in [`LISTED`].

mod batcher;
mod forge;
mod osv;
mod provenance;
mod repository;
mod service;
mod socket;
mod timeline;
mod typosquat;

use std::sync::Arc;

use futures_util::future::BoxFuture;

pub use provenance::NAME as PROVENANCE;

use super::{Yield, secrets};
use crate::config::Config;
use crate::host::Budgets;
use crate::model::{Code, Detail, Finding, Job, Package, Release, ScanError, Severity, Subject};

const LONGEST_QUOTE: usize = 400;

struct Listed {
    name: &'static str,
    /// It runs after the inventory, and is told what that found.
    wants_packages: bool,
    /// Every worker starts every scanner, so this must be quick.
    start: fn(&Config) -> Arc<dyn Lookup>,
}

const LISTED: &[Listed] = &[
    Listed { name: osv::NAME, wants_packages: true, start: osv::start },
    Listed { name: socket::NAME, wants_packages: true, start: socket::start },
    Listed { name: provenance::NAME, wants_packages: false, start: provenance::start },
    Listed { name: forge::NAME, wants_packages: false, start: forge::start },
    Listed { name: timeline::NAME, wants_packages: false, start: timeline::start },
    Listed { name: typosquat::NAME, wants_packages: true, start: typosquat::start },
];

/// It runs in the network pool.
pub trait Lookup: Send + Sync {
    fn name(&self) -> &str;

    /// Called before the job gets in line for the pool, so that another job's request can take its question along.
    fn announce(&self, _question: &Question<'_>) {}

    /// About a target that it does not apply to, it finds nothing.
    fn ask<'a>(&'a self, question: &'a Question<'a>) -> BoxFuture<'a, Result<Yield, ScanError>>;
}

pub type Lookups = Vec<Arc<dyn Lookup>>;

/// All that a lookup gets to know.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub job: &'a Job,
    pub subject: &'a Subject,
    /// None unless the target is a registry's package.
    pub release: Option<&'a Release>,
    /// The release's own, and those in any layer, deleted or not. Empty unless the scanner is listed as wanting them.
    pub packages: &'a [Package],
    /// An upstream error would not be tried again.
    pub is_last_attempt: bool,
    pub config: &'a Config,
    pub budgets: &'a dyn Budgets,
}

pub fn names() -> impl Iterator<Item = &'static str> {
    LISTED.iter().map(|scanner| scanner.name)
}

pub fn wants_packages(name: &str) -> bool {
    LISTED.iter().any(|scanner| scanner.name == name && scanner.wants_packages)
}

pub fn start_all(config: &Config) -> Lookups {
    LISTED.iter().map(|scanner| (scanner.start)(config)).collect()
}

/// A finding about a package as a whole. The title may quote the package or a service.
fn about(package: &Package, code: Code, rule: &str, severity: Severity, title: &str, advice: &str) -> Finding {
    Finding {
        code,
        rule: quoted(rule),
        title: quoted(title),
        advice: advice.to_owned(),
        severity,
        package: Some(package.named()),
        detail: Detail::None,
        locations: Vec::new(),
    }
}

fn quoted(text: &str) -> String {
    secrets::matcher().quote(text, LONGEST_QUOTE)
}

//! The scanners that ask a service about a target. Their answers depend on more than the bytes, so none is reused.
//!
//! To add one, implement [`Lookup`] in a new file and list it in [`LISTED`].

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::Yield;
use crate::config::Config;
use crate::host::Budgets;
use crate::model::{Job, Package, ScanError, Subject};

struct Listed {
    name: &'static str,
    /// It runs after the inventory, and is told what that found.
    wants_packages: bool,
    /// Every worker starts every scanner, so this must be quick.
    start: fn(&Config) -> Arc<dyn Lookup>,
}

const LISTED: &[Listed] = &[];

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
pub struct Question<'a> {
    pub job: &'a Job,
    pub subject: &'a Subject,
    /// Those in any layer, deleted or not. Empty unless the scanner is listed as wanting them.
    pub packages: &'a [Package],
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

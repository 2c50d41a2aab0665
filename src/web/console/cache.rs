//! What reuse has saved, and what is cached for a digest.

use askama::Template;

use super::words::{Amount, When};
use super::{Shown, show};
use crate::ledger::cache;
use crate::report::cache::{Entries, Stats};
use crate::web::{ApiError, Service, Visit};

const NEWEST_SHOWN: usize = 20;
const NAMES_SHOWN: usize = 5;
const USES_LOOKED_AT: usize = 12;

#[derive(Template)]
#[template(path = "cache.html")]
struct Cache<'a> {
    visit: &'a Visit,
    stats: Stats,
    entries: Entries,
}

pub fn page(service: &Service, visit: &Visit) -> Shown {
    visit.takes(&["digest"])?;
    let (data, prefix) = (service.ledger.read()?, visit.get("digest").map(str::parse).transpose());
    let entries = match prefix.map_err(|error: anyhow::Error| ApiError::bad_request(error))? {
        Some(prefix) => cache::with_digest(&data, &prefix, USES_LOOKED_AT)?,
        None => cache::newest(&data, NEWEST_SHOWN, USES_LOOKED_AT)?,
    };
    let entries = Entries::of(entries, service.ledger.config(), visit.get("digest").is_some());
    show(&Cache { visit, stats: Stats::read(&data, service.ledger.data_dir())?, entries })
}

impl Cache<'_> {
    fn names_shown(&self) -> usize {
        if self.entries.is_detailed { NAMES_SHOWN } else { 1 }
    }
}

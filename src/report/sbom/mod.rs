//! The inventory as CycloneDX and SPDX documents. One document describes all the targets of a command.

mod cyclonedx;
mod spdx;

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

pub use cyclonedx::cyclonedx;
pub use spdx::spdx;

use super::{PackageView, Report, Reports};
use crate::model::{Code, Digest, Terms};
use crate::scanner::INVENTORY;

const TOOL: &str = env!("CARGO_PKG_NAME");
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What both formats say.
struct Bill<'a> {
    targets: Vec<Described<'a>>,
    /// By package URL, with one view from each target that has it.
    packages: BTreeMap<&'a str, Vec<&'a PackageView>>,
    /// By the text that packages declare.
    terms: BTreeMap<&'a str, Terms>,
    uuid: String,
    created: String,
}

struct Described<'a> {
    id: String,
    name: &'a str,
    digest: Option<Digest>,
    is_image: bool,
    packages: &'a [PackageView],
    /// Why there may be more packages than are listed.
    doubt: Option<String>,
}

impl<'a> Bill<'a> {
    fn of(reports: &'a Reports) -> Self {
        let scanned = reports.reports.iter().map(|report| Described {
            id: String::new(),
            name: &report.target,
            digest: report.digest,
            is_image: !report.layers.is_empty(),
            packages: &report.packages,
            doubt: doubt(report),
        });
        let rejected = reports.errors.iter().map(|rejection| Described {
            id: String::new(),
            name: &rejection.target,
            digest: None,
            is_image: false,
            packages: &[],
            doubt: Some(rejection.error.clone()),
        });
        let numbered = |(target, number)| Described { id: format!("target-{number}"), ..target };
        let targets: Vec<_> = scanned.chain(rejected).zip(1..).map(numbered).collect();
        let (mut packages, mut terms) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
        for package in targets.iter().flat_map(|target| target.packages) {
            packages.entry(package.purl.as_str()).or_default().push(package);
            if let Some(declared) = package.license.as_deref() {
                terms.entry(declared).or_insert_with(|| Terms::read(declared));
            }
        }
        let created = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        Self { targets, packages, terms, uuid: random_uuid(), created }
    }

    /// As an SPDX expression.
    fn licence(&self, views: &[&PackageView]) -> Option<String> {
        let declared = views.iter().find_map(|view| view.license.as_deref())?;
        Some(self.terms[declared].expression().to_string())
    }
}

/// A list whose items are made as they are written. All at once, they would take kilobytes for each package.
struct Streamed<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Streamed<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

fn doubt(report: &Report) -> Option<String> {
    let concerns_inventory = |scanners: &[String]| scanners.is_empty() || scanners.iter().any(|it| it == INVENTORY);
    let mut gaps = report.gaps.iter().filter(|gap| concerns_inventory(&gap.scanners));
    if let Some(gap) = gaps.next() {
        let more = Some(gaps.count()).filter(|more| *more > 0).map(|more| format!(" (and {more} more gaps)"));
        Some(format!("{} {}{}", gap.path, gap.reason, more.unwrap_or_default()).trim_start().to_owned())
    } else if report.verdict.reasons.contains(&Code::ScanPending) {
        Some("the scan has not finished".to_owned())
    } else {
        let has_run = report.invocations.iter().any(|invocation| invocation.scanner == INVENTORY);
        (!has_run).then(|| format!("the `{INVENTORY}` scanner did not run"))
    }
}

fn random_uuid() -> String {
    let digits = hex::encode(crate::host::random::<16>());
    format!("{}-{}-4{}-8{}-{}", &digits[..8], &digits[8..12], &digits[13..16], &digits[17..20], &digits[20..])
}

/// Neither format allows a null.
fn without_nulls(mut object: serde_json::Value) -> serde_json::Value {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}

//! The plain data that every other module speaks in. Nothing here does I/O.

mod assessment;
mod catalogue;
mod checksum;
pub mod codec;
mod coordinate;
mod digest;
mod exploitation;
mod finding;
mod job;
mod key_check;
mod licences;
mod member;
mod moment;
mod outline;
mod package;
mod platform;
mod purl;
mod reference;
mod release;
mod repository;
mod result;
mod settings;
mod stamp;
mod subject;
mod target;
mod terms;
mod verdict;
mod waiver;

pub use assessment::{Assessment, Matches};
pub use catalogue::{Activity, AffectedVersion, BySeverity, Card, Description, Occurrence, Shelf, Spread};
pub use checksum::{Algorithm, Checksum};
pub use coordinate::{Coordinate, PackageKind};
pub use digest::{Digest, DigestWriter};
pub use exploitation::{Enrichment, Epss, Exploitation, Kev};
pub use finding::{
    Code, Detail, FilePath, Finding, Gap, Identity, Location, Quote, Secret, Severity, Vulnerability, Wrapping, cve_in,
};
pub use job::{Decision, ExperimentId, Job, JobId, JobState, Lane, LeaseToken, Order, OwnerId, Pool};
pub use key_check::{KeyAnswer, KeyCheck, KeyOutcome};
pub use licences::{LicencePattern, Licences, id_of};
pub use member::Member;
pub use moment::Moment;
pub use outline::{Effect, HardLink, Mark, Outline, PathKey};
pub use package::{Distribution, Ecosystem, Installed, Inventory, Package, PackageName};
pub use platform::Platform;
pub use reference::{ImageReference, Version};
pub use release::{Edition, History, Link, Publication, Release, ReleaseFile};
pub use repository::{Candidate, Layer, PullAllowance, Repository, SelectionReason};
pub use result::{Invocation, Outcome, ResultId, ReuseKey, Run, ScanError, ScanResult, Source};
pub use settings::{Limits, Memory, Mode, OnScannerError, Policy, Rescan, Retries};
pub use stamp::Stamp;
pub use subject::{Input, Part, Position, Role, Subject};
pub use target::Target;
pub use terms::{Terms, versions_of};
pub use verdict::{Change, State, Verdict};
pub use waiver::{Waiver, WaiverAction, WaiverEvent};

pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

/// Displays a unit enum under the name that serde gives it, so each name is spelled once.
macro_rules! display_as_serialized {
    ($($kind:ty),+) => {$(
        impl std::fmt::Display for $kind {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, formatter)
            }
        }
    )+};
}

display_as_serialized!(
    Code,
    KeyOutcome,
    Lane,
    Mode,
    OnScannerError,
    Outcome,
    Pool,
    Severity,
    Source,
    State,
    WaiverAction,
    Wrapping
);

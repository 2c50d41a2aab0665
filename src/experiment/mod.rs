//! The depth experiment's rules, with no I/O: do an image's older versions hold findings that its newest do not?
//!
//! An experiment searches a registry with each query, seats the best-ranked unseen repositories as the members of
//! its cohort, picks images from them, and scans those in three waves. `ledger::experiment` stores each step.

mod cohort;
mod evidence;
mod image;
mod member;
mod review;
mod seal;
mod search;
mod settings;
mod state;
mod survey;

pub use cohort::{Found, MOST_HOLDS, Plan, QueryPlan, cohort_hash};
pub use evidence::{Blob, FoundInScan, Scan, ScanOutcome};
pub use image::{Image, ImageState, Pick, Turn, Wave, Waves};
pub use member::{Member, MemberState, Seat, Shortage, Skip, deep_probes, selection_hash};
pub use review::{Event, Hold, Manifest, Recovery, RecoveryStep, Release, Remedy};
pub use seal::Sealed;
pub use search::{Pass, PassEnd, Sighting};
pub use settings::{Design, Hashes, MOST_ATTEMPTS, Operation, Settings, TEMPLATE};
pub use state::{Approval, Cooldown, Experiment, Fault, Fence, Held, Phase, Reason, Reservation, ResolverToken};
pub use survey::{Conflict, Survey};

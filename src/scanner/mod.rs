//! The scanners. They know neither storage nor output.
//!
//! A built-in scanner is an [`Inspector`] listed in [`BUILT_INS`]. All of them share one pass over an
//! input, in a confined child. A network scanner is a [`network::Lookup`].

mod collector;
pub mod inventory;
pub mod keycheck;
mod keywords;
pub mod malware;
pub mod network;
pub mod outside;
mod pass;
pub mod secrets;

pub use collector::Found;
pub use network::{Lookup, Lookups};
pub use pass::{Answer, Pass, PassOutput, Passes, Yield};

use crate::model::{Policy, Role};
use crate::unpack::{Place, WholeFile, Window};
use secrets::Matcher;

pub const SECRETS: &str = "secrets";
/// It tries the keys that the secrets scanner found, and runs only where it is named.
pub const KEYCHECK: &str = "keycheck";
pub const INVENTORY: &str = "inventory";
/// It reads no bytes: each fold matches the inventory against the advisories.
pub const VULNS: &str = "vulns";
pub const KEV: &str = "kev";
/// Nor do these: each fold looks the CVEs that were found up in the list of that name.
pub const ENRICHERS: [&str; 2] = [KEV, "epss"];

/// Judges bytes. It runs on several threads at once, and sees files and windows in no fixed order.
pub trait Inspector: Sync {
    /// Every byte of the input comes by here, names and headers too.
    fn inspect(&self, _window: &Window<'_>, _found: &mut Found<'_>) {}

    /// False only spares the work of cutting windows, where no other inspector wants them.
    fn wants_windows(&self) -> bool {
        true
    }

    /// Asked about every file that is no archive, so it must be quick. A large file that is wanted spills to disk.
    fn wants_whole(&self, _place: &Place, _head: &[u8]) -> bool {
        false
    }

    fn inspect_whole(&self, _file: &WholeFile<'_>, _found: &mut Found<'_>) {}

    /// Called once, after all else.
    fn finish(&self, _found: &mut Found<'_>) {}
}

/// What an inspector knows besides the bytes.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// For masking whatever it quotes.
    pub matcher: &'a Matcher,
    pub role: &'a Role,
}

struct BuiltIn {
    name: &'static str,
    start: for<'a> fn(Context<'a>) -> Box<dyn Inspector + 'a>,
}

const BUILT_INS: &[BuiltIn] = &[
    BuiltIn { name: SECRETS, start: secrets::start },
    BuiltIn { name: "malware", start: malware::start },
    BuiltIn { name: INVENTORY, start: inventory::start },
];

/// Does once, before children are copied from this process, what each of them would do first.
pub fn prepare_for_all_children() {
    secrets::matcher();
}

/// The ones that read bytes.
pub fn built_in_names() -> impl Iterator<Item = &'static str> {
    BUILT_INS.iter().map(|scanner| scanner.name)
}

/// The ones that run where a policy names none.
pub fn default_names() -> Vec<String> {
    built_in_names().chain([VULNS]).map(str::to_owned).collect()
}

pub fn runs_at_the_fold(name: &str) -> bool {
    name == VULNS || ENRICHERS.contains(&name)
}

pub fn all_names() -> Vec<String> {
    built_in_names().chain([VULNS, KEYCHECK]).chain(ENRICHERS).chain(network::names()).map(str::to_owned).collect()
}

pub fn named_by(policy: &Policy) -> Vec<String> {
    let mut names = policy.scanners.clone().unwrap_or_else(default_names);
    names.extend(policy.require_provenance.then(|| network::PROVENANCE.to_owned()));
    completed(names)
}

/// A name that is not one of ours is an outside tool's, which may find vulnerabilities too.
fn lacks_something_to_enrich(names: &[String]) -> bool {
    let finds_some = |name: &String| [VULNS, "osv", "socket"].contains(&name.as_str()) || !all_names().contains(name);
    names.iter().any(|name| ENRICHERS.contains(&name.as_str())) && !names.iter().any(finds_some)
}

/// Sorted, and with the scanners that these depend on.
pub fn completed(mut names: Vec<String>) -> Vec<String> {
    if lacks_something_to_enrich(&names) {
        names.push(VULNS.to_owned());
    }
    for (scanner, needed) in [(VULNS, INVENTORY), (KEYCHECK, SECRETS)] {
        if names.iter().any(|name| name == scanner) {
            names.push(needed.to_owned());
        }
    }
    if names.iter().any(|name| network::wants_packages(name)) {
        names.push(INVENTORY.to_owned());
    }
    names.sort();
    names.dedup();
    names
}

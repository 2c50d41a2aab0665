//! Which of a fleet's workers may run a job, and how many jobs they have room for.

use std::collections::BTreeSet;

use crate::http;
use crate::model::{Digest, ImageReference, Member, Order, PackageKind, Target};

/// How jobs and results are encoded.
pub const FORMAT: &str = "data format";
/// It chooses among an image's platforms where the order does not.
pub const PLATFORM: &str = "platform";
/// What `localhost` stands for.
pub const MACHINE: &str = "machine";

/// This and the next two are in the fingerprint, but no job depends on them.
pub const IDENTITY_KEY: &str = "identity key";
pub const LIMITS: &str = "limits";
pub const RELEASE: &str = "release";

const SEPARATOR: &str = " = ";

pub fn scanner(name: &str) -> String {
    format!("scanner {name}")
}

pub fn registry(name: &str) -> String {
    format!("registry {name}")
}

pub fn package_registries(kind: PackageKind) -> String {
    format!("{kind} set-up")
}

/// What it means that a worker differs from the home box in this term.
pub fn consequence_of(name: &str) -> &'static str {
    match name {
        IDENTITY_KEY => {
            "they share no results, and the passwords that it finds get other ids, which no waiver matches; \
             give it the home box's identity.key in TIDEWAITER_IDENTITY_KEY"
        }
        LIMITS | RELEASE => "they share no results",
        FORMAT => "it takes no jobs; run the same release on both",
        PLATFORM => "it takes only images that were submitted with a platform",
        MACHINE => "it takes no images of a registry on the home box's loopback address",
        _ => "it takes no jobs that need that; give both the same configuration",
    }
}

/// All about a process that bears on its answers, as terms like `platform = linux/amd64`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outfit(pub Vec<String>);

fn name_of(term: &str) -> &str {
    term.split_once(SEPARATOR).map_or(term, |(name, _)| name)
}

impl Outfit {
    pub fn add(&mut self, name: &str, value: impl std::fmt::Display) {
        self.0.push(format!("{name}{SEPARATOR}{value}"));
    }

    /// The names of the terms that the other one lacks, or has with another value.
    pub fn missing_from(&self, other: &Self) -> BTreeSet<String> {
        self.0.iter().filter(|term| !other.0.contains(term)).map(|term| name_of(term).to_owned()).collect()
    }

    /// The terms that a worker must have too, to run this order.
    pub fn needed_for(&self, order: &Order) -> Self {
        let names = needs(order).unwrap_or_default();
        Self(self.0.iter().filter(|term| names.contains(name_of(term))).cloned().collect())
    }
}

/// The names of the terms in which a worker must agree with the home box. None if only the home box has the target.
fn needs(order: &Order) -> Option<BTreeSet<String>> {
    let mut names = BTreeSet::from([FORMAT.to_owned(), registry(&order.registry)]);
    match &order.target {
        Target::Image(image) => {
            names.extend(order.platform.is_none().then(|| PLATFORM.to_owned()));
            names.extend(is_on_loopback(image).then(|| MACHINE.to_owned()));
        }
        Target::Package(package) => names.extend([package_registries(package.kind)]),
        Target::Path(_) | Target::Layout { .. } | Target::Engine(_) | Target::Stream { .. } | Target::Upload { .. } => {
            return None;
        }
    }
    names.extend(order.scanners.iter().map(|name| scanner(name)));
    Some(names)
}

fn is_on_loopback(image: &ImageReference) -> bool {
    format!("http://{}", image.host).parse().is_ok_and(|address| http::is_loopback(&address))
}

/// The same workers may run all orders of one kind.
pub fn kind_of(order: &Order) -> Digest {
    Digest::of_value(&needs(order))
}

/// What a live worker may run, the home box leaves to it.
pub fn any_may_run(members: &[Member], order: &Order) -> bool {
    !members.is_empty()
        && needs(order).is_some_and(|names| members.iter().any(|member| names.is_disjoint(&member.differs_in)))
}

/// The workers' free places. The home box hands out no more jobs than fit, so all others keep their order in its queue.
pub struct Room(pub Vec<Member>);

impl Room {
    fn place_for(&self, order: &Order) -> Option<usize> {
        let names = needs(order)?;
        let fits = |member: &Member| member.running < member.places && names.is_disjoint(&member.differs_in);
        // The most particular first, which leaves the others free for what only they can run.
        (0..self.0.len()).filter(|index| fits(&self.0[*index])).max_by_key(|index| self.0[*index].differs_in.len())
    }

    pub fn has_place_for(&self, order: &Order) -> bool {
        self.place_for(order).is_some()
    }

    pub fn fill_place_for(&mut self, order: &Order) {
        if let Some(index) = self.place_for(order) {
            self.0[index].running += 1;
        }
    }
}

//! The parent's side of one pass of the built-in scanners over one input.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::File;
use std::io::PipeWriter;
use std::path::Path;
use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use super::secrets::{self, Matcher};
use crate::model::{
    Detail, Digest, Finding, Gap, Identity, Inventory, KeyCheck, Limits, Outline, Role, ScanError, Secret,
};
use crate::sandbox::{Confinement, Sandbox, Task};
use crate::unpack::{Unpacker, Visitor};

/// Starting a thread costs more than it saves on less than this.
const SMALL_INPUT: u64 = 256 << 10;
/// One thread inflates and reads the archive, and it cannot keep more than a few others busy.
const MOST_THREADS_FOR_A_BLOB: usize = 4;
const MOST_THREADS_FOR_A_DIRECTORY: usize = 8;

/// What the child is asked to do.
#[derive(Serialize, Deserialize)]
pub struct Pass {
    pub(super) scanners: Vec<String>,
    rules: secrets::RulesForAChild,
    pub(super) limits: Limits,
    pub(super) role: Role,
    pub(super) size: u64,
    pub(super) directory: Option<OsString>,
    /// A folder in the directory that is not read.
    left_out: Option<OsString>,
    pub(super) threads: usize,
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    /// With the scanner's place in the request.
    Found(usize, Yield),
    /// One that concerns all scanners.
    Gap(Gap),
    Outline(Outline),
}

/// What one scanner has made of an input, or of a piece of it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Yield {
    pub findings: Vec<Finding>,
    pub inventory: Inventory,
    pub key_checks: BTreeMap<String, KeyCheck>,
    pub gaps: Vec<Gap>,
}

impl Yield {
    pub(super) fn items(&self) -> usize {
        self.findings.len() + self.inventory.packages.len() + self.inventory.distributions.len() + self.gaps.len()
    }
}

/// Runs passes, all with the same settings.
pub struct Passes {
    limits: Limits,
    cores: usize,
    identity_key: Hmac<Sha256>,
}

/// All that the child has said so far. It outlives a pass that fails or is cut short.
pub struct PassOutput {
    scanners: Vec<(String, Harvest)>,
    gaps: Vec<Gap>,
    outline: Outline,
}

#[derive(Default)]
struct Harvest {
    found: Yield,
    /// Where each finding is in the list, by its key.
    places: HashMap<(String, Option<String>), usize>,
}

impl Pass {
    pub fn confinement(&self, time: Duration) -> Confinement {
        let processor_time = time.saturating_mul(self.threads as u32);
        Confinement { readable: self.directory.clone(), ..Confinement::new(&self.limits, processor_time) }
    }

    /// For a folder of our own that may happen to lie inside the directory.
    pub fn leaving_out(self, folder: &Path) -> Self {
        let as_the_walk_spells_it = |root: &Path| {
            let folder = folder.parent()?.canonicalize().ok()?.join(folder.file_name()?);
            Some(root.join(folder.strip_prefix(root.canonicalize().ok()?).ok()?).into())
        };
        Self { left_out: self.directory.as_ref().and_then(|root| as_the_walk_spells_it(root.as_ref())), ..self }
    }

    /// In the child, which is born with the built-in rules at hand.
    pub(super) fn matcher(&mut self) -> &'static Matcher {
        match std::mem::take(&mut self.rules) {
            none if none.is_empty() => secrets::matcher(),
            own => Box::leak(Box::new(Matcher::in_a_child(own))),
        }
    }

    /// In the child: shows all of the input to the visitor.
    pub(super) fn walk(&self, visitor: &dyn Visitor, input: &mut File, spill: File) {
        self.unpack(&Unpacker::new(visitor, &self.role, self.limits, spill, self.threads), input);
    }

    pub(super) fn unpack(&self, unpacker: &Unpacker<'_>, input: &mut File) {
        match &self.directory {
            Some(directory) => unpacker.directory(directory.as_ref(), self.left_out.as_ref().map(Path::new)),
            None => unpacker.blob(input, self.size),
        }
    }
}

impl Passes {
    pub fn new(limits: Limits, cores: usize, identity_key: &str) -> Self {
        let identity_key = Hmac::new_from_slice(identity_key.as_bytes()).expect("HMAC takes a key of any length");
        Self { limits, cores, identity_key }
    }

    /// Covers all that can change an answer: the code, its rules and libraries, the limits and the key.
    pub fn fingerprint(&self) -> Digest {
        Digest::of_value(&(
            env!("SCANNER_SOURCES"),
            secrets::fingerprint_of_own_rules(),
            self.limits,
            self.keyed(b"key id"),
        ))
    }

    pub fn plan(&self, scanners: Vec<String>, role: Role, size: u64, directory: Option<OsString>) -> Pass {
        let threads = match role {
            Role::Directory => MOST_THREADS_FOR_A_DIRECTORY,
            _ if size < SMALL_INPUT => 1,
            _ => MOST_THREADS_FOR_A_BLOB,
        };
        let rules = secrets::rules_for_a_child();
        Pass {
            scanners,
            rules,
            limits: self.limits,
            role,
            size,
            directory,
            left_out: None,
            threads: threads.min(self.cores),
        }
    }

    pub async fn run(
        &self,
        sandbox: &Sandbox,
        task: &impl Task<Message = Answer>,
        confinement: Confinement,
        spill: File,
        feed: impl FnOnce(&mut PipeWriter) -> Result<(), ScanError> + Send + 'static,
        output: &mut PassOutput,
    ) -> Result<(), ScanError> {
        sandbox.run(task, confinement, spill, feed, |answer| self.receive(answer, output)).await
    }

    pub fn receive(&self, answer: Answer, output: &mut PassOutput) {
        match answer {
            Answer::Found(scanner, mut found) => {
                found.findings.iter_mut().for_each(|finding| self.key_identity(finding));
                output.add(scanner, found);
            }
            Answer::Gap(gap) => output.gaps.push(gap),
            Answer::Outline(more) => output.outline.extend(more),
        }
    }

    /// The key never enters a child, which sends the plain hash.
    fn key_identity(&self, finding: &mut Finding) {
        if let Detail::Secret(Secret { identity: Identity::Keyed(digest), .. }) = &mut finding.detail {
            *digest = self.keyed(&digest.0);
        }
    }

    fn keyed(&self, bytes: &[u8]) -> Digest {
        Digest(self.identity_key.clone().chain_update(bytes).finalize().into_bytes().into())
    }
}

impl PassOutput {
    pub fn new(pass: &Pass) -> Self {
        let scanners = pass.scanners.iter().map(|name| (name.clone(), Harvest::default())).collect();
        Self { scanners, gaps: Vec::new(), outline: Outline::default() }
    }

    fn add(&mut self, scanner: usize, found: Yield) {
        let Some((_, Harvest { found: all, places })) = self.scanners.get_mut(scanner) else { return };
        for finding in found.findings {
            match places.entry(finding.key()) {
                Entry::Occupied(place) => all.findings[*place.get()].absorb(finding),
                Entry::Vacant(place) => {
                    place.insert(all.findings.len());
                    all.findings.push(finding);
                }
            }
        }
        all.inventory.extend(found.inventory);
        all.gaps.extend(found.gaps);
    }

    /// One scanner's answer, in an order that does not depend on how the child's threads ran.
    pub fn take(&mut self, scanner: &str) -> Yield {
        let (_, harvest) = self.scanners.iter_mut().find(|(name, _)| name == scanner).expect("it was one of this pass");
        let mut answer = std::mem::take(harvest).found;
        for finding in &mut answer.findings {
            finding.locations.sort();
            finding.locations.dedup();
        }
        // By place, as reports list them.
        answer.findings.sort_unstable_by(|one, other| {
            one.locations.first().cmp(&other.locations.first()).then_with(|| one.key().cmp(&other.key()))
        });
        answer.inventory.sort();
        answer.gaps.extend(self.gaps.iter().cloned());
        answer.gaps.sort();
        answer.gaps.dedup();
        answer
    }

    pub fn take_outline(&mut self) -> Option<Outline> {
        self.outline.marks.sort_unstable();
        Some(std::mem::take(&mut self.outline)).filter(|outline| *outline != Outline::default())
    }
}

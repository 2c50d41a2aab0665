//! `scan --deps`: a lock file's entries as targets, and its own hashes against the bytes that were scanned.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::Setup;
use crate::model::{Checksum, Code, Coordinate, Ecosystem, Gap, Package, PackageKind, Publication};
use crate::report::{Rejection, Report, Reports};
use crate::sandbox::{Confinement, Sandbox};
use crate::scanner::inventory::{ListDependencies, Pin, Statement, Supply};
use crate::source::cargo_registry_name;

#[derive(Default)]
pub struct Dependencies {
    /// A package may be locked in several places.
    pub pinned: BTreeMap<Coordinate, Vec<Pin>>,
    /// Each with the reason why no registry has its bytes.
    unfetchable: BTreeMap<String, String>,
    directories: BTreeSet<String>,
    bundled: BTreeSet<String>,
    errors: Vec<Rejection>,
    /// What cargo calls each index that was met.
    cargo_names: BTreeMap<String, Option<String>>,
}

impl Dependencies {
    pub async fn read(setup: &Setup, lock_files: &[PathBuf]) -> Result<Self> {
        ensure!(lock_files.is_empty() || !setup.config.offline, "--deps asks registries, which --offline forbids");
        let (mut dependencies, mut seen) = (Self::default(), HashSet::new());
        let mut waiting: Vec<_> = lock_files.iter().rev().map(|path| (path.clone(), false)).collect();
        while let Some((path, is_included)) = waiting.pop() {
            if !seen.insert(path.canonicalize().unwrap_or(path.clone())) {
                continue;
            }
            let statements = statements(setup, &path, is_included).await;
            for statement in statements.unwrap_or_else(|error| vec![Statement::Fault(error.to_string())]) {
                match statement {
                    Statement::Dependency(package, pin) => dependencies.add(&package, pin, setup),
                    Statement::Include(relative) => waiting.push((path.with_file_name("").join(relative), true)),
                    Statement::Fault(cause) => {
                        let cause = format!("cannot read its dependencies: {cause}");
                        dependencies.errors.push(Rejection::new(&path.to_string_lossy(), &cause));
                    }
                }
            }
        }
        Ok(dependencies)
    }

    fn add(&mut self, package: &Package, pin: Pin, setup: &Setup) {
        let Package { ecosystem, name, version, .. } = package;
        let shown = format!("{}:{name}@{version}", ecosystem.purl_type()).trim_end_matches('@').to_owned();
        let coordinate = match (pin.supply, PackageKind::of(ecosystem)) {
            (Supply::Directory, _) => {
                self.directories.insert(shown);
                return;
            }
            (Supply::Bundled, _) => {
                self.bundled.insert(shown);
                return;
            }
            (Supply::Elsewhere, _) => Err("it comes from git, a path or an address; scan a copy of it".to_owned()),
            (_, None) => Err("only npm, pypi and cargo packages are fetched".to_owned()),
            _ if version.is_empty() => Err("it is not pinned to one version".to_owned()),
            (_, Some(kind)) => Coordinate::new(kind, name, Some(version)),
        };
        match coordinate {
            Ok(mut coordinate) => {
                if let Some(index) = pin.address.as_ref().filter(|_| *ecosystem == Ecosystem::Cargo) {
                    let name = self.cargo_names.entry(index.clone());
                    coordinate.registry = name.or_insert_with(|| cargo_registry_name(index, &setup.config)).clone();
                }
                self.pinned.entry(coordinate).or_default().push(pin);
            }
            Err(reason) => _ = self.unfetchable.insert(shown, reason),
        }
    }

    /// Adds all the entries that got no job.
    pub fn account_for_the_rest(self, reports: &mut Reports) {
        reports.reports.extend(self.unfetchable.iter().map(|(target, reason)| Report::unread(target, reason)));
        reports.errors.extend(self.errors);
        reports.sum_up(self.directories, self.bundled);
    }
}

async fn statements(setup: &Setup, path: &Path, is_included: bool) -> Result<Vec<Statement>> {
    ensure!(path.metadata()?.is_file(), "it is not a file");
    let file_name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let (task, mut statements) = (ListDependencies { file_name, is_included }, Vec::new());
    let confinement = Confinement::new(&setup.config.limits, setup.config.worker.job_timeout());
    Sandbox::of_this_program().run(&task, confinement, File::open(path)?, |_| Ok(()), |it| statements.push(it)).await?;
    Ok(statements)
}

/// None if an install from this lock file gets the bytes that were scanned.
pub fn doubt(pin: &Pin, scanned: &Publication) -> Option<Gap> {
    let (known, unknown): (Vec<_>, Vec<_>) =
        Checksum::strongest(&pin.checksums).partition(|checksum| scanned.checksums.contains(checksum));
    let (code, reason) = match unknown.first() {
        // Only a Python release has several files, and a mirror may lack some.
        Some(first) if known.is_empty() || scanned.package.ecosystem != Ecosystem::PyPi => {
            (Code::LockMismatch, format!("the lock file pins {first}, which is not what the registry serves"))
        }
        Some(first) => (Code::LockUnchecked, format!("the lock file also accepts {first}, which the registry lacks")),
        None if known.is_empty() && pin.address.is_some() => {
            (Code::LockUnchecked, "the lock file says where to fetch it, but has no hash".to_owned())
        }
        None => return None,
    };
    Some(Gap::of_whole_input(code, reason))
}

//! The decisions that take more than one file.

use std::collections::{HashMap, HashSet};

use super::kind::{Kind, Nature};
use super::readers::rpm;
use super::sheet::Sheet;
use super::surroundings::Surroundings;
use crate::model::{Package, Role};

pub fn settle(mut sheets: Vec<Sheet>, role: &Role) -> Vec<Sheet> {
    sheets.sort_by(|a, b| (archive(a), &a.location).cmp(&(archive(b), &b.location)));
    drop_what_packages_only_carry(&mut sheets, role);
    drop_locks_of_scanned_node_modules(&mut sheets);
    drop_own_projects(&mut sheets);
    drop_needless_go_sums(&mut sheets);
    read_rpm_databases(&mut sheets);
    add_debian_licences(&mut sheets);
    add_maven_licences(&mut sheets);
    sheets.chunk_by_mut(|a, b| archive(a) == archive(b)).for_each(prefer_maven_to_the_manifest);
    sheets
}

/// The path of the archive that the file is in.
fn archive(sheet: &Sheet) -> &[String] {
    sheet.location.path.0.split_last().map_or(&[], |(_, archive)| archive)
}

/// With its closing separator.
fn directory(sheet: &Sheet) -> String {
    let mut path = sheet.location.path.to_string();
    path.truncate(path.rfind(['/', '!']).map_or(0, |separator| separator + 1));
    path
}

fn directories_with(sheets: &[Sheet], is_wanted: impl Fn(&Sheet) -> bool) -> HashSet<String> {
    sheets.iter().filter(|sheet| is_wanted(sheet)).map(directory).collect()
}

/// Whoever installs a package gets neither its tests' packages nor the versions in its lock files, unless it is a
/// shrinkwrap. And an image has development dependencies only where they are found installed.
fn drop_what_packages_only_carry(sheets: &mut Vec<Sheet>, role: &Role) {
    let labelled = sheets.iter().filter_map(|sheet| match sheet.kind {
        Kind::DebControl => archive(sheet).split_last().map(|(_, deb)| deb),
        Kind::JarManifest if *role == Role::Archive || !archive(sheet).is_empty() => Some(archive(sheet)),
        kind => (kind.nature() == Nature::Label && !sheet.contents.entries.is_empty()).then(|| archive(sheet)),
    });
    let packages: HashSet<_> = labelled.map(<[String]>::to_vec).collect();
    sheets.retain_mut(|sheet| {
        let carried_at = (0..=archive(sheet).len()).find(|depth| packages.contains(&archive(sheet)[..*depth]));
        if carried_at.is_some() || *role == Role::Layer {
            sheet.contents.entries.retain(|entry| !entry.is_for_development);
        }
        let Some(depth) = carried_at else { return true };
        match sheet.kind {
            Kind::DebCopyright => true,
            _ if Surroundings::of(&sheet.location.path.0[depth..]).in_sideline => false,
            Kind::NpmShrinkwrap => sheet.location.path.innermost() == Some("package/npm-shrinkwrap.json"),
            Kind::NpmLoose => false,
            kind => kind.nature() != Nature::Lock,
        }
    });
}

/// Where the input is itself a `node_modules`, no path says so.
fn drop_locks_of_scanned_node_modules(sheets: &mut Vec<Sheet>) {
    if sheets.iter().any(|sheet| sheet.kind == Kind::NodeModulesStamp && directory(sheet).is_empty()) {
        sheets.retain(|sheet| sheet.kind.nature() != Nature::Lock);
    }
}

/// A project with a lock file is someone's own, and has nothing to do with a published package of its name.
/// Nor is a `package.json` below another a package of its own.
fn drop_own_projects(sheets: &mut Vec<Sheet>) {
    let locked = directories_with(sheets, |it| matches!(it.kind, Kind::NpmLock | Kind::YarnLock | Kind::PnpmLock));
    let taken = directories_with(sheets, |it| matches!(it.kind, Kind::NpmLoose | Kind::NpmInstalled));
    sheets.retain(|sheet| {
        sheet.kind != Kind::NpmLoose || {
            let own = directory(sheet);
            let start = own.rfind('!').map_or(0, |separator| separator + 1);
            let ends = own[start..].match_indices('/').map(|(slash, _)| start + slash + 1).chain([start]);
            let mut above = ends.map(|end| &own[..end]);
            !above.any(|it| locked.contains(it) || (it != own && taken.contains(it)))
        }
    });
}

/// A `go.sum` also holds modules that are not built, so it only fills in what a `go.mod` leaves out.
fn drop_needless_go_sums(sheets: &mut [Sheet]) {
    let complete = directories_with(sheets, |sheet| sheet.kind == Kind::GoMod && !sheet.contents.is_partial);
    let mut required = HashSet::new();
    for sheet in sheets.iter_mut().filter(|sheet| matches!(sheet.kind, Kind::GoMod | Kind::GoSum)) {
        let (directory, is_sum) = (directory(sheet), sheet.kind == Kind::GoSum);
        sheet.contents.entries.retain(|entry| {
            let is_new = required.insert((directory.clone(), entry.package.name.clone()));
            !is_sum || (is_new && !complete.contains(&directory))
        });
    }
}

fn read_rpm_databases(sheets: &mut [Sheet]) {
    let logs = sheets.iter_mut().filter(|sheet| sheet.kind == Kind::RpmLog);
    let mut logs: HashMap<_, _> = logs.map(|log| (directory(log), std::mem::take(&mut log.contents.bytes))).collect();
    for sheet in sheets.iter_mut().filter(|sheet| sheet.kind == Kind::RpmDatabase) {
        let database = std::mem::take(&mut sheet.contents.bytes);
        let log = rpm::is_sqlite(&database).then(|| logs.remove(&directory(sheet))).flatten().unwrap_or_default();
        let outcome = rpm::read(&database, &log, &mut sheet.contents);
        sheet.contents.note(outcome);
    }
    for sheet in sheets.iter_mut().filter(|sheet| sheet.kind == Kind::RpmLog) {
        if logs.get(&directory(sheet)).is_some_and(|log| rpm::has_changes(log)) {
            sheet.contents.fault("", "it holds changes to a database that is not in the same layer");
        }
    }
}

/// A package whose documentation is a link takes the licence of another from the same source.
fn add_debian_licences(sheets: &mut [Sheet]) {
    let copyrights = sheets.iter_mut().filter(|sheet| sheet.kind == Kind::DebCopyright).filter_map(|sheet| {
        let package = sheet.location.path.innermost()?.rsplit('/').nth(1)?;
        Some((package.to_owned(), sheet.contents.licence.take()?))
    });
    let by_name: HashMap<_, _> = copyrights.collect();
    let listings = sheets.iter_mut().filter(|sheet| matches!(sheet.kind, Kind::DpkgStatus | Kind::DebControl));
    let packages: Vec<_> = listings.flat_map(Sheet::packages).collect();
    let by_source: HashMap<_, _> =
        packages.iter().filter_map(|package| Some((package.source.clone(), by_name.get(&package.name)?))).collect();
    for package in packages {
        package.licence = by_name.get(&package.name).or_else(|| by_source.get(&package.source).copied()).cloned();
    }
}

fn add_maven_licences(sheets: &mut [Sheet]) {
    let poms = sheets.iter_mut().filter(|sheet| sheet.kind == Kind::Pom);
    let mut licences: HashMap<_, _> = poms.map(|pom| (directory(pom), pom.contents.licence.take())).collect();
    for sheet in sheets.iter_mut().filter(|sheet| sheet.kind == Kind::PomProperties) {
        let licence = licences.remove(&directory(sheet)).flatten();
        sheet.packages().for_each(|package| package.licence = licence.clone());
    }
}

/// Takes the sheets of one jar. A guess from its manifest gives way to Maven's word on the same artifact.
fn prefer_maven_to_the_manifest(jar: &mut [Sheet]) {
    let Some(manifest) = jar.iter().position(|sheet| sheet.kind == Kind::JarManifest) else { return };
    let (guess, licence) = (jar[manifest].contents.entries.pop(), jar[manifest].contents.licence.take());
    let by_maven = jar.iter_mut().filter(|sheet| sheet.kind == Kind::PomProperties);
    let by_maven: Vec<_> = by_maven.flat_map(Sheet::packages).collect();
    let is_alone = by_maven.len() == 1;
    let is_own = |package: &Package| match guess.as_ref().map(|guess| &guess.package) {
        Some(guess) => {
            package.name.rsplit(':').next() == guess.name.rsplit(':').next() || package.version == guess.version
        }
        None => is_alone,
    };
    if let Some(own) = by_maven.into_iter().find(|package| is_own(package)) {
        own.licence = own.licence.take().or(licence);
    } else if let Some(mut guess) = guess {
        guess.package.licence = licence;
        jar[manifest].contents.entries.push(guess);
    }
}

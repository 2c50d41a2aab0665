//! What one file says, from when it is read until it is reported.

use super::contents::{Contents, Entry};
use super::dependencies::Pin;
use super::kind::{Kind, Nature};
use super::surroundings::Surroundings;
use crate::model::{Code, Gap, Location, Package};
use crate::scanner::Found;
use crate::unpack::{Cursor, WholeFile};

pub struct Sheet {
    pub kind: Kind,
    pub surroundings: Surroundings,
    pub location: Location,
    pub contents: Contents,
}

impl Sheet {
    pub fn read(file: &WholeFile<'_>, kind: Kind, surroundings: Surroundings) -> Self {
        let mut contents = Contents::default();
        let outcome = contents.read(file, kind);
        contents.note(outcome);
        // Sheets wait in memory, and an inventory has no use for these.
        (contents.unlisted, contents.includes) = Default::default();
        contents.entries.iter_mut().for_each(|entry| entry.pin = Pin::default());
        Self { kind, surroundings, location: file.place.location(Cursor::START), contents }
    }

    /// Roughly the memory that it takes.
    pub fn weight(&self) -> u64 {
        (self.contents.bytes.len() + (self.contents.entries.len() + 1) * 2 * size_of::<Entry>()) as u64
    }

    pub fn packages(&mut self) -> impl Iterator<Item = &mut Package> {
        self.contents.entries.iter_mut().map(|entry| &mut entry.package)
    }

    /// Damage holds a scan only where it hides packages that matter.
    fn code_of_damage(&self) -> Option<Code> {
        match (self.kind, self.kind.nature()) {
            (Kind::NpmLoose | Kind::DebCopyright | Kind::Pom, _) => None,
            (Kind::MaybeRequirements, _) | (_, Nature::Label | Nature::Metadata) => Some(Code::MetadataUnreadable),
            _ if self.surroundings.in_sideline => Some(Code::MetadataUnreadable),
            _ => Some(Code::ScanIncomplete),
        }
    }

    pub fn report(self, found: &mut Found<'_>) {
        if let Some((code, cause)) = self.code_of_damage().zip(self.contents.complaint()) {
            let reason = format!("cannot read this {}: {cause}", self.kind.noun());
            found.gap(Gap { path: self.location.path.clone(), code, reason });
        }
        if let Some(distribution) = self.contents.distribution {
            found.distribution(distribution, self.location.clone());
        }
        for Entry { package, line, .. } in self.contents.entries.into_iter().filter(|it| !it.package.name.is_empty()) {
            found.package(package, Location { line, ..self.location.clone() });
        }
    }
}

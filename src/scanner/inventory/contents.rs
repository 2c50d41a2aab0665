//! What a reader makes of one file: packages, their lines, and damage.

use anyhow::Result;

use super::dependencies::{Pin, Supply};
use super::kind::Kind;
use super::readers;
use crate::model::{Distribution, Ecosystem, FilePath, Package};
use crate::unpack::{Cursor, WholeFile};

/// A reader fills this in. What it has added counts even if it then fails.
#[derive(Default)]
pub struct Contents {
    pub entries: Vec<Entry>,
    /// The entries of a lock file that are no installed packages, or have no version.
    pub unlisted: Vec<(Package, Pin)>,
    /// The further files and the index that a requirements file names.
    pub includes: Vec<String>,
    pub index: Option<String>,
    pub distribution: Option<Distribution>,
    /// Of a package that another file names.
    pub licence: Option<String>,
    /// Of a file that cannot be read until its companion has been seen.
    pub bytes: Vec<u8>,
    /// Set for a `go.mod` that is old enough to leave out indirect dependencies.
    pub is_partial: bool,
    fault: Option<Fault>,
}

pub struct Entry {
    pub package: Package,
    pub is_for_development: bool,
    pub pin: Pin,
    position: Position,
    pub line: u64,
}

struct Fault {
    cause: String,
    position: Option<Position>,
    more: usize,
}

/// A place in the text being read. Readers say where they are by a slice of it, and so count no lines.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Position(usize);

impl Position {
    fn of(slice: &str) -> Self {
        Self(slice.as_ptr().addr())
    }

    fn offset_in(self, text: &str) -> Option<usize> {
        self.0.checked_sub(Self::of(text).0).filter(|offset| *offset <= text.len())
    }
}

impl Contents {
    /// `at` is a slice of the file's text. Any other string stands for its first line.
    pub fn add(&mut self, at: &str, package: Package) -> &mut Entry {
        if package.name.is_empty() {
            self.fault(at, "a package has no name");
        }
        let (pin, position) = (Pin::default(), Position::of(at));
        self.entries.push_mut(Entry { package, is_for_development: false, pin, position, line: 1 })
    }

    /// For an entry that has no version to list.
    pub fn leave_out(&mut self, ecosystem: Ecosystem, name: &str, supply: Supply) {
        self.unlisted.push((Package::new(ecosystem, name, ""), Pin { supply, ..Pin::default() }));
    }

    /// Notes damage that does not keep the rest from being read.
    pub fn fault(&mut self, at: &str, cause: impl ToString) {
        match &mut self.fault {
            Some(first) => first.more += 1,
            None => self.fault = Some(Fault { cause: cause.to_string(), position: Some(Position::of(at)), more: 0 }),
        }
    }

    pub fn note(&mut self, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.fault = Some(Fault { cause: format!("{error:#}"), position: None, more: 0 });
        }
    }

    pub fn complaint(&self) -> Option<String> {
        let Fault { cause, more, .. } = self.fault.as_ref()?;
        Some(if *more > 0 { format!("{cause} (and {more} more)") } else { cause.clone() })
    }

    fn number_lines(&mut self, text: &str) {
        self.entries.sort_by_key(|entry| entry.position);
        let (mut cursor, mut done) = (Cursor::START, 0);
        for entry in &mut self.entries {
            if let Some(offset) = entry.position.offset_in(text) {
                (cursor, done) = (cursor.after(&text.as_bytes()[done..offset]), offset);
                entry.line = cursor.line;
            }
        }
        if let Some(fault) = &mut self.fault
            && let Some(offset) = fault.position.take().and_then(|position| position.offset_in(text))
        {
            fault.cause = format!("line {}: {}", Cursor::START.after(&text.as_bytes()[..offset]).line, fault.cause);
        }
    }

    pub fn read(&mut self, file: &WholeFile<'_>, kind: Kind) -> Result<()> {
        if kind == Kind::Binary {
            return readers::binary::read(file, self);
        }
        kind.check_size(file.length)?;
        let bytes = file.read(0..file.length)?;
        match kind {
            Kind::RpmDatabase | Kind::RpmLog => self.bytes = bytes.into_owned(),
            _ => self.read_text(&bytes, kind, &file.place.path)?,
        }
        Ok(())
    }

    pub fn read_text(&mut self, bytes: &[u8], kind: Kind, path: &FilePath) -> Result<()> {
        let (mut text, ..) = encoding_rs::UTF_8.decode(bytes);
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n").into();
        }
        let outcome = readers::read_text(kind, &text, path, self);
        self.number_lines(&text);
        outcome
    }
}

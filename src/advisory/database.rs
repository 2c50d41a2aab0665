//! One feed's advisories, in one file that never changes: a new one takes its place by rename.
//!
//! After a preamble come the records, then an index sorted by a hash of release and name, in blocks, then the table
//! of contents. Opening it reads only the table, and a package costs one block more. A list of CVEs has the same
//! shape, with an [`Exploitation`] in the place of each record.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::frames::{FrameReader, FrameWriter};
use super::record::{Advisory, Affected, Malformed, Record};
use crate::model::{Digest, Exploitation, Moment};

/// Its number goes up with any change to what is stored.
pub const FORMAT: &[u8; 24] = b"tidewaiter advisories 2\n";
/// The format, then the offset of the table of contents.
const PREAMBLE: u64 = FORMAT.len() as u64 + 8;
const ENTRIES_PER_BLOCK: usize = 128;

#[derive(Default, Serialize, Deserialize)]
pub struct Contents {
    pub provenance: Provenance,
    /// Without the withdrawn ones.
    pub advisories: u64,
    pub newest: Moment,
    pub releases: BTreeSet<String>,
    records: u64,
    exploitations: u64,
    /// Each block's last key, and its offset.
    blocks: Vec<(u64, u64)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Provenance {
    /// When a whole dump was last taken in. None if there have only been single records.
    pub dump_at: Option<Moment>,
    pub validators: Option<Validators>,
    pub malformed: Vec<Malformed>,
}

/// What the feed called the dump that was last fetched, for asking whether there is a newer one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Validators {
    pub url: String,
    pub etag: Option<String>,
    pub last_modified: Option<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct IndexEntry {
    key: u64,
    advisory: u64,
    affected: u64,
}

pub struct Database {
    pub contents: Contents,
    frames: FrameReader,
}

pub struct DatabaseWriter {
    draft: Draft,
    frames: FrameWriter,
    index: Vec<IndexEntry>,
    contents: Contents,
}

/// A file that is removed unless it is finished. It has a fixed name, so the next try replaces what a kill left.
struct Draft(PathBuf);

fn key(release: &str, name: &str) -> u64 {
    u64::from_le_bytes(Digest::of_value(&(release, name)).prefix())
}

impl Database {
    /// None if there is none.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let mut file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let (mut format, mut offset) = ([0; FORMAT.len()], [0; 8]);
        file.read_exact(&mut format).and_then(|()| file.read_exact(&mut offset)).context("it is cut short")?;
        ensure!(format == *FORMAT, "it is not in the format of this version of Tidewaiter");
        let mut frames = FrameReader::new(file)?;
        Ok(Some(Self { contents: frames.read(u64::from_le_bytes(offset)).context("it is damaged")?, frames }))
    }

    /// All that is said about one package, each with the offset of its advisory.
    pub fn about(&mut self, release: &str, name: &str) -> Result<Vec<(u64, Affected)>> {
        let mut found = self.under::<Affected>(key(release, name))?;
        found.retain(|(_, affected)| affected.release == release && affected.name == name);
        Ok(found)
    }

    pub fn exploitation(&mut self, cve: &str) -> Result<Option<(String, Exploitation)>> {
        let entries = self.under::<(String, Exploitation)>(key("", cve))?;
        Ok(entries.into_iter().map(|(_, entry)| entry).find(|(about, _)| about == cve))
    }

    fn under<T: DeserializeOwned>(&mut self, key: u64) -> Result<Vec<(u64, T)>> {
        let (blocks, mut found) = (&self.contents.blocks, Vec::new());
        for (last_key, offset) in &blocks[blocks.partition_point(|(last_key, _)| *last_key < key)..] {
            for entry in self.frames.read::<Vec<IndexEntry>>(*offset)?.iter().filter(|entry| entry.key == key) {
                found.push((entry.advisory, self.frames.read(entry.affected)?));
            }
            if *last_key > key {
                break;
            }
        }
        Ok(found)
    }

    pub fn advisory(&mut self, offset: u64) -> Result<Advisory> {
        Ok(self.frames.read::<(Advisory, usize)>(offset)?.0)
    }

    pub fn records(&mut self) -> impl Iterator<Item = Result<Record>> {
        let (frames, mut offset) = (&mut self.frames, PREAMBLE);
        (0..self.contents.records).map(move |_| {
            let (advisory, count): (Advisory, usize) = frames.read(offset)?;
            let affected = (0..count).map(|_| frames.read(frames.position())).collect::<Result<_>>()?;
            offset = frames.position();
            Ok(Record { advisory, affected })
        })
    }

    /// Reads all of it.
    pub fn verified(mut self) -> Result<Self> {
        self.records().try_for_each(|record| record.map(drop))?;
        (0..self.contents.exploitations).try_fold(PREAMBLE, |offset, _| {
            self.frames.read::<(String, Exploitation)>(offset).map(|_| self.frames.position())
        })?;
        for (_, offset) in &self.contents.blocks {
            self.frames.read::<Vec<IndexEntry>>(*offset)?;
        }
        Ok(self)
    }
}

impl DatabaseWriter {
    /// The caller holds the feed's lock.
    pub fn create(path: &Path) -> Result<Self> {
        let draft = Draft(path.with_added_extension("new"));
        let mut file = File::create(&draft.0)?;
        file.write_all(&[0; PREAMBLE as usize])?;
        Ok(Self { draft, frames: FrameWriter::new(file)?, index: Vec::new(), contents: Contents::default() })
    }

    pub fn add(&mut self, Record { advisory, mut affected }: Record) -> Result<()> {
        if advisory.is_withdrawn {
            affected.clear();
        }
        self.contents.records += 1;
        self.contents.advisories += u64::from(!affected.is_empty());
        self.contents.newest = self.contents.newest.max(advisory.modified);
        let advisory = self.frames.push(&(advisory, affected.len()))?;
        for affected in affected {
            let key = key(&affected.release, &affected.name);
            self.index.push(IndexEntry { key, advisory, affected: self.frames.push(&affected)? });
            self.contents.releases.insert(affected.release);
        }
        Ok(())
    }

    pub fn add_exploitation(&mut self, entry: &(String, Exploitation)) -> Result<()> {
        self.contents.exploitations += 1;
        self.contents.advisories += 1;
        let offset = self.frames.push(entry)?;
        self.index.push(IndexEntry { key: key("", &entry.0), advisory: offset, affected: offset });
        Ok(())
    }

    /// Puts it in the place of the old one.
    pub fn finish(mut self, provenance: Provenance) -> Result<Contents> {
        self.index.sort_unstable();
        for block in self.index.chunks(ENTRIES_PER_BLOCK) {
            self.contents.blocks.push((block[block.len() - 1].key, self.frames.push(&block)?));
        }
        self.contents.provenance = provenance;
        let offset = self.frames.push(&self.contents)?;
        let file = self.frames.finish()?;
        file.write_all_at(&[FORMAT, &offset.to_le_bytes()[..]].concat(), 0)?;
        file.sync_all()?;
        fs::rename(&self.draft.0, self.draft.0.with_extension(""))?;
        File::open(self.draft.0.with_file_name("."))?.sync_all()?;
        Ok(self.contents)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

//! Takes in zips, directories and single records. It adds to the databases, and only a list of CVEs replaces one.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use walkdir::WalkDir;

use super::batch::{Batch, Delivery, Gathering};
use super::cve_lists::{self, Entries};
use super::database::DatabaseWriter;
use super::feed::{Feed, Feeds};
use super::record::{Malformed, Record};
use super::{Advisories, Change, dump, osv};

pub struct Imported {
    pub changes: Vec<Change>,
    pub malformed: Vec<Malformed>,
    /// How many records name no package of any feed.
    pub unused: u64,
}

/// What the files read so far amount to.
struct Reading {
    gathering: Gathering,
    /// The feeds that a whole dump was given for.
    dumps: Feeds,
    /// Those that single records name.
    additions: Feeds,
    has_withdrawals: bool,
    unused: u64,
    lists: Vec<(&'static Feed, Entries)>,
}

impl Advisories {
    /// Blocks. Nothing is stored unless every path could be read.
    pub fn import(&self, paths: &[PathBuf], progress: &ProgressBar) -> Result<Imported> {
        self.create_folder()?;
        let (gathering, (dumps, additions)) = (Gathering::new(&self.data_dir)?, Default::default());
        let mut reading = Reading { gathering, dumps, additions, has_withdrawals: false, unused: 0, lists: Vec::new() };
        for path in paths {
            reading.path(path, progress)?;
        }
        let (mut batch, mut changes) = (reading.gathering.finish()?, Vec::new());
        for feed in Feed::all() {
            // The records that a dump shares with other ecosystems start no database for those.
            let is_wanted = reading.dumps.has(feed) || reading.additions.has(feed) || self.has(feed);
            // A withdrawn record often no longer says which ecosystem it was about.
            let is_revised = || self.database(feed).ok().flatten().is_some_and(|mut old| batch.revises(&mut old));
            if (is_wanted && batch.is_about(feed)) || (reading.has_withdrawals && is_revised()) {
                let stored = self.store_import(feed, &mut batch, reading.dumps.has(feed));
                changes.push(stored.with_context(|| format!("cannot write {}", self.path(feed).display()))?);
            }
        }
        for (feed, entries) in reading.lists {
            let _lock = tokio::runtime::Handle::current().block_on(self.lock(feed))?;
            changes.push(self.store_list(feed, entries, None)?);
        }
        let malformed = batch.malformed.into_iter().map(|(malformed, _)| malformed).collect();
        Ok(Imported { changes, malformed, unused: reading.unused })
    }

    fn store_import(&self, feed: &'static Feed, batch: &mut Batch, is_dump: bool) -> Result<Change> {
        let _lock = tokio::runtime::Handle::current().block_on(self.lock(feed))?;
        let (old, discarded) = self.sound_database(feed);
        let is_dump = is_dump && old.as_ref().is_none_or(|old| batch.can_succeed(feed, &old.contents));
        let delivery = if is_dump { Delivery::Dump } else { Delivery::Additions };
        Ok(Change { discarded, ..batch.store(feed, delivery, old, DatabaseWriter::create(&self.path(feed))?)? })
    }
}

impl Reading {
    fn path(&mut self, path: &Path, progress: &ProgressBar) -> Result<()> {
        let is_hidden = |entry: &walkdir::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        let mut has_any = false;
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry)) {
            let entry = entry?;
            let (name, is_typed) = (entry.path().to_string_lossy(), entry.depth() == 0);
            let is_zip = name.to_ascii_lowercase().ends_with(".zip");
            let list = cve_lists::list_named(&entry.file_name().to_string_lossy());
            if entry.file_type().is_file() && (is_typed || is_zip || list.is_some() || dump::is_named_as_record(&name))
            {
                has_any = true;
                progress.set_message(format!("Reading {}", osv::one_line(&name)));
                let read = match list {
                    Some(feed) => self.list(feed, entry.path()),
                    None if is_zip => self.zip(entry.path(), progress),
                    None => self.record(entry.path(), is_typed),
                };
                read.with_context(|| format!("cannot import {name}"))?;
            }
        }
        ensure!(has_any, "{} holds no .zip or .json file", path.display());
        Ok(())
    }

    fn list(&mut self, feed: &'static Feed, path: &Path) -> Result<()> {
        self.lists.push((feed, cve_lists::read(feed, File::open(path)?)?));
        Ok(())
    }

    /// It is the dump of the ecosystem whose folder it lies in, and of any that has a record to itself.
    fn zip(&mut self, path: &Path, progress: &ProgressBar) -> Result<()> {
        let folder = feed_of_folder(path);
        dump::read(File::open(path)?, true, progress, |entry, record| {
            let feeds = record.as_ref().map(Record::feeds).unwrap_or_default();
            match folder {
                Some(feed) if feeds.has(feed) => self.dumps = self.dumps.with(Feeds::named(feed.name)),
                _ if feeds.is_single() => self.dumps = self.dumps.with(feeds),
                _ => {}
            }
            self.take(&format!("{}!{entry}", path.display()), folder, record)
        })
    }

    /// It is part of an unpacked dump if it was found in its ecosystem's folder.
    fn record(&mut self, path: &Path, is_typed: bool) -> Result<()> {
        let (folder, mut json) = (feed_of_folder(path), Vec::new());
        File::open(path)?.take(osv::LARGEST_RECORD as u64 + 1).read_to_end(&mut json)?;
        ensure!(!json.starts_with(b"PK"), "it is a zip, so its name must end in .zip");
        let record = osv::parse(&json, true);
        let feeds = record.as_ref().map(Record::feeds).unwrap_or_default();
        match folder {
            Some(feed) if feeds.has(feed) && !is_typed => self.dumps = self.dumps.with(Feeds::named(feed.name)),
            _ => self.additions = self.additions.with(feeds),
        }
        self.take(&path.to_string_lossy(), folder, record)
    }

    fn take(&mut self, file: &str, folder: Option<&'static Feed>, record: Result<Record, String>) -> Result<()> {
        if let Ok(Record { advisory, affected }) = &record {
            self.has_withdrawals |= advisory.is_withdrawn && affected.is_empty();
            self.unused += u64::from(!advisory.is_withdrawn && affected.is_empty());
        }
        self.gathering.take(file, folder, record)
    }
}

fn feed_of_folder(file: &Path) -> Option<&'static Feed> {
    Feed::named(std::path::absolute(file).ok()?.parent()?.file_name()?.to_str()?)
}

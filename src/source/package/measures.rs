//! Remembers the SHA-256 and size that go with a registry's checksum, so that a known archive need not be fetched.
//!
//! A line is written only from hashes that this program computed over one download. It says nothing of any name or
//! registry, so no registry can make other bytes pass for known ones. Losing a line only costs a download.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;

use crate::host::DataDir;
use crate::model::{Algorithm, Checksum, MIB};

/// With 256 files, that is room for about a million archives. A full file starts over.
const LARGEST_FILE: u64 = MIB;

/// What was computed over some bytes.
#[derive(Clone)]
pub struct Measure {
    pub size: u64,
    /// One for each algorithm.
    pub checksums: Vec<Checksum>,
}

/// Two archives can be made to share a SHA-1.
fn file_for(data_dir: &DataDir, stated: &Checksum) -> Option<PathBuf> {
    let first = stated.bytes.first().filter(|_| stated.algorithm > Algorithm::Sha1)?;
    Some(data_dir.path().join(format!("checksums/{first:02x}")))
}

pub fn recall(data_dir: &DataDir, stated: &Checksum) -> Option<Measure> {
    let (text, wanted) = (fs::read_to_string(file_for(data_dir, stated)?).ok()?, stated.to_string());
    let lines = text.lines().filter(|line| line.contains(&wanted)).filter_map(|line| line.strip_suffix(" ."));
    let mut measures = lines.filter_map(|line| {
        let (size, checksums) = line.split_once(' ')?;
        let checksums = checksums.split(' ').map(Checksum::parse).collect::<Option<_>>()?;
        Some(Measure { size: size.parse().ok()?, checksums })
    });
    measures.find(|measure| measure.checksums.contains(stated))
}

/// A line that a crash cuts short lacks its full stop.
pub fn remember(data_dir: &DataDir, stated: &Checksum, measure: &Measure) -> io::Result<()> {
    let Some(path) = file_for(data_dir, stated) else { return Ok(()) };
    fs::create_dir_all(path.with_file_name(""))?;
    let mut file = OpenOptions::new().append(true).create(true).open(path)?;
    if file.metadata()?.len() > LARGEST_FILE {
        file.set_len(0)?;
    }
    let checksums: Vec<_> = measure.checksums.iter().map(Checksum::to_string).collect();
    file.write_all(format!("\n{} {} .", measure.size, checksums.join(" ")).as_bytes())
}

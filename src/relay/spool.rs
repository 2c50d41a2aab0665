//! Holds rows between the data file and the database, so that no transaction on the file waits for the network.

use std::io::{self, Read, Seek, Write};

use tempfile::SpooledTempFile;

use crate::host::DataDir;

/// What one statement carries, unless a single row is larger.
pub const PIECE_BYTES: usize = 1 << 20;
/// More goes to a file without a name.
const MOST_IN_MEMORY: usize = 8 << 20;

/// Byte strings, first all written and then all read.
pub struct Spool(SpooledTempFile);

impl Spool {
    pub fn new(data_dir: &DataDir) -> Self {
        Self(SpooledTempFile::new_in(MOST_IN_MEMORY, data_dir.path()))
    }

    pub fn push(&mut self, piece: &[u8]) -> io::Result<()> {
        self.0.write_all(&piece.len().to_ne_bytes())?;
        self.0.write_all(piece)
    }

    pub fn rewind(&mut self) -> io::Result<()> {
        self.0.rewind()
    }

    pub fn read(&mut self) -> io::Result<Vec<u8>> {
        let mut length = 0usize.to_ne_bytes();
        self.0.read_exact(&mut length)?;
        let mut piece = vec![0; usize::from_ne_bytes(length)];
        self.0.read_exact(&mut piece).map(|()| piece)
    }
}

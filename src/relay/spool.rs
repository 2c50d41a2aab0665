//! Holds rows between the data file and the database, so that no transaction on the file waits for the network.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use crate::host::DataDir;

/// What one statement carries, unless a single row is larger.
pub const PIECE_BYTES: usize = 1 << 20;
/// More goes to a file without a name.
const MOST_IN_MEMORY: usize = 16 << 20;

pub struct Spool {
    data_dir: DataDir,
    bytes_in_memory: usize,
    file: Option<File>,
}

pub enum Piece {
    InMemory(Vec<u8>),
    InFile { start: u64, length: usize },
}

impl Spool {
    pub fn new(data_dir: &DataDir) -> Self {
        Self { data_dir: data_dir.clone(), bytes_in_memory: 0, file: None }
    }

    /// Leaves `bytes` empty.
    pub fn keep(&mut self, bytes: &mut Vec<u8>) -> io::Result<Piece> {
        if self.bytes_in_memory + bytes.len() <= MOST_IN_MEMORY {
            self.bytes_in_memory += bytes.len();
            return Ok(Piece::InMemory(std::mem::take(bytes)));
        }
        let file = self.file()?;
        let piece = Piece::InFile { start: file.metadata()?.len(), length: bytes.len() };
        file.write_all(bytes)?;
        bytes.clear();
        Ok(piece)
    }

    pub fn take(&mut self, piece: Piece) -> io::Result<Vec<u8>> {
        match piece {
            Piece::InMemory(bytes) => Ok(bytes),
            Piece::InFile { start, length } => {
                let mut bytes = vec![0; length];
                self.file()?.read_exact_at(&mut bytes, start).map(|()| bytes)
            }
        }
    }

    fn file(&mut self) -> io::Result<&mut File> {
        let file = self.file.take().map_or_else(|| self.data_dir.scratch_file(), Ok)?;
        Ok(self.file.insert(file))
    }
}

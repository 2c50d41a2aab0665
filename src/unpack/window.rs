//! Cuts a file of any size into overlapping windows, so that memory does not grow with it.

use std::io::{self, BufReader, Read};
use std::ops::Range;

use super::walker::Walker;
use super::{Place, append_up_to, crew::Chore, is_blank};

/// Small enough to stay in a core's cache between being inflated and being searched.
pub const BLOCK: usize = 256 << 10;
const LOOK_BEHIND: usize = 8 << 10;
const LOOK_AHEAD: usize = 32 << 10;

/// A stretch of a file. Each byte of the file is `fresh` in exactly one window; the rest is context.
///
/// Only a window of nothing but zeros may be left out.
pub struct Window<'a> {
    pub place: &'a Place,
    pub bytes: &'a [u8],
    pub fresh: Range<usize>,
    /// Where `bytes` starts in the file.
    pub origin: Cursor,
}

/// A line and a byte column, both counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub line: u64,
    pub column: u64,
}

impl Cursor {
    pub const START: Self = Self { line: 1, column: 1 };

    pub fn after(self, bytes: &[u8]) -> Self {
        match memchr::memrchr(b'\n', bytes) {
            Some(last) => Self {
                line: self.line + memchr::memchr_iter(b'\n', bytes).count() as u64,
                column: (bytes.len() - last) as u64,
            },
            None => Self { column: self.column + bytes.len() as u64, ..self },
        }
    }
}

impl Walker<'_> {
    /// Passes on a file that starts with `bytes` and goes on in `rest`, without looking for a format.
    pub(super) fn plain(&mut self, mut bytes: Vec<u8>, rest: &mut dyn Read, place: &Place) {
        const WHOLE: usize = LOOK_BEHIND + BLOCK + LOOK_AHEAD;
        if !self.unpacker.cuts_windows {
            return drop(io::copy(&mut BufReader::with_capacity(BLOCK / 4, rest), &mut io::sink()));
        }
        let (mut origin, mut fresh_start) = (Cursor::START, 0);
        loop {
            append_up_to(rest, WHOLE.saturating_sub(bytes.len()), &mut bytes);
            if bytes.len() < WHOLE {
                let fresh = fresh_start..bytes.len();
                return self.delegate(Chore::Window { place: place.clone(), bytes, fresh, origin });
            }
            let fresh = fresh_start..bytes.len() - LOOK_AHEAD;
            let (passed, kept) = bytes.split_at(fresh.end - LOOK_BEHIND);
            // Disk images and bombs are mostly zeros, and one look tells all there is to know about those.
            if is_blank(&bytes) {
                (origin.column, fresh_start) = (origin.column + passed.len() as u64, LOOK_BEHIND);
                bytes.truncate(kept.len());
                continue;
            }
            let (next_origin, mut next) = (origin.after(passed), Vec::with_capacity(WHOLE));
            next.extend_from_slice(kept);
            self.delegate(Chore::Window { place: place.clone(), bytes, fresh, origin });
            (bytes, origin, fresh_start) = (next, next_origin, LOOK_BEHIND);
        }
    }

    pub(super) fn whole(&mut self, bytes: Vec<u8>, place: Place) {
        if self.unpacker.cuts_windows {
            self.delegate(Chore::Window { place, fresh: 0..bytes.len(), bytes, origin: Cursor::START });
        }
    }
}

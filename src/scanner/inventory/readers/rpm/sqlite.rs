//! Reads one table of an SQLite file from memory. SQLite itself would need files for the write-ahead log.

use std::collections::HashMap;

use super::{Unused, big_endian, little_endian};

const FILE_HEADER: usize = 100;
const LOG_HEADER: usize = 32;
const FRAME_HEADER: usize = 24;
const INTERIOR_PAGE: u8 = 5;
const LEAF_PAGE: u8 = 13;

pub fn is_sqlite(file: &[u8]) -> bool {
    file.starts_with(b"SQLite format 3\0")
}

pub fn has_changes(log: &[u8]) -> bool {
    committed_pages(log).is_some_and(|pages| !pages.is_empty())
}

pub fn headers(file: &[u8], log: &[u8], add: &mut dyn FnMut(&[u8])) -> Option<()> {
    let page_size =
        big_endian(file, 16, 2).map(|size| if size == 1 { 1 << 16 } else { size }).filter(|it| *it >= 512)?;
    let mut pages: HashMap<_, _> = (1..).zip(file.chunks_exact(page_size)).collect();
    pages.extend(committed_pages(log).unwrap_or_default());
    let mut database =
        Database { pages, usable: page_size - big_endian(file, 20, 1)?, unused: Unused(file.len() + log.len()) };
    let mut root = None;
    database.rows(1, &mut |columns| {
        if let [b"table", b"Packages", _, page, ..] = columns {
            root = big_endian(page, 0, page.len());
        }
    })?;
    database.rows(root?, &mut |columns| add(columns.get(1).unwrap_or(&&[][..])))
}

/// The log's pages up to its last whole transaction, oldest first. A checksum runs through all of it.
fn committed_pages(log: &[u8]) -> Option<Vec<(usize, &[u8])>> {
    let (header, frames) = log.split_at_checked(LOG_HEADER)?;
    let word = if header[3] & 1 == 1 { big_endian } else { little_endian };
    let summed = |sums, bytes: &[u8]| {
        bytes.chunks_exact(8).try_fold(sums, |(first, second): (u32, u32), pair| {
            let first = first.wrapping_add(word(pair, 0, 4)? as u32).wrapping_add(second);
            Some((first, second.wrapping_add(word(pair, 4, 4)? as u32).wrapping_add(first)))
        })
    };
    let (mut sums, mut pages, mut committed) = (summed((0, 0), &header[..24])?, Vec::new(), 0);
    for frame in frames.chunks_exact(FRAME_HEADER + big_endian(header, 8, 4)?) {
        let page = &frame[FRAME_HEADER..];
        sums = summed(summed(sums, &frame[..8])?, page)?;
        let stated = (big_endian(frame, 16, 4)? as u32, big_endian(frame, 20, 4)? as u32);
        if frame[8..16] != header[16..24] || sums != stated {
            break;
        }
        pages.push((big_endian(frame, 0, 4)?, page));
        if big_endian(frame, 4, 4)? != 0 {
            committed = pages.len();
        }
    }
    pages.truncate(committed);
    Some(pages)
}

struct Database<'a> {
    /// A page is taken out when it is read, so that pointers in a loop come to an end.
    pages: HashMap<usize, &'a [u8]>,
    usable: usize,
    unused: Unused,
}

impl Database<'_> {
    fn rows(&mut self, root: usize, visit: &mut dyn FnMut(&[&[u8]])) -> Option<()> {
        let mut waiting = vec![root];
        while let Some(number) = waiting.pop() {
            let page = self.pages.remove(&number)?;
            let header = page.get(if number == 1 { FILE_HEADER } else { 0 }..)?;
            let is_interior = match *header.first()? {
                INTERIOR_PAGE => true,
                LEAF_PAGE => false,
                _ => return None,
            };
            for index in 0..big_endian(header, 3, 2)? {
                let cell = page.get(big_endian(header, if is_interior { 12 } else { 8 } + 2 * index, 2)?..)?;
                if is_interior {
                    waiting.push(big_endian(cell, 0, 4)?);
                } else {
                    let record = self.record(cell)?;
                    visit(&columns(self.unused.take(&record)?)?);
                }
            }
            waiting.extend(big_endian(header, 8, 4).filter(|_| is_interior));
        }
        Some(())
    }

    /// What does not fit in the cell goes on in a chain of pages.
    fn record(&mut self, mut cell: &[u8]) -> Option<Vec<u8>> {
        let (length, _row) = (take_number(&mut cell)?, take_number(&mut cell)?);
        let (most, least) = (self.usable - 35, (self.usable - 12) * 32 / 255 - 23);
        if length <= most {
            return Some(cell.get(..length)?.to_vec());
        }
        let in_cell = Some(least + (length - least) % (self.usable - 4)).filter(|it| *it <= most).unwrap_or(least);
        let (mut record, mut next) = (cell.get(..in_cell)?.to_vec(), big_endian(cell, in_cell, 4)?);
        while record.len() < length {
            let page = self.pages.remove(&next)?;
            record.extend_from_slice(page.get(4..self.usable)?);
            next = big_endian(page, 0, 4)?;
        }
        Some(record)
    }
}

fn columns(record: &[u8]) -> Option<Vec<&[u8]>> {
    let mut rest = record;
    let header_length = take_number(&mut rest)?;
    let (mut types, mut values) = (record.get(record.len() - rest.len()..header_length)?, &record[header_length..]);
    let mut columns = Vec::new();
    while !types.is_empty() {
        let length = match take_number(&mut types)? {
            kind @ 12.. => (kind - 12) / 2,
            kind => [0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0][kind],
        };
        columns.push(values.split_off(..length)?);
    }
    Some(columns)
}

/// Seven bits at a time, the highest first.
fn take_number(bytes: &mut &[u8]) -> Option<usize> {
    let digits = bytes.split_off(..=bytes.iter().take(8).position(|byte| *byte < 0x80)?)?;
    Some(digits.iter().fold(0, |number, digit| number << 7 | usize::from(digit & 0x7f)))
}

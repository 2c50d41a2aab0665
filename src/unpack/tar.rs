//! Walks a tar archive.
//!
//! The `tar` crate parses each header. The loop is ours because the crate's own drops header bytes
//! unread, loads names of any length, expands the holes of sparse files, and ends a PAX record at any line feed.

use std::io::{BufReader, Read};

use tar::{EntryType, Header};

use super::budget::Fault;
use super::walker::Walker;
use super::{EntryKind, Place, append_up_to, clean_name, decimal, is_blank};
use crate::model::Role;

const RECORD: usize = 512;
/// Container runtimes refuse a header extension of more than 1 MiB.
const LARGEST_HEADER: usize = 4 << 20;

pub fn starts_archive(head: &[u8]) -> bool {
    let has_magic = matches!(head.get(257..265), Some(b"ustar\x0000" | b"ustar  \0"));
    has_magic || head.get(..RECORD).is_some_and(has_valid_checksum)
}

pub fn follows_an_empty_one(head: &[u8]) -> bool {
    let blank_records = head.chunks_exact(RECORD).take_while(|record| is_blank(record)).count();
    blank_records > 0 && starts_archive(&head[blank_records * RECORD..])
}

fn has_valid_checksum(record: &[u8]) -> bool {
    let field = &record[148..156];
    let is_octal = field.iter().all(|byte| matches!(byte, b'0'..=b'7' | b' ' | 0));
    let sum_as = |value: fn(&u8) -> i64| record.iter().map(value).sum::<i64>() - field.iter().map(value).sum::<i64>();
    // Some old writers sum signed bytes.
    let is_right = |stated: u32| {
        let without_field = i64::from(stated) - 8 * i64::from(b' ');
        without_field == sum_as(|byte| (*byte).into()) || without_field == sum_as(|byte| byte.cast_signed().into())
    };
    is_octal && Header::from_byte_slice(record).cksum().is_ok_and(is_right)
}

pub struct Entry {
    pub name: String,
    pub kind: EntryKind,
    pub size: u64,
}

impl Entry {
    pub fn padding(&self) -> usize {
        padding(self.size)
    }
}

fn padding(size: u64) -> usize {
    (size.wrapping_neg() % RECORD as u64) as usize
}

/// What extension records say about the entry after them.
#[derive(Default)]
struct Overrides {
    name: Option<Vec<u8>>,
    sparse_name: Option<Vec<u8>>,
    link: Option<Vec<u8>>,
    size: Option<u64>,
}

impl Overrides {
    fn read(&mut self, kind: EntryType, data: &[u8]) {
        let until_nul = || data.split(|byte| *byte == 0).next().map(<[u8]>::to_vec);
        match kind {
            EntryType::GNULongName => self.name = until_nul(),
            EntryType::GNULongLink => self.link = until_nul(),
            EntryType::XHeader => {
                // An empty value leaves the header's own.
                for (key, value) in pax_records(data).filter(|(_, value)| !value.is_empty()) {
                    match key {
                        b"path" => self.name = Some(value.to_vec()),
                        b"GNU.sparse.name" => self.sparse_name = Some(value.to_vec()),
                        b"linkpath" => self.link = Some(value.to_vec()),
                        b"size" => self.size = decimal(value),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
}

/// Each is `LENGTH KEY=VALUE` and a line feed. A value may hold any byte, as extended attributes do.
fn pax_records(mut data: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || {
        let space = memchr::memchr(b' ', data)?;
        let record = data.split_off(..decimal(&data[..space])?)?;
        let pair = record.get(space + 1..)?.strip_suffix(b"\n")?;
        let equals = memchr::memchr(b'=', pair)?;
        Some((&pair[..equals], &pair[equals + 1..]))
    })
}

/// Reads the records that describe the next entry, and appends them to `raw`. None at the end.
pub fn next_entry(archive: &mut dyn Read, raw: &mut Vec<u8>) -> Result<Option<Entry>, Fault> {
    let mut overrides = Overrides::default();
    loop {
        let start = raw.len();
        let count = append_up_to(archive, RECORD, raw);
        // Some builders leave out the closing records.
        if is_blank(&raw[start..]) {
            return Ok(None);
        }
        if count < RECORD {
            return Err(Fault::cut_off());
        }
        if !has_valid_checksum(&raw[start..]) {
            return Err(Fault::Broken("corrupt: a tar header fails its checksum".to_owned()));
        }
        let header = Header::from_byte_slice(&raw[start..]).clone();
        let (kind, size) = (header.entry_type(), stated_size(&header));
        if kind.is_gnu_longname() || kind.is_gnu_longlink() || matches!(kind.as_byte(), b'x' | b'g') {
            let size = size?;
            let data = read_extension(archive, size.saturating_add(padding(size) as u64), raw)?;
            overrides.read(kind, &data[..size as usize]);
            continue;
        }
        let mut has_more_sparse_records = kind.is_gnu_sparse() && header.as_gnu().is_some_and(|gnu| gnu.is_extended());
        while has_more_sparse_records {
            has_more_sparse_records = read_extension(archive, RECORD as u64, raw)?[504] != 0;
        }
        let name = overrides.sparse_name.or(overrides.name).unwrap_or_else(|| header.path_bytes().into());
        let link = || overrides.link.unwrap_or_else(|| header.link_name_bytes().unwrap_or_default().into());
        let kind = match kind {
            EntryType::Link => EntryKind::HardLink(clean_name(&link())),
            EntryType::Symlink => EntryKind::Symlink(String::from_utf8_lossy(&link()).into_owned()),
            EntryType::Char | EntryType::Block | EntryType::Fifo => EntryKind::Special,
            EntryType::Directory => EntryKind::Directory,
            _ if name.ends_with(b"/") && matches!(size, Ok(0)) => EntryKind::Directory,
            _ => EntryKind::File,
        };
        // As in container runtimes, only a file has content, whatever size another entry states.
        let size = if kind == EntryKind::File { overrides.size.map_or(size, Ok)? } else { 0 };
        return Ok(Some(Entry { name: clean_name(&name), kind, size }));
    }
}

fn stated_size(header: &Header) -> Result<u64, Fault> {
    // As in a volume's label.
    if header.as_old().size.iter().all(|byte| matches!(byte, 0 | b' ')) {
        return Ok(0);
    }
    header.entry_size().map_err(|_| Fault::Broken("corrupt: a tar header has no valid size".to_owned()))
}

fn read_extension<'a>(archive: &mut dyn Read, size: u64, raw: &'a mut Vec<u8>) -> Result<&'a [u8], Fault> {
    let start = raw.len();
    if size > LARGEST_HEADER.saturating_sub(start) as u64 {
        return Err(Fault::Broken(format!("a tar header is longer than {} MiB", LARGEST_HEADER >> 20)));
    }
    if append_up_to(archive, size as usize, raw) as u64 == size { Ok(&raw[start..]) } else { Err(Fault::cut_off()) }
}

impl Walker<'_> {
    pub(super) fn tar(&mut self, archive: &mut dyn Read, place: &Place) -> Result<(), Fault> {
        let is_layer = *self.unpacker.role == Role::Layer && place.path.is_input_itself() && !place.is_past_the_end;
        let mut number = 0;
        loop {
            let mut raw = Vec::with_capacity(2 * RECORD);
            let counted = |entry| self.unpacker.budget.count_entry().map(|()| entry);
            let next = next_entry(archive, &mut raw).and_then(|entry| entry.map(counted).transpose());
            let Ok(Some(entry)) = next else {
                // A digest or a checksum vouches for any other tar that lacks its closing records.
                let is_cut_off = raw.len() < RECORD && place.depth == 0 && !is_layer;
                self.whole(raw, place.metadata());
                next?;
                if is_cut_off {
                    return Err(Fault::cut_off());
                }
                self.trailer(&mut BufReader::new(archive), place);
                return Ok(());
            };
            let mut member = place.member(entry.name.clone());
            if is_layer {
                number += 1;
                member.entry = number;
                self.unpacker.visitor.layer_entry(number, &entry.name, &entry.kind);
            }
            self.in_the_tree(&member, |tree| tree.entry(&member, &entry.kind));
            let header = member.metadata();
            let outcome = self.member(archive, entry.size, member);
            append_up_to(archive, entry.padding(), &mut raw);
            // Most of it is zeros, which would take longer to search than a tiny file does.
            while let Some(rest) = raw.strip_suffix(&[0; 32]) {
                raw.truncate(rest.len());
            }
            self.whole(raw, header);
            outcome?;
        }
    }
}

//! Walks a zip by its central directory, then reads whatever the directory does not account for.

use std::io::{BufRead, BufReader, Cursor, Read};
use std::ops::Range;

use memchr::memmem;
use rawzip::extra_fields::ExtraFieldId;
use rawzip::{CompressionMethod, RangeReader, ReaderAt, ZipArchive, ZipFileHeaderRecord, ZipLocator};

use super::budget::{Charge, Fault};
use super::decompress::Codec;
use super::walker::Walker;
use super::{Place, clean_name, read_up_to};

pub const LOCAL_HEADER: &[u8] = b"PK\x03\x04";
const LOCAL_HEADER_LENGTH: usize = 30;
const READ_BUFFER: u64 = 64 << 10;

type Bytes<'a> = &'a dyn ReaderAt;

/// The bytes that one entry takes up.
struct Extent {
    header: u64,
    data: Range<u64>,
}

impl From<rawzip::Error> for Fault {
    fn from(error: rawzip::Error) -> Self {
        Self::Broken(format!("corrupt zip: {error}"))
    }
}

fn reader(bytes: Bytes<'_>, range: Range<u64>) -> BufReader<RangeReader<Bytes<'_>>> {
    let capacity = range.end.saturating_sub(range.start).min(READ_BUFFER);
    BufReader::with_capacity(capacity as usize, RangeReader::new(bytes, range))
}

fn unread(reader: &BufReader<RangeReader<Bytes<'_>>>) -> u64 {
    reader.buffer().len() as u64 + reader.get_ref().remaining()
}

/// Whether a descriptor or another header stands where an empty entry ends. No deflate stream starts like these.
fn ends_at(bytes: Bytes<'_>, offset: u64) -> bool {
    let next = read_up_to(&mut RangeReader::new(bytes, offset..offset.saturating_add(4)), 4);
    matches!(next.as_slice(), [b'P', b'K', 7, 8] | [b'P', b'K', 3, 4] | [b'P', b'K', 1, 2] | [0, 0, 0, 0])
}

/// Where `unzip` and Python end a name.
fn until_nul(name: &[u8]) -> &[u8] {
    &name[..memchr::memchr(0, name).unwrap_or(name.len())]
}

/// Whether a Unicode Path field does more than spell the header's name. Only some extractors heed that field.
fn renames(field: &[u8], header_name: &[u8]) -> bool {
    // A version, then the checksum of the name that the field was written for.
    let Some((start, unicode)) = field.split_at_checked(5) else { return false };
    let (name, unicode) = (until_nul(header_name), until_nul(unicode));
    let applies = [header_name, name].iter().any(|it| start[1..] == crc32fast::hash(it).to_le_bytes());
    let is_slash = |byte: &u8| *byte == b'/';
    let (parts, unicode_parts) = (name.split(is_slash), unicode.split(is_slash));
    let is_spelling = parts.clone().count() == unicode_parts.clone().count()
        && parts.zip(unicode_parts).all(|(part, unicode_part)| may_spell(part, unicode_part));
    applies && !unicode.is_empty() && !is_spelling
}

/// The header's code page is unknown, so only ASCII can be compared: the whole name, or else its ending.
fn may_spell(name: &[u8], unicode: &[u8]) -> bool {
    if unicode.is_ascii() {
        return name == unicode;
    }
    let ending = &unicode[memchr::memrchr(b'.', unicode).unwrap_or(0)..];
    !ending.is_ascii() || name.ends_with(ending)
}

/// A `size` of `u64::MAX` is unknown.
fn decoder<'a>(
    method: CompressionMethod,
    mut packed: impl BufRead + 'a,
    size: u64,
) -> Result<Box<dyn Read + 'a>, Fault> {
    let codec = match method {
        CompressionMethod::STORE => return Ok(Box::new(packed)),
        CompressionMethod::DEFLATE => Codec::Deflate,
        CompressionMethod::BZIP2 => Codec::Bzip2,
        CompressionMethod::ZSTD => Codec::Zstd,
        CompressionMethod::XZ => Codec::Xz,
        CompressionMethod::LZMA => {
            // A zip puts four bytes of its own before the settings, and leaves out the size after them.
            let mut header = [0; 9];
            packed.read_exact(&mut header)?;
            return Ok(Codec::Lzma.decoder(Cursor::new([&header[4..], &size.to_le_bytes()].concat()).chain(packed))?);
        }
        other => return Err(Fault::Broken(format!("zip compression method {other} is not opened"))),
    };
    Ok(codec.decoder(packed)?)
}

impl Walker<'_> {
    pub(super) fn large_zip(&mut self, head: Vec<u8>, rest: &mut dyn Read, place: &Place) {
        let (spool, outcome) = self.unpacker.spill.keep(head, rest);
        self.report(outcome, place, place);
        self.zip(&spool, spool.length, place);
        self.plain(Vec::new(), rest, place);
    }

    pub(super) fn zip(&mut self, bytes: Bytes<'_>, length: u64, place: &Place) {
        let mut extents = Vec::new();
        let mut outcome = self.listed_entries(bytes, length, place, &mut extents);
        extents.sort_by_key(|extent| extent.header);
        extents.push(Extent { header: length, data: length..length });
        let (mut leftovers, mut covered) = (Vec::new(), 0);
        for extent in extents {
            let disagreement = match extent.header.checked_sub(covered) {
                None => Some("its entries overlap"),
                Some(_) if self.unlisted_entries(bytes, covered..extent.header, place) => {
                    Some("it has entries that its directory does not list")
                }
                Some(_) => None,
            };
            if let (Ok(()), Some(disagreement)) = (&outcome, disagreement) {
                outcome = Err(Fault::Broken(format!("corrupt zip: {disagreement}")));
            }
            leftovers.push(covered..extent.data.start.max(covered));
            covered = covered.max(extent.data.end);
        }
        let leftover_place = if outcome.is_ok() { place.metadata() } else { place.clone() };
        self.report(outcome, place, place);
        let mut guarded = self.unpacker.budget.guard(Ranges { bytes, ranges: &mut leftovers }, Charge::Nothing);
        self.plain(Vec::new(), &mut guarded, &leftover_place);
        self.report(guarded.finish(), place, place);
    }

    fn listed_entries(
        &mut self,
        bytes: Bytes<'_>,
        length: u64,
        place: &Place,
        extents: &mut Vec<Extent>,
    ) -> Result<(), Fault> {
        let buffer_length = rawzip::MAX_CENTRAL_DIRECTORY_RECORD_SIZE.min(length as usize + 1024);
        let (mut directory, mut local) = (vec![0; buffer_length], vec![0; buffer_length]);
        let located = ZipLocator::new().locate_in_reader(bytes, &mut directory, length);
        let archive = located.map_err(|_| Fault::Broken("cut off or corrupt: the zip has no directory".to_owned()))?;
        let mut records = archive.entries(&mut directory);
        while let Some(record) = records.next_entry()? {
            self.unpacker.budget.count_entry()?;
            let member = place.member(clean_name(until_nul(record.file_path().as_ref())));
            match self.listed_entry(&archive, &record, &mut local, &member, extents) {
                Err(fault @ Fault::Abandoned(_)) => return Err(fault),
                outcome => self.report(outcome, place, &member),
            }
        }
        Ok(())
    }

    fn listed_entry(
        &mut self,
        archive: &ZipArchive<Bytes<'_>>,
        record: &ZipFileHeaderRecord<'_>,
        buffer: &mut [u8],
        place: &Place,
        extents: &mut Vec<Extent>,
    ) -> Result<(), Fault> {
        let entry = archive.get_entry(record.wayfinder())?;
        let (local, (start, end)) = (entry.local_header(buffer)?, entry.compressed_data_range());
        let stated = (record.crc32(), record.compressed_size_hint());
        // Where the local header states no size, a streaming reader takes whatever follows it.
        let sizes_agree = if local.flags().has_data_descriptor() {
            start < end || ends_at(*archive.get_ref(), end)
        } else {
            (local.crc32(), local.compressed_size_hint()) == stated
        };
        let agrees = local.file_path().as_ref() == record.file_path().as_ref()
            && local.compression_method() == record.compression_method()
            && sizes_agree;
        // Data that fails to decode stays among the leftovers, to be read raw.
        extents.push(Extent { header: record.local_header_offset(), data: start..start });
        if record.flags().is_encrypted() {
            return Err(Fault::Broken("encrypted".to_owned()));
        }
        if start < end {
            let mut packed = reader(*archive.get_ref(), start..end);
            let content = decoder(record.compression_method(), &mut packed, record.uncompressed_size_hint())?;
            let (crc, uncompressed_size) = self.zip_member(content, record.uncompressed_size_hint(), place)?;
            extents.last_mut().expect("pushed above").data.end = end - unread(&packed);
            if (crc, uncompressed_size) != (record.crc32(), record.uncompressed_size_hint()) {
                return Err(Fault::Broken("corrupt zip: the content fails its checksum".to_owned()));
            }
        }
        let mut fields = record.extra_fields().chain(local.extra_fields());
        let name = record.file_path();
        if fields.any(|(id, field)| id == ExtraFieldId::INFO_ZIP_UNICODE_PATH && renames(field, name.as_ref())) {
            return Err(Fault::Broken("the zip gives it a second name, in a Unicode Path field".to_owned()));
        }
        if agrees { Ok(()) } else { Err(Fault::Broken("the zip's directory and local header disagree".to_owned())) }
    }

    /// Reads all the content, whatever size the headers state. Gives its checksum and size.
    fn zip_member(&mut self, content: impl Read, size: u64, place: &Place) -> Result<(u32, u64), Fault> {
        let mut summed = Summed { content, crc: crc32fast::Hasher::new(), size: 0 };
        let mut guarded = self.unpacker.budget.guard(&mut summed, Charge::Expansion);
        self.stream(&mut guarded, size, place.clone());
        guarded.finish()?;
        Ok((summed.crc.finalize(), summed.size))
    }

    /// Follows local headers through a stretch that the directory skips, as a streaming reader would.
    /// True if there was one.
    fn unlisted_entries(&mut self, bytes: Bytes<'_>, stretch: Range<u64>, place: &Place) -> bool {
        let (mut start, mut any) = (stretch.start, false);
        while let Some((header, offset)) = next_local_header(bytes, start..stretch.end) {
            any = true;
            let mut rest = reader(bytes, offset + LOCAL_HEADER_LENGTH as u64..stretch.end);
            if let abandoned @ Err(Fault::Abandoned(_)) = self.unlisted_entry(&header, &mut rest, place) {
                self.report(abandoned, place, place);
                break;
            }
            start = stretch.end - unread(&rest);
        }
        any
    }

    fn unlisted_entry(&mut self, header: &LocalHeader, rest: &mut dyn BufRead, place: &Place) -> Result<(), Fault> {
        self.unpacker.budget.count_entry()?;
        let member = place.member(clean_name(until_nul(&read_up_to(rest, header.name_length.into()))));
        read_up_to(rest, header.extra_length.into());
        // Stored data is read raw with the other leftovers.
        if header.method == CompressionMethod::STORE.as_u16() {
            std::io::copy(&mut rest.take(header.size.into()), &mut std::io::sink())?;
            return Ok(());
        }
        self.zip_member(decoder(header.method.into(), rest, u64::MAX)?, 0, &member).map(drop)
    }
}

struct LocalHeader {
    method: u16,
    size: u32,
    name_length: u16,
    extra_length: u16,
}

impl LocalHeader {
    /// None where only the signature fits, as in a launcher that looks for it.
    fn parse(bytes: &[u8]) -> Option<Self> {
        let bytes: &[u8; LOCAL_HEADER_LENGTH] = bytes.first_chunk()?;
        let field = |offset: usize| u16::from_le_bytes([bytes[offset], bytes[offset + 1]]);
        let (method, size) = (field(8), u32::from(field(18)) | u32::from(field(20)) << 16);
        // Zip64 states its size elsewhere. Without one, the search for the next header starts at once.
        let size = if size == u32::MAX { 0 } else { size };
        let header = Self { method, size, name_length: field(26), extra_length: field(28) };
        (method < 100 && (1..=4096).contains(&header.name_length)).then_some(header)
    }
}

fn next_local_header(bytes: Bytes<'_>, mut stretch: Range<u64>) -> Option<(LocalHeader, u64)> {
    const STEP: usize = 4096;
    while !stretch.is_empty() {
        let ahead = read_up_to(&mut RangeReader::new(bytes, stretch.clone()), STEP + LOCAL_HEADER_LENGTH);
        let header_at = |offset| Some((LocalHeader::parse(&ahead[offset..])?, stretch.start + offset as u64));
        if let Some(found) = memmem::find_iter(&ahead, LOCAL_HEADER).find_map(header_at) {
            return Some(found);
        }
        stretch.start += STEP as u64;
    }
    None
}

struct Summed<R> {
    content: R,
    crc: crc32fast::Hasher,
    size: u64,
}

impl<R: Read> Read for Summed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let count = self.content.read(buffer)?;
        self.crc.update(&buffer[..count]);
        self.size += count as u64;
        Ok(count)
    }
}

/// Several stretches of a file, read as one.
struct Ranges<'a> {
    bytes: Bytes<'a>,
    ranges: &'a mut [Range<u64>],
}

impl Read for Ranges<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        while let Some(range) = self.ranges.first_mut() {
            let count = RangeReader::new(self.bytes, range.clone()).read(buffer)?;
            range.start += count as u64;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            self.ranges.split_off_first_mut();
        }
        Ok(0)
    }
}

//! One streaming decoder for each kind of compression.

use std::io::{self, BufRead, Read};

use bzip2::bufread::BzDecoder;
use liblzma::bufread::XzDecoder;
use liblzma::stream::{CONCATENATED, Stream};
use zstd::stream::raw::{DParameter, Operation};

use super::inflate::Inflater;

/// The strongest presets of xz and zstd need 64 and 128 MiB.
const LARGEST_DICTIONARY_BITS: u32 = 27;
const LZMA_MEMORY: u64 = 2 << LARGEST_DICTIONARY_BITS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    /// Without any header, as inside a zip.
    Deflate,
    Gzip,
    Zstd,
    Xz,
    /// The forerunner of xz.
    Lzma,
    Bzip2,
}

impl Codec {
    /// Decodes all the members that follow one another in `packed`.
    pub fn decoder<'a>(self, packed: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Deflate => Box::new(Inflater::new(packed, sirocco::Format::Deflate)),
            Self::Gzip => Box::new(Inflater::new(packed, sirocco::Format::Gzip)),
            Self::Bzip2 => Box::new(Bzip2Members(Some(BzDecoder::new(packed)))),
            Self::Zstd => Box::new(ZstdFrames::new(packed)?),
            Self::Xz => Box::new(XzDecoder::new_stream(packed, Stream::new_stream_decoder(LZMA_MEMORY, CONCATENATED)?)),
            Self::Lzma => Box::new(XzDecoder::new_stream(packed, Stream::new_lzma_decoder(LZMA_MEMORY)?)),
        })
    }
}

/// Some tars pad their compressed output with zeros, which the libraries' own readers take for damage.
fn starts_another_member(rest: &[u8]) -> bool {
    rest.first().is_some_and(|byte| *byte != 0)
}

/// One decoder serves them all, since a layer may have a frame for each file.
struct ZstdFrames<R> {
    packed: R,
    decoder: zstd::stream::raw::Decoder<'static>,
    is_between_frames: bool,
}

impl<R> ZstdFrames<R> {
    fn new(packed: R) -> io::Result<Self> {
        let mut decoder = zstd::stream::raw::Decoder::new()?;
        decoder.set_parameter(DParameter::WindowLogMax(LARGEST_DICTIONARY_BITS))?;
        Ok(Self { packed, decoder, is_between_frames: false })
    }
}

impl<R: BufRead> Read for ZstdFrames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let input = self.packed.fill_buf()?;
            if buffer.is_empty() || (self.is_between_frames && !starts_another_member(input)) {
                return Ok(0);
            }
            let (is_at_the_end, status) = (input.is_empty(), self.decoder.run_on_buffers(input, buffer)?);
            self.packed.consume(status.bytes_read);
            self.is_between_frames = status.remaining == 0;
            match status.bytes_written {
                0 if is_at_the_end && !self.is_between_frames => return Err(io::ErrorKind::UnexpectedEof.into()),
                0 => {}
                count => return Ok(count),
            }
        }
    }
}

struct Bzip2Members<R>(Option<BzDecoder<R>>);

impl<R: BufRead> Read for Bzip2Members<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.0 {
            let count = decoder.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let has_another = starts_another_member(decoder.get_mut().fill_buf()?);
            self.0 = self.0.take().filter(|_| has_another).map(|decoder| BzDecoder::new(decoder.into_inner()));
        }
        Ok(0)
    }
}

/// The part of a gzip header that holds its extra field, file name and comment.
pub fn gzip_header_text(head: &[u8]) -> Option<&[u8]> {
    let (flags, fields) = (head.get(3)?, head.get(10..)?);
    let mut length = 0;
    if flags & 4 != 0 {
        length = 2 + usize::from(u16::from_le_bytes(*fields.first_chunk()?));
    }
    for _ in 0..(flags & (8 | 16)).count_ones() {
        length += memchr::memchr(0, fields.get(length..)?)? + 1;
    }
    fields.get(..length).filter(|text| !text.is_empty())
}

//! Inflates up to the very byte where a stream goes wrong, so that all before it is still scanned.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use sirocco::inflate::Decoder;

pub struct Inflater<R> {
    packed: R,
    decoder: Box<Decoder>,
    output: Vec<u8>,
    unread: Range<usize>,
    /// The most input to offer at once. It shrinks while closing in on an error.
    step: usize,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Fresh,
    Going,
    OutputFull,
    MemberEnded,
}

impl<R: BufRead> Inflater<R> {
    /// Most streams are small, and clearing a large buffer would cost more than inflating them.
    const FIRST_BUFFER: usize = 16 << 10;
    const LARGEST_BUFFER: usize = 256 << 10;

    pub fn new(packed: R, format: sirocco::Format) -> Self {
        let (decoder, output) = (Box::new(Decoder::new(format)), vec![0; Self::FIRST_BUFFER]);
        Self { packed, decoder, output, unread: 0..0, step: usize::MAX, state: State::Fresh }
    }

    /// False at the end of the last member.
    fn advance(&mut self) -> io::Result<bool> {
        let input = self.packed.fill_buf()?;
        match self.state {
            State::Fresh | State::Going => {}
            State::OutputFull if self.output.len() < Self::LARGEST_BUFFER => {
                self.output.resize(self.output.len() * 4, 0);
            }
            State::OutputFull => drop(self.decoder.make_room(&mut self.output)),
            State::MemberEnded => {
                let another = self.decoder.format() == sirocco::Format::Gzip && input.first() == Some(&0x1f);
                if !another {
                    return Ok(false);
                }
            }
        }
        // Copying the decoder costs more than inflating a small member, and at its start there is nothing to keep.
        let is_at_a_start = matches!(self.state, State::Fresh | State::MemberEnded);
        let checkpoint = (!is_at_a_start).then(|| self.decoder.clone());
        self.state = State::Going;
        let offered = &input[..input.len().min(self.step)];
        let origin = self.output.as_ptr().addr();
        match self.decoder.decompress(offered, &mut self.output, input.is_empty()) {
            Ok(progress) => {
                let start = progress.output.as_ptr().addr() - origin;
                self.unread = start..start + progress.output.len();
                if progress.done {
                    self.state = State::MemberEnded;
                } else if progress.full {
                    self.state = State::OutputFull;
                }
                self.packed.consume(progress.consumed);
            }
            Err(_) if offered.len() > 1 => {
                self.step = offered.len() / 2;
                self.decoder = checkpoint.unwrap_or_else(|| Box::new(Decoder::new(self.decoder.format())));
            }
            Err(error) => return Err(error.into()),
        }
        Ok(true)
    }
}

impl<R: BufRead> Read for Inflater<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() && self.advance()? {}
        let count = (&self.output[self.unread.clone()]).read(buffer)?;
        self.unread.start += count;
        Ok(count)
    }
}

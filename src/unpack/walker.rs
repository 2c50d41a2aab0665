//! The recursion: tell a file's format, open it, and do the same for what is inside.

use std::io::{self, BufRead, BufReader, Read};

use super::budget::{Charge, Fault};
use super::crew::{Chore, Crew};
use super::decompress::{Codec, gzip_header_text};
use super::format::is_named_as_archive;
use super::tree::{self, Tree};
use super::window::BLOCK;
use super::{Format, Place, TRAILER, Unpacker, append_up_to, is_blank, read_up_to};
use crate::model::{Code, Gap, Role};

/// What macOS packs beside `a.jar` as `._a.jar`.
const APPLE_DOUBLE: &[u8] = &[0, 5, 0x16, 7];
const EMPTY_TAR: usize = 1024;

/// One thread's view of the walk. Only the leading thread has a crew to hand work to.
pub struct Walker<'a> {
    pub(super) unpacker: &'a Unpacker<'a>,
    pub(super) crew: Option<Crew>,
}

impl Walker<'_> {
    /// Reads a file from outside: the blob itself, or one of a directory's files.
    pub(super) fn file(&mut self, reader: &mut dyn Read, size: u64, place: Place) {
        let mut guarded = self.unpacker.budget.guard(reader, Charge::Nothing);
        self.stream(&mut guarded, size, place.clone());
        self.report(guarded.finish(), &place, &place);
    }

    /// Reads a file to its end. The size is only a hint.
    pub(super) fn stream(&mut self, reader: &mut dyn Read, size: u64, place: Place) {
        let mut head = Vec::with_capacity(size.min(BLOCK as u64) as usize);
        if append_up_to(reader, BLOCK, &mut head) < BLOCK {
            self.delegate(Chore::File { place, bytes: head });
        } else {
            self.content(head, Some(reader), place);
        }
    }

    /// Reads an archive's member, which must have exactly this size.
    pub(super) fn member(&mut self, archive: &mut dyn Read, size: u64, place: Place) -> Result<(), Fault> {
        let mut content = archive.take(size);
        if size > 0 {
            self.stream(&mut content, size, place);
        }
        if content.limit() == 0 { Ok(()) } else { Err(Fault::cut_off()) }
    }

    /// Reads all of a file that starts with `head` and, unless that is all of it, goes on in `rest`.
    pub(super) fn content(&mut self, head: Vec<u8>, rest: Option<&mut dyn Read>, place: Place) {
        let format = Format::of_named(&head, place.name(self.unpacker.role));
        self.report(self.check_promise(format, &head, &place), &place, &place);
        let (is_whole, mut nothing) = (rest.is_none(), io::empty());
        let rest = rest.unwrap_or(&mut nothing);
        if self.unpacker.tree.is_some() && !tree::opens(format, &place, self.unpacker.role) {
            return self.extract(&mut head.as_slice().chain(rest), &place);
        }
        let limit = self.unpacker.budget.limits.max_nesting;
        match format {
            Format::Plain => self.leaf(head, (!is_whole).then_some(rest), place),
            _ if place.depth >= limit => {
                let fault = Fault::Abandoned(format!("nested more than {limit} deep (limits.max_nesting)"));
                self.read_raw(fault, head, rest, &place);
            }
            Format::Tar | Format::Deb => {
                let mut archive = head.as_slice().chain(rest);
                let read_members = if format == Format::Tar { Self::tar } else { Self::deb };
                if let Err(fault) = read_members(self, &mut archive, &place) {
                    // Nothing in these is encoded, so all before the fault was already passed on.
                    self.read_raw(fault, Vec::new(), &mut archive, &place);
                }
            }
            Format::Zip if is_whole => self.zip(&head, head.len() as u64, &place),
            Format::Zip => self.large_zip(head, rest, &place),
            Format::Compressed(codec) => {
                let mut rest = BufReader::with_capacity(if is_whole { 1 } else { BLOCK / 2 }, rest);
                if let Err(fault) = self.compressed(codec, &head, &mut rest, &place) {
                    self.read_raw(fault, head, &mut rest, &place);
                }
            }
            Format::Unsupported(name) => {
                self.read_raw(Fault::Broken(format!("{name} archives are not opened")), head, rest, &place);
            }
        }
    }

    pub(super) fn extract(&self, content: &mut dyn Read, place: &Place) {
        self.in_the_tree(place, |tree| tree.file(place, self.unpacker.role, content));
        let _ = io::copy(content, &mut io::sink());
    }

    /// Does nothing unless the walk extracts.
    pub(super) fn in_the_tree(&self, place: &Place, step: impl FnOnce(&mut Tree) -> Result<(), Fault>) {
        if let Some(tree) = self.unpacker.tree {
            self.report(step(&mut tree.lock().unwrap()), place, place);
        }
    }

    /// An archive that will not open is still read as it is.
    fn read_raw(&mut self, fault: Fault, head: Vec<u8>, rest: &mut dyn Read, place: &Place) {
        self.report(Err(fault), place, place);
        self.plain(head, rest, place);
    }

    fn compressed(&mut self, codec: Codec, head: &[u8], rest: &mut dyn BufRead, place: &Place) -> Result<(), Fault> {
        if let (Codec::Gzip, Some(text)) = (codec, gzip_header_text(head)) {
            self.whole(text.to_vec(), place.metadata());
        }
        let mut packed = head.chain(rest);
        let charge = match (place.depth, self.unpacker.role) {
            (0, Role::Layer) => Charge::Layer,
            (0, _) => Charge::Package,
            _ => Charge::Expansion,
        };
        let mut unpacked = self.unpacker.budget.guard(codec.decoder(&mut packed)?, charge);
        self.stream(&mut unpacked, head.len() as u64 * 4, Place { is_decompressed: true, ..place.inside() });
        unpacked.finish()?;
        self.trailer(&mut packed, place);
        Ok(())
    }

    /// Reads whatever follows the end of an archive, other than padding.
    pub(super) fn trailer(&mut self, rest: &mut dyn BufRead, place: &Place) {
        while let Ok(bytes @ [_, ..]) = rest.fill_buf() {
            let (zeros, all) = (bytes.iter().take_while(|byte| **byte == 0).count(), bytes.len());
            rest.consume(zeros);
            if zeros < all {
                let head = read_up_to(rest, BLOCK);
                let place = match Format::of(&head) {
                    Format::Tar => Place { is_past_the_end: true, ..place.inside() },
                    _ => place.member(TRAILER.to_owned()),
                };
                return self.content(head, Some(rest), place);
            }
        }
    }

    /// What should be an archive but is none is damaged, not clean.
    fn check_promise(&self, format: Format, head: &[u8], place: &Place) -> Result<(), Fault> {
        if *self.unpacker.role == Role::Layer && place.path.is_input_itself() {
            let is_tar = matches!(format, Format::Tar | Format::Compressed(_)) || is_blank(head);
            return if is_tar { Ok(()) } else { Err(Fault::Broken("not a tar archive".to_owned())) };
        }
        if format != Format::Plain || place.is_decompressed || !is_named_as_archive(place.name(self.unpacker.role)) {
            return Ok(());
        }
        // Text hides nothing, and often stands in for an inner archive: a link's target, a Git LFS pointer.
        let hides_nothing = place.is_inner && (str::from_utf8(head).is_ok() || head.starts_with(APPLE_DOUBLE));
        if hides_nothing || (head.len() >= EMPTY_TAR && is_blank(head)) {
            return Ok(());
        }
        Err(Fault::Broken("named like an archive, but does not start like one".to_owned()))
    }

    /// Lists a fault at `place`. It leaves the scan incomplete unless it is only damage in an inner archive.
    pub(super) fn report(&self, outcome: Result<(), Fault>, archive: &Place, place: &Place) {
        let (code, reason) = match outcome {
            Ok(()) => return,
            Err(Fault::Broken(reason)) if archive.is_inner => (Code::ArchiveUnopened, reason),
            Err(Fault::Broken(reason) | Fault::Abandoned(reason)) => (Code::ScanIncomplete, reason),
        };
        self.unpacker.visitor.gap(Gap { path: place.path.clone(), code, reason });
    }
}

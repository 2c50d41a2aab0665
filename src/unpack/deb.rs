//! Walks the `ar` archive that a Debian package is.

use std::io::Read;

use super::budget::Fault;
use super::walker::Walker;
use super::{Place, clean_name, decimal, read_up_to};

const MAGIC: usize = 8;
const HEADER: usize = 60;

impl Walker<'_> {
    pub(super) fn deb(&mut self, archive: &mut dyn Read, place: &Place) -> Result<(), Fault> {
        read_up_to(archive, MAGIC);
        let mut has_data = false;
        loop {
            let header = read_up_to(archive, HEADER);
            self.whole(header.clone(), place.metadata());
            match header.len() {
                0 if has_data => return Ok(()),
                HEADER => self.unpacker.budget.count_entry()?,
                _ => return Err(Fault::cut_off()),
            }
            let size = decimal::<u64>(header[48..58].trim_ascii());
            let size = size.ok_or_else(|| Fault::Broken("corrupt: a member has no valid size".to_owned()))?;
            let name = clean_name(header[..16].trim_ascii_end());
            has_data |= name.starts_with("data.tar");
            // Its members are the package itself.
            self.member(archive, size, Place { is_inner: place.is_inner, ..place.member(name) })?;
            read_up_to(archive, (size % 2) as usize);
        }
    }
}

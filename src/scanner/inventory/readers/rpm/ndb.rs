//! rpm's own format, as in SUSE: pages of slots, each of which points to a header.

use super::{Unused, little_endian};

const PAGE: usize = 4096;
/// The size of a slot, of a block, and of what stands before a header.
const UNIT: usize = 16;

pub fn is_ndb(file: &[u8]) -> bool {
    file.starts_with(b"RpmP")
}

pub fn headers(file: &[u8], add: &mut dyn FnMut(&[u8])) -> Option<()> {
    let mut unused = Unused(file.len());
    for slot in file.get(2 * UNIT..little_endian(file, 12, 4)? * PAGE)?.chunks(UNIT) {
        slot.starts_with(b"Slot").then_some(())?;
        let block = little_endian(slot, 8, 4)?;
        if block != 0 {
            let blob = file.get(block * UNIT..).filter(|blob| blob.starts_with(b"BlbS"))?;
            add(unused.take(blob.get(UNIT..UNIT + little_endian(blob, 12, 4)?)?)?);
        }
    }
    Some(())
}

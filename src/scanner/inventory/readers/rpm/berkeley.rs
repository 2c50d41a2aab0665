//! The Berkeley DB hash file of rpm before 4.16, as in RHEL 8 and Amazon Linux 2.

use super::{Unused, little_endian};

const HASH_MAGIC: usize = 0x06_1561;
const PAGE_HEADER: usize = 26;
const HASH_PAGES: [u8; 2] = [2, 13];
const VALUE_IN_PLACE: u8 = 1;
const VALUE_ELSEWHERE: u8 = 3;

pub fn is_berkeley(file: &[u8]) -> bool {
    little_endian(file, 12, 4) == Some(HASH_MAGIC)
}

pub fn headers(file: &[u8], add: &mut dyn FnMut(&[u8])) -> Option<()> {
    let page_size = little_endian(file, 20, 4).filter(|size| *size >= 512)?;
    // Each overflow page belongs to one value, so a chain that loops runs out of pages.
    let mut pages: Vec<_> = file.chunks_exact(page_size).map(Some).collect();
    for page in file.chunks_exact(page_size).filter(|page| HASH_PAGES.contains(&page[25])) {
        let mut unused = Unused(page_size);
        let start_of = |item: usize| little_endian(page, PAGE_HEADER + 2 * item, 2);
        // Keys and values take turns, and fill the page from its end.
        for item in (1..little_endian(page, 20, 2)?).step_by(2) {
            match unused.take(page.get(start_of(item)?..start_of(item - 1)?)?)? {
                // The counter of package numbers.
                [VALUE_IN_PLACE, _, _, _, _] => {}
                [VALUE_IN_PLACE, header @ ..] => add(header),
                value @ [VALUE_ELSEWHERE, ..] => add(&overflow(&mut pages, little_endian(value, 4, 4)?)?),
                _ => return None,
            }
        }
    }
    (little_endian(file, 32, 4)? < pages.len()).then_some(())
}

fn overflow(pages: &mut [Option<&[u8]>], mut number: usize) -> Option<Vec<u8>> {
    let mut value = Vec::new();
    while number != 0 {
        let page = pages.get_mut(number)?.take()?;
        value.extend_from_slice(page.get(PAGE_HEADER..PAGE_HEADER + little_endian(page, 22, 2)?)?);
        number = little_endian(page, 16, 4)?;
    }
    Some(value)
}

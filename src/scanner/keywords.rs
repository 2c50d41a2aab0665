//! Finds hundreds of keywords at a cost that hardly grows with their number.
//!
//! Of a keyword's even and odd pieces, one kind starts at even offsets of the text, so it is enough to look
//! there. A piece's first three bytes choose a slot of a table, which says what its fourth may be.

use std::array::from_fn;
use std::num::NonZeroU32;
use std::ops::Range;

pub const SHORTEST: usize = 3;
/// This many pieces are tested together, without a branch for each.
const PIECES: usize = 256;
const SLOTS: usize = 1 << u16::BITS;
const CHAINS: usize = 8192;
/// The bit in which a letter differs from its capital. The table ignores it.
const CASE: u8 = 0x20;
/// Of a piece's first byte only these bits count, so that "any byte" makes few pieces.
const FIRST_BYTE: u8 = 0x1f;

pub struct Keyword {
    pub rule: usize,
    pub text: Vec<u8>,
    pub ignore_case: bool,
}

#[derive(Clone, Copy)]
struct Piece {
    slot: u16,
    /// The `traits` of all bytes that may follow the first three.
    fourths: u16,
    /// Where the keyword starts, seen from the piece.
    start: i16,
}

struct Link {
    piece: Piece,
    keyword: u32,
    next: LinkNumber,
}

/// Counted from 1.
type LinkNumber = Option<NonZeroU32>;

pub struct Keywords {
    keywords: Vec<Keyword>,
    filter: Box<[u16; SLOTS]>,
    chains: Vec<LinkNumber>,
    links: Vec<Link>,
}

/// All in 16 bits, so that the compiler can take eight pieces at once.
fn slot(front: [u8; 2], back: [u8; 2]) -> u16 {
    let first_two = u16::from_le_bytes(front) | u16::from_le_bytes([!FIRST_BYTE, CASE]);
    let third = u16::from_le_bytes(back) & 0xff | u16::from(CASE);
    first_two.wrapping_mul(0x9e37).wrapping_add(third.wrapping_mul(0x6d4b))
}

/// Which bits of a piece's fourth byte are set, and which are clear.
fn traits(back: [u8; 2]) -> u16 {
    let fourth = u16::from_le_bytes(back) >> 8 | u16::from(CASE);
    fourth | !fourth << 8
}

fn admits(fourths: u16, back: [u8; 2]) -> bool {
    traits(back) & !fourths == 0
}

/// Of the piece that starts here. It may lack its fourth byte.
fn halves(bytes: &[u8]) -> [[u8; 2]; 2] {
    [[bytes[0], bytes[1]], [bytes[2], bytes.get(3).copied().unwrap_or(0)]]
}

/// A rough guess at how often a byte stands in code and prose, as a logarithm.
fn commonness(byte: &u8) -> u32 {
    match byte.to_ascii_lowercase() {
        b' ' | b'e' | b't' | b'a' | b'o' | b'i' | b'n' | b's' | b'r' | b'c' => 3,
        b'j' | b'k' | b'q' | b'x' | b'z' | b'w' | b'v' | b'_' | b'-' | b'.' => 1,
        b'a'..=b'z' | b'/' | b'0' => 2,
        _ => 0,
    }
}

fn is_a_ruled_line([first, second, third, fourth]: [u8; 4]) -> bool {
    second == third && (first == second || third == fourth)
}

impl Piece {
    fn new(bytes: &[u8], start: i16) -> Self {
        let [front, back] = halves(bytes);
        Self { slot: slot(front, back), fourths: if bytes.len() > 3 { traits(back) } else { u16::MAX }, start }
    }
}

impl Keyword {
    /// Pieces of which one stands at an even offset, wherever the keyword does.
    fn pieces(&self) -> Vec<Piece> {
        let text = &self.text[..];
        if let [first, second, third] = *text {
            let pieces = (0..=FIRST_BYTE).map(|before| Piece::new(&[before, first, second, third], 1));
            return pieces.chain([Piece::new(text, 0)]).collect();
        }
        let weights: Vec<u32> = text.iter().map(commonness).collect();
        let rarest = |parity: usize| {
            let fours = text.array_windows().enumerate().skip(parity).step_by(2);
            let cost =
                |(at, four): &(usize, &[u8; 4])| (is_a_ruled_line(**four), weights[*at..][..4].iter().sum::<u32>());
            let offset = fours.min_by_key(cost).map_or(1, |(at, _)| at);
            Piece::new(&text[offset..], -(offset as i16))
        };
        vec![rarest(0), rarest(1)]
    }

    fn stands_at(&self, bytes: &[u8], start: usize) -> bool {
        let Some(found) = bytes.get(start..start + self.text.len()) else { return false };
        // Most differ in their first bytes, which costs less to see here than to call for.
        let ignored = |byte: &u8| if self.ignore_case && byte.is_ascii_alphabetic() { CASE } else { 0 };
        found.iter().zip(&self.text).all(|(found, wanted)| (found ^ wanted) & !ignored(wanted) == 0)
    }
}

impl Keywords {
    pub fn new(keywords: Vec<Keyword>) -> Self {
        let mut filter: Box<[u16; _]> = vec![0; SLOTS].try_into().expect("the lengths are equal");
        let (mut chains, mut links) = (vec![None; CHAINS], Vec::new());
        for (index, keyword) in keywords.iter().enumerate().filter(|(_, keyword)| keyword.text.len() >= SHORTEST) {
            for piece in keyword.pieces() {
                filter[usize::from(piece.slot)] |= piece.fourths;
                let number = NonZeroU32::new(links.len() as u32 + 1);
                let next = std::mem::replace(&mut chains[usize::from(piece.slot) % CHAINS], number);
                links.push(Link { piece, keyword: index as u32, next });
            }
        }
        Self { keywords, filter, chains, links }
    }

    /// Calls `found` with the rule and offset of each keyword in `range`, in roughly rising order.
    pub fn search(&self, bytes: &[u8], range: Range<usize>, mut found: impl FnMut(usize, usize)) {
        let (bytes, mut position) = (&bytes[..range.end], range.start);
        while let Some(block) = bytes[position..].first_chunk() {
            for piece in memchr::memchr_iter(1, &self.sift(block)) {
                self.confirm(bytes, position + 2 * piece, &mut found);
            }
            position += 2 * PIECES;
        }
        for position in (position..bytes.len().saturating_sub(2)).step_by(2) {
            let [front, back] = halves(&bytes[position..]);
            if admits(self.filter[usize::from(slot(front, back))], back) {
                self.confirm(bytes, position, &mut found);
            }
        }
    }

    /// A 1 for each even offset at which a piece may stand.
    #[inline(never)]
    fn sift(&self, block: &[u8; 2 * PIECES + 2]) -> [u8; PIECES] {
        let (fronts, backs) = (block.as_chunks().0, block[2..].as_chunks().0);
        let mut cells: [u16; PIECES] = from_fn(|piece| slot(fronts[piece], backs[piece]));
        self.look_up(&mut cells);
        from_fn(|piece| admits(cells[piece], backs[piece]).into())
    }

    /// Kept apart, since it is the one step that cannot take many pieces at once, and would hold the others back.
    #[inline(never)]
    fn look_up(&self, slots: &mut [u16; PIECES]) {
        slots.iter_mut().for_each(|slot| *slot = self.filter[usize::from(*slot)]);
    }

    #[inline(never)]
    fn confirm(&self, bytes: &[u8], position: usize, found: &mut impl FnMut(usize, usize)) {
        let [front, back] = halves(&bytes[position..]);
        let wanted = slot(front, back);
        let mut next = self.chains[usize::from(wanted) % CHAINS];
        while let Some(link) = next.map(|number| &self.links[number.get() as usize - 1]) {
            let keyword = &self.keywords[link.keyword as usize];
            if link.piece.slot == wanted
                && admits(link.piece.fourths, back)
                && let Some(start) = position.checked_add_signed(link.piece.start.into())
                && keyword.stands_at(bytes, start)
            {
                found(keyword.rule, start);
            }
            next = link.next;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_exactly_what_a_plain_search_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut text = |length| (0..length).map(|_| random.choice(*b"abAB_").unwrap()).collect::<Vec<u8>>();
            let keywords = (0..5).map(|rule| Keyword { rule, text: text(3 + rule), ignore_case: rule % 2 == 0 });
            let keywords = Keywords::new(keywords.collect());
            let bytes = text(1301);
            let mut found = Vec::new();
            keywords.search(&bytes, 0..bytes.len(), |rule, start| found.push((rule, start)));
            found.sort_unstable();
            let everywhere = keywords.keywords.iter().flat_map(|keyword| (0..bytes.len()).map(move |at| (keyword, at)));
            let plain = everywhere.filter(|(keyword, at)| keyword.stands_at(&bytes, *at));
            assert_eq!(found, plain.map(|(keyword, at)| (keyword.rule, at)).collect::<Vec<_>>());
        }
    }
}

//! Finds text that is wrapped in base64 or stored as UTF-16, and unwraps it.
//!
//! Both are found by testing samples of eight bytes, one of which any stretch must cover that is long enough to hold
//! a credential.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::source::ByteOrder;
use crate::model::Wrapping;

const UTF16_STRIDE: usize = 24;
const BASE64_STRIDE: usize = 16;
/// No credential is shorter than this.
const SHORTEST_TEXT: usize = 16;
/// The widths at which tools wrap base64. A run of another width ends with its line.
const WRAPPED_WIDTHS: Range<usize> = 60..81;

pub struct Unwrapped<'a> {
    pub wrapping: Wrapping,
    pub text: &'a [u8],
    /// Where a byte of `text` came from.
    pub offset_of: &'a dyn Fn(usize) -> usize,
}

pub fn unwrap_all(bytes: &[u8], range: Range<usize>, found: &mut dyn FnMut(Unwrapped<'_>)) {
    each_stretch::<UTF16_STRIDE>(bytes, range.clone(), looks_like_utf16, |at| unwrap_utf16(bytes, at, found));
    each_stretch::<BASE64_STRIDE>(
        bytes,
        range,
        |sample| text_phases(sample) != 0,
        |at| unwrap_base64(bytes, at, found),
    );
}

/// For a file that says it is in UTF-16. It may hold any character, and be as short as it likes.
pub fn unwrap_marked_utf16(bytes: &[u8], order: ByteOrder, found: &mut dyn FnMut(Unwrapped<'_>)) {
    let (unit_of, low_byte): (fn([u8; 2]) -> u16, usize) = match order {
        ByteOrder::Little => (u16::from_le_bytes, 0),
        ByteOrder::Big => (u16::from_be_bytes, 1),
    };
    let (mut text, mut offsets, mut offset) = (String::new(), Vec::<u32>::new(), low_byte as u32);
    for character in char::decode_utf16(bytes.as_chunks().0.iter().copied().map(unit_of)) {
        let character = character.unwrap_or(char::REPLACEMENT_CHARACTER);
        text.push(character);
        offsets.resize(text.len(), offset);
        offset += 2 * character.len_utf16() as u32;
    }
    let offset_of = |index: usize| *offsets.get(index).unwrap_or(&offset) as usize;
    found(Unwrapped { wrapping: Wrapping::Utf16, text: text.as_bytes(), offset_of: &offset_of });
}

/// `unwrap` gives the end of the stretch, so that none is read twice.
fn each_stretch<const STRIDE: usize>(
    bytes: &[u8],
    range: Range<usize>,
    is_promising: impl Fn(&[u8; 8]) -> bool,
    mut unwrap: impl FnMut(usize) -> usize,
) {
    let mut position = range.start;
    while let Some(rest) = bytes.get(position..range.end).filter(|rest| rest.len() >= 8) {
        let strides = rest.as_chunks::<STRIDE>().0;
        let is_dull = |stride: &[u8]| !stride.first_chunk().is_some_and(&is_promising);
        position += STRIDE * strides.iter().take_while(|stride| is_dull(*stride)).count();
        if is_dull(&bytes[position..range.end]) {
            return;
        }
        position = unwrap(position).max(position + 8);
    }
}

fn is_text(byte: u8) -> bool {
    matches!(byte, b' '..=b'~' | b'\t' | b'\n' | b'\r')
}

/// Four characters from space to delete, each beside a zero, in either byte order.
fn looks_like_utf16(sample: &[u8; 8]) -> bool {
    let has_the_shape = |word: u64| {
        (word & 0xff80_ff80_ff80_ff80 == 0)
            & (word.wrapping_add(0x0060_0060_0060_0060) & 0x0080_0080_0080_0080 == 0x0080_0080_0080_0080)
    };
    let word = u64::from_le_bytes(*sample);
    has_the_shape(word) | has_the_shape(word.rotate_right(8))
}

fn unwrap_utf16(bytes: &[u8], sample: usize, found: &mut dyn FnMut(Unwrapped<'_>)) -> usize {
    let is_character = |at: usize| {
        let has_zero_beside = bytes.get(at + 1).is_none_or(|next| *next == 0) || (at > 0 && bytes[at - 1] == 0);
        bytes.get(at).is_some_and(|byte| is_text(*byte)) && has_zero_beside
    };
    let mut start = sample + usize::from(bytes[sample] == 0);
    let mut end = start;
    while start >= 2 && bytes[start - 1] == 0 && is_character(start - 2) {
        start -= 2;
    }
    while bytes.get(end + 1) == Some(&0) && is_character(end + 2) {
        end += 2;
    }
    if end - start >= 2 * SHORTEST_TEXT - 2 {
        let text: Vec<u8> = bytes[start..=end].iter().copied().step_by(2).collect();
        found(Unwrapped { wrapping: Wrapping::Utf16, text: &text, offset_of: &|index| start + 2 * index });
    }
    end + 1
}

const fn sextet(character: u8) -> Option<u8> {
    match character {
        b'A'..=b'Z' => Some(character - b'A'),
        b'a'..=b'z' => Some(character - b'a' + 26),
        b'0'..=b'9' => Some(character - b'0' + 52),
        b'+' | b'-' => Some(62),
        b'/' | b'_' => Some(63),
        _ => None,
    }
}

/// Whether a character can have this place in a group of four that encodes ASCII text (or zeros, as in UTF-16).
const fn can_encode_text(character: u8, place: usize) -> bool {
    let Some(bits) = sextet(character) else { return false };
    // The first three places hold the top six, four and two bits of a byte.
    match place {
        0 => matches!(bits, 0 | 2 | 3 | 8..32),
        1 => matches!(bits & 15, 0 | 2..8),
        2 => bits & 3 < 2,
        _ => true,
    }
}

/// By a character's distance from the first one, the places that it leaves open for the first, one bit for each.
static PHASES: [[u8; 256]; 4] = {
    let (mut phases, mut index) = ([[0; 256]; 4], 0);
    while index < 256 * 16 {
        let (character, distance, phase) = (index % 256, index / 256 % 4, index / 1024);
        phases[distance][character] |= (can_encode_text(character as u8, (phase + distance) % 4) as u8) << phase;
        index += 1;
    }
    phases
};

/// Bit n is set if these characters can encode text when the first has place n in its group.
fn text_phases<const LENGTH: usize>(characters: &[u8; LENGTH]) -> u8 {
    (0..LENGTH).fold(u8::MAX, |phases, index| phases & PHASES[index % 4][usize::from(characters[index])])
}

fn is_base64(character: &&u8) -> bool {
    text_phases(&[**character]) != 0
}

/// How many bytes a line break and its indentation take, read forwards or backwards.
fn line_break_length<'a>(bytes: impl Iterator<Item = &'a u8>) -> Option<usize> {
    let blank: Vec<u8> = bytes.take(64).copied().take_while(u8::is_ascii_whitespace).collect();
    (blank.iter().filter(|byte| **byte == b'\n').count() == 1).then_some(blank.len())
}

/// The lines of the base64 run that covers `sample`.
fn lines_of_run(bytes: &[u8], line: Range<usize>) -> Vec<Range<usize>> {
    let mut lines = vec![line];
    while let Some(gap) = lines.last().and_then(|first| line_break_length(bytes[..first.start].iter().rev())) {
        let end = lines[lines.len() - 1].start - gap;
        let width = bytes[..end].iter().rev().take(WRAPPED_WIDTHS.end).take_while(is_base64).count();
        if !WRAPPED_WIDTHS.contains(&width) {
            break;
        }
        lines.push(end - width..end);
    }
    lines.reverse();
    while let Some(last) = lines.last().filter(|last| WRAPPED_WIDTHS.contains(&last.len()))
        && let Some(gap) = line_break_length(bytes[last.end..].iter())
    {
        let start = last.end + gap;
        lines.push(start..start + bytes[start..].iter().take_while(is_base64).count());
    }
    lines
}

fn unwrap_base64(bytes: &[u8], sample: usize, found: &mut dyn FnMut(Unwrapped<'_>)) -> usize {
    let start = sample - bytes[..sample].iter().rev().take_while(is_base64).count();
    let end = sample + bytes[sample..].iter().take_while(is_base64).count();
    // Most are identifiers and paths, which do not look like text for long.
    let is_text_for_long = || bytes[start..end].array_windows::<16>().any(|stretch| text_phases(stretch) != 0);
    if end - start < SHORTEST_TEXT * 4 / 3 || (end - start < WRAPPED_WIDTHS.start && !is_text_for_long()) {
        return end;
    }
    let lines = lines_of_run(bytes, start..end);
    let (mut run, mut line_starts) = (Vec::new(), Vec::new());
    for line in &lines {
        line_starts.push(run.len());
        run.extend(bytes[line.clone()].iter().map(|character| match character {
            b'-' => b'+',
            b'_' => b'/',
            other => *other,
        }));
    }
    // Something that is not part of the value, like the `n` of `\n`, may stand in front of it.
    let stretches = run.array_windows::<16>().step_by(4);
    let phases = stretches.fold(0, |phases, stretch| phases | text_phases(stretch));
    for skipped in (0..4).filter(|skipped| phases & 1 << ((4 - skipped) % 4) != 0) {
        let offset_of = |index: usize| {
            let in_run = (skipped + index * 4 / 3).min(run.len());
            let line = line_starts.partition_point(|start| *start <= in_run) - 1;
            lines[line].start + in_run - line_starts[line]
        };
        found(Unwrapped { wrapping: Wrapping::Base64, text: &decode(&run[skipped..]), offset_of: &offset_of });
    }
    lines.last().map_or(end, |line| line.end)
}

/// Takes a run of any length, whatever its last bits are.
fn decode(run: &[u8]) -> Vec<u8> {
    let filled = [run, &b"AAA"[..run.len().wrapping_neg() % 4]].concat();
    let mut text = STANDARD_NO_PAD.decode(filled).unwrap_or_default();
    text.truncate(run.len() * 3 / 4);
    text
}

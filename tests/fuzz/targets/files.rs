//! Archives, and the files that scanners read out of them.

use std::fs::File;

use memchr::memmem;
use tar::Header;
use tidewaiter::model::Role;
use tidewaiter::sandbox::{Child, Outbox, Task};
use tidewaiter::scanner::INVENTORY;
use tidewaiter::scanner::inventory::ListDependencies;
use tidewaiter::unpack::saved_image;

use super::pass::{self, file_of, limits};

/// Stands between two files of one input. Each file's first line is its path.
pub const SEPARATOR: &[u8] = b"\n=== ";
const TAR_RECORD: usize = 512;
const FIRST_WINDOW: usize = 264 << 10;

fn files(input: &[u8]) -> impl Iterator<Item = (&str, &[u8])> {
    let mut start = 0;
    memmem::find_iter(input, SEPARATOR).chain([input.len()]).filter_map(move |end| {
        let file = &input[std::mem::replace(&mut start, end + SEPARATOR.len())..end];
        let (path, content) = file.split_at(memchr::memchr(b'\n', file)?);
        Some((str::from_utf8(path).ok()?, &content[1..]))
    })
}

pub fn scan(input: &[u8], scanner: &str) {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, content) in files(input) {
        let mut header = Header::new_gnu();
        header.set_size(content.len() as u64);
        // It refuses some paths, which the `layers` target tries instead.
        let _ = archive.append_data(&mut header, path, content);
    }
    pass::scan(&archive.into_inner().unwrap(), Role::Archive, scanner);
}

pub fn lock_files(input: &[u8]) {
    scan(input, INVENTORY);
    for (path, content) in files(input) {
        let task = ListDependencies { file_name: path.to_owned(), is_included: false };
        task.perform(Child { input: file_of(b""), file: file_of(content), outbox: &Outbox::new(file_of(b"")) });
    }
}

pub fn archive(input: &[u8], role: Role) {
    pass::scan(&with_tar_checksums(input), role, "inventory,secrets");
}

/// The edge between two windows cuts each file in half.
pub fn across_windows(input: &[u8]) {
    for (path, content) in files(input).take(2) {
        let mut file = vec![b'\n'; FIRST_WINDOW.saturating_sub(content.len() / 2)];
        file.extend(content);
        file.resize(file.len() + FIRST_WINDOW / 4, b'\n');
        pass::scan(&file, Role::File(path.to_owned()), "secrets");
    }
}

pub fn saved_image(input: &[u8]) {
    let input = with_tar_checksums(input);
    saved_image::may_be_one(&input);
    let unpacked = file_of(b"");
    let tar: File = match saved_image::decompress(&input[..], input.len() as u64, limits(), &unpacked) {
        Some(()) => unpacked,
        None => file_of(&input),
    };
    let length = tar.metadata().unwrap().len();
    for member in saved_image::members(&tar).unwrap_or_default().values() {
        assert!(member.offset + member.size <= length, "{member:?} is not inside the archive");
    }
}

/// Without this, hardly any change to a header would get past its checksum.
fn with_tar_checksums(input: &[u8]) -> Vec<u8> {
    let mut bytes = input.to_vec();
    for record in bytes.chunks_exact_mut(TAR_RECORD) {
        let mut header = Header::from_byte_slice(record).clone();
        if header.as_ustar().is_some() || header.as_gnu().is_some() {
            header.set_cksum();
            record.copy_from_slice(header.as_bytes());
        }
    }
    bytes
}

//! Go and cargo-auditable binaries. The C compiler places the sections of those for Linux.

use std::fs;
use std::process::Command;

use super::{purls, scan_file};
use crate::support::site::{Ran, Site};

/// Larger than a file that is read in one piece anyway.
const PADDING: usize = 600_000;

fn binary_with(section: &str, content: &[u8], import: &str, padding: usize) -> Vec<u8> {
    let site = Site::new();
    let bytes = content.iter().map(u8::to_string).collect::<Vec<_>>().join(",");
    let placed = format!("__attribute__((section(\"{section}\"), aligned(16))) unsigned char list[] = {{{bytes}}};");
    let code = format!("const char padding[{padding}] = {{1}}; int {import}(); int main() {{ return {import}(); }}");
    let source = site.write("main.c", placed + &code);
    Ran::of(Command::new("cc").arg(source).arg("-pthread").arg("-o").arg(site.path("main"))).exits(0);
    fs::read(site.path("main")).unwrap()
}

/// Zeros, but for these fields, which are little-endian or text.
fn header(length: usize, fields: &[(usize, &[u8])]) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fields.iter().for_each(|(offset, field)| bytes[*offset..][..field.len()].copy_from_slice(field));
    bytes
}

/// A 64-bit executable with one section.
fn for_windows(section: &str, content: &[u8]) -> Vec<u8> {
    let (size, start) = ((content.len() as u32).to_le_bytes(), 512u32.to_le_bytes());
    let dos = header(64, &[(0, b"MZ"), (60, &[64])]);
    let coff = header(24, &[(0, b"PE"), (4, &[0x64, 0x86]), (6, &[1]), (20, &[112])]);
    let optional = header(112, &[(0, &[0x0b, 2])]);
    let table = header(312, &[(0, section.as_bytes()), (8, &size), (12, &start), (16, &size), (20, &start)]);
    [&dos, &coff, &optional, &table, content].concat()
}

/// A 64-bit executable with one segment of one section.
fn for_macos(section: &str, content: &[u8]) -> Vec<u8> {
    let (size, start) = ((content.len() as u32).to_le_bytes(), 192u32.to_le_bytes());
    let mach = header(32, &[(0, &[0xcf, 0xfa, 0xed, 0xfe]), (12, &[2]), (16, &[1]), (20, &[152])]);
    let segment = header(72, &[(0, &[0x19]), (4, &[152]), (8, b"__DATA"), (64, &[1])]);
    let table = header(88, &[(0, section.as_bytes()), (16, b"__DATA"), (40, &size), (48, &start)]);
    [&mach, &segment, &table, content].concat()
}

/// Two of Go, then two of Rust.
pub fn for_other_systems() -> [Vec<u8>; 4] {
    let (go, rust) = (go_build_info(), audit_data());
    [
        for_windows(".data", &[&[1; 32][..], &go].concat()),
        for_macos("__go_buildinfo", &go),
        for_windows(".dep-v0", &rust),
        for_macos(".dep-v0", &rust),
    ]
}

pub fn go_build_info() -> Vec<u8> {
    let marker = "0123456789abcdef";
    let modules = format!(
        "{marker}path\tshop.example/own/cmd\nmod\tshop.example/own\t(devel)\t\ndep\tshop.example/cart\tv2.0.0\th1:A\n\
         dep\tshop.example/till\tv1.0.0\n=>\tfork.example/till\tv1.1.0\th1:A\n\n\
         dep\tshop.example/local\tv1.0.0\n=>\t../local\t(devel)\t\n\nbuild\tCGO_ENABLED=1\n{marker}"
    );
    let length = [modules.len() as u8 | 0x80, (modules.len() >> 7) as u8];
    [&b"\xff Go buildinf:\x08\x02"[..], &[0; 16], b"\x09go1.21rc2", &length, modules.as_bytes()].concat()
}

pub fn of_go(info: &[u8], padding: usize) -> Vec<u8> {
    binary_with(".go.buildinfo", info, "pthread_attr_getstacksize", padding)
}

pub fn auditable(padding: usize) -> Vec<u8> {
    binary_with(".dep-v0", &audit_data(), "dl_iterate_phdr", padding)
}

fn audit_data() -> Vec<u8> {
    let json =
        r#"{"packages": [{"name": "cart", "version": "2.0.0"}, {"name": "gen", "version": "1.0.0", "kind": "build"}]}"#;
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, json.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_go_binary_lists_its_toolchain_and_modules_as_replaced() {
    let (info, scan) = (go_build_info(), |info| scan_file("shop", of_go(info, PADDING)));
    assert_eq!(
        purls(scan(&info)),
        [
            "pkg:golang/fork.example/till@v1.1.0",
            "pkg:golang/shop.example/cart@v2.0.0",
            "pkg:golang/shop.example/own",
            "pkg:golang/stdlib@v1.21.0-rc.2"
        ]
    );
    assert_eq!(scan(&info[..60]).report()["gaps"][0]["code"], "METADATA_UNREADABLE");
}

#[test]
fn an_auditable_binary_lists_the_crates_that_are_in_it() {
    assert_eq!(purls(scan_file("shop", auditable(PADDING))), ["pkg:cargo/cart@2.0.0"]);
}

#[test]
fn binaries_for_windows_and_macos_list_what_those_for_linux_do() {
    let (go, rust) = (of_go(&go_build_info(), 1), auditable(1));
    for (other, for_linux) in for_other_systems().iter().zip([&go, &go, &rust, &rust]) {
        assert_eq!(purls(scan_file("shop", other)), purls(scan_file("shop", for_linux)));
    }
}

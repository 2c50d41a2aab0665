//! Go and cargo-auditable binaries, made by having the C compiler place their sections.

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
    let json =
        r#"{"packages": [{"name": "cart", "version": "2.0.0"}, {"name": "gen", "version": "1.0.0", "kind": "build"}]}"#;
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, json.as_bytes()).unwrap();
    binary_with(".dep-v0", &encoder.finish().unwrap(), "dl_iterate_phdr", padding)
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

use serde_json::Value;
use tar::{EntryType, Header};

use super::{AS_NDJSON, configure, scan, site_with, sorted};
use crate::support::archives::{gzip, tar, tgz, zip};
use crate::support::images::write_layout;
use crate::support::site::{Site, column};

/// Reports each file with its content as the rule, and whatever is neither a file nor a folder.
const LISTS: &str = r#"find "$tree" -mindepth 1 ! -type d | while read -r path; do
    if [[ -f $path && ! -L $path ]]; then say "$(head -c 20 "$path" | tr -cd 'a-z0-9')" "$path"; else say special "$path"; fi
done"#;

fn site() -> Site {
    site_with(LISTS, AS_NDJSON)
}

/// As `content@path`.
fn seen(report: &Value) -> Vec<String> {
    let places = |finding: &Value| {
        let rule = finding["rule"].as_str().unwrap().to_owned();
        column(&finding["locations"], "/path").into_iter().map(move |path| format!("{rule}@{path}"))
    };
    let mut seen: Vec<_> = report["findings"].as_array().unwrap().iter().flat_map(places).collect();
    seen.sort();
    seen
}

/// With names that the `tar` crate would refuse. The text is a link's target or a file's content.
fn raw_tar(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (kind, name, text) in entries {
        let (mut header, content) = (Header::new_gnu(), if kind.is_file() { text } else { "" });
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(*kind);
        header.set_size(content.len() as u64);
        header.set_link_name_literal(if kind.is_file() { "" } else { text }).unwrap();
        header.set_cksum();
        builder.append(&header, content.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

#[test]
fn no_name_or_link_leads_out_and_no_file_is_lost() {
    let site = site();
    let outside = site.path("outside");
    std::fs::create_dir(&outside).unwrap();
    let entries = [
        (EntryType::Regular, "../../../../outside/up", "up"),
        (EntryType::Symlink, "door", outside.to_str().unwrap()),
        (EntryType::Regular, "door/through", "through"),
        (EntryType::Fifo, "pipe", ""),
        (EntryType::Regular, "twice", "first"),
        (EntryType::Regular, "twice", "second"),
        (EntryType::Regular, "twice/below", "below"),
        (EntryType::Link, "alias", "door/through"),
    ];
    site.write("odd.tar", raw_tar(&entries));
    assert_eq!(
        seen(&scan(&site, "odd.tar").exits(1).report()),
        ["below@twice/below", "first@twice", "second@twice", "through@alias", "through@door/through", "up@outside/up"]
    );
    assert_eq!(std::fs::read_dir(outside).unwrap().count(), 0);
    let long = "n".repeat(300);
    site.write("long.zip", zip(&[(&long, "long")]));
    assert_eq!(seen(&scan(&site, "long.zip").exits(1).report()), [format!("long@{long}")]);
}

#[test]
fn the_body_of_a_gem_and_a_compressed_file_are_opened() {
    let site = site();
    site.write("a.gem", tar(&[("data.tar.gz", tgz(&[("lib/a.rb", "ruby")]))]));
    site.write("a.txt.gz", gzip(b"text"));
    assert_eq!(seen(&scan(&site, "a.gem").exits(1).report()), ["ruby@data.tar.gz!lib/a.rb"]);
    assert_eq!(seen(&scan(&site, "a.txt.gz").exits(1).report()), ["text@a.txt.gz"]);
}

#[test]
fn a_directory_is_copied_without_its_links_and_without_the_data_directory() {
    let site = site();
    site.write("project/src/a", "a");
    std::os::unix::fs::symlink(site.path("note.txt"), site.path("project/link")).unwrap();
    let report = site.scan(&["--data-dir", "project/.data", "--scanners", "tool,secrets", "project"]).exits(1).report();
    assert_eq!(seen(&report), ["a@src/a"]);
    assert_eq!(sorted(&report["invocations"], "/outcome"), ["ok", "ok"]);
}

#[test]
fn files_that_would_configure_the_tool_are_scanned_under_another_name() {
    let script = format!(
        "for name in .gitignore .checkerrc checker.toml own.cfg; do [[ -e $tree/$name ]] && exit 0; done\n{LISTS}"
    );
    let site = site_with(&script, &format!("config_files = ['own.*']\n{AS_NDJSON}"));
    site.write("a.tgz", tgz(&[(".gitignore", "a"), (".checkerrc", "b"), ("checker.toml", "c"), ("own.cfg", "d")]));
    let report = scan(&site, "a.tgz").exits(1).report();
    assert_eq!(seen(&report), ["a@.gitignore", "b@.checkerrc", "c@checker.toml", "d@own.cfg"]);
}

#[test]
fn layers_are_shown_apart_or_stacked() {
    let site = site();
    let base =
        tgz(&[("kept", "kept"), ("gone", "gone"), ("emptied/old", "old"), ("changed", "one"), ("folder", "file")]);
    let top = [
        ("emptied/new", "new"),
        ("emptied/.wh..wh..opq", ""),
        (".wh.gone", ""),
        ("changed", "two"),
        ("folder/", ""),
        ("folder/in", "in"),
    ];
    write_layout(&site, "image", &[base, tgz(&top)]);
    let findings = scan(&site, "image").exits(1).report()["findings"].take();
    let is_deleted = |finding: &&Value| finding["locations"][0]["in_final_image"] == false;
    let deleted = findings.as_array().unwrap().iter().filter(is_deleted).cloned().collect();
    assert_eq!(sorted(&deleted, "/rule"), ["file", "gone", "old", "one"]);

    configure(&site, &format!("input = 'stacked'\n{AS_NDJSON}"));
    let report = scan(&site, "image").exits(1).report();
    assert_eq!(seen(&report), ["in@folder/in", "kept@kept", "new@emptied/new", "two@changed"]);
    assert_eq!(sorted(&report["findings"], "/locations/0/layer/position"), ["1", "2", "2", "2"]);
}

#[test]
fn too_much_or_damaged_input_leaves_the_scan_incomplete() {
    let site = site_with("", &format!("input = 'stacked'\n{AS_NDJSON}[worker.sandbox]\nmax_extracted_mb = 1"));
    let [one, other] = ["one", "other"].map(|name| tgz(&[(name, vec![b'x'; 600_000])]));
    site.write("fits.tgz", &one);
    site.write("cut.tgz", &one[..one.len() / 2]);
    write_layout(&site, "image", &[one, other]);
    scan(&site, "fits.tgz").exits(0);
    assert_eq!(scan(&site, "cut.tgz").exits(3).report()["verdict"]["reasons"][0], "SCAN_INCOMPLETE");
    let reason = scan(&site, "image").exits(3).report()["gaps"][0]["reason"].to_string();
    assert!(reason.contains("layer 2 other") && reason.contains("max_extracted_mb"), "{reason}");
}

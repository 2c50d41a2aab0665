//! What cannot be read in full is never clean, and what was found before the damage is kept.

use super::{leak, leaky, noise, scan, scan_file, scan_layers, shell};
use crate::support::archives::{gzip, tar, tgz, zip};
use crate::support::fakes::github_token;
use crate::support::images::{Image, blob_path};
use crate::support::site::{Site, column};

/// One package in each format, of `first` and then some noise.
fn packages(first: &[u8]) -> Vec<(&'static str, Vec<u8>)> {
    let (site, files) = (Site::new(), [("a.env", first.to_vec()), ("noise", noise(400_000))]);
    site.write("a.tar", tar(&files));
    site.write("a.zip", zip(&files));
    shell(
        &site,
        "gzip -k a.tar; xz -0k a.tar; bzip2 -1k a.tar; zstd a.tar
         umask 022; mkdir -p deb/DEBIAN; tar -C deb -xf a.tar
         printf 'Package: a\\nVersion: 1\\nArchitecture: all\\n' > deb/DEBIAN/control; dpkg-deb -Zgzip -b deb a.deb",
    );
    let names = ["a.tar", "a.tar.gz", "a.tar.xz", "a.tar.bz2", "a.tar.zst", "a.zip", "a.deb"];
    names.map(|name| (name, std::fs::read(site.path(name)).unwrap())).into()
}

#[test]
fn a_package_cut_anywhere_is_quarantined() {
    let (site, mut names) = (Site::new(), Vec::new());
    for (name, bytes) in packages(b"harmless") {
        let last = if name == "a.tar" { bytes.len() - 1025 } else { bytes.len() - 2 };
        for length in [0, 3, 30, 512, 1024, 100_000, 300_000, last] {
            names.push(format!("{length}-{name}"));
            site.write(names.last().unwrap(), &bytes[..length]);
        }
    }
    let reports = &scan(&site, &Vec::from_iter(names.iter().map(String::as_str))).exits(3).json()["reports"];
    for (name, state) in names.iter().zip(column(reports, "/verdict/state")) {
        assert_eq!(state, "quarantined", "{name}");
    }
}

#[test]
fn findings_before_the_cut_are_kept() {
    for (name, bytes) in packages(&leak(1)) {
        let ran = scan_file(name, &bytes[..300_000]).exits(1);
        assert!(ran.places(1).iter().any(|place| place.ends_with("a.env")), "{name}");
        assert!(column(&ran.report()["verdict"]["reasons"], "").contains(&"SCAN_INCOMPLETE".to_owned()), "{name}");
    }
}

#[test]
fn a_package_with_a_flipped_byte_is_quarantined() {
    for (name, mut bytes) in packages(b"harmless") {
        // A tar has checksums for its headers only.
        bytes[if name == "a.tar" { 1030 } else { 200_000 }] ^= 0x10;
        scan_file(name, bytes).exits(3);
    }
}

#[test]
fn random_damage_to_headers_crashes_no_child() {
    let (site, mut random, mut names) = (Site::new(), fastrand::Rng::with_seed(1), Vec::new());
    for (name, whole) in packages(b"harmless").into_iter().filter(|(name, _)| *name != "a.tar.bz2") {
        for round in 0..10 {
            let (mut bytes, distance) = (whole.clone(), random.usize(8..200));
            let start = if random.bool() { distance - 8 } else { bytes.len() - distance };
            bytes[start..][..random.usize(1..=8)].fill(random.choice([0, 0x7f, 0xff]).unwrap());
            names.push(format!("{round}-{name}"));
            site.write(names.last().unwrap(), bytes);
        }
    }
    let ran = scan(&site, &Vec::from_iter(names.iter().map(String::as_str))).exits(3);
    assert!(!ran.stdout.contains("SCANNER_ERROR"), "{}", ran.stdout);
}

#[test]
fn a_zip64_without_its_directory_is_read_entry_by_entry() {
    let site = Site::new();
    site.write("conf/a.env", [leak(1), b"#\n".repeat(200)].concat());
    shell(&site, "zip -r -fz a.zip conf; truncate -s -10 a.zip");
    assert_eq!(scan(&site, &["a.zip"]).has_gap("a.zip", "no directory").places(1), ["conf/a.env"]);
}

#[test]
fn what_only_looks_like_a_package_is_quarantined() {
    scan_file("a.tgz", "<html>Not found</html>").exits(3).has_gap("a.tgz", "named like an archive");
    scan_file("a", b"7z\xbc\xaf\x27\x1c and so on").exits(3).has_gap("a", "7z archives are not opened");
    scan_layers(&[gzip(b"no tar")]).exits(3).has_gap("layer", "not a tar archive");
}

#[test]
fn a_broken_inner_archive_warns_and_is_read_raw() {
    for (name, start) in [
        ("bad.jar", &b"PK\x03\x04"[..]),
        ("bad.gz", b"\x1f\x8b\x08\x00"),
        ("bad.xz", b"\xfd7zXZ\x00"),
        ("bad.rar", b"Rar!\x1a\x07"),
        ("bad.whl", b"\xff\xfe\xfd"),
    ] {
        let broken = [start, &[0xff; 200], b"\n"].concat();
        let ran = scan_layers(&[tgz(&[(name, &broken)])]).exits(0).has_gap(name, "");
        assert_eq!(ran.report()["verdict"]["state"], "warned");
        let ran = scan_layers(&[tgz(&[(name, [broken, leak(1)].concat()), ("z.env", leak(1))])]);
        assert_eq!(ran.places(1), [format!("{name} in 1"), "z.env in 1".to_owned()]);
    }
}

#[test]
fn stand_ins_for_inner_archives_are_no_gap() {
    let files =
        [("a.jar", &b"version 1\noid 12\n"[..]), ("._a.jar", b"\0\x05\x16\x07\xff"), ("b.txt.gz", &gzip(b"\xff"))];
    scan_file("a.tgz", tgz(&files)).exits(0).has_no_gap();
}

#[test]
fn an_encrypted_entry_is_a_gap() {
    let site = Site::new();
    site.write("a.env", leak(1));
    shell(&site, "zip -P open-sesame a.zip a.env; tar -cf a.tar a.zip");
    scan(&site, &["a.zip"]).exits(3).has_gap("a.env", "encrypted");
    scan(&site, &["a.tar"]).exits(0).has_gap("a.zip!a.env", "encrypted");
}

#[test]
fn a_zip_whose_directory_hides_or_renames_an_entry_is_a_gap() {
    let (hidden, listed) = (zip(&[("hidden.env", leak(1))]), zip(&[("listed", "harmless")]));
    let entries = |zip: &[u8]| zip[..memchr::memmem::rfind(zip, b"PK\x01\x02").unwrap()].to_vec();
    let ran = scan_file("a.zip", [entries(&listed), vec![0; 100_000], entries(&hidden), listed.clone()].concat());
    assert!(ran.has_gap("a.zip", "does not list").places(1).contains(&"hidden.env".to_owned()));
    let mut renamed = listed;
    renamed[30] = b'L';
    scan_file("a.zip", renamed).exits(3).has_gap("listed", "disagree");
}

#[test]
fn a_unicode_path_may_spell_a_name_but_not_change_it() {
    let with_names = |name: &str, unicode: &str| {
        let site = Site::new();
        let script = format!(
            "import struct, zipfile, zlib
entry, unicode = zipfile.ZipInfo('{name}'), '{unicode}'.encode()
entry.extra = struct.pack('<HHBI', 0x7075, 5 + len(unicode), 1, zlib.crc32(b'{name}')) + unicode
with zipfile.ZipFile('a.zip', 'w') as archive: archive.writestr(entry, 'harmless')"
        );
        site.write("make.py", script);
        shell(&site, "python3 make.py");
        scan(&site, &["a.zip"])
    };
    with_names("a/caf_.txt", "a/café.txt").exits(0).has_no_gap();
    for unicode in ["a/setup.py", "a/café.pth", "b/café.txt", "café.txt"] {
        with_names("a/caf_.txt", unicode).exits(3).has_gap("a/caf_.txt", "second name");
    }
}

#[test]
fn a_streamed_entry_that_only_the_directory_calls_empty_is_a_gap() {
    let site = Site::new();
    site.write("a.env", "harmless\n".repeat(100));
    shell(&site, "touch empty; zip - empty a.env | cat > a.zip");
    scan(&site, &["a.zip"]).exits(0).has_no_gap();
    let mut archive = std::fs::read(site.path("a.zip")).unwrap();
    let record = memchr::memmem::rfind(&archive, b"PK\x01\x02").unwrap();
    // Its checksum and both its sizes.
    archive[record + 16..record + 28].fill(0);
    scan_file("a.zip", archive).exits(3).has_gap("a.env", "disagree");
}

#[test]
fn a_blob_that_is_not_its_digest_is_named_and_never_cached() {
    let (site, layer) = (Site::new(), leaky("a.env", 1));
    Image::new(std::slice::from_ref(&layer)).write(&site, "image");
    let (path, mut other) = (format!("image/{}", blob_path(&layer)), tgz(&[("a", "")]));
    other.resize(layer.len(), 0);
    for (bytes, words) in [(&other[..], "does not match its digest"), (&[], "cut off"), (&[0; 5000], "longer than")] {
        site.write(&path, bytes);
        let gap = &scan(&site, &["image"]).exits(3).has_gap("layer", words).report()["gaps"][0];
        assert!(path.ends_with(&gap["input"].as_str().unwrap()["sha256:".len()..]));
    }
    std::fs::remove_file(site.path(&path)).unwrap();
    scan(&site, &["image"]).exits(3).has_gap("layer", "is missing");
    site.write(&path, layer);
    assert_eq!(scan(&site, &["image"]).has_no_gap().places(1), ["a.env in 1"]);
}

#[test]
fn a_garbled_config_lends_no_build_step_to_a_report() {
    let (site, token) = (Site::new(), github_token(2));
    let history = serde_json::json!({"history": [{"created_by": format!("RUN login {token}")}]});
    let image = Image::configured(&[leaky("a.env", 1)], history);
    image.write(&site, "image");
    let config = image.blobs.values().find(|blob| blob.starts_with(b"{")).unwrap();
    site.write(format!("image/{}", blob_path(config)), str::from_utf8(config).unwrap().replace("ghp_", "fhp_"));
    let ran = scan(&site, &["image"]).exits(1).has_gap("config", "does not match its digest");
    let stored = std::fs::read(site.path("data/tidewaiter.redb")).unwrap();
    assert!(!ran.stdout.contains(&token[4..]) && memchr::memmem::find(&stored, &token.as_bytes()[4..]).is_none());
}

#[test]
fn a_scanner_that_reads_only_some_files_still_sees_damage_in_the_others() {
    let (site, whole) = (Site::new(), tgz(&[("large.bin", noise(1 << 20))]));
    let mut miscounted = whole.clone();
    miscounted[whole.len() - 8] ^= 1;
    site.write("cut.tgz", &whole[..whole.len() * 3 / 4]);
    site.write("miscounted.tgz", miscounted);
    site.write("whole.tgz", whole);
    for (name, code) in [("cut.tgz", 3), ("miscounted.tgz", 3), ("whole.tgz", 0)] {
        let gaps = |scanner| {
            let report = site.scan(&["--scanners", scanner, name]).exits(code).report();
            column(&report["gaps"], "/reason")
        };
        assert_eq!([gaps("inventory"), gaps("malware")], [gaps("secrets"), gaps("secrets")], "{name}");
    }
}

//! Archives as real tools write them.

use tar::EntryType::{Symlink, XHeader};

use super::{entry, file, leak, leaky, noise, scan, scan_file, scan_layers, shell, tar_of};
use crate::support::archives::{gzip, tar, tgz, zip};
use crate::support::fakes::github_token;
use crate::support::site::Site;

/// Each script packs `conf/a.env` and a large file into `out`, whose name says nothing of its format.
#[track_caller]
fn assert_found_at(path: &str, scripts: &[&str]) {
    let site = Site::new();
    site.write("conf/a.env", [leak(1), b"#\n".repeat(200)].concat());
    site.write("conf/0-large", noise(300_000));
    for script in scripts {
        println!("{script}");
        shell(&site, &format!("rm -f out out.zip; {script}; [ -e out ] || mv out.zip out"));
        assert_eq!(scan(&site, &["out"]).exits(1).has_no_gap().places(1), [path]);
    }
}

#[test]
fn tars_of_every_dialect_and_compression() {
    assert_found_at(
        "conf/a.env",
        &[
            "tar --format=v7 -cf out conf",
            "tar --format=ustar -czf out ./conf",
            "tar --format=pax --pax-option=comment=global -cjf out conf",
            "tar --format=oldgnu -cJf out conf",
            "tar --label=backup --zstd -cf out conf",
            "tar -c conf | xz --format=lzma -0 > out",
            "tar -c conf | zstd --long=27 > out",
            "tar -c conf | gzip | xz -0 > out",
            "tar -c conf | split -b 100k --filter=bzip2 > out",
            "tar -c conf | split -b 100k --filter='xz -0' > out",
            "tar -c conf | split -b 10k --filter=gzip > out",
            "tar -c conf | split -b 10k --filter=zstd > out",
            "tar -c conf | pzstd > out",
            "(tar -cz conf; head -c 5000 /dev/zero) > out",
            "(tar -cj conf; head -c 5000 /dev/zero) > out",
            "(tar --zstd -c conf; head -c 5000 /dev/zero) > out",
            "(tar -c -T /dev/null; tar -c conf) | gzip > out",
            "(tar -c conf/0-large; tar -c conf/a.env) > out",
            "(tar -cz conf/0-large; tar -cz conf/a.env) > out",
        ],
    );
}

#[test]
fn zips_of_every_method_and_shape() {
    let python =
        |method| format!("python3 -c \"import zipfile as z; z.ZipFile('out', 'w', z.{method}).write('conf/a.env')\"");
    assert_found_at(
        "conf/a.env",
        &[
            "zip -r out conf",
            "zip -r0 out conf",
            "zip -r -Z bzip2 out conf",
            "zip -r -fz out conf",
            "zip -r - conf | cat > out",
            "zip -r0 - conf | cat > out",
            "zip -r -s 1m out conf",
            "echo a comment | zip -rz out conf",
            "zip -r out conf; (printf '#!/bin/sh\\nexec java -jar \"$0\"\\n'; cat out.zip) > out",
            "zip -r out conf; (printf '#!/bin/sh\\ngrep PK\\003\\004 \"$0\" || exit 1 # finds its own start\\n'; cat out.zip) > out; zip -A out",
            &python("ZIP_LZMA"),
        ],
    );
}

#[test]
fn a_zip_behind_a_long_launcher() {
    let jar = [noise(300_000), zip(&[("a.env", leak(1))])].concat();
    assert_eq!(scan_layers(&[tgz(&[("app.jar", jar)])]).has_no_gap().places(1), ["app.jar!a.env in 1"]);
}

#[test]
fn a_name_in_a_zip_ends_at_a_nul() {
    let mut archive = zip(&[("a.env_.png", leak(1))]);
    while let Some(offset) = memchr::memmem::find(&archive, b"_.png") {
        archive[offset] = 0;
    }
    assert_eq!(scan_file("a.zip", archive).has_no_gap().places(1), ["a.env"]);
}

#[test]
fn debian_packages() {
    let control = "Package: demo\\nVersion: 1\\nArchitecture: all\\nMaintainer: nobody\\nDescription: demo\\n";
    for (codec, ending) in [("xz", ".xz"), ("gzip", ".gz"), ("zstd", ".zst"), ("none", "")] {
        let script = format!(
            "umask 022; mkdir -p deb/DEBIAN; cp -r conf deb; printf '{control}' > deb/DEBIAN/control
             dpkg-deb -Z{codec} -b deb out"
        );
        assert_found_at(&format!("data.tar{ending}!conf/a.env"), &[&script]);
    }
}

#[test]
fn long_names_and_sparse_files() {
    let (site, name) = (Site::new(), format!("{}/café.env", "long".repeat(50)));
    site.write(&name, leak(1));
    site.write("line", leak(2));
    shell(&site, "for block in 1 3 5 7 9 11; do echo x | dd of=holes bs=1M seek=$block; done; cat line >> holes");
    for format in ["gnu", "pax"] {
        shell(&site, &format!("tar --format={format} --sparse -cf out holes long*"));
        let ran = scan(&site, &["out"]).has_no_gap();
        assert_eq!([ran.places(1), ran.places(2)], [[name.as_str()], ["holes"]]);
    }
}

#[test]
fn a_pax_value_may_hold_line_feeds() {
    let record = |pair: &str| format!("{} {pair}\n", pair.len() + 4);
    let records = ["SCHILY.xattr.user.a=\n\n", "path=real\nname", "comment=\n14 path=decoy\n", "linkpath="].map(record);
    let archive = tar_of(&[entry(XHeader, "x", records.concat().as_bytes()), file("short", &leak(1))]);
    assert_eq!(scan_file("a.tar", archive).has_no_gap().places(1), ["real\nname"]);
}

#[test]
fn archives_inside_archives() {
    let jar = zip(&[("noise", noise(300_000)), ("conf/app.properties.gz", gzip(&leak(1)))]);
    let bundle = tgz(&[("lib/app.war", zip(&[("unnamed", jar)]))]);
    let ran = scan_layers(&[tgz(&[("opt/bundle.tgz", bundle)])]).has_no_gap();
    assert_eq!(ran.places(1), ["opt/bundle.tgz!lib/app.war!unnamed!conf/app.properties.gz in 1"]);
}

#[test]
fn a_zip_too_large_for_memory() {
    let site = Site::new();
    site.write("a.tgz", leaky("a.env", 1));
    shell(&site, "head -c 20M /dev/zero > zeros; zip -0 big.zip zeros a.tgz; tar -cf out big.zip");
    assert_eq!(scan(&site, &["out"]).has_no_gap().places(1), ["big.zip!a.tgz!a.env"]);
}

#[test]
fn names_headers_and_trailers_are_read_too() {
    let site = Site::new();
    site.write("line", leak(1));
    site.write(github_token(2), "");
    shell(&site, "touch empty; zip -z comment.zip empty < line; gzip -c ghp_* > name.gz");
    site.write("trailer.tgz", [tgz(&[("a", "")]), leak(3)].concat());
    site.write("link.tar", tar_of(&[entry(Symlink, "link", github_token(4).as_bytes())]));
    assert_eq!(scan(&site, &["comment.zip"]).places(1), ["comment.zip"]);
    assert_eq!(scan(&site, &["name.gz"]).places(2), ["name.gz"]);
    assert_eq!(scan(&site, &["trailer.tgz"]).places(3), ["(trailing data)"]);
    assert_eq!(scan(&site, &["link.tar"]).places(4), ["link"]);
}

#[test]
fn escaping_names_are_scanned_and_never_written() {
    let site = Site::new();
    let folder = site.path("").display().to_string();
    let entries = [
        file(&format!("../../../../..{folder}a.env"), &leak(1)),
        entry(Symlink, "link", folder.as_bytes()),
        file("link/b.env", &leak(1)),
    ];
    site.write("odd.tar", tar_of(&entries));
    let places = scan(&site, &["odd.tar"]).places(1);
    assert!(places.contains(&format!("{}a.env", &folder[1..])) && places.contains(&"link/b.env".to_owned()));
    assert!(!site.path("a.env").exists() && !site.path("b.env").exists());
}

#[test]
fn empty_archives_are_clean() {
    let nothing: &[(&str, &str)] = &[];
    for (name, bytes) in [("a.tar", tar(nothing)), ("a.tgz", tgz(nothing)), ("a.zip", zip(nothing)), ("a", vec![])] {
        scan_file(name, bytes).exits(0).has_no_gap();
    }
}

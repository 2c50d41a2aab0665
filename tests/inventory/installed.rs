//! Package databases, installed packages and package archives.

use super::locks::fixture;
use super::{DEBIAN, DPKG_STATUS, package_json, purls, scan_directory, scan_file, scan_image};
use crate::support::archives::{gzip, tar, tgz, zip};
use crate::support::site::column;

const METADATA: &str = "Metadata-Version: 2.1\nName: Shop_Cart\nVersion: 2.0\n\nVersion: 9 is only prose\n";
const PINNED: &str = "old==0.1";

/// One of each kind of text that lies in a root file system.
pub const FILES: [(&str, &str); 12] = [
    DEBIAN,
    (
        DPKG_STATUS,
        "Package: libcart\nStatus: install ok installed\nSource: cart (1)\nVersion: 1+b1\nDescription: a\n b\n",
    ),
    ("usr/share/doc/libcart/copyright", "See /usr/share/common-licenses/GPL-2.\n\nFiles: *\nLicense: Expat\n"),
    ("lib/apk/db/installed", "P:cart\nV:1-r0\nA:x86_64\nL:MIT\no:shop\n"),
    ("node_modules/a/package.json", r#"{"name": "@shop/a", "version": "v1.0.0", "licenses": [{"type": "ISC"}]}"#),
    ("site-packages/a-1.dist-info/METADATA", "Name: a\nVersion: 1\nLicense: Mine\nClassifier: License :: MIT License"),
    ("site-packages/b.egg-info/PKG-INFO", "Name: b\nVersion: 1\nLicense-Expression: 0BSD"),
    ("site-packages/c-1.egg-info", "Name: c\nVersion: 1\nLicense: UNKNOWN"),
    (
        "specifications/default/a-1.gemspec",
        "s.name = \"a\".freeze\ns.version = \"1\"\ns.licenses = [\"MIT\", \"Ruby\"]",
    ),
    ("META-INF/MANIFEST.MF", "Bundle-SymbolicName: com.shop.till;a=b\nBundle-Version: 3\nBundle-License: EPL-2.0\n"),
    ("META-INF/maven/com.shop/cart/pom.properties", "groupId=com.shop\nartifactId=cart\nversion=2.0\n"),
    ("META-INF/maven/com.shop/cart/pom.xml", "<licenses><license><name>MIT</name></license></licenses>"),
];

#[test]
fn dpkg_lists_what_is_on_disk_with_its_source() {
    let status = "Package: libcart1\nStatus: hold ok installed\nArchitecture: amd64\nSource: cart (1:2.0-1)\n\
                  Version: 1:2.0-1+b1\n\nPackage: purged\nStatus: deinstall ok config-files\nVersion: 1\n";
    let distroless =
        [("var/lib/dpkg/status.d/till", "Package: till\nVersion: 3"), ("var/lib/dpkg/status.d/till.md5sums", "0 a")];
    assert_eq!(
        purls(scan_image(&[&[DEBIAN, (DPKG_STATUS, status)], &distroless])),
        [
            "pkg:deb/debian/libcart1@1:2.0-1%2Bb1?arch=amd64&distro=debian-12&upstream=cart%401:2.0-1",
            "pkg:deb/debian/till@3?distro=debian-12"
        ]
    );
}

#[test]
fn apk_lists_packages_with_their_origin() {
    let database = "C:Q1=\nP:libcart\nV:2.0-r1\nA:x86_64\nL:MIT\no:cart\np:so:libcart.so.1=1\nF:usr\na:0:0:755\n\n";
    let release = ("etc/os-release", "ID=alpine\nVERSION_ID=3.20.1\n");
    assert_eq!(
        purls(scan_image(&[&[release, ("lib/apk/db/installed", database)]])),
        ["pkg:apk/alpine/libcart@2.0-r1?arch=x86_64&distro=alpine-3.20.1&upstream=cart"]
    );
}

#[test]
fn installed_packages_are_listed_with_their_licences() {
    let packages = scan_directory(&FILES).exits(0).report()["packages"].take();
    let listed: Vec<_> = column(&packages, "/purl").into_iter().zip(column(&packages, "/license")).collect();
    let expected = [
        ("pkg:deb/debian/libcart@1%2Bb1?distro=debian-12&upstream=cart%401", "Expat"),
        ("pkg:apk/debian/cart@1-r0?arch=x86_64&distro=debian-12&upstream=shop", "MIT"),
        ("pkg:npm/%40shop/a@1.0.0", "ISC"),
        ("pkg:pypi/a@1", "MIT License"),
        ("pkg:pypi/b@1", "0BSD"),
        ("pkg:pypi/c@1", "null"),
        ("pkg:gem/a@1", "MIT OR Ruby"),
        ("pkg:maven/com.shop/cart@2.0", "MIT"),
        ("pkg:maven/com.shop/till@3", "EPL-2.0"),
    ];
    assert_eq!(listed, expected.map(|(purl, licence)| (purl.to_owned(), licence.to_owned())));
}

#[test]
fn the_last_of_a_repeated_field_counts_as_it_does_for_npm() {
    let manifest = r#"{"name": "decoy", "name": "cart", "version": "1.0.0", "description": "\ud800"}"#;
    assert_eq!(purls(scan_directory(&[("node_modules/cart/package.json", manifest)])), ["pkg:npm/cart@1.0.0"]);
}

#[test]
fn a_package_that_is_named_like_a_folder_of_samples_is_listed() {
    let files = [("node_modules/@shop/test/package.json", package_json("@shop/test", "1.0.0", "MIT"))];
    assert_eq!(purls(scan_directory(&files)), ["pkg:npm/%40shop/test@1.0.0"]);
}

#[test]
fn what_a_dependency_only_carries_is_not_installed() {
    let (lock, other) = (fixture("yarn-classic/yarn.lock"), package_json("other", "0.0.1", "MIT"));
    let found = purls(scan_image(&[&[
        ("app/package.json", &package_json("own", "1.0.0", "MIT")),
        ("app/package-lock.json", r#"{"lockfileVersion": 3}"#),
        ("app/node_modules/cart/package.json", &package_json("cart", "1.0.0", "MIT")),
        ("app/node_modules/cart/yarn.lock", &lock),
        ("app/node_modules/cart/hooks/package.json", &other),
        ("app/node_modules/cart/test/node_modules/other/package.json", &other),
        ("venv/site-packages/a/tests/old.dist-info/METADATA", METADATA),
        ("venv/site-packages/a/requirements.txt", "old==0.1"),
        ("opt/tool/package.json", &package_json("tool", "1.0.0", "MIT")),
    ]]));
    assert_eq!(found, ["pkg:npm/cart@1.0.0", "pkg:npm/tool@1.0.0"]);
}

#[test]
fn a_node_modules_can_be_scanned_by_itself() {
    let (manifest, lock) = (package_json("cart", "1.0.0", "MIT"), fixture("yarn-classic/yarn.lock"));
    let files = [(".package-lock.json", "{}"), ("cart/package.json", &manifest), ("cart/yarn.lock", &lock)];
    assert_eq!(purls(scan_directory(&files)), ["pkg:npm/cart@1.0.0"]);
}

/// Each with its package URL.
pub fn archives() -> [(Vec<u8>, &'static str); 7] {
    let manifest = package_json("cart", "2.0.0", "MIT");
    let gem = "--- !ruby/object:Gem::Specification\nname: cart\nversion: !ruby/object:Gem::Version\n  version: 2.0\n";
    let gem = tar(&[("metadata.gz", gzip(gem.as_bytes())), ("data.tar.gz", tgz(&[("requirements.txt", PINNED)]))]);
    let crate_manifest = "[package]\nname = \"cart\"\nversion = \"2.0.0\"";
    let control = tgz(&[("./control", "Package: cart\nVersion: 2.0-1\n")]);
    let mut deb = b"!<arch>\n".to_vec();
    let data = tgz(&[("opt/requirements.txt", PINNED)]);
    for (name, content) in [("debian-binary", &b"2.0\n"[..]), ("control.tar.gz", &control), ("data.tar.gz", &data)] {
        deb.extend(format!("{name:<48}{:<10}`\n", content.len()).bytes().chain(content.iter().copied()));
        deb.resize(deb.len().next_multiple_of(2), b'\n');
    }
    [
        (tgz(&[("package/package.json", &*manifest), ("package/yarn.lock", "broken")]), "pkg:npm/cart@2.0.0"),
        (
            tgz(&[("types/package.json", &*manifest), ("types/old/package.json", &*manifest.replace('2', "1"))]),
            "pkg:npm/cart@2.0.0",
        ),
        (zip(&[("a.dist-info/METADATA", METADATA), ("a/requirements.txt", PINNED)]), "pkg:pypi/shop-cart@2.0"),
        (tgz(&[("a-2.0/PKG-INFO", METADATA), ("a-2.0/requirements.txt", PINNED)]), "pkg:pypi/shop-cart@2.0"),
        (
            tgz(&[("cart-2.0.0/Cargo.toml", crate_manifest), ("cart-2.0.0/Cargo.lock", "broken")]),
            "pkg:cargo/cart@2.0.0",
        ),
        (gem, "pkg:gem/cart@2.0"),
        (deb, "pkg:deb/cart@2.0-1"),
    ]
}

#[test]
fn a_package_archive_is_its_own_package_and_not_its_lock_files() {
    for (archive, purl) in archives() {
        assert_eq!(purls(scan_file("archive", archive)), [purl]);
    }
    assert_eq!(purls(scan_file("sources.tgz", tgz(&[("shop/requirements.txt", PINNED)]))), ["pkg:pypi/old@0.1"]);
}

#[test]
fn a_published_shrinkwrap_is_installed_with_its_package() {
    let (manifest, lock) = (package_json("shop", "1.0.0", "MIT"), fixture("npm-3/package-lock.json"));
    let tarball = tgz(&[("package/package.json", manifest), ("package/npm-shrinkwrap.json", lock)]);
    let report = scan_file("shop.tgz", tarball).report();
    assert_eq!(column(&report["packages"], "/name"), ["@shop/cart", "price_tag", "shop", "till"]);
}

#[test]
fn jars_are_known_by_maven_or_else_by_manifest_and_name() {
    const MANIFEST: &str = "META-INF/MANIFEST.MF";
    let by_maven = zip(&[
        (MANIFEST, "Manifest-Version: 1.0\r\n"),
        ("META-INF/maven/com.shop/cart/pom.properties", "#Made\ngroupId=com.shop\nartifactId=cart\nversion=2.0\n"),
        ("META-INF/maven/com.shop/cart/pom.xml", "<licenses><license><name>MIT</name></license></licenses>"),
    ]);
    let by_module = zip(&[(MANIFEST, "Bundle-SymbolicName: com.shop.till.co\r\n re;singleton:=true\r\n")]);
    let report = scan_file(
        "shop.war",
        zip(&[
            ("WEB-INF/lib/cart-2.0.jar", by_maven),
            ("WEB-INF/lib/till-core-3.1.Final.jar", by_module),
            ("WEB-INF/lib/spring-beans.jar", zip(&[(MANIFEST, "Implementation-Version: 5.0\n")])),
        ]),
    )
    .report();
    let packages = &report["packages"];
    assert_eq!(
        column(packages, "/purl"),
        [
            "pkg:maven/com.shop.till/till-core@3.1.Final",
            "pkg:maven/com.shop/cart@2.0",
            "pkg:maven/org.springframework/spring-beans@5.0"
        ]
    );
    assert_eq!(packages[1]["license"], "MIT");
    assert_eq!(
        packages[1]["locations"][0]["path"],
        "WEB-INF/lib/cart-2.0.jar!META-INF/maven/com.shop/cart/pom.properties"
    );
}

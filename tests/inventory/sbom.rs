//! CycloneDX and SPDX, out and in.

use serde_json::{Value, json};

use super::locks::{LOCKS, fixture};
use super::{DEBIAN, DPKG_STATUS, package_json, purls, scan, scan_file};
use crate::support::site::{Ran, Site, column};

fn sbom(site: &Site, format: &str, targets: &[&str]) -> Ran {
    site.run(&[&["scan", "--scanners", "inventory", "--format", format], targets].concat())
}

#[test]
fn both_formats_read_back_as_the_same_packages() {
    let site = Site::new();
    LOCKS.iter().for_each(|(path, _)| _ = site.write(format!("root/{path}"), fixture(path)));
    site.write(format!("root/{}", DEBIAN.0), DEBIAN.1);
    site.write(
        format!("root/{DPKG_STATUS}"),
        "Package: libcart\nVersion: 1:2+b1\nSource: cart (1:2)\nArchitecture: all",
    );
    site.write("root/node_modules/a/package.json", package_json("a", "", "MIT OR LicenseRef-Shop"));
    let original = scan(&site, "root").exits(0).report();
    for format in ["cyclonedx", "spdx"] {
        site.write("bill", sbom(&site, format, &["root"]).exits(0).stdout);
        let read_back = scan(&site, "bill").exits(0).report();
        for field in ["/purl", "/name", "/version", "/license"] {
            assert_eq!(column(&read_back["packages"], field), column(&original["packages"], field), "{format}");
        }
    }
}

#[test]
fn one_document_holds_all_targets_and_says_which_are_incomplete() {
    let site = Site::new();
    site.write("a/requirements.txt", "cart==1\ntill==1");
    site.write("b/requirements.txt", "cart==1\nbroken=1");
    let cyclonedx = sbom(&site, "cyclonedx", &["a", "b"]).exits(3).json();
    assert_eq!(column(&cyclonedx["components"], "/name"), ["cart", "till"]);
    assert_eq!(cyclonedx["dependencies"][1], json!({"ref": "target-2", "dependsOn": ["pkg:pypi/cart@1"]}));
    assert_eq!(cyclonedx["compositions"], json!([{"aggregate": "incomplete", "dependencies": ["target-2"]}]));
    let comments = column(&sbom(&site, "spdx", &["a", "b"]).exits(3).json()["packages"], "/comment");
    assert!(comments[0] == "null" && comments[1].contains("incomplete: requirements.txt"), "{comments:?}");
}

/// The same packages in each format.
pub fn of_other_tools() -> [Value; 2] {
    let cyclonedx = json!({"bomFormat": "CycloneDX", "components": [
        {"type": "operating-system", "name": "debian", "version": "12"},
        {"type": "file", "name": "/etc/hosts"},
        {"type": "application", "name": "shop", "components": [
            {"type": "library", "name": "stdlib", "version": "go1.22.1", "purl": "pkg:golang/stdlib@1.22.1"},
            {"type": "library", "name": "shop.example/a/b/v2", "purl": "pkg:golang/shop.example/a/b@v2.0.0#v2"},
            {"type": "library", "name": "cart", "purl": "pkg:deb/cart@1", "properties": [
                {"name": "aquasecurity:trivy:SrcName", "value": "shop"},
                {"name": "aquasecurity:trivy:SrcVersion", "value": "1"},
            ]},
            {"type": "library", "name": "till", "version": "3", "licenses": [{"license": {"id": "MIT"}}]},
        ]},
    ]});
    let located = |purl| json!([{"referenceType": "purl", "referenceLocator": purl}]);
    let spdx = json!({"spdxVersion": "SPDX-2.3", "packages": [
        {"name": "debian", "versionInfo": "12", "primaryPackagePurpose": "OPERATING-SYSTEM"},
        {"name": "stdlib", "externalRefs": located("pkg:golang/stdlib@1.22.1")},
        {"name": "shop.example/a/b/v2", "externalRefs": located("pkg:golang/shop.example/a/b@v2.0.0#v2")},
        {"name": "cart", "sourceInfo": "built package from: shop 1", "externalRefs": located("pkg:deb/cart@1")},
        {"name": "till", "versionInfo": "3", "licenseConcluded": "NOASSERTION", "licenseDeclared": "MIT"},
    ]});
    [cyclonedx, spdx]
}

#[test]
fn the_documents_of_other_tools_are_read_bare_or_wrapped() {
    let expected = [
        "pkg:deb/debian/cart@1?distro=debian-12&upstream=shop",
        "pkg:golang/shop.example/a/b/v2@v2.0.0",
        "pkg:golang/stdlib@v1.22.1",
        "pkg:generic/till@3",
    ];
    for bare in of_other_tools() {
        for document in [json!({"sbom": bare}), json!({"subject": [], "predicate": bare}), bare] {
            assert_eq!(purls(scan_file("bill", document.to_string())), expected, "{document}");
        }
    }
}

#[test]
fn a_document_that_cannot_be_read_is_a_gap_but_a_mention_is_not() {
    for document in [
        r#"{"bomFormat": "CycloneDX", "components": [{"#,
        r#"{"spdxVersion": "SPDX-2.3", "packages": 7}"#,
        r#"{"@context": "https://spdx.org/rdf/3.0.1/spdx-context.jsonld", "@graph": []}"#,
        r#"<?xml version="1.0"?><bom xmlns="http://cyclonedx.org/schema/bom/1.6"></bom>"#,
        "SPDXVersion: SPDX-2.3\nDataLicense: CC0-1.0\n",
    ] {
        assert!(scan_file("bill", document).exits(3).stdout.contains("cannot read this SBOM"));
    }
    assert_eq!(purls(scan_file("schema.json", r#"{"required": ["bomFormat"], "components": 7}"#)), [""; 0]);
}

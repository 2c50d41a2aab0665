//! Each ecosystem's names, releases and order of versions.

use serde_json::{Value, json};

use super::{advisory, import, rules};
use crate::support::archives::tgz;
use crate::support::images::write_layout;
use crate::support::site::{Site, column};

fn scan_purls(site: &Site, purls: &[String]) -> Value {
    let components: Vec<_> = purls.iter().map(|purl| json!({"type": "library", "name": "any", "purl": purl})).collect();
    let sbom = json!({"bomFormat": "CycloneDX", "specVersion": "1.5", "components": components});
    site.write("bom.cdx.json", sbom.to_string());
    site.scan(&["bom.cdx.json"]).report()
}

#[test]
fn every_ecosystem_tells_the_last_affected_version_from_the_first_fixed_one() {
    // OSV's ecosystem, name and fix; then the package's URL, a version below the fix and one that is not.
    let cases = [
        "npm | @a/b | 1.10.0 | npm/%40a/b@# | 1.10.0-rc.1 | 1.10.0",
        "PyPI | Zope.Interface | 5.0 | pypi/zope_interface@# | 5.0rc1 | 5.0.0",
        "crates.io | Inflector | 0.10.0 | cargo/Inflector@# | 0.9.0 | 0.10.0%2Bbuild",
        "RubyGems | rack | 3.0.0 | gem/rack@# | 3.0.0.beta1 | 3",
        "Maven | org.a:b | 2.0.0.RELEASE | maven/org.a/b@# | 2.0-SNAPSHOT | 2.0",
        "Go | example.com/A/b | 0.1.0 | golang/example.com/a/b@# | v0.0.0-20200101000000-abcdef012345 | v0.1.0",
        "Go | stdlib | 1.21.0 | golang/stdlib@# | go1.21rc2 | go1.21.0",
        "NuGet | A.Json | 13.0.0.1 | nuget/a.json@# | 13.0.0 | 13.0.1",
        "Packagist | a/b | 1.0.0-beta10 | composer/a/b@# | v1.0.0-beta2 | v1.0.0",
        "SwiftURL | https://example.com/a/b.git | 2.1.0 | swift/example.com/a/b@# | 2.0.9 | 2.1.0",
        "Debian:12 | zlib | 1:1.2-1 | deb/debian/zlib1g@#?upstream=zlib&distro=debian-12.5 | 1:1.2-1~deb12u1 | 1:1.2-1",
        "Ubuntu:22.04:LTS | bash | 5.1-6ubuntu1.1 | deb/ubuntu/bash@#?distro=ubuntu-22.04 | 5.1-6ubuntu1 | 5.1-7",
        "Alpine:v3.20 | openssl | 3.3.2-r10 | apk/alpine/libssl3@#?upstream=openssl&distro=alpine-3.20.3 | 3.3.2-r9 | 3.3.2-r10",
        "Wolfi | glibc | 2.40-r1 | apk/wolfi/glibc@#?distro=wolfi-20230201 | 2.40_rc1-r3 | 2.40-r1",
        "Red Hat:enterprise_linux:9::baseos | tar | 2:1.34-7.el9 | rpm/redhat/tar@#?epoch=2&distro=rhel-9.4 | 1.34-6.el9_1 | 1.34-7.el9",
        "AlmaLinux:8 | vim | 2:8.0-1.el8 | rpm/almalinux/vim@9.0-1.el8?epoch=#&distro=almalinux-8.10 | 1 | 2",
        "Rocky Linux:9 | perl | 4:5.32-481.el9 | rpm/rocky/perl-Errno@1.30-#.el9?upstream=perl-5.32-#.el9.src.rpm&distro=rocky-9.3 | 480 | 481",
        "SUSE:Linux Enterprise Module for Basesystem 15 SP6 | curl | 8.6-4.10 | rpm/sles/curl@#?distro=sles-15.6 | 8.6-4.3 | 8.6-4.10",
    ];
    let (site, mut records, mut below, mut fixed) = (Site::new(), Vec::new(), Vec::new(), Vec::new());
    for (number, case) in cases.iter().enumerate() {
        let [ecosystem, name, fix, purl, old, new] = case.split(" | ").collect::<Vec<_>>()[..] else {
            panic!("{case}")
        };
        records.push(advisory(&format!("TEST-{number:02}"), ecosystem, name, fix));
        below.push(format!("pkg:{}", purl.replace('#', old)));
        fixed.push(format!("pkg:{}", purl.replace('#', new)));
    }
    import(&site, &records);
    assert_eq!(rules(&scan_purls(&site, &below)), column(&records.into(), "/id"));
    let report = scan_purls(&site, &fixed);
    assert_eq!((&report["findings"], &report["gaps"]), (&json!([]), &json!([])));
}

#[test]
fn an_image_is_matched_by_its_release_and_source_packages() {
    let site = Site::new();
    let status = "Package: libdemo1\nStatus: install ok installed\nSource: demo (1.0-1)\nVersion: 9.0-1+b1\n";
    let layer = tgz(&[("etc/os-release", "ID=debian\nVERSION_ID=\"12\"\n"), ("var/lib/dpkg/status", status)]);
    write_layout(&site, "image", &[layer]);
    let records = [
        advisory("OWN-RELEASE", "Debian:12", "demo", "1.0-2"),
        advisory("ANY-RELEASE", "Debian", "demo", "1.0-2"),
        advisory("OTHER-RELEASE", "Debian:13", "demo", "1.0-2"),
        advisory("OTHER-DISTRIBUTION", "Ubuntu:12.04:LTS", "demo", "1.0-2"),
        advisory("BINARY-NAME", "Debian:12", "libdemo1", "10"),
    ];
    import(&site, &records);
    let report = site.scan(&["image"]).exits(1).report();
    assert_eq!(rules(&report), ["ANY-RELEASE", "OWN-RELEASE"]);
    assert_eq!(column(&report["findings"], "/package/name"), ["libdemo1"; 2]);
}

#[test]
fn a_distributions_related_cves_count_as_upstream_but_a_languages_do_not() {
    let site = Site::new();
    let mut records = [advisory("ALSA-1", "AlmaLinux:9", "tar", "2-1"), advisory("GHSA-1", "npm", "tar", "2.0.0")];
    records.iter_mut().for_each(|record| record["related"] = json!(["CVE-2026-1000", "ALSA-2"]));
    import(&site, &records);
    let purls = ["pkg:rpm/almalinux/tar@1-1?distro=almalinux-9", "pkg:npm/tar@1.0.0"].map(String::from);
    let findings = scan_purls(&site, &purls)["findings"].take();
    let upstream =
        |rule: &str| findings.as_array().unwrap().iter().find(|it| it["rule"] == rule).unwrap()["upstream"].clone();
    assert_eq!([upstream("ALSA-1"), upstream("GHSA-1")], [json!(["CVE-2026-1000"]), json!([])]);
}

#[test]
fn a_module_streams_fix_is_not_held_against_the_ordinary_package() {
    let site = Site::new();
    import(&site, &[advisory("TEST-1", "AlmaLinux:9", "nodejs", "18.2-1.module_el9.3.0+1+a")]);
    let purls =
        ["16.1-1.el9", "18.1-1.module_el9.2.0"].map(|it| format!("pkg:rpm/almalinux/nodejs@{it}?distro=almalinux-9"));
    assert_eq!(column(&scan_purls(&site, &purls)["findings"], "/package/version"), ["18.1-1.module_el9.2.0"]);
}

#[test]
fn what_cannot_be_matched_is_named_and_only_warns() {
    let site = Site::new();
    import(&site, &[advisory("TEST-1", "npm", "demo", "2.0.0"), advisory("TEST-2", "Debian:12", "demo", "2")]);
    let purls = [
        "npm/demo@latest",
        "conda/demo@1",
        "rpm/fedora/demo@1-1?distro=fedora-40",
        "deb/debian/demo@1?distro=debian-6",
    ];
    let report = scan_purls(&site, &purls.map(|purl| format!("pkg:{purl}")));
    assert_eq!(report["verdict"], json!({"state": "warned", "reasons": ["NOT_MATCHED"]}));
    let expected = [
        "the Debian advisories do not cover the release 6; not matched: demo 1",
        "the version is unknown or cannot be ordered; not matched: demo latest",
        "there is no advisory feed for conda packages; not matched: demo 1",
        "there is no advisory feed for the distribution fedora; not matched: demo 1-1",
    ];
    assert_eq!(column(&report["gaps"], "/reason"), expected);
}

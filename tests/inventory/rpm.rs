//! rpm databases, written by rpm, SQLite and Berkeley DB themselves.

use std::fs;
use std::process::Command;

use super::{purls, scan};
use crate::support::site::{Ran, Site};

const PURLS: [&str; 2] = [
    "pkg:rpm/rocky/libcart@2.1-3.el9?arch=noarch&distro=rocky-9.4&epoch=1&upstream=shop-cart",
    "pkg:rpm/rocky/shop-cart@2.1-3.el9?arch=noarch&distro=rocky-9.4&epoch=1",
];

fn shell(site: &Site, script: &str) {
    Ran::of(Command::new("sh").args(["-ec", script]).current_dir(site.path(""))).exits(0);
}

const SQLITE: &str = "root/var/lib/rpm/rpmdb.sqlite";
const BERKELEY: &str = "root/var/lib/rpm/Packages";
const NDB: &str = "root/usr/lib/sysimage/rpm/Packages.db";
/// So many lines of description make a header of several pages.
const LONG: usize = 1000;

/// A root file system with two packages.
fn installed(lines_of_description: usize) -> Site {
    let site = Site::new();
    let long = "A long description.\n".repeat(lines_of_description);
    let spec = format!(
        "Name: shop-cart\nEpoch: 1\nVersion: 2.1\nRelease: 3.el9\nSummary: a\nLicense: MIT\nBuildArch: noarch\n\
         %description\n%files\n%package -n libcart\nSummary: b\n%description -n libcart\n{long}%files -n libcart\n"
    );
    site.write("cart.spec", spec);
    site.write("root/etc/os-release", "ID=\"rocky\"\nVERSION_ID=\"9.4\"\n");
    shell(&site, r#"rpmbuild -D "_topdir $PWD" -D "_dbpath $PWD/unused" -bb cart.spec"#);
    shell(&site, r#"rpm -D "_db_backend sqlite" --dbpath "$PWD/root/var/lib/rpm" -i --justdb --nodeps RPMS/*/*"#);
    site
}

/// The change is left in the log, as when rpm is stopped before it closes the database.
fn remove_libcart(site: &Site) {
    let removal = "delete from Packages where length(blob) = (select max(length(blob)) from Packages)";
    shell(
        site,
        &format!("cp -r root live; sqlite3 live/var/lib/rpm/rpmdb.sqlite '{removal}' '.shell cp -r live/var root'"),
    );
}

/// Debian's rpm cannot write this format, so the file is put together here.
fn convert_to_ndb(site: &Site) {
    shell(site, &format!("sqlite3 {SQLITE} 'select writefile(hnum, blob) from Packages'; rm -r root/var"));
    let record =
        |magic: &[u8], words: [usize; 3]| [magic, words.map(|it| (it as u32).to_le_bytes()).as_flattened()].concat();
    let mut file = [record(b"RpmP", [0, 1, 1]), vec![0; 16], record(b"Slot", [0; 3]).repeat(254)].concat();
    for number in [1, 2] {
        let (header, start) = (fs::read(site.path(number.to_string())).unwrap(), file.len());
        file.extend([record(b"BlbS", [number, 1, header.len()]), header].concat());
        file.resize((file.len() + 12).next_multiple_of(16), 0);
        let slot = record(b"Slot", [number, start / 16, (file.len() - start) / 16]);
        file[16 * (number + 1)..][..16].copy_from_slice(&slot);
    }
    site.write(NDB, file);
}

fn convert_to_berkeley(site: &Site, page_size: usize) {
    let rows = "select printf(' %02x000000', hnum) || char(10) || ' ' || lower(hex(blob)) from Packages";
    let dump = format!(
        r#"printf 'VERSION=3\nformat=bytevalue\ntype=hash\ndb_pagesize={page_size}\nHEADER=END\n 00000000\n 02000000\n'
           sqlite3 {SQLITE} "{rows}"; echo DATA=END"#
    );
    shell(site, &format!("({dump}) | db_load {BERKELEY}; rm {SQLITE}*"));
}

/// The files of one database in each format, with little in them but structure.
pub fn small_databases() -> [Vec<(String, Vec<u8>)>; 3] {
    let site = installed(1);
    let read = |path: &str| (path.to_owned(), fs::read(site.path(path)).unwrap());
    let shrink = "pragma page_size=512; attach 'full' as rpm; create table Packages(hnum integer primary key, blob);
                  insert into Packages select * from rpm.Packages; pragma main.journal_mode=wal";
    shell(&site, &format!("mv {SQLITE} full; rm -f {SQLITE}-*; sqlite3 {SQLITE} \"{shrink}\"; cp {SQLITE} small"));
    convert_to_berkeley(&site, 512);
    let berkeley = read(BERKELEY);
    shell(&site, &format!("cp small {SQLITE}"));
    remove_libcart(&site);
    let sqlite = vec![read(SQLITE), read(&format!("{SQLITE}-wal"))];
    shell(&site, &format!("rm {SQLITE}*; cp small {SQLITE}"));
    convert_to_ndb(&site);
    [sqlite, vec![berkeley], vec![read(NDB)]]
}

#[test]
fn sqlite_is_read_with_its_log() {
    let site = installed(LONG);
    assert_eq!(purls(scan(&site, "root")), PURLS);
    remove_libcart(&site);
    assert_ne!(fs::metadata(site.path(format!("{SQLITE}-wal"))).unwrap().len(), 0);
    assert_eq!(purls(scan(&site, "root")), PURLS[1..]);
}

#[test]
fn ndb_is_read() {
    let site = installed(LONG);
    convert_to_ndb(&site);
    assert_eq!(purls(scan(&site, "root")), PURLS);
}

#[test]
fn berkeley_db_is_read() {
    let site = installed(LONG);
    convert_to_berkeley(&site, 4096);
    assert_eq!(purls(scan(&site, "root")), PURLS);
}

/// Reading it as often as it is pointed to could take hours.
#[test]
fn a_header_that_many_slots_point_to_is_damage() {
    let site = installed(1);
    convert_to_ndb(&site);
    let mut file = fs::read(site.path(NDB)).unwrap();
    (3..256).for_each(|slot| file.copy_within(32..48, 16 * slot));
    site.write(NDB, file);
    assert!(scan(&site, "root").exits(3).stdout.contains("a page is damaged"));
}

#[test]
fn a_damaged_database_is_a_gap_and_crashes_nothing() {
    let site = installed(LONG);
    let whole = fs::read(site.path(SQLITE)).unwrap();
    site.write("bad/cut/rpmdb.sqlite", &whole[..8192]);
    site.write("bad/other/rpmdb.sqlite", "something else");
    let mut random = fastrand::Rng::with_seed(1);
    for copy in 0..50 {
        let mut damaged = whole.clone();
        (0..40).for_each(|_| damaged[random.usize(..whole.len()) & !0xfe0] = random.u8(..));
        site.write(format!("bad/random-{copy}/rpmdb.sqlite"), damaged);
    }
    let report = scan(&site, "bad").exits(3).report();
    assert_eq!(report["verdict"]["reasons"], serde_json::json!(["SCAN_INCOMPLETE"]));
    assert_eq!(report["gaps"][0]["reason"], "cannot read this package database: it is cut off, or a page is damaged");
    assert_eq!(report["gaps"][1]["path"], "other/rpmdb.sqlite");
}

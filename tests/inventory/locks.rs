//! Lock files.

use std::fs;
use std::path::Path;

use super::{purls, scan_directory, scan_file, scan_image};
use crate::support::site::column;

const NPM: &[&str] =
    &["pkg:npm/%40shop/cart@2.0.0", "pkg:npm/price_tag@0.9.0", "pkg:npm/price_tag@1.0.0-rc.1", "pkg:npm/till@3.1.0"];
const PYTHON: &[&str] = &["pkg:pypi/cart@2.0", "pkg:pypi/price-tag@1%210.9.post1"];
const GO: &[&str] = &["pkg:golang/fork.example/till@v1.10.0", "pkg:golang/shop.example/Cart/v2@v2.0.0"];

pub const LOCKS: [(&str, &[&str]); 16] = [
    ("npm-1/package-lock.json", NPM),
    ("npm-3/package-lock.json", NPM),
    ("yarn-classic/yarn.lock", NPM),
    ("yarn-berry/yarn.lock", NPM),
    ("pnpm-5/pnpm-lock.yaml", NPM),
    ("pnpm-6/pnpm-lock.yaml", NPM),
    ("pnpm-9/pnpm-lock.yaml", NPM),
    ("pip/requirements.txt", PYTHON),
    ("pipenv/Pipfile.lock", PYTHON),
    ("poetry/poetry.lock", PYTHON),
    ("uv/uv.lock", PYTHON),
    ("pylock/pylock.toml", PYTHON),
    ("cargo/Cargo.lock", &["pkg:cargo/cart@2.0.0%2Bfast"]),
    ("go/go.mod", GO),
    ("go-sum/go.sum", GO),
    ("bundler/Gemfile.lock", &["pkg:gem/cart@2.0.0", "pkg:gem/till@3.1.0"]),
];

pub fn fixture(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/inventory/fixtures").join(path)).unwrap()
}

#[test]
fn each_kind_gives_its_packages_however_it_was_saved() {
    for (path, expected) in LOCKS {
        let text = fixture(path);
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [text.replace('\n', "\r").into_bytes(), text.into_bytes(), windows.into_bytes(), utf16] {
            let mut found = purls(scan_file(path, saved));
            found.sort();
            assert_eq!(found, expected, "{path}");
        }
    }
}

#[test]
fn a_lone_lock_file_is_known_under_a_longer_name_in_any_case() {
    assert_eq!(purls(scan_file("old-Yarn.LOCK", fixture("yarn-classic/yarn.lock"))), NPM);
}

#[test]
fn a_package_is_placed_on_its_line() {
    for (path, lines) in [
        ("npm-3/package-lock.json", &["6", "7", "9", "11"][..]),
        ("pnpm-6/pnpm-lock.yaml", &["3", "5", "7", "9"]),
        ("uv/uv.lock", &["4", "13"]),
    ] {
        assert_eq!(column(&scan_file(path, fixture(path)).report()["packages"], "/locations/0/line"), lines, "{path}");
    }
}

#[test]
fn a_go_sum_only_fills_in_for_an_old_go_mod() {
    let sums = "shop.example/indirect v0.1.0 h1:AA=\nfork.example/till v1.0.0 h1:AA=\n";
    let listed = |module: &str| purls(scan_directory(&[("go.mod", module), ("go.sum", sums)]));
    let module = fixture("go/go.mod");
    assert_eq!(listed(&module), GO);
    assert_eq!(listed(&module.replace("1.22.0", "1.16")), [GO, &["pkg:golang/shop.example/indirect@v0.1.0"]].concat());
}

#[test]
fn an_image_has_no_development_dependencies_that_are_only_locked() {
    let found = purls(scan_image(&[&[("app/package-lock.json", &fixture("npm-3/package-lock.json"))]]));
    assert_eq!(found, [NPM[0], NPM[1], NPM[3]]);
}

#[test]
fn a_yarn_alias_without_a_range_is_seen_through() {
    let lock = "\"till@npm:@shop/cart\":\n  version \"2.0.0\"\n";
    assert_eq!(purls(scan_file("yarn.lock", lock)), NPM[..1]);
}

#[test]
fn a_helm_lock_file_is_not_taken_for_requirements() {
    let helm = ("chart/requirements.lock", "dependencies:\n- name: cart\n  version: 1.0.0\ndigest: sha256:00\n");
    assert_eq!(purls(scan_directory(&[helm, ("requirements.lock", "cart==2.0")])), PYTHON[..1]);
}

#[test]
fn a_go_module_that_a_directory_replaces_is_not_listed() {
    let module = "require shop.example/cart v1.0.0\nreplace shop.example/cart => \"../my cart\"\n";
    assert_eq!(purls(scan_file("go.mod", module)), [""; 0]);
}

#[test]
fn an_archive_at_a_registrys_address_is_the_package_that_the_address_names() {
    let address = "https://packages.example/npm/@shop/cart/-/cart-2.0.0.tgz";
    let yarn = format!("\"till@{address}\":\n  version \"2.0.0\"\n");
    let npm = format!(r#"{{"dependencies": {{"till": {{"version": "{address}"}}}}}}"#);
    assert_eq!(purls(scan_file("yarn.lock", yarn)), NPM[..1]);
    assert_eq!(purls(scan_file("package-lock.json", npm)), NPM[..1]);
}

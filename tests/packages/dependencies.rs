use std::sync::OnceLock;
use std::time::Instant;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::json;

use super::*;
use crate::support::packages::{integrity, sha256};
use crate::support::site::column;

/// Each format's lock file for `cart` 1.0.0 with these hashes, `forked` from git, and the directory `own`.
fn lock_files(npm: &str, wheel: &str, krate: &str) -> Vec<(&'static str, String)> {
    let (git, url) = ("git+https://git.invalid/forked.git#abc", "https://public.invalid/cart/-/cart-1.0.0.tgz");
    let cart = json!({"version": "1.0.0", "resolved": url, "integrity": npm});
    let modern = json!({"lockfileVersion": 3, "packages": {
        "": {"name": "app"},
        "libs/own": {"name": "own"},
        "node_modules/own": {"resolved": "libs/own", "link": true},
        "node_modules/cart": cart,
        "node_modules/forked": {"version": "2.0.0", "resolved": git},
        "node_modules/forked/node_modules/alias": {"name": "cart", "version": "1.0.0"},
    }});
    let old = json!({"lockfileVersion": 1, "dependencies": {
        "cart": cart, "forked": {"version": git}, "own": {"version": "file:../own"},
    }});
    let pipfile = json!({
        "_meta": {"pipfile-spec": 6},
        "default": {"forked": {"git": git}, "own": {"path": ".", "editable": true}},
        "docs": {"cart": {"version": "==1.0.0", "hashes": [format!("sha256:{wheel}")]}},
    });
    let tables = |heading: &str, [cart, forked, own]: [&str; 3]| {
        let table = |(name, rest)| format!("[[{heading}]]\nname = '{name}'\nversion = '1.0.0'\n{rest}\n");
        [("cart", cart), ("forked", forked), ("own", own)].map(table).concat()
    };
    let files = format!("files = [{{file = 'a.whl', hash = 'sha256:{wheel}'}}]");
    let of_uv = format!("source.registry = 'https://index.invalid'\nwheels = [{{hash = 'sha256:{wheel}'}}]");
    let of_cargo = format!("source = 'registry+https://index.invalid'\nchecksum = '{krate}'");
    vec![
        ("package-lock.json", modern.to_string()),
        ("npm-shrinkwrap.json", old.to_string()),
        (
            "yarn.lock",
            format!(
                "cart@^1:\n  version \"1.0.0\"\n  resolved \"{url}\"\n  integrity {npm}\n\n\
                 \"forked@{git}\":\n  version \"2.0.0\"\n  resolved \"{git}\"\n\n\"own@link:own\":\n  version \"0.0.0\"\n"
            ),
        ),
        (
            "pnpm-lock.yaml",
            format!(
                "lockfileVersion: '9.0'\nimporters:\n  .:\n    dependencies:\n      own: {{version: 'link:own'}}\n\
                 packages:\n  cart@1.0.0:\n    resolution: {{integrity: {npm}}}\n  \
                 forked@{git}:\n    resolution: {{repo: '{git}', type: git}}\n    version: 2.0.0\n"
            ),
        ),
        (
            "prod.txt",
            format!("Cart[fast]==1.0 ; os_name == 'posix' \\\n  --hash=sha256:{wheel}\nforked @ {git}\n-e own\n"),
        ),
        ("Pipfile.lock", pipfile.to_string()),
        ("poetry.lock", tables("package", [&files, "source.type = 'git'", "source.type = 'directory'"])),
        ("pdm.lock", tables("package", [&files, "git = 'x'", "path = '../own'"])),
        ("uv.lock", tables("package", [&of_uv, "source.git = 'x'", "source.editable = '.'"])),
        (
            "pylock.toml",
            tables("packages", [&format!("sdist.hashes.sha256 = '{wheel}'"), "vcs.url = 'x'", "directory.path = '.'"]),
        ),
        ("Cargo.lock", tables("package", [&of_cargo, &format!("source = '{git}'"), ""])),
    ]
}

#[test]
fn every_entry_of_every_format_is_accounted_for() {
    let [npm, pypi, cargo] = carts(&[]);
    let files = lock_files(&integrity(npm.archive()), &sha256(pypi.archive()), &sha256(cargo.archive()));
    let (site, _registries) = site_with([npm, pypi, cargo]);
    for (name, text) in files {
        site.write(name, format!("\u{feff}{}", text.replace('\n', "\r\n")));
        let answer = site.scan(&["--deps", name]).exits(3).json();
        assert_eq!(column(&answer["reports"], "/verdict/state"), ["allowed", "quarantined"], "{name}: {answer}");
        assert_mentions(&answer["reports"][1]["target"], ":forked");
        assert_mentions(&answer["reports"][1]["gaps"], "it comes from git");
        assert_mentions(&answer["summary"]["directories"], ":own");
    }
}

#[test]
fn a_lock_file_that_pins_other_bytes_is_not_answered_by_the_registrys() {
    let (site, _registries) = site_with(carts(&[]));
    for (name, text) in lock_files(&integrity(b"other"), &sha256(b"other"), &sha256(b"other")) {
        site.write(name, text);
        assert_eq!(reasons(&site.scan(&["--deps", name]).exits(3).report()), ["LOCK_MISMATCH"], "{name}");
    }
    site.run(&["why", "npm:cart@1.0.0"]).exits(0);
}

#[test]
fn one_summary_covers_them_all_and_the_second_time_fetches_no_archive() {
    let clean = (0..20).map(|number| Version::npm(&format!("part-{number}"), "1.0.0", &[]));
    let versions: Vec<_> = clean.chain([Version::npm("@shop/leaky", "1.0.0", &[(".env", &leak(1))])]).collect();
    let entry = |it: &Version| json!({"version": "1.0.0", "integrity": integrity(it.archive())});
    let mut packages = Value::from_iter(versions.iter().map(|it| (format!("node_modules/{}", it.name), entry(it))));
    packages["node_modules/part-1/node_modules/inner"] = json!({"version": "1.0.0", "inBundle": true});
    packages["node_modules/gone"] = json!({"version": "1.0.0"});
    let (site, registries) = site_with(versions);
    site.write("package-lock.json", json!({"lockfileVersion": 3, "packages": packages}).to_string());
    let ran = site.run(&["scan", "--deps", "package-lock.json"]).exits(1);
    assert!(
        ran.stdout.ends_with("Bundled in others: npm:inner@1.0.0\n22 targets: 1 denied, 20 allowed, 1 not scanned\n")
    );
    assert_mentions(ran.stderr, "npm:gone@1.0.0: ");
    let summary = site.scan(&["--deps", "package-lock.json"]).exits(1).json()["summary"].take();
    assert_eq!([&summary["denied"], &summary["allowed"], &summary["errors"]], [1, 20, 1]);
    assert_eq!(registries.downloads(), 21);
}

#[test]
fn one_refusal_makes_all_packages_wait_but_not_forever() {
    let names: Vec<_> = (0..8).map(|number| format!("part{number}")).collect();
    let (site, registries) = site_with(names.iter().map(|name| Version::pypi(name, "1.0", &[])));
    site.configure(&format!("worker = {{max_concurrent = 1, max_attempts = 2}}\n{}", registries.configuration()));
    site.write("requirements.txt", names.iter().map(|name| format!("{name}==1.0\n")).collect::<String>());
    let refusal = || (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]).into_response();
    let first_at = OnceLock::new();
    registries.interfere(move |_| (first_at.get_or_init(Instant::now).elapsed().as_millis() < 900).then(refusal));
    let arguments = ["--scanners", "secrets", "--deps", "requirements.txt"];
    site.scan(&arguments).exits(0);
    assert_eq!(registries.mock.requests().len(), 1 + 8 + registries.downloads());
    registries.interfere(move |_| Some(refusal()));
    assert_eq!(site.scan(&arguments).exits(3).json()["summary"]["quarantined"], 8);
}

#[test]
fn requirements_are_followed_into_other_files_and_loose_ones_are_reported() {
    let (site, _registries) = site_with(carts(&[]));
    site.write("needs/requirements.txt", "-r base\nbasket>=2\nhttps://ali:sesame@files.invalid/till-1.0.zip\n");
    site.write("needs/base", "--requirement=requirements.txt\ncart==1.0.0\n");
    let ran = site.scan(&["--deps", "needs/requirements.txt"]).exits(3);
    assert_eq!(column(&ran.json()["reports"], "/target"), ["pypi:cart@1.0.0", "pypi:basket", "pypi:till-1.0.zip"]);
    assert!(ran.stdout.contains("not pinned to one version") && !ran.stdout.contains("sesame"));
}

#[test]
fn bytes_that_the_lock_file_leaves_open_are_warned_of() {
    let versions = carts(&[]);
    let hashes = format!("--hash sha256:{} --hash=sha256:{}", sha256(versions[1].archive()), sha256(b"other"));
    let (site, _registries) = site_with(versions);
    for text in [format!("cart==1.0.0 {hashes}"), "-i https://index.invalid\ncart==1.0.0".to_owned()] {
        site.write("requirements.txt", text);
        assert_eq!(reasons(&site.scan(&["--deps", "requirements.txt"]).exits(0).report()), ["LOCK_UNCHECKED"]);
    }
}

#[test]
fn a_lock_file_that_cannot_be_read_exits_2() {
    let (site, _registries) = site_with(carts(&[]));
    site.write("package-lock.json", "{\"lockfileVersion\": 3, \"packages\": {");
    site.write("package.json", "{}");
    site.write("requirements.txt", "cart==1.0.0\ncart=1\n");
    for (name, cause) in [
        ("package-lock.json", "EOF while parsing"),
        ("package.json", "not named like a lock file"),
        ("requirements.txt", "line 2"),
        ("yarn.lock", "No such file"),
        (".", "not a file"),
    ] {
        assert_mentions(site.run(&["scan", "--deps", name]).exits(2).stderr, cause);
    }
    site.write("requirements.txt", "# nothing yet\n");
    assert_mentions(site.run(&["scan", "--deps", "requirements.txt"]).exits(0).stdout, "No dependencies");
}

//! Inputs to start from, made by the builders of the other tests.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use tidewaiter::model::{Digest, Role};
use tidewaiter::scanner::secrets::{Example, matcher};

use super::targets::{SEPARATOR, answers};
use crate::inventory::{binaries, installed, locks, rpm, sbom};
use crate::malware::sample::samples;
use crate::secrets::labelled;
use crate::support::archives::{gzip, tar, tgz, zip};
use crate::support::fakes::github_token;
use crate::support::images::{Image, layout};
use crate::support::site::{Ran, Site};

type Seeds = Vec<Vec<u8>>;

const NAMES: &str = "alpine:3.20
[::1]:5000/shop/cart:v1
docker://Host.Test/a/b@DIGEST
upload:cart.tgz@DIGEST
oci:/srv/images:v1
linux/arm/v7
sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=
npm:@shop/cart@1.0.0-rc.1
pypi:Shop_Cart==1!2.0
cargo:inhouse/cart@=1.0.0
pkg:maven/com.shop/cart@1.0?type=jar#lib
pkg:deb/debian/libcart1@1:2.0-1%2Bb1?arch=amd64&distro=debian-12&upstream=cart%401:2.0-1
pkg:rpm/redhat/libcart@2-1?epoch=1&distro=rhel-9.4&upstream=shop-cart-2-1.src.rpm";

const LICENCES: &str = "(MIT OR Apache-2.0) AND GPL-2.0-only WITH Classpath-exception-2.0
GNU General Public License v3 or later (GPLv3+)
MIT/X11 | BSD & LicenseRef-Shop, ISC
https://licences.test/Apache-2.0.txt
AGPL-*";

const VERSIONS: [&str; 4] = [
    "1:1.0~rc1-1+b2\n1.0^git1-1.el9\n1.0_p1_rc1-r2",
    "1.0.0-alpha.1+x\nv1.0.0-beta10\ngo1.21rc2",
    "1!1.0.post1.dev2+cpu\n1.0.M3-SNAPSHOT\n1.0-sp1",
    "1.2\n1.10\n1.02a",
];

const SIMPLE_PAGES: [&str; 2] = [
    r#"<base href="/f/"><!-- c --><A HREF='a-1%2Bb.zip?x&amp;y#sha256=00' data-yanked="&#39;&#x3e;">a</A>"#,
    r#"{"files": [{"filename": "a-1.zip", "url": "a-1.zip", "hashes": {"sha256": "00"}, "yanked": true}]}"#,
];

/// Each writes an archive of the folder `in` to `out`.
const TARS: [&str; 3] = [
    "tar -b1 --format=gnu --sparse -cf out -C in .",
    "tar -b1 --format=pax --sparse -cf out -C in .",
    "tar -b1 --format=v7 -cf out -C in etc",
];
const OTHER_ARCHIVES: [&str; 10] = [
    "tar -b1 -cjf out in/etc",
    "tar -b1 -c in/etc | xz -0 > out",
    "tar -b1 -c in/etc | xz -0 --format=lzma > out",
    "tar -b1 --zstd -cf out in/etc",
    "gzip -c in/etc/os-release > out",
    "zip -qr0 -fz out.zip in/etc; mv out.zip out",
    "zip -qr - in/etc | cat > out",
    "zip -qr -Z bzip2 - in/app | cat > out",
    "(echo '#!/bin/sh'; zip -qr0 - in/etc) > out",
    "python3 -c \"import zipfile as z; z.ZipFile('out', 'w', z.ZIP_LZMA).write('in/etc/os-release')\"",
];

pub fn of(target: &str) -> Seeds {
    let lines = |text: &str| text.lines().map(Vec::from).collect();
    match target {
        "names" => lines(&NAMES.replace("DIGEST", &Digest::of(b"").to_string())),
        "licences" => lines(LICENCES),
        "versions" => VERSIONS.map(Vec::from).into(),
        "advisories" => files_under("docs/sample/advisories"),
        "simple-page" => SIMPLE_PAGES.map(Vec::from).into(),
        "layers" => {
            [packed_by(&TARS), vec![tar(&[("a.jar", zip(&installed::FILES)), ("a.tgz", tgz(&[("a", "b")]))])]].concat()
        }
        "archives" => packed_by(&OTHER_ARCHIVES).into_iter().chain(installed::archives().map(|it| it.0)).collect(),
        "saved-images" => saved_images(),
        "image-configs" => vec![image_config()],
        "installed" => {
            installed::FILES.iter().map(|file| input_of(&[*file])).chain([input_of(&installed::FILES)]).collect()
        }
        "binary-formats" => binary_formats(),
        "lock-files" => lock_files(),
        "secrets" | "windows" => secrets(),
        "malware" => malware(),
        "protocol" => protocol(),
        _ => panic!("`{target}` has no seeds"),
    }
}

fn input_of(files: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Vec<u8> {
    let files = files.iter().map(|(path, content)| [path.as_ref().as_bytes(), b"\n", content.as_ref()].concat());
    files.collect::<Vec<_>>().join(SEPARATOR)
}

fn files_under(folder: &str) -> Seeds {
    let walk = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).sort_by_file_name();
    let files = walk.into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    files.map(|file| fs::read(file.path()).unwrap()).collect()
}

fn packed_by(scripts: &[&str]) -> Seeds {
    let site = Site::new();
    let shell = |script: &str| Ran::of(Command::new("sh").args(["-ec", script]).current_dir(site.path(""))).exits(0);
    site.write("in/etc/os-release", "ID=debian");
    site.write("in/app/go.sum", "shop.example/cart v1.0.0 h1:A\n".repeat(20));
    site.write(format!("in/{}", "long".repeat(30)), "");
    shell(
        "cd in; ln app/go.sum go.sum; ln -s app link; touch .wh.gone app/.wh..wh..opq
         truncate -s 100k holes",
    );
    let pack = |script: &&str| {
        shell(script);
        fs::read(site.path("out")).unwrap()
    };
    scripts.iter().map(pack).collect()
}

fn saved_images() -> Seeds {
    let files = layout(&[("latest", &Image::new(&[tgz(&[("a", "b")])]))]);
    let saved = tar(&files.iter().map(|(name, bytes)| (name.as_str(), bytes)).collect::<Vec<_>>());
    [vec![gzip(&saved), saved], packed_by(&TARS)].concat()
}

fn image_config() -> Vec<u8> {
    let config = json!({
        "created": "2026-01-05T00:00:00Z",
        "config": {"Env": [format!("TOKEN={}", github_token(1))], "Labels": {"password": "a"}, "Tty": false},
        "history": [{"created_by": "RUN mysql -u a:b -p c --token d"}, {"empty_layer": true}],
    });
    config.to_string().into()
}

fn binary_formats() -> Seeds {
    let binaries = [binaries::of_go(&binaries::go_build_info(), 1), binaries::auditable(1)];
    let databases = rpm::small_databases().map(|files| input_of(&files));
    let binaries = binaries.into_iter().chain(binaries::for_other_systems());
    binaries.map(|binary| input_of(&[("shop", binary)])).chain(databases).collect()
}

fn lock_files() -> Seeds {
    let locks = locks::LOCKS.map(|(path, _)| input_of(&[(path, locks::fixture(path))]));
    let sboms = sbom::of_other_tools().map(|document| input_of(&[("bom.json", document.to_string())]));
    locks.into_iter().chain(sboms).collect()
}

fn secrets() -> Seeds {
    let mut random = fastrand::Rng::with_seed(1);
    let examples = matcher().rules().filter_map(|rule| {
        let example = Example::fill(rule, rule.examples.first()?, &mut random).ok()?;
        Some(input_of(&[("settings.conf", example.text)]))
    });
    let cases = labelled::cases("first", 1).into_iter().map(|case| input_of(&[(case.path, case.content)]));
    examples.chain(cases).collect()
}

fn malware() -> Seeds {
    let all = files_under("tests/malware/samples").into_iter().flat_map(|file| samples(str::from_utf8(&file).unwrap()));
    all.map(|sample| input_of(&sample.installed())).collect()
}

/// Whole conversations, and the first message of each.
fn protocol() -> Seeds {
    let leak = tar(&[("a.env", github_token(1)), ("broken.zip", "PK\x03\x04".to_owned())]);
    let conversations = [
        answers(&packed_by(&TARS[..1])[0], Role::Layer, "inventory"),
        answers(&tar(&installed::FILES[..3]), Role::Layer, "inventory"),
        answers(&leak, Role::Layer, "secrets"),
        answers(&image_config(), Role::Config, "secrets"),
    ];
    let first_message = |said: &Vec<u8>| {
        let (length, rest) = said.split_first_chunk().unwrap();
        rest[..u32::from_le_bytes(*length) as usize].to_vec()
    };
    conversations.iter().flat_map(|said| [first_message(said), said.clone()]).collect()
}

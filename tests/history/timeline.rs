use std::collections::BTreeMap;

use serde_json::json;
use tidewaiter::model::Digest;

use super::{built_on, day, finding_at, history, leak, plain};
use crate::support::archives::{tar, tgz};
use crate::support::fakes::github_token;
use crate::support::images::{Image, blob_path, layout};
use crate::support::registry::{Options, Registry, log_in};
use crate::support::site::{Site, column};

/// The names run against the dates. The first leak comes, is covered up, and goes; the second goes and comes back.
fn releases() -> Vec<(&'static str, Image)> {
    let (base, cover) = (plain("base"), tgz(&[(".wh.leak-1", "")]));
    let newest = built_on(5, &[base.clone(), leak(2)]);
    vec![
        ("e", built_on(1, std::slice::from_ref(&base))),
        ("d", built_on(2, &[base.clone(), leak(1), leak(2), plain("top")])),
        ("c", built_on(3, &[base.clone(), leak(1), cover])),
        ("b", built_on(4, &[base, plain("top")])),
        ("a1", newest.clone()),
        ("latest", newest),
    ]
}

fn files_of(images: &[(impl AsRef<str>, Image)]) -> BTreeMap<String, Vec<u8>> {
    layout(&Vec::from_iter(images.iter().map(|(tag, image)| (tag.as_ref(), image))))
}

fn site_with(images: &[(impl AsRef<str>, Image)]) -> Site {
    let site = Site::new();
    for (name, bytes) in files_of(images) {
        site.write(format!("app/{name}"), bytes);
    }
    site
}

#[test]
fn each_finding_has_its_tags_its_arrival_and_its_end() {
    let site = site_with(&releases());
    let timeline = history(&site, &["oci:app"]).exits(1).json();
    assert_eq!(column(&timeline["versions"], "/tag"), ["e", "d", "c", "b", "a1"]);
    assert_eq!(column(&timeline["versions"], "/came"), ["0", "2", "0", "0", "1"]);
    assert_eq!(column(&timeline["versions"], "/went"), ["0", "0", "1", "1", "0"]);
    let (first, second) = (finding_at(&timeline, "leak-1"), finding_at(&timeline, "leak-2"));
    assert_eq!((&first["tags"], &second["tags"]), (&json!(["d", "c"]), &json!(["d", "a1", "latest"])));
    assert_eq!(first["secret_sha256"], Digest::of(github_token(1).as_bytes()).hex());
    let layer =
        json!({"digest": Digest::of(&leak(1)), "position": 2, "position_from_top": 3, "created_by": "RUN step-2"});
    assert_eq!((&first["introduced"]["tag"], &first["introduced"]["layer"]), (&json!("d"), &layer));
    assert_eq!((&first["removed"]["tag"], &first["removed"]["exact"]), (&json!("b"), &json!(true)));
    assert!(second["removed"].is_null());
    // Five layers and five configs.
    assert_eq!(timeline["work"]["blobs_read"], 10);

    let text = site.run(&["history", "app"]).exits(1).stdout;
    for line in [".#o..  d to c (2 versions)", "went with b", ".#..#  d, a1", "still in the newest", "Read 0 blobs"] {
        assert!(text.contains(line), "{line}:\n{text}");
    }
    assert!(!text.contains(&github_token(1)) && !site.has_stored(&github_token(1)));
}

#[test]
fn a_registry_and_a_tar_tell_the_same_as_a_layout() {
    let (site, login) = (site_with(&releases()), ("someone".to_owned(), "letmein-for-a-test".to_owned()));
    let registry = Registry::with(Options { login: Some(login.clone()), ..Options::default() });
    for (tag, image) in releases() {
        registry.stock(&format!("shop/app:{tag}"), &image);
    }
    registry.stock(&format!("shop/app:sha256-{}.sig", releases()[0].1.digest().hex()), &built_on(9, &[leak(9)]));
    let files = files_of(&releases());
    site.write("app.tar", tar(&Vec::from_iter(files.iter().map(|(name, bytes)| (name.as_str(), bytes)))));
    let repository = format!("{}/shop/app", registry.host);
    assert!(history(&site, &[&repository]).exits(2).stderr.contains("docker login"));
    log_in(&site, &registry.host, &login.0, &login.1);
    for options in [&[][..], &["--depth", "3"]] {
        let [layout, registry, tar] =
            ["oci:app", &repository, "app.tar"].map(|it| history(&site, &[&[it], options].concat()).exits(1).json());
        for other in [registry, tar] {
            assert_eq!((&other["versions"], &other["findings"]), (&layout["versions"], &layout["findings"]));
        }
    }
}

#[test]
fn depth_scans_the_selectors_choice_and_claims_no_more_than_it_saw() {
    let site = site_with(&releases());
    let timeline = history(&site, &["oci:app", "--depth", "3"]).exits(1).json();
    assert_eq!(column(&timeline["versions"], "/tag"), ["e", "d", "a1"]);
    assert_eq!(column(&timeline["versions"], "/selected/reason"), ["oldest", "most_novel", "newest"]);
    assert_eq!(timeline["tags_left_out"], 2);
    let removed = &finding_at(&timeline, "leak-1")["removed"];
    assert_eq!((&removed["tag"], &removed["exact"]), (&json!("a1"), &json!(false)));
    history(&site, &["oci:app", "--tags", "b,e*"]).exits(0);
}

#[test]
fn a_tag_that_cannot_be_scanned_is_never_clean() {
    let layers = [leak(1), plain("lost"), plain("unopened"), plain("fine")];
    let images: Vec<_> =
        (1..).zip(&layers).map(|(at, it)| (format!("v{at}"), built_on(at, std::slice::from_ref(it)))).collect();
    let site = site_with(&images);
    for bytes in [layers[1].clone(), images[2].1.manifest().to_string().into_bytes()] {
        std::fs::remove_file(site.path("app").join(blob_path(&bytes))).unwrap();
    }
    let timeline = history(&site, &["oci:app"]).exits(1).json();
    assert_eq!(column(&timeline["versions"], "/complete"), ["true", "false", "false", "true"]);
    let finding = finding_at(&timeline, "leak-1");
    assert_eq!(finding["unknown_in"], json!(["v2", "v3"]));
    assert_eq!((&finding["removed"]["tag"], &finding["removed"]["exact"]), (&json!("v4"), &json!(false)));
    let text = site.run(&["history", "oci:app"]).stdout;
    assert!(["#??.", "went with v4 or earlier", "Not scanned in full"].iter().all(|it| text.contains(it)), "{text}");
    history(&site, &["oci:app", "--tags", "v3,v4", "--depth", "1"]).exits(3);
    let other_platform = site.run(&["history", "oci:app", "--tags", "v4", "--platform", "linux/s390x"]).exits(2);
    assert!(other_platform.stdout.starts_with("INCOMPLETE") && other_platform.stdout.contains("not scanned"));
}

#[test]
fn a_secret_in_the_config_is_given_no_layer() {
    let image = Image::configured(&[plain("base")], json!({"config": {"Env": [format!("KEY={}", github_token(1))]}}));
    let timeline = history(&site_with(&[("v1", image)]), &["oci:app"]).exits(1).json();
    assert!(finding_at(&timeline, "config.Env[0]")["introduced"]["layer"].is_null());
}

#[test]
fn hundreds_of_undated_tags_go_by_their_numbers_and_fit_on_a_screen() {
    let (base, leak) = (plain("base"), leak(1));
    let image = |number| {
        let layers = if (9..=110).contains(&number) { vec![base.clone(), leak.clone()] } else { vec![base.clone()] };
        (format!("1.{number}"), Image::configured(&layers, json!({"author": number})))
    };
    let text = site_with(&Vec::from_iter((1..=200).map(image))).run(&["history", "oci:app"]).exits(1).stdout;
    assert!(text.contains("1.9 to 1.110 (102 versions)") && text.contains("went with 1.111\n"), "{text}");
    assert!(text.lines().count() < 24 && text.lines().all(|line| line.len() <= 120), "{text}");
}

#[test]
fn what_has_no_history_is_refused_with_its_cause() {
    let (site, registry) = (site_with(&releases()), Registry::start());
    site.write("folder/file", "text");
    for (arguments, cause) in [
        (&["oci:app:e"][..], "names one image"),
        (&[&format!("{}/shop/app:latest", registry.host)], "names one image"),
        (&[&format!("{}/shop/none", registry.host)], "no such repository"),
        (&[&format!("{}/shop/none", registry.host), "--offline"], "--offline"),
        (&["oci:missing"], "no such file"),
        (&["folder"], "lists an image"),
        (&["oci:app", "--tags", "z*"], "none of its 6 tags"),
        (&["oci:app", "--depth", "0"], "--depth"),
    ] {
        let ran = history(&site, arguments).exits(2);
        assert!(ran.stderr.contains(cause), "{arguments:?}: {}", ran.stderr);
    }
}

#[test]
fn a_vulnerability_lasts_through_an_upgrade_that_does_not_fix_it() {
    let needing = |version: &str| vec![plain("base"), tgz(&[("requirements.txt", format!("demo=={version}\n"))])];
    let images = [("v1", "1.0", 1), ("v2", "1.5", 2), ("v3", "2.0", 3)];
    let site = site_with(&images.map(|(tag, version, day)| (tag, built_on(day, &needing(version)))));
    let range = json!({"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": "2.0"}]});
    let affected = json!({"package": {"ecosystem": "PyPI", "name": "demo"}, "ranges": [range]});
    site.write("flaw.json", json!({"id": "FLAW-1", "modified": day(1), "affected": [affected]}).to_string());
    let without_advisories = history(&site, &["oci:app"]).exits(3).json();
    assert_eq!(column(&without_advisories["versions"], "/complete"), ["false"; 3]);
    site.run(&["advisories", "import", "flaw.json"]).exits(0);
    let timeline = history(&site, &["oci:app"]).exits(1).json();
    assert_eq!(column(&timeline["findings"], "/tags"), [r#"["v1","v2"]"#]);
    let finding = finding_at(&timeline, "requirements.txt");
    assert_eq!((&finding["introduced"]["layer"]["position"], &finding["removed"]["tag"]), (&json!(2), &json!("v3")));
    assert!(site.run(&["history", "oci:app"]).stdout.contains("demo  FLAW-1\n  ##.  v1 to v2"));
}

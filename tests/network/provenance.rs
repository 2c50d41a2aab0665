//! The `provenance` scanner.

use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::{Value, json};
use sha2::{Digest, Sha512};

use super::sigstore::{Key, SIGNED_AT, Sigstore, base64};
use super::{assert_quarantined_for, scan, site_with, states};
use crate::support::packages::{PackageRegistries, Version, sha256};
use crate::support::site::{Site, column};

const REPOSITORY: &str = "https://github.com/shop/cart";
const ENTRY: &str = "/verificationMaterial/tlogEntries/0";
const WHEEL: usize = 0;
const SOURCE: usize = 1;

fn site_trusting(sigstore: &Sigstore, registries: &PackageRegistries, more: &str) -> Site {
    let site =
        site_with(&format!("network.provenance.trusted_root = 'root.json'\n{more}\n{}", registries.configuration()));
    site.write("root.json", sigstore.trusted_root().to_string());
    site
}

fn npm_subject(name: &str) -> Value {
    let digest = hex::encode(Sha512::digest(Version::npm("cart", "1.0.0", &[]).archive()));
    json!({"name": format!("pkg:npm/{name}@1.0.0"), "digest": {"sha512": digest}})
}

/// In the place of any earlier one. Gives the target.
fn publish_with(registries: &PackageRegistries, name: &str, attestations: Option<Value>) -> String {
    let mut version = Version::npm(name, "1.0.0", &[]).kept_in(&format!("git+{REPOSITORY}.git"));
    version.attestations = attestations;
    registries.shelves().versions.retain(|earlier| earlier.name != name);
    registries.shelves().versions.push(version);
    format!("npm:{name}")
}

/// As on npm, the registry's own attestation stands beside the build's.
fn publish(registries: &PackageRegistries, name: &str, bundles: &[Value]) -> String {
    let own = json!({"verificationMaterial": {"publicKey": {"hint": "the registry's"}}});
    let attestations = Vec::from_iter([&own].into_iter().chain(bundles).map(|bundle| json!({"bundle": bundle})));
    publish_with(registries, name, Some(json!({"attestations": attestations})))
}

fn as_on_pypi(bundle: &Value, repository: &str) -> Option<Value> {
    let (material, envelope) = (&bundle["verificationMaterial"], &bundle["dsseEnvelope"]);
    let attestation = json!({
        "version": 1,
        "verification_material": {"certificate": material["certificate"]["rawBytes"], "transparency_entries": material["tlogEntries"]},
        "envelope": {"statement": envelope["payload"], "signature": envelope["signatures"][0]["sig"]},
    });
    let publisher = json!({"kind": "GitHub", "repository": repository});
    Some(json!({"version": 1, "attestation_bundles": [{"publisher": publisher, "attestations": [attestation]}]}))
}

#[test]
fn a_sound_attestation_passes_and_each_part_that_is_tampered_with_denies() {
    let (sigstore, registries, subject) = (Sigstore::new(), PackageRegistries::start([]), npm_subject("cart"));
    let site = site_trusting(&sigstore, &registries, "");
    let sound = sigstore.attest(REPOSITORY, &subject);
    let findings = |bundles: &[Value]| scan(&site, "provenance", &[publish(&registries, "cart", bundles)]);
    assert_eq!(findings(std::slice::from_ref(&sound)).exits(0).report()["findings"], json!([]));

    let other = sigstore.attest(REPOSITORY, &subject);
    let with = |pointer: &str, value: Option<Value>| {
        let mut bundle = sound.clone();
        *bundle.pointer_mut(pointer).unwrap() = value.unwrap_or_else(|| other.pointer(pointer).unwrap().clone());
        bundle
    };
    let from = |change: fn(&mut Sigstore)| {
        let mut changed = sigstore.clone();
        change(&mut changed);
        changed.attest(REPOSITORY, &subject)
    };
    let other_bytes = json!({"name": subject["name"], "digest": {"sha512": "0".repeat(128)}});
    for (bundle, cause) in [
        (sigstore.attest_as(&Key::new(), Some(&Key::new()), REPOSITORY, &subject), "signature is not that of"),
        (
            with(
                "/dsseEnvelope/payload",
                Some(sigstore.attest(REPOSITORY, &npm_subject("till"))["dsseEnvelope"]["payload"].take()),
            ),
            "signature",
        ),
        (from(|it| it.logs_at = SIGNED_AT + 3600), "expired"),
        (with(&format!("{ENTRY}/inclusionProof/hashes/0"), Some(base64([0; 32]).into())), "inclusion proof"),
        (with(&format!("{ENTRY}/inclusionProof/checkpoint"), None), "checkpoint"),
        (with(&format!("{ENTRY}/inclusionProof"), Some(Value::Null)), "inclusion proof"),
        (with(&format!("{ENTRY}/integratedTime"), Some((SIGNED_AT + 1).to_string().into())), "SET"),
        (with(ENTRY, None), "Rekor entry"),
        (sigstore.attest(REPOSITORY, &other_bytes), "about other bytes"),
        (sigstore.attest(REPOSITORY, &npm_subject("till")), "it is about pkg:npm/till@1.0.0"),
        (sigstore.attest("https://github.com/other/cart", &subject), "not by github.com/shop/cart"),
        (json!({}), "does not verify"),
    ] {
        let report = findings(&[sound.clone(), bundle]).exits(1).report();
        assert_eq!(report["verdict"]["reasons"], json!(["PROVENANCE_INVALID"]));
        let title = &column(&report["findings"], "/title")[0];
        assert!(title.contains(cause), "{title} lacks {cause}");
    }
}

#[test]
fn by_default_only_sigstores_public_instance_is_trusted() {
    let registries = PackageRegistries::start([]);
    let target = publish(&registries, "cart", &[Sigstore::new().attest(REPOSITORY, &npm_subject("cart"))]);
    assert_quarantined_for(scan(&site_with(&registries.configuration()), "provenance", &[target]), "is forged, or");
}

#[test]
fn a_rotated_key_quarantines_until_the_root_is_replaced_and_excuses_no_false_claim() {
    let rotations: [fn(&mut Sigstore); 3] =
        [|it| it.authority = Key::new(), |it| it.certificate_log = Key::new(), |it| it.log = Key::new()];
    for rotate in rotations {
        let (mut sigstore, registries, subject) = (Sigstore::new(), PackageRegistries::start([]), npm_subject("cart"));
        let site = site_trusting(&sigstore, &registries, "security.require_provenance = true");
        rotate(&mut sigstore);
        let with = |bundle: Value| scan(&site, "provenance", &[publish(&registries, "cart", &[bundle])]);
        assert_quarantined_for(with(sigstore.attest(REPOSITORY, &subject)), "set network.provenance.trusted_root");
        with(sigstore.attest("https://github.com/other/cart", &subject)).exits(1);
        site.write("root.json", sigstore.trusted_root().to_string());
        with(sigstore.attest(REPOSITORY, &subject)).exits(0);
    }
}

#[test]
fn every_file_of_a_pypi_release_is_verified_against_its_publisher() {
    let (sigstore, mut version) = (Sigstore::new(), Version::pypi("cart", "1.0", &[]));
    let attested = |file: usize, publisher| {
        let (name, archive) = &version.files[file];
        as_on_pypi(
            &sigstore.attest(REPOSITORY, &json!({"name": name, "digest": {"sha256": sha256(archive)}})),
            publisher,
        )
    };
    let cases = [
        (attested(WHEEL, "Shop/cart"), vec![]),
        (attested(WHEEL, "other/cart"), vec!["provenance-invalid"]),
        (attested(SOURCE, "shop/cart"), vec!["provenance-invalid"]),
        (None, vec!["provenance-missing"]),
    ];
    version.attestations = attested(SOURCE, "shop/cart");
    let registries = PackageRegistries::start([version]);
    let site =
        site_trusting(&sigstore, &registries, "security = { require_provenance = true, scanners = ['secrets'] }");
    for (of_wheel, rules) in cases {
        registries.interfere(move |request| {
            let is_for_it = request.uri.path().starts_with("/attestations/") && request.uri.path().ends_with(".whl");
            is_for_it.then(|| of_wheel.clone().map(Json).ok_or(StatusCode::NOT_FOUND).into_response())
        });
        let report = site.scan(&["pypi:cart"]).exits(i32::from(!rules.is_empty())).report();
        assert_eq!(column(&report["findings"], "/rule"), rules);
    }
}

#[test]
fn to_have_none_denies_only_where_the_policy_requires_it() {
    let (sigstore, registries) = (Sigstore::new(), PackageRegistries::start([]));
    let targets = [publish_with(&registries, "bare", None), publish(&registries, "only-accepted", &[])];
    assert_eq!(states(&scan(&site_trusting(&sigstore, &registries, ""), "provenance", &targets)), ["allowed"; 2]);
    let strict =
        site_trusting(&sigstore, &registries, "security = { require_provenance = true, max_severity = 'critical' }");
    let reports = scan(&strict, "provenance", &targets).exits(1).json()["reports"].take();
    assert_eq!(column(&reports, "/verdict/reasons/0"), ["PROVENANCE_INVALID"; 2]);
}

#[test]
fn garbage_from_the_registry_or_in_the_trusted_root_is_never_clean() {
    let (sigstore, registries) = (Sigstore::new(), PackageRegistries::start([]));
    let site = site_trusting(&sigstore, &registries, "");
    assert_quarantined_for(
        scan(&site, "provenance", &[publish_with(&registries, "cart", Some(json!({"error": "busy"})))]),
        "makes no sense",
    );
    site.write("root.json", "[");
    let target = publish(&registries, "cart", &[sigstore.attest(REPOSITORY, &npm_subject("cart"))]);
    assert_quarantined_for(scan(&site, "provenance", &[&target]), "network.provenance.trusted_root");
    std::fs::File::create(site.path("root.json")).unwrap().set_len((64 << 20) + 1).unwrap();
    assert_quarantined_for(scan(&site, "provenance", &[&target]), "root.json is larger than 64 MiB");
}

//! The inventory as `trivy sbom` reads it. It names no target, path or time, so equal packages give equal bytes.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::model::{Distribution, Package};

/// The `ID` in `os-release`, where Trivy has another name for it.
const FAMILIES: [(&str, &str); 6] = [
    ("almalinux", "alma"),
    ("amzn", "amazon"),
    ("mariner", "cbl-mariner"),
    ("ol", "oracle"),
    ("rhel", "redhat"),
    ("sle-micro", "slem"),
];

/// One in CycloneDX for each distribution, since Trivy takes only one in a document, and one for all other packages.
pub fn documents(packages: &[Package]) -> Vec<String> {
    let mut by_distribution = BTreeMap::from([(None, BTreeSet::new())]);
    for package in packages.iter().filter(|package| !package.version.is_empty()) {
        by_distribution.entry(package.distribution.as_ref()).or_default().insert(package);
    }
    let document = |(distribution, packages): (Option<&Distribution>, BTreeSet<&Package>)| {
        let components: Vec<_> =
            distribution.map(system).into_iter().chain(packages.into_iter().map(library)).collect();
        json!({"bomFormat": "CycloneDX", "specVersion": "1.5", "version": 1, "components": components}).to_string()
    };
    by_distribution.into_iter().map(document).collect()
}

fn system(Distribution { id, version }: &Distribution) -> Value {
    let family = FAMILIES.iter().find(|(known, _)| known == id).map_or(id.as_str(), |(_, family)| family);
    json!({"bom-ref": "system", "type": "operating-system", "name": family, "version": version})
}

/// Distributions' advisories name source packages, which Trivy takes from properties of its own.
fn library(package: &Package) -> Value {
    let property = |name: &str, value: &str| json!({"name": format!("aquasecurity:trivy:{name}"), "value": value});
    let source = package.source.iter().flat_map(|(name, version)| [("SrcName", name), ("SrcVersion", version)]);
    json!({
        "bom-ref": package.purl(),
        "type": "library",
        "name": package.name,
        "version": package.version,
        "purl": package.purl(),
        "properties": source.map(|(name, value)| property(name, value)).collect::<Vec<_>>(),
    })
}

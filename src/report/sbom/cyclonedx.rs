//! CycloneDX 1.6.

use std::collections::BTreeSet;

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};

use super::{Bill, Described, Streamed, TOOL, VERSION, without_nulls};
use crate::report::{PackageView, Reports};

pub fn cyclonedx(reports: &Reports) -> impl Serialize {
    Document(Bill::of(reports))
}

struct Document<'a>(Bill<'a>);

impl Serialize for Document<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(bill) = self;
        let components = bill.packages.values().map(|views| component(views, bill.licence(views)));
        let doubted = bill.targets.iter().filter(|target| target.doubt.is_some());
        let compositions = doubted.map(|target| json!({"aggregate": "incomplete", "dependencies": [target.id]}));
        let mut document = serializer.serialize_map(None)?;
        document.serialize_entry("bomFormat", "CycloneDX")?;
        document.serialize_entry("specVersion", "1.6")?;
        document.serialize_entry("serialNumber", &format!("urn:uuid:{}", bill.uuid))?;
        document.serialize_entry("version", &1)?;
        document.serialize_entry("metadata", &metadata(bill))?;
        document.serialize_entry("components", &Streamed(components))?;
        document.serialize_entry("dependencies", &Streamed(bill.targets.iter().map(dependencies)))?;
        document.serialize_entry("compositions", &Streamed(compositions))?;
        document.end()
    }
}

fn metadata(bill: &Bill<'_>) -> Value {
    let subject = match &bill.targets[..] {
        [only] => target(only),
        all => json!({
            "type": "application",
            "name": format!("{} targets", all.len()),
            "components": all.iter().map(target).collect::<Vec<_>>(),
        }),
    };
    json!({
        "timestamp": bill.created,
        "tools": {"components": [{"type": "application", "name": TOOL, "version": VERSION}]},
        "component": subject,
    })
}

fn dependencies(target: &Described<'_>) -> Value {
    json!({"ref": target.id, "dependsOn": target.packages.iter().map(|package| &package.purl).collect::<Vec<_>>()})
}

fn property(name: &str, value: &str) -> Value {
    json!({"name": format!("{TOOL}:{name}"), "value": value})
}

fn target(target: &Described<'_>) -> Value {
    without_nulls(json!({
        "bom-ref": target.id,
        "type": if target.is_image { "container" } else { "file" },
        "name": target.name,
        "hashes": target.digest.map(|digest| json!([{"alg": "SHA-256", "content": digest.hex()}])),
        "properties": target.doubt.as_ref().map(|doubt| [property("incomplete", doubt)]),
    }))
}

fn component(views: &[&PackageView], licence: Option<String>) -> Value {
    let locations = || views.iter().flat_map(|view| &view.locations);
    let paths: BTreeSet<_> = locations().map(|location| &location.path).collect();
    let layers: BTreeSet<_> = locations().filter_map(|location| Some(location.layer?.digest.to_string())).collect();
    let PackageView { purl, name, version, .. } = views[0];
    without_nulls(json!({
        "bom-ref": purl,
        "type": "library",
        "name": name,
        "version": Some(version).filter(|version| !version.is_empty()),
        "purl": purl,
        "licenses": licence.map(|expression| json!([{"expression": expression}])),
        "evidence": {"occurrences": paths.iter().map(|path| json!({"location": path})).collect::<Vec<_>>()},
        "properties": layers.iter().map(|digest| property("layer", digest)).collect::<Vec<_>>(),
    }))
}

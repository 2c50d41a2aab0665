//! SPDX 2.3.

use std::collections::BTreeSet;

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};

use super::{Bill, Described, Streamed, TOOL, VERSION, without_nulls};
use crate::model::{Digest, Terms};
use crate::report::{PackageView, Reports};

const UNSAID: &str = "NOASSERTION";

pub fn spdx(reports: &Reports) -> impl Serialize {
    Document(Bill::of(reports))
}

struct Document<'a>(Bill<'a>);

impl Serialize for Document<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(bill) = self;
        let names: Vec<_> = bill.targets.iter().map(|target| target.name).collect();
        let creation = json!({"created": bill.created, "creators": [format!("Tool: {TOOL}-{VERSION}")]});
        let packages = bill.packages.values().map(|views| package(views, bill.licence(views)));
        let unlisted: BTreeSet<_> = bill.terms.values().flat_map(Terms::unlisted_ids).collect();
        let explained =
            |id| json!({"licenseId": id, "extractedText": "The package declares this name, without its text."});
        let mut document = serializer.serialize_map(None)?;
        document.serialize_entry("spdxVersion", "SPDX-2.3")?;
        document.serialize_entry("dataLicense", "CC0-1.0")?;
        document.serialize_entry("SPDXID", "SPDXRef-DOCUMENT")?;
        document.serialize_entry("name", &names.join(", "))?;
        document.serialize_entry("documentNamespace", &format!("urn:uuid:{}", bill.uuid))?;
        document.serialize_entry("creationInfo", &creation)?;
        document.serialize_entry("packages", &Streamed(bill.targets.iter().map(target).chain(packages)))?;
        document.serialize_entry("hasExtractedLicensingInfos", &Streamed(unlisted.iter().map(explained)))?;
        document.serialize_entry("relationships", &Streamed(bill.targets.iter().flat_map(relationships)))?;
        document.end()
    }
}

/// An id may hold few of the characters of a package URL.
fn id_of(package: &PackageView) -> String {
    format!("package-{}", hex::encode(Digest::of(package.purl.as_bytes()).prefix::<12>()))
}

fn relationships(target: &Described<'_>) -> impl Iterator<Item = Value> + Clone {
    let relate = |from: &str, kind: &str, to: &str| {
        let (from, to) = (format!("SPDXRef-{from}"), format!("SPDXRef-{to}"));
        json!({"spdxElementId": from, "relationshipType": kind, "relatedSpdxElement": to})
    };
    let contents = target.packages.iter().map(move |package| relate(&target.id, "CONTAINS", &id_of(package)));
    [relate("DOCUMENT", "DESCRIBES", &target.id)].into_iter().chain(contents)
}

fn target(target: &Described<'_>) -> Value {
    without_nulls(json!({
        "SPDXID": format!("SPDXRef-{}", target.id),
        "name": target.name,
        "primaryPackagePurpose": if target.is_image { "CONTAINER" } else { "FILE" },
        "checksums": target.digest.map(|digest| json!([{"algorithm": "SHA256", "checksumValue": digest.hex()}])),
        "downloadLocation": UNSAID,
        "filesAnalyzed": false,
        "comment": target.doubt.as_ref().map(|doubt| format!("The list of its packages is incomplete: {doubt}")),
    }))
}

fn package(views: &[&PackageView], licence: Option<String>) -> Value {
    let paths: BTreeSet<_> = views.iter().flat_map(|view| &view.locations).map(|it| it.path.as_str()).collect();
    let PackageView { purl, name, version, .. } = views[0];
    without_nulls(json!({
        "SPDXID": format!("SPDXRef-{}", id_of(views[0])),
        "name": name,
        "versionInfo": Some(version).filter(|version| !version.is_empty()),
        "downloadLocation": UNSAID,
        "filesAnalyzed": false,
        "sourceInfo": format!("listed in {}", Vec::from_iter(paths).join(", ")),
        "licenseConcluded": UNSAID,
        "licenseDeclared": licence.as_deref().unwrap_or(UNSAID),
        "externalRefs": [{"referenceCategory": "PACKAGE-MANAGER", "referenceType": "purl", "referenceLocator": purl}],
    }))
}

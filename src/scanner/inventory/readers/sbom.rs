//! CycloneDX and SPDX documents in JSON.

use anyhow::{Result, ensure};
use memchr::memmem;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Contents, joined};
use crate::model::{Distribution, Ecosystem, Package};

/// The keys that name the format may come last, so those of a component count too.
const HINTS: [&str; 5] = ["\"bomFormat\"", "\"bom-ref\"", "\"spdxVersion\"", "\"SPDXID\"", "spdx.org/rdf/3"];

pub fn is_hinted_at(head: &[u8]) -> bool {
    let decoded = encoding_rs::Encoding::for_bom(head).map(|(encoding, _)| encoding.decode(head).0);
    let head = decoded.as_deref().map_or(head, str::as_bytes);
    head.trim_ascii_start().starts_with(b"{") && HINTS.iter().any(|hint| memmem::find(head, hint.as_bytes()).is_some())
}

/// CycloneDX in XML, or SPDX as tags and values.
pub fn is_in_another_syntax(head: &[u8]) -> bool {
    let (start, ..) = encoding_rs::UTF_8.decode(&head[..head.len().min(1024)]);
    (start.starts_with('<') && start.contains("cyclonedx.org/schema/bom")) || start.starts_with("SPDXVersion:")
}

/// Only enough to tell a document from other JSON that mentions the formats.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Heading<'a> {
    bom_format: Option<IgnoredAny>,
    spdx_version: Option<IgnoredAny>,
    #[serde(rename = "@graph")]
    graph: Option<IgnoredAny>,
    /// As GitHub's API, an in-toto statement and `docker buildx` hand one out.
    #[serde(borrow, alias = "predicate", alias = "SPDX")]
    sbom: Option<&'a RawValue>,
}

pub fn read(text: &str, contents: &mut Contents) -> Result<()> {
    ensure!(!is_in_another_syntax(text.as_bytes()), "only JSON is read; convert it to that");
    let heading: Heading<'_> = serde_json::from_str(text)?;
    match heading.sbom.map(RawValue::get).filter(|wrapped| is_hinted_at(wrapped.as_bytes())) {
        Some(wrapped) => read_document(&serde_json::from_str(wrapped)?, wrapped, contents),
        None => read_document(&heading, text, contents),
    }
}

fn read_document(heading: &Heading<'_>, text: &str, contents: &mut Contents) -> Result<()> {
    ensure!(heading.graph.is_none(), "SPDX 3 is not read; convert it to SPDX 2.3 or CycloneDX");
    if heading.bom_format.is_some() {
        add_components(serde_json::from_str::<Component>(text)?.components, contents);
    } else if heading.spdx_version.is_some() {
        add_spdx_packages(&serde_json::from_str(text)?, contents);
    }
    Ok(())
}

/// Without a package URL nothing says where a package is from, but it is still listed.
fn package(purl: Option<&str>, name: &str, version: &str, contents: &mut Contents) -> Option<Package> {
    let Some(purl) = purl.filter(|purl| !purl.is_empty()) else {
        return (!version.is_empty()).then(|| Package::new(Ecosystem::of_purl_type("generic"), name, version));
    };
    let Some(mut package) = Package::from_purl(purl) else {
        contents.fault("", format!("the package URL of `{name}` is not valid"));
        return None;
    };
    if package.version.is_empty() && version != "UNKNOWN" && version != "(devel)" {
        package.version = version.to_owned();
    }
    if package.ecosystem == Ecosystem::Go && !package.version.is_empty() {
        package.version = format!("v{}", package.version.trim_start_matches("go").trim_start_matches('v'));
    }
    // A package URL may have lost the name's own spelling, or hold the end of a Go module's path as its subpath.
    let plain = |name: &str| name.to_lowercase().replace('_', "-");
    let with_subpath = purl.split_once('#').map(|(_, subpath)| format!("{}/{subpath}", package.name));
    let is_split = package.ecosystem == Ecosystem::Go && with_subpath.is_some_and(|whole| plain(name) == plain(&whole));
    if is_split || plain(name) == plain(&package.name) {
        package.name = name.to_owned();
    }
    Some(package)
}

/// The document itself is read as one, too.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Component {
    r#type: String,
    name: String,
    version: Value,
    purl: Option<String>,
    licenses: Option<Vec<Value>>,
    properties: Option<Vec<Property>>,
    components: Option<Vec<Component>>,
}

#[derive(Deserialize)]
struct Property {
    name: String,
    value: Option<String>,
}

impl Component {
    fn licence(&self) -> Option<String> {
        let names = self.licenses.iter().flatten().filter_map(|choice| {
            ["/expression", "/license/id", "/license/name"].iter().find_map(|place| choice.pointer(place)?.as_str())
        });
        joined(names, "AND")
    }

    /// Trivy states the source package in properties.
    fn source(&self) -> Option<(String, String)> {
        let property = |wanted| {
            let mut properties = self.properties.iter().flatten();
            properties.find(|it| it.name.strip_prefix("aquasecurity:trivy:Src") == Some(wanted))?.value.clone()
        };
        let epoch = property("Epoch").map(|epoch| format!("{epoch}:")).unwrap_or_default();
        let release = property("Release").map(|release| format!("-{release}")).unwrap_or_default();
        Some((property("Name")?, format!("{epoch}{}{release}", property("Version")?)))
    }
}

fn add_components(components: Option<Vec<Component>>, contents: &mut Contents) {
    for component in components.into_iter().flatten() {
        let (name, version) = (&component.name, component.version.as_str().unwrap_or_default());
        match (component.r#type.as_str(), component.purl.as_deref()) {
            ("operating-system", _) => {
                contents.distribution = Some(Distribution { id: name.to_lowercase(), version: version.to_owned() });
            }
            ("container", _) | ("file" | "application", None) => {}
            (_, purl) => {
                if let Some(package) = package(purl, name, version, contents) {
                    let source = component.source().or(package.source);
                    contents.add("", Package { licence: component.licence(), source, ..package });
                }
            }
        }
        add_components(component.components, contents);
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spdx {
    packages: Vec<SpdxPackage>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SpdxPackage {
    name: String,
    version_info: String,
    primary_package_purpose: String,
    source_info: String,
    license_concluded: String,
    license_declared: String,
    external_refs: Vec<Reference>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reference {
    reference_type: String,
    reference_locator: String,
}

fn add_spdx_packages(document: &Spdx, contents: &mut Contents) {
    for listed in &document.packages {
        let purl = listed.external_refs.iter().find(|it| it.reference_type == "purl").map(|it| &*it.reference_locator);
        match (listed.primary_package_purpose.replace('_', "-").as_str(), purl) {
            ("OPERATING-SYSTEM", _) => {
                let (id, version) = (listed.name.to_lowercase(), listed.version_info.clone());
                contents.distribution = Some(Distribution { id, version });
            }
            ("CONTAINER", _) | ("FILE" | "APPLICATION" | "ARCHIVE", None) => {}
            _ => {
                let Some(mut package) = package(purl, &listed.name, &listed.version_info, contents) else { continue };
                let mut licences = [&listed.license_concluded, &listed.license_declared].into_iter();
                package.licence = licences.find(|it| !matches!(it.as_str(), "" | "NOASSERTION" | "NONE")).cloned();
                // As Trivy words it.
                let source = listed.source_info.strip_prefix("built package from: ").and_then(|it| it.split_once(' '));
                package.source = source.map(|(name, version)| (name.to_owned(), version.to_owned())).or(package.source);
                contents.add("", package);
            }
        }
    }
}

//! Trivy's JSON report. Packages are spelled as the inventory does, so that a flaw that `vulns` finds too is one finding.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::{Claim, Printed, What, documents, severity};
use crate::model::{Code, Distribution, Ecosystem, Package, PackageName, Vulnerability};
use crate::scanner::inventory;

/// Trivy does not say where it read a distribution's packages.
const PACKAGE_DATABASES: [&str; 7] = [
    "var/lib/dpkg/status",
    "lib/apk/db/installed",
    "usr/lib/apk/db/installed",
    "var/lib/rpm/rpmdb.sqlite",
    "var/lib/rpm/Packages",
    "usr/lib/sysimage/rpm/rpmdb.sqlite",
    "usr/lib/sysimage/rpm/Packages.db",
];

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Report {
    schema_version: u32,
    #[serde(default)]
    results: Vec<Section>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Section {
    target: String,
    class: String,
    packages: Vec<Listed>,
    vulnerabilities: Vec<Flaw>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Listed {
    identifier: Identifier,
    src_name: String,
    src_epoch: u32,
    src_version: String,
    src_release: String,
    locations: Vec<Lines>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Lines {
    start_line: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "UPPERCASE")]
struct Identifier {
    purl: String,
    uid: String,
    /// In our own SBOM, the package's URL.
    #[serde(rename = "BOMRef")]
    reference: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Flaw {
    #[serde(rename = "VulnerabilityID")]
    id: String,
    #[serde(rename = "VendorIDs")]
    vendor_ids: Vec<String>,
    pkg_name: String,
    pkg_path: Option<String>,
    pkg_identifier: Identifier,
    installed_version: String,
    fixed_version: Option<String>,
    title: Option<String>,
    severity: String,
    severity_source: String,
    #[serde(rename = "CVSS")]
    scores: BTreeMap<String, Score>,
}

#[derive(Deserialize)]
struct Score {
    #[serde(rename = "V3Vector")]
    vector: Option<String>,
    #[serde(rename = "V3Score")]
    score: Option<f32>,
}

pub fn read(output: &[u8], log: &str, tree: &Path, printed: &mut Printed) -> Result<()> {
    if log.contains("Unsupported os") {
        printed.gaps.push((Code::NotMatched, "it has no advisories for this distribution".to_owned()));
    }
    let release = ["etc/os-release", "usr/lib/os-release"].iter().find_map(|it| fs::read_to_string(tree.join(it)).ok());
    let distribution = release.and_then(|text| inventory::distribution_in(&text));
    let database = PACKAGE_DATABASES.into_iter().find(|path| tree.join(path).is_file()).unwrap_or_default();
    for report in documents(output, "Trivy's JSON") {
        let Report { schema_version, results } = report?;
        ensure!(schema_version == 2, "its report has schema version {schema_version}, where 2 is known");
        for Section { target, class, packages, vulnerabilities } in results {
            let by_uid: HashMap<_, _> = packages.iter().map(|listed| (&listed.identifier.uid, listed)).collect();
            let file = if class == "os-pkgs" { database } else { &target };
            for flaw in vulnerabilities {
                let listed = by_uid.get(&flaw.pkg_identifier.uid).copied();
                let package = flaw.package(listed, distribution.as_ref());
                let line = listed.and_then(|listed| listed.locations.first()).map_or(0, |lines| lines.start_line);
                printed.claims.push(flaw.into_claim(package, file, line));
            }
        }
    }
    Ok(())
}

impl Flaw {
    fn package(&self, listed: Option<&Listed>, distribution: Option<&Distribution>) -> PackageName {
        if let Some(purl) = self.pkg_identifier.reference.clone().filter(|reference| reference.starts_with("pkg:")) {
            return PackageName { purl, name: self.pkg_name.clone(), version: self.installed_version.clone() };
        }
        let generic = || Package::new(Ecosystem::Other("generic".to_owned()), &self.pkg_name, &self.installed_version);
        let mut package = Package::from_purl(&self.pkg_identifier.purl).unwrap_or_else(generic);
        if package.ecosystem.is_of_a_distribution() {
            package.distribution = distribution.cloned().or(package.distribution);
            package.source = listed.and_then(Listed::source);
        } else if package.name.eq_ignore_ascii_case(&self.pkg_name) || package.ecosystem == Ecosystem::PyPi {
            // Its package URLs are in lower case.
            package.name.clone_from(&self.pkg_name);
        }
        package.named()
    }

    fn into_claim(mut self, package: PackageName, file: &str, line: u64) -> Claim {
        let rating = severity(&self.severity);
        let scored = self.scores.get(&self.severity_source).into_iter().chain(self.scores.values());
        let cvss = scored.into_iter().find(|cvss| cvss.score.is_some());
        self.vendor_ids.sort();
        let vulnerability = Vulnerability {
            aliases: self.vendor_ids,
            fixed_in: self.fixed_version.filter(|version| !version.is_empty()),
            cvss_vector: cvss.and_then(|cvss| cvss.vector.clone()),
            cvss_score: cvss.and_then(|cvss| cvss.score).map(|score| (score * 10.0).round() as u8),
            is_rated: rating.is_some(),
            ..Vulnerability::default()
        };
        Claim {
            title: self.title.unwrap_or_else(|| self.id.clone()),
            rule: self.id,
            severity: rating.unwrap_or_default(),
            path: self.pkg_path.unwrap_or_else(|| file.to_owned()),
            line,
            what: What::Vulnerable(package, vulnerability),
        }
    }
}

impl Listed {
    fn source(&self) -> Option<(String, String)> {
        let epoch = if self.src_epoch > 0 { format!("{}:", self.src_epoch) } else { String::new() };
        let dash = if self.src_release.is_empty() { "" } else { "-" };
        let version = format!("{epoch}{}{dash}{}", self.src_version, self.src_release);
        (!self.src_name.is_empty()).then(|| (self.src_name.clone(), version))
    }
}

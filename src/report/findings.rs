//! Joins each blob's findings into the findings of the whole target: one for each distinct thing, with all its places.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::Serialize;

use crate::ledger::Dossier;
use crate::model::{
    Code, Detail, Digest, Epss, Exploitation, FilePath, Finding, Identity, Installed, Kev, KeyCheck, Location, Outline,
    PackageName, Part, Position, Quote, Role, Severity, State, Subject, Vulnerability, Waiver, Wrapping,
};
use crate::policy::final_image::{self, Sighting};
use crate::policy::verdict::state_of_finding;

#[derive(Serialize)]
pub struct FindingView {
    pub id: String,
    pub scanner: String,
    pub code: Code,
    pub rule: String,
    pub title: String,
    pub severity: Severity,
    /// What this finding alone makes of the verdict, if nobody accepts it.
    pub effect: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<PackageName>,
    #[serde(flatten)]
    pub detail: DetailView,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_check: Option<KeyCheck>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiver: Option<Waiver>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub in_baseline: bool,
    pub advice: String,
    pub locations: Vec<LocationView>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum DetailView {
    None {},
    Secret {
        preview: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        secret_sha256: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        secret_hmac: Option<String>,
    },
    Vulnerability {
        aliases: Vec<String>,
        upstream: Vec<String>,
        fixed_in: Option<String>,
        cvss_vector: Option<String>,
        cvss_score: Option<f64>,
        rated: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        kev: Option<Kev>,
        #[serde(skip_serializing_if = "Option::is_none")]
        epss: Option<EpssView>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        evidence: Vec<Quote>,
    },
    Behaviour {
        evidence: Vec<Quote>,
    },
    Licence {
        license: String,
    },
}

/// Both are from 0 to 1.
#[derive(Serialize)]
pub struct EpssView {
    pub probability: f64,
    pub percentile: f64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct LocationView {
    pub layer: Option<LayerName>,
    pub path: String,
    pub line: u64,
    pub column: u64,
    pub in_final_image: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub within: Vec<Wrapping>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct LayerName {
    pub position: Position,
    pub digest: Digest,
}

impl LayerName {
    pub fn of(part: &Part) -> Option<Self> {
        Some(Self { position: part.position?, digest: part.input.digest? })
    }
}

impl LocationView {
    fn new(subject: &Subject, part: &Part, location: &Location, in_final_image: bool) -> Self {
        Self {
            layer: LayerName::of(part),
            path: path_in(subject, part, &location.path),
            line: location.line,
            column: location.column,
            in_final_image,
            within: location.within.clone(),
        }
    }

    pub fn of_package<'a>(subject: &'a Subject, installed: &'a Installed) -> impl Iterator<Item = Self> {
        installed.places.iter().map(|(part, location)| Self::new(subject, &subject.parts[*part], location, true))
    }
}

/// Relative to the layer, archive or directory. A file that lies beside an image's layers leads with its own name.
pub fn path_in(subject: &Subject, part: &Part, path: &FilePath) -> String {
    match part.input.role {
        _ if path.is_input_itself() => part.name.clone(),
        Role::Archive | Role::File(_) if subject.parts.len() > 1 => format!("{}!{path}", part.name),
        _ => path.to_string(),
    }
}

/// The distinct findings so far, numbered.
#[derive(Default)]
struct Register<'a> {
    numbers: HashMap<(String, Option<String>), usize>,
    findings: Vec<(&'a str, &'a Finding, Vec<LocationView>)>,
}

impl<'a> Register<'a> {
    fn number(&mut self, scanner: &'a str, finding: &'a Finding) -> usize {
        let number = *self.numbers.entry(finding.key()).or_insert(self.findings.len());
        match self.findings.get_mut(number) {
            None => self.findings.push((scanner, finding, Vec::new())),
            Some(known) if finding.is_graver_than(known.1) => (known.0, known.1) = (scanner, finding),
            Some(_) => {}
        }
        number
    }

    /// These stand wherever their package is listed, as do services' findings that name no place of their own.
    fn add_package_findings(&mut self, dossier: &'a Dossier, subject: &Subject) {
        let mut by_purl: HashMap<&str, Vec<usize>> = HashMap::new();
        let of_services = dossier.rows_about(None).flat_map(|row| {
            let placeless = row.result.findings.iter().filter(|finding| finding.locations.is_empty());
            placeless.map(|finding| (row.invocation.key.scanner.as_str(), finding))
        });
        for (scanner, finding) in
            dossier.package_findings().map(|(scanner, it)| (scanner as &str, it)).chain(of_services)
        {
            let number = self.number(scanner, finding);
            finding.package.iter().for_each(|package| by_purl.entry(&package.purl).or_default().push(number));
        }
        for installed in dossier.installed.iter().filter(|_| !by_purl.is_empty()) {
            for number in by_purl.get(installed.package.purl().as_str()).into_iter().flatten() {
                self.findings[*number].2.extend(LocationView::of_package(subject, installed));
            }
        }
    }
}

pub fn of(dossier: &Dossier, subject: &Subject) -> Vec<FindingView> {
    let view =
        |part: &Part, location: &Location, in_final_image| LocationView::new(subject, part, location, in_final_image);
    let (mut register, mut layers, mut sightings) = (Register::default(), Vec::new(), Vec::new());
    for part in subject.parts.iter().map(Some).chain([None]) {
        for row in dossier.rows_about(part.map(|part| &part.input)) {
            for finding in &row.result.findings {
                let number = register.number(&row.invocation.key.scanner, finding);
                let sighting = |location: &Location| Sighting {
                    finding: number,
                    layer: layers.len(),
                    location: location.clone(),
                    in_final_image: true,
                };
                match part {
                    Some(part) if part.position.is_some() => sightings.extend(finding.locations.iter().map(sighting)),
                    Some(part) => register.findings[number]
                        .2
                        .extend(finding.locations.iter().map(|location| view(part, location, true))),
                    // A tool that saw the layers stacked gives the number of the part as the entry.
                    None => register.findings[number].2.extend(
                        finding
                            .locations
                            .iter()
                            .filter_map(|at| Some(view(subject.parts.get(at.entry as usize)?, at, true))),
                    ),
                }
            }
        }
        layers.extend(part.filter(|part| part.position.is_some()));
    }
    let unknown = Outline::default();
    let outlines: Vec<_> = layers.iter().map(|part| dossier.outlines.get(&part.input).unwrap_or(&unknown)).collect();
    final_image::stack(&outlines, &mut sightings);
    for Sighting { finding, layer, location, in_final_image } in sightings {
        register.findings[finding].2.push(view(layers[layer], &location, in_final_image));
    }
    register.add_package_findings(dossier, subject);
    let mut views: Vec<_> = register
        .findings
        .into_iter()
        .map(|(scanner, finding, locations)| FindingView::new(dossier, scanner, finding, locations))
        .collect();
    views.sort_by(|a, b| {
        (Reverse(a.severity), a.locations.first(), &a.package, &a.id).cmp(&(
            Reverse(b.severity),
            b.locations.first(),
            &b.package,
            &b.id,
        ))
    });
    views
}

impl FindingView {
    fn new(dossier: &Dossier, scanner: &str, finding: &Finding, mut locations: Vec<LocationView>) -> Self {
        locations.sort();
        locations.dedup();
        let id = finding.id();
        Self {
            scanner: scanner.to_owned(),
            code: finding.code,
            rule: finding.rule.clone(),
            title: finding.title.clone(),
            severity: finding.severity,
            effect: state_of_finding(finding, &dossier.assessment.policy),
            package: finding.package.clone(),
            detail: DetailView::of(&finding.detail).with(dossier.exploitation(finding)),
            key_check: dossier.key_checks.get(&id).cloned(),
            id,
            waiver: dossier.excuses.waiver(finding).cloned(),
            in_baseline: dossier.excuses.is_in_baseline(finding),
            advice: finding.advice.clone(),
            locations,
        }
    }

    /// What KEV and EPSS say of it, in words.
    pub fn threats(&self) -> Vec<String> {
        let DetailView::Vulnerability { kev, epss, .. } = &self.detail else { return Vec::new() };
        let by = |kev: &Kev| if kev.ransomware { " by ransomware" } else { "" };
        let kev = kev.iter().map(|kev| format!("exploited{} (KEV, {})", by(kev), kev.added_on));
        kev.chain(epss.iter().map(|epss| format!("EPSS {:.2}%", epss.probability * 100.0))).collect()
    }

    pub fn is_exploited(&self) -> bool {
        matches!(self.detail, DetailView::Vulnerability { kev: Some(_), .. })
    }

    pub fn is_accepted(&self) -> bool {
        self.waiver.is_some() || self.in_baseline
    }
}

impl DetailView {
    pub fn with(mut self, exploitation: Exploitation) -> Self {
        let quoted = self.evidence().to_vec();
        // An outside tool may name a CVE and quote a place, but no package.
        if matches!(self, Self::Behaviour { .. }) && exploitation != Exploitation::default() {
            self = Self::of(&Detail::Vulnerability(Vulnerability { is_rated: true, ..Vulnerability::default() }));
        }
        if let Self::Vulnerability { kev, epss, evidence, .. } = &mut self {
            *evidence = quoted;
            *kev = exploitation.kev;
            *epss = exploitation.epss.map(|Epss { probability, percentile }| EpssView {
                probability: f64::from(probability) / Epss::WHOLE,
                percentile: f64::from(percentile) / Epss::WHOLE,
            });
        }
        self
    }

    pub fn evidence(&self) -> &[Quote] {
        match self {
            Self::Behaviour { evidence } | Self::Vulnerability { evidence, .. } => evidence,
            _ => &[],
        }
    }

    /// A CVE's id, where it has one.
    pub fn best_known_id<'a>(&'a self, rule: &'a str) -> &'a str {
        let Self::Vulnerability { aliases, .. } = self else { return rule };
        [rule].into_iter().chain(aliases.iter().map(String::as_str)).find(|id| id.starts_with("CVE-")).unwrap_or(rule)
    }

    pub fn of(detail: &Detail) -> Self {
        match detail.clone() {
            Detail::None => Self::None {},
            Detail::Secret(secret) => {
                let (secret_sha256, secret_hmac) = match secret.identity {
                    Identity::Sha256(digest) => (Some(digest.hex()), None),
                    Identity::Keyed(digest) => (None, Some(digest.hex())),
                };
                Self::Secret { preview: secret.preview, secret_sha256, secret_hmac }
            }
            Detail::Vulnerability(vulnerability) => Self::Vulnerability {
                aliases: vulnerability.aliases,
                upstream: vulnerability.upstream,
                fixed_in: vulnerability.fixed_in,
                cvss_vector: vulnerability.cvss_vector,
                cvss_score: vulnerability.cvss_score.map(|tenths| f64::from(tenths) / 10.0),
                rated: vulnerability.is_rated,
                kev: None,
                epss: None,
                evidence: Vec::new(),
            },
            Detail::Behaviour(evidence) => Self::Behaviour { evidence },
            Detail::Licence(license) => Self::Licence { license },
        }
    }
}

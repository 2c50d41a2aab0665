//! A target's findings and their places, as every output shows them.

use std::cmp::Reverse;

use serde::Serialize;

use crate::ledger::Dossier;
use crate::ledger::catalogue::{Distinct, Place};
use crate::model::{
    Code, Detail, Digest, Epss, Exploitation, FilePath, Identity, Kev, KeyCheck, PackageName, Part, Position, Quote,
    Role, Severity, State, Vulnerability, Waiver, Wrapping,
};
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
    pub key_check: Option<Box<KeyCheck>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiver: Option<Box<Waiver>>,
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
    pub fn of(parts: &[Part], Place { part, location, in_final_image }: &Place<'_>) -> Self {
        Self {
            layer: LayerName::of(&parts[*part]),
            path: path_in(parts, &parts[*part], &location.path),
            line: location.line,
            column: location.column,
            in_final_image: *in_final_image,
            within: location.within.clone(),
        }
    }
}

/// Relative to the layer, archive or directory. A file that lies beside an image's layers leads with its own name.
pub fn path_in(all: &[Part], part: &Part, path: &FilePath) -> String {
    match part.input.role {
        _ if path.is_input_itself() => part.name.clone(),
        Role::Archive | Role::File(_) if all.len() > 1 => format!("{}!{path}", part.name),
        _ => path.0.join("!"),
    }
}

impl FindingView {
    /// The gravest first, then by place.
    pub fn all(dossier: &Dossier) -> Vec<Self> {
        let mut views: Vec<_> = dossier.distinct_findings().into_iter().map(|it| Self::of(dossier, it)).collect();
        views.sort_by(|one, other| {
            let [one, other] =
                [one, other].map(|it| (Reverse(it.severity), it.locations.first(), &it.package, &it.rule, &it.id));
            one.cmp(&other)
        });
        views
    }

    pub fn of(dossier: &Dossier, Distinct { id, scanner, finding, places, .. }: Distinct<'_>) -> Self {
        let mut locations: Vec<_> = places.iter().map(|place| LocationView::of(dossier.parts(), place)).collect();
        locations.sort();
        locations.dedup();
        Self {
            scanner: scanner.to_owned(),
            code: finding.code,
            rule: finding.rule.clone(),
            title: finding.title.clone(),
            severity: finding.severity,
            effect: state_of_finding(finding, &dossier.assessment.policy),
            package: finding.package.clone(),
            detail: DetailView::of(&finding.detail).with(dossier.exploitation(finding)),
            key_check: dossier.key_checks.get(&id).cloned().map(Box::new),
            id,
            waiver: dossier.excuses.waiver(finding).cloned().map(Box::new),
            in_baseline: dossier.excuses.is_in_baseline(finding),
            advice: finding.advice.clone(),
            locations,
        }
    }

    /// Its rule, and the other ids of the same flaw.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        let others = match &self.detail {
            DetailView::Vulnerability { aliases, upstream, .. } => [aliases.as_slice(), upstream],
            _ => [[].as_slice(); 2],
        };
        [&self.rule].into_iter().chain(others.into_iter().flatten())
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

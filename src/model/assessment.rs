use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Enrichment, Finding, Gap, Policy};

/// What a verdict rests on besides the job's rows. With it, any process can judge the job again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assessment {
    pub policy: Policy,
    /// The scanners that the target's registry insists on.
    pub required: Vec<String>,
    /// None if nobody has asked.
    pub vulnerabilities: Option<Matches>,
    /// By scanner, for those that somebody has asked for.
    pub enrichments: BTreeMap<String, Enrichment>,
}

/// What the advisories say about some packages.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Matches {
    /// Each names its package, and has no locations.
    pub findings: Vec<Finding>,
    pub gaps: Vec<Gap>,
    /// The feeds that some package needs.
    pub needed: BTreeSet<String>,
    /// Those of them that are not there or cannot be read.
    pub missing: BTreeSet<String>,
}

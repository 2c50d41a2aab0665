//! An experiment's report. It holds counts alone: no repository, path or secret.

use serde::Serialize;

use super::HashesView;

#[derive(Serialize)]
pub struct ReportView {
    /// The one sentence that answers the question.
    pub answer: String,
    pub name: String,
    pub state: String,
    /// Otherwise the figures are those so far.
    pub is_final: bool,
    /// Each image and each finding counts once.
    pub totals: Yield,
    /// Ranks 1-3, then ranks 4 and up.
    pub buckets: Vec<RankYield>,
    pub ranks: Vec<RankYield>,
    /// An image that several queries chose counts for each.
    pub queries: Vec<QueryYield>,
    /// The sums over the queries, to set beside the totals.
    pub credited: Credited,
    pub layers: Layers,
    pub scarcity: Scarcity,
    pub key_checks: Vec<KeyCheckCount>,
    pub hashes: HashesView,
}

#[derive(Default, Serialize)]
pub struct Yield {
    pub images: u64,
    /// To the last byte.
    pub scanned: u64,
    /// Their findings count, but there may be more.
    pub incomplete: u64,
    /// Too many findings to attribute, so none of theirs count.
    pub quarantined: u64,
    pub findings: u64,
    /// Those that no image of a lower rank has.
    pub new_findings: u64,
    pub bytes_read: u64,
    pub bytes_saved: u64,
}

#[derive(Serialize)]
pub struct RankYield {
    /// Like `2` or `4-10`.
    pub ranks: String,
    #[serde(flatten)]
    pub counts: Yield,
}

#[derive(Serialize)]
pub struct QueryYield {
    pub query: String,
    /// `complete`, `page_limit` or `cut_short`.
    pub search: String,
    pub wanted: u64,
    pub selected: u64,
    pub skipped: u64,
    /// The deepest rank that it reached.
    pub depth: u64,
    pub images: u64,
    pub findings: u64,
    /// Its findings by their lowest rank among its own images.
    pub new_in_shallow: u64,
    pub new_in_deep: u64,
}

#[derive(Serialize)]
pub struct Credited {
    pub images: u64,
    pub findings: u64,
}

#[derive(Serialize)]
pub struct Layers {
    pub from_base: Vec<PositionCount>,
    pub from_top: Vec<PositionCount>,
    /// Findings that no image has in a layer, such as those in an image's config.
    pub unattributed_findings: u64,
    /// Pairs of an image and a finding that is in none of its layers.
    pub unattributed_sightings: u64,
}

#[derive(Serialize)]
pub struct PositionCount {
    pub position: u32,
    pub findings: u64,
    /// Pairs of an image and a finding.
    pub sightings: u64,
}

/// Where there was less to scan than was wanted.
#[derive(Default, Serialize)]
pub struct Scarcity {
    pub repositories_wanted: u64,
    pub repositories_selected: u64,
    pub repositories_replaced: u64,
    pub searches_cut_short: u64,
    pub queries_without_repositories: u64,
    pub no_eligible_physical_target: u64,
    pub remote_unavailable_after_attempt_limit: u64,
    pub images_excluded: u64,
    pub deep_probes: u64,
    pub deep_probes_short_of_depth: u64,
}

#[derive(Serialize)]
pub struct KeyCheckCount {
    pub outcome: String,
    /// When the experiment scanned it.
    pub first: u64,
    pub current: u64,
}

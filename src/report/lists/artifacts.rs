//! An artifact as a row of a list.

use serde::Serialize;

use crate::ledger::catalogue::repository_id;
use crate::model::{BySeverity, Card, Digest, JobId, Moment, Severity, Verdict};
use crate::report::masked;

#[derive(Serialize)]
pub struct ArtifactView {
    /// Stands for the target and platform, whatever bytes they name.
    pub id: String,
    pub target: String,
    pub platform: Option<String>,
    pub registry: String,
    /// Equal for the images of one repository and platform.
    pub repository_id: Option<String>,
    pub digest: Option<Digest>,
    pub verdict: Verdict,
    pub job: JobId,
    pub decided_at: Moment,
    pub findings: Counts,
    pub packages: u64,
}

/// A waived finding counts under no severity.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Counts {
    pub critical: u32,
    pub high: u32,
    pub medium: u32,
    pub low: u32,
    pub waived: u64,
    /// Only a command has a baseline.
    #[serde(skip)]
    pub in_baseline: u64,
}

impl ArtifactView {
    pub fn of(card: Card) -> Self {
        Self {
            id: card.order.artifact().hex(),
            target: masked(&card.order.target.to_string()),
            platform: card.order.platform.as_ref().map(ToString::to_string),
            repository_id: repository_id(&card).map(|id| id.hex()),
            registry: card.order.registry,
            digest: card.digest,
            verdict: card.verdict,
            job: card.job,
            decided_at: card.decided_at,
            findings: Counts::new(card.open, card.waived),
            packages: card.packages,
        }
    }
}

impl Counts {
    pub fn new(BySeverity([low, medium, high, critical]): BySeverity, waived: u64) -> Self {
        Self { critical, high, medium, low, waived, in_baseline: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.waived + self.in_baseline == 0 && self.present().next().is_none()
    }

    /// The severities that there is any finding of, the gravest first.
    pub fn present(&self) -> impl Iterator<Item = (Severity, u32)> {
        let counts = [self.critical, self.high, self.medium, self.low];
        BySeverity::GRAVEST_FIRST.into_iter().zip(counts).filter(|(_, count)| *count > 0)
    }
}

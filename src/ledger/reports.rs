//! Artifacts of the same bytes have the same findings, packages and gaps, and so share them in the mirror.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Books, Dossier};
use crate::model::Digest;
use crate::store::tables::{REPORT_USES, REPORTS};
use crate::store::{Reader, Span};

impl Dossier {
    /// A hash of all that its findings, packages and gaps follow from, and of nothing that only tells names apart.
    pub fn basis(&self) -> Digest {
        let Some(decision) = self.job.decision() else { return Digest::of(&[]) };
        let (parts, publication) = (&decision.subject.parts, &decision.subject.publication);
        let shows_names = parts.len() > 1 || self.points_at_an_input_itself();
        let parts: Vec<_> =
            parts.iter().map(|part| (&part.input, part.position, shows_names.then_some(&part.name))).collect();
        let results: Vec<_> = self.rows.iter().map(|row| row.result.run.id).collect();
        Digest::of_value(&(parts, publication, results, decision.assessment, &decision.failure, self.waived()))
    }

    /// A report calls such a place by the input's name.
    fn points_at_an_input_itself(&self) -> bool {
        let of_findings = self.findings().flat_map(|(_, finding, _)| &finding.locations);
        let of_packages = self.installed.iter().flat_map(|installed| &installed.places).map(|(_, place)| place);
        let of_gaps = self.rows.iter().flat_map(|row| &row.result.gaps).map(|gap| &gap.path);
        of_findings.chain(of_packages).map(|place| &place.path).chain(of_gaps).any(|path| path.is_input_itself())
    }

    fn waived(&self) -> BTreeSet<String> {
        let waivers = self.findings().filter_map(|(_, finding, _)| self.excuses.waiver(finding));
        waivers.map(|waiver| waiver.finding.clone()).collect()
    }
}

impl Books<'_> {
    /// The artifact's card is moving from the `earlier` basis to another.
    pub fn share_report(&self, dossier: &Dossier, earlier: Option<Digest>, basis: Digest) -> Result<()> {
        let artifact = dossier.job.order.artifact();
        if let Some(earlier) = earlier {
            self.data.remove(REPORT_USES, &(earlier, artifact))?;
            if self.data.first(REPORT_USES, &Span::under(&earlier))?.is_none() {
                self.data.remove(REPORTS, &earlier)?;
            }
        }
        if !self.data.contains(REPORTS, &basis)? {
            self.data.put(REPORTS, &basis, &dossier.waived())?;
        }
        self.data.put(REPORT_USES, &(basis, artifact), &artifact)
    }
}

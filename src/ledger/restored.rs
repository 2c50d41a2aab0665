//! What the mirror does not bring back: the identity key, and the bytes of uploads.

use std::collections::HashSet;
use std::ops::ControlFlow;

use anyhow::Result;

use super::{Ledger, waivers};
use crate::model::{Detail, Digest, Finding, Identity, Job, JobState, Moment, Target, Waiver};
use crate::store::tables::{IDENTITY_KEY_ID, JOBS, OPEN_JOBS, RESULTS};
use crate::store::{Reader, Span};

/// Tells keys apart, and is of no use for hashing a password.
fn id_of(identity_key: &str) -> Digest {
    Digest::of_value(&("identity key id", identity_key))
}

fn is_of_a_password(finding: &Finding) -> bool {
    matches!(&finding.detail, Detail::Secret(secret) if matches!(secret.identity, Identity::Keyed(_)))
}

impl Ledger {
    /// So that a restore can tell whether it has the same one.
    pub async fn note_identity_key(&self, identity_key: &str, now: Moment) -> Result<()> {
        let id = id_of(identity_key);
        if self.read()?.get(IDENTITY_KEY_ID, &())? == Some(id) {
            return Ok(());
        }
        self.change(now, move |books| books.data.put(IDENTITY_KEY_ID, &(), &id)).await
    }

    /// Whether the stored results were made under a key, and this is not it.
    pub fn has_lost_identity_key(&self, identity_key: Option<&str>) -> Result<bool> {
        Ok(self.read()?.get(IDENTITY_KEY_ID, &())?.is_some_and(|id| Some(id) != identity_key.map(id_of)))
    }

    /// Under another identity key, these findings get other ids.
    pub fn waivers_of_passwords(&self, now: Moment) -> Result<Vec<Waiver>> {
        let (data, mut passwords) = (self.read()?, HashSet::new());
        let mut waivers = waivers::in_force(&data, now)?;
        if !waivers.is_empty() {
            data.each(RESULTS, &Span::all(), |result| {
                passwords.extend(result.findings.iter().filter(|it| is_of_a_password(it)).map(Finding::id));
                Ok(ControlFlow::Continue(()))
            })?;
        }
        waivers.retain(|waiver| passwords.contains(&waiver.finding));
        Ok(waivers)
    }

    /// Gives the jobs that it cancelled.
    pub async fn cancel_lost_uploads(&self, now: Moment) -> Result<Vec<Job>> {
        self.change(now, |books| {
            let mut cancelled = Vec::new();
            for id in books.data.all(OPEN_JOBS, &Span::all())? {
                let job = books.data.require(JOBS, &id)?;
                if matches!(job.order.target, Target::Upload { .. }) && !books.data_dir.upload(id).exists() {
                    let job = Job { state: JobState::Cancelled { at: books.now }, ..job };
                    books.save(&job)?;
                    cancelled.push(job);
                }
            }
            Ok(cancelled)
        })
        .await
    }
}

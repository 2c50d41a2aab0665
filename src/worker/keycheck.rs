//! The invocation that tries a job's keys, once the secrets scanner has answered. It is never reused.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::Result;
use futures_util::future::join_all;

use super::job::{Answer, Setback, Turn};
use crate::model::{
    Detail, Digest, Finding, Identity, KeyCheck, KeyOutcome, Moment, Pool, ReuseKey, ScanError, ScanResult, Secret,
    Subject,
};
use crate::queue::{Queue, Record};
use crate::scanner::keycheck::{Judgement, Key, KeyChecker, Provider, Reread};
use crate::scanner::{KEYCHECK, SECRETS, Yield, secrets};
use crate::source::Blob;

/// The provider of a finding's key, and the key's hash.
fn checkable(finding: &Finding) -> Option<(Digest, Provider)> {
    let Detail::Secret(Secret { identity: Identity::Sha256(digest), .. }) = &finding.detail else { return None };
    Some((*digest, Provider::of_rule(&finding.rule)?))
}

impl<Q: Queue> Turn<'_, Q> {
    #[tracing::instrument(name = "invocation", skip_all, fields(pool = %Pool::Network, scanner = KEYCHECK))]
    pub(super) async fn check_keys(&self, blobs: &[&Blob], subject: &Subject) -> Result<Option<Setback>> {
        let (config, started) = (&self.worker.config, Instant::now());
        let fingerprint = Digest::of_value(&(self.worker.fingerprint, subject.digest));
        let row_key = ReuseKey { scanner: KEYCHECK.to_owned(), fingerprint, input: None };
        if subject.digest.is_some() && self.row(&row_key).is_some() {
            return Ok(None);
        }
        let results = self.worker.queue.results(self.job.id, SECRETS).await?;
        let mut judgements = BTreeMap::new();
        let otherwise = if config.offline {
            "this is an offline run"
        } else if !config.keycheck.is_own(&self.job.order.target) {
            "the target is not under keycheck.repositories or keycheck.paths"
        } else {
            judgements = self.try_keys(blobs, &results).await?;
            "there is no check for this kind of secret"
        };
        let mut found = Yield::default();
        for finding in results.iter().flat_map(|result| &result.findings) {
            let judgement = checkable(finding).and_then(|(digest, _)| judgements.get(&digest).cloned());
            let (outcome, reason) = judgement.unwrap_or((KeyOutcome::NotChecked, otherwise.to_owned()));
            let check = KeyCheck::new(outcome, secrets::matcher().mask(&reason), Moment::now());
            let known = found.key_checks.entry(finding.id()).or_insert_with(|| check.clone());
            if outcome != KeyOutcome::NotChecked {
                *known = check;
            }
        }
        let (duration, mut record) = (started.elapsed(), Record::default());
        self.add_run(&mut record, row_key, Answer { found, duration, input_bytes: 0, outline: None }, None);
        self.record(record, duration, 0).await
    }

    /// Providers are asked side by side, and each about one key at a time.
    async fn try_keys(&self, blobs: &[&Blob], results: &[ScanResult]) -> Result<BTreeMap<Digest, Judgement>> {
        let (mut judgements, mut keys) = (BTreeMap::new(), BTreeMap::<Provider, BTreeMap<Digest, Key>>::new());
        for blob in blobs {
            let about = results.iter().filter(|result| result.run.key.input.as_ref() == Some(&blob.part.input));
            let wanted: BTreeMap<_, _> = about.flat_map(|result| &result.findings).filter_map(checkable).collect();
            if wanted.is_empty() {
                continue;
            }
            let _slot = self.worker.sandboxes.take().await?;
            let keep = |key: Key| {
                let (digest, key) = key.checked();
                if let Some(known) = wanted.get(&digest).map(|provider| keys.entry(*provider).or_default())
                    && known.get(&digest).is_none_or(|earlier| earlier.accounts.is_empty())
                {
                    known.insert(digest, key);
                }
            };
            let cause = self.reread(blob, wanted.clone(), keep).await.err();
            let reason = format!("it could not be read again{}", cause.map(|it| format!(": {it}")).unwrap_or_default());
            judgements.extend(wanted.keys().map(|digest| (*digest, (KeyOutcome::Unknown, reason.clone()))));
        }
        let checker = &KeyChecker {
            settings: &self.worker.config.keycheck,
            budgets: &*self.worker.budgets,
            network: &self.worker.network,
            deadline: Moment::now() + self.worker.config.worker.job_timeout(),
        };
        let of_providers = keys.into_iter().map(|(provider, keys)| async move {
            let mut judgements = Vec::new();
            for (digest, key) in keys {
                judgements.push((digest, checker.check(provider, &key).await));
            }
            judgements
        });
        judgements.extend(join_all(of_providers).await.into_iter().flatten());
        Ok(judgements)
    }

    async fn reread(
        &self,
        blob: &Blob,
        wanted: BTreeMap<Digest, Provider>,
        keep: impl FnMut(Key),
    ) -> Result<(), ScanError> {
        let (worker, part) = (self.worker, &blob.part);
        let pass = worker.passes.plan(Vec::new(), part.input.role.clone(), part.size, blob.directory_path());
        let confinement = pass.confinement(worker.config.worker.time_for(part.size));
        let (spill, feed) = (self.scratch_file()?, blob.open().await?);
        worker.sandbox.run(&Reread { pass, wanted }, confinement, spill, |pipe| feed.pour(pipe, &|_| ()), keep).await
    }
}

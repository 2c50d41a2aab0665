//! The invocations that ask a service. They run in the network pool, and are never reused.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::Result;
use futures_util::future::try_join_all;

use super::job::{Answer, Setback, Turn};
use crate::model::{Code, Digest, Package, Pool, Release, ReuseKey, ScanError, Subject};
use crate::policy::installed::{Listing, installed};
use crate::queue::{Queue, Record};
use crate::scanner::network::{self, Lookup, Lookups, Question};
use crate::scanner::{INVENTORY, Yield};

type Setbacks = Vec<Option<Setback>>;

impl<Q: Queue> Turn<'_, Q> {
    pub(super) fn lookups(&self) -> Lookups {
        let is_asked_for = |name: &str| self.job.order.scanners.iter().any(|asked| asked == name);
        self.worker.lookups.iter().filter(|lookup| is_asked_for(lookup.name())).cloned().collect()
    }

    /// Runs the job's lookups while its bytes are read, or afterwards where they want its packages.
    pub(super) async fn ask_beside(
        &self,
        reading: impl Future<Output = Result<Setbacks>>,
        subject: &Subject,
        release: Option<&Release>,
    ) -> Result<Setbacks> {
        let (config, budgets) = (&*self.worker.config, &*self.worker.budgets);
        let question =
            Question { job: self.job, subject, release, packages: &[], is_last_attempt: false, config, budgets };
        let (later, at_once): (Lookups, _) =
            self.lookups().into_iter().partition(|lookup| network::wants_packages(lookup.name()));
        let read_and_ask = async {
            let mut setbacks = reading.await?;
            let aside = (later.len() + at_once.len() > 0).then(|| self.worker.aside.step());
            if !later.is_empty() && setbacks.iter().all(Option::is_none) {
                setbacks =
                    self.ask_all(&later, Question { packages: &self.packages(subject).await?, ..question }).await?;
            }
            Ok((setbacks, aside))
        };
        let ((mut setbacks, _aside), more) = tokio::try_join!(read_and_ask, self.ask_all(&at_once, question))?;
        setbacks.extend(more);
        Ok(setbacks)
    }

    /// Only the fold stacks the layers, so these are all that it may find: each under any distribution of the image.
    pub(super) async fn packages(&self, subject: &Subject) -> Result<Vec<Package>> {
        let results = self.worker.queue.results(self.job.id, INVENTORY).await?;
        let listings = Vec::from_iter(subject.parts.iter().map(|part| {
            let about = results.iter().filter(|result| result.run.key.input.as_ref() == Some(&part.input));
            Listing { part, inventories: about.map(|result| &result.inventory).collect(), outline: None }
        }));
        let layers = listings.iter().filter(|listing| listing.part.position.is_some());
        let releases = layers.flat_map(|layer| &layer.inventories).flat_map(|inventory| &inventory.distributions);
        let distributions: BTreeSet<_> = releases.map(|(distribution, _)| distribution).collect();
        let (mut packages, mut installed) = (BTreeSet::new(), installed(&listings));
        subject.publication.iter().for_each(|publication| publication.add_to(&mut installed));
        for package in installed.into_iter().map(|installed| installed.package) {
            for distribution in distributions.iter().filter(|_| package.ecosystem.is_of_a_distribution()) {
                packages.insert(Package { distribution: Some((*distribution).clone()), ..package.clone() });
            }
            packages.insert(package);
        }
        Ok(packages.into_iter().collect())
    }

    async fn ask_all(&self, lookups: &Lookups, question: Question<'_>) -> Result<Setbacks> {
        try_join_all(lookups.iter().map(|lookup| self.ask(lookup.as_ref(), question))).await
    }

    #[tracing::instrument(name = "invocation", skip_all, fields(pool = %Pool::Network, scanner = lookup.name()))]
    async fn ask(&self, lookup: &dyn Lookup, question: Question<'_>) -> Result<Option<Setback>> {
        // So a row from before the name moved to other bytes, or a directory got other packages, does not stand.
        let fingerprint = Digest::of_value(&(question.subject.digest, question.packages));
        let key = ReuseKey { scanner: lookup.name().to_owned(), fingerprint, input: None };
        if self.row(&key).is_some_and(|row| row.result.is_some()) {
            return Ok(None);
        }
        if let Some(setback) = self.wait_for(&key) {
            return Ok(Some(setback));
        }
        let attempt = self.row(&key).map_or(0, |row| row.attempts) + 1;
        let question = &Question { is_last_attempt: attempt >= self.worker.config.worker.max_attempts, ..question };
        lookup.announce(question);
        let place = self.worker.network_lines.reach_the_front(&self.job.order).await;
        let slot = self.worker.network.take().await?;
        let (started, time) = (Instant::now(), self.worker.config.worker.job_timeout());
        let timed_out =
            |_| Err(ScanError::Scanner(format!("no answer after {} s (worker.job_timeout_secs)", time.as_secs())));
        let (found, error) = match tokio::time::timeout(time, lookup.ask(question)).await.unwrap_or_else(timed_out) {
            Ok(found) => (found, None),
            Err(error) => (Yield::default(), Some(error)),
        };
        drop((slot, place));
        let (duration, mut record) = (started.elapsed(), Record::default());
        let answer = Answer { found, duration, input_bytes: 0, outline: None };
        self.add_run(&mut record, key, answer, error.as_ref().map(|error| (error, Code::ScannerError)));
        self.record(record, duration, 0).await
    }
}

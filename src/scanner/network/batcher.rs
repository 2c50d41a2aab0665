//! Puts the questions of many jobs into one request.
//!
//! One batch is out at a time, and takes along all that has gathered meanwhile, even from jobs that have gone back to
//! the queue to wait for the rate limit. An answer is kept only for a job that asked, and only until that job takes it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::Question;
use super::service::{Call, Service};
use crate::model::{JobId, ScanError};

/// A job may be cancelled, or finished by another worker.
const LONGEST_KEPT: Duration = Duration::from_secs(3600);

pub struct Batcher<Key, Answer> {
    service: Service,
    largest: usize,
    /// How long a request that is not full waits for company.
    linger: Duration,
    tickets: Mutex<BTreeMap<JobId, Ticket<Key, Answer>>>,
    sending: tokio::sync::Mutex<()>,
}

struct Ticket<Key, Answer> {
    open: BTreeSet<Key>,
    answers: BTreeMap<Key, Answer>,
    /// Of a request that had some of its keys.
    error: Option<ScanError>,
    since: Instant,
}

impl<Key, Answer> Ticket<Key, Answer> {
    fn new() -> Self {
        Self { open: BTreeSet::new(), answers: BTreeMap::new(), error: None, since: Instant::now() }
    }
}

impl<Key: Clone + Ord, Answer: Clone> Batcher<Key, Answer> {
    pub fn new(service: Service, largest: usize, linger: Duration) -> Self {
        Self { service, largest, linger, tickets: Mutex::default(), sending: tokio::sync::Mutex::default() }
    }

    pub fn announce(&self, job: JobId, keys: &BTreeSet<Key>) {
        let mut tickets = self.tickets.lock().unwrap();
        let earlier = tickets.remove(&job).filter(|ticket| ticket.since.elapsed() < LONGEST_KEPT);
        let mut ticket = earlier.unwrap_or_else(Ticket::new);
        ticket.open = keys.iter().filter(|key| !ticket.answers.contains_key(key)).cloned().collect();
        tickets.insert(job, ticket);
    }

    /// Gives an answer for each key. So must `send`, in their order.
    pub async fn ask<'a, Sent: Future<Output = Result<Vec<Answer>, ScanError>>>(
        &'a self,
        question: &Question<'a>,
        keys: &BTreeSet<Key>,
        send: impl Fn(Call<'a>, Vec<Key>) -> Sent,
    ) -> Result<BTreeMap<Key, Answer>, ScanError> {
        let job = question.job.id;
        loop {
            if let Some(outcome) = self.take(job, keys) {
                return outcome;
            }
            let _sending = self.sending.lock().await;
            if let Some(outcome) = self.take(job, keys) {
                return outcome;
            }
            let call = self.service.take_turn(question).await?;
            if self.next_batch(job).len() < self.largest {
                tokio::time::sleep(self.linger).await;
            }
            let batch = self.next_batch(job);
            let outcome = send(call, batch.clone()).await;
            self.hand_out(&batch, &outcome);
        }
    }

    /// None while some of the job's keys have still to be sent.
    fn take(&self, job: JobId, keys: &BTreeSet<Key>) -> Option<Result<BTreeMap<Key, Answer>, ScanError>> {
        self.announce(job, keys);
        let mut tickets = self.tickets.lock().unwrap();
        tickets.get(&job).filter(|ticket| ticket.open.is_empty() || ticket.error.is_some())?;
        tickets.remove(&job).map(|ticket| ticket.error.map_or(Ok(ticket.answers), Err))
    }

    /// Sorted. The job's own keys go in first.
    fn next_batch(&self, job: JobId) -> Vec<Key> {
        let (mut tickets, mut batch) = (self.tickets.lock().unwrap(), BTreeSet::new());
        tickets.retain(|owner, ticket| *owner == job || ticket.since.elapsed() < LONGEST_KEPT);
        let waiting = tickets.get(&job).into_iter().chain(tickets.values()).filter(|ticket| ticket.error.is_none());
        let mut keys = waiting.flat_map(|ticket| &ticket.open);
        while let Some(key) = keys.next().filter(|_| batch.len() < self.largest) {
            batch.insert(key);
        }
        batch.into_iter().cloned().collect()
    }

    fn hand_out(&self, batch: &[Key], outcome: &Result<Vec<Answer>, ScanError>) {
        for Ticket { open, answers, error, .. } in self.tickets.lock().unwrap().values_mut() {
            open.retain(|key| {
                let Ok(index) = batch.binary_search(key) else { return true };
                match outcome {
                    Ok(all) => _ = answers.insert(key.clone(), all[index].clone()),
                    Err(cause) => *error = Some(cause.clone()),
                }
                false
            });
        }
    }
}

//! Tells each webhook of every change of verdict: signed, in order, at least once.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use sha2::Sha256;

use crate::config::Webhook;
use crate::host::Locks;
use crate::http::{self, Reply};
use crate::ledger::Ledger;
use crate::model::{Change, Moment, Retries, ScanError};
use crate::report::job::ChangeView;

/// Any process may change a verdict, so the only way to know is to look.
const POLL: Duration = Duration::from_millis(500);
const TIMEOUT: Duration = Duration::from_secs(15);
/// After a crash, at most this many are sent a second time.
const CHANGES_PER_COMMIT: usize = 64;
const RETRIES: Retries = Retries { max_attempts: u32::MAX, longest_wait: Duration::from_secs(300) };

pub struct Courier {
    ledger: Arc<Ledger>,
    webhook: Webhook,
    key: Hmac<Sha256>,
}

impl Courier {
    pub fn new(ledger: Arc<Ledger>, webhook: Webhook, secret: &str) -> Self {
        let key = Hmac::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
        Self { ledger, webhook, key }
    }

    pub async fn run(&self) {
        let mut failures = 0;
        loop {
            let wait = match self.deliver_all().await {
                Ok(()) => None,
                Err(error) => {
                    tracing::warn!(
                        host = http::host_of(&self.webhook.url),
                        "a webhook call failed, and will be made again: {error}"
                    );
                    RETRIES.wait_after(&error, failures + 1, fastrand::f64())
                }
            };
            failures = if wait.is_some() { failures + 1 } else { 0 };
            tokio::time::sleep(wait.unwrap_or(POLL).max(POLL)).await;
        }
    }

    /// Stops at the first failure, so that no change overtakes another.
    pub async fn deliver_all(&self) -> Result<(), ScanError> {
        let (id, of_store) = (self.webhook.id(), |error: anyhow::Error| ScanError::upstream(format!("{error:#}")));
        while !self.ledger.undelivered(id, 1).map_err(of_store)?.is_empty() {
            let locks = Locks::new(self.ledger.data_dir(), "webhooks.lock");
            let _alone = locks
                .any_of([u64::from_le_bytes(id.prefix())].into_iter())
                .await
                .map_err(|error| of_store(error.into()))?;
            let (mut delivered, mut outcome) = (None, Ok(()));
            for change in self.ledger.undelivered(id, CHANGES_PER_COMMIT).map_err(of_store)? {
                let number = change.number;
                outcome = self.deliver(change).await;
                if outcome.is_err() {
                    break;
                }
                delivered = Some(number);
            }
            if let Some(number) = delivered {
                self.ledger.mark_delivered(id, number, Moment::now()).await.map_err(of_store)?;
            }
            outcome?;
        }
        Ok(())
    }

    async fn deliver(&self, change: Change) -> Result<(), ScanError> {
        let (url, number) = (&self.webhook.url, change.number);
        let body = serde_json::to_vec(&ChangeView::of(change)).expect("views serialise");
        let signature = hex::encode(self.key.clone().chain_update(&body).finalize().into_bytes());
        let request = http::request(Method::POST, url).map_err(|error| ScanError::upstream(error.to_string()))?;
        let request = request
            .timeout(TIMEOUT)
            .header(CONTENT_TYPE, "application/json")
            .header("x-tidewaiter-delivery", number)
            .header("x-tidewaiter-signature", format!("sha256={signature}"))
            .body(body);
        let reply = Reply::without_body(&http::send(request, url).await?)?;
        if reply.status.is_success() { Ok(()) } else { Err(ScanError::upstream(reply.summary())) }
    }
}

//! Asks providers whether found keys are live. A key is held in memory for its check, and nowhere else.

mod aws;
mod providers;
mod reread;

use std::time::Duration;

use anyhow::anyhow;
use url::Url;

pub use providers::Provider;
pub use reread::{Key, Reread};

use crate::config::KeyChecks;
use crate::host::{Budget, Budgets, Slots};
use crate::http::{self, Reply};
use crate::model::{KeyOutcome, Moment, ScanError};

const TIME_FOR_A_REPLY: Duration = Duration::from_secs(15);
const LARGEST_REPLY: u64 = 1 << 20;
/// AWS refuses a good pair for some seconds after a wrong secret for the same id.
const AFTER_A_WRONG_SIGNATURE: Duration = Duration::from_secs(6);

/// An outcome, and why.
pub type Judgement = (KeyOutcome, String);

pub struct KeyChecker<'a> {
    pub settings: &'a KeyChecks,
    pub budgets: &'a dyn Budgets,
    pub network: &'a Slots,
    /// A check that the rate limit would put off until later than this is not made.
    pub deadline: Moment,
}

impl KeyChecker<'_> {
    /// Where a key lay beside several accounts' names, it is dead only if it is dead for all of them.
    pub async fn check(&self, provider: Provider, key: &Key) -> Judgement {
        let (url, accounts) = match self.address(provider).and_then(|url| Ok((url, provider.accounts(key)?))) {
            Ok(plan) => plan,
            Err(reason) => return (KeyOutcome::NotChecked, reason.to_owned()),
        };
        let mut judgements = Vec::new();
        for account in accounts {
            match self.ask_patiently(provider, &url, account, &key.value).await {
                Ok(live @ (KeyOutcome::Live, _)) => return live,
                Ok(judgement) => judgements.push(judgement),
                Err(error) => judgements.push((KeyOutcome::Unknown, error.to_string())),
            }
        }
        judgements.into_iter().min_by_key(|(outcome, _)| *outcome == KeyOutcome::Dead).expect("there is an account")
    }

    fn address(&self, provider: Provider) -> Result<Url, &'static str> {
        let mut url = provider.address(self.settings.npm_registry.as_ref())?;
        if let Some(stand_in) = &self.settings.stand_in {
            let path = format!("/{}{}", http::host_of(&url), &url[url::Position::BeforePath..]);
            url = stand_in.join(&path).expect("a path can be joined to an address with a host");
        }
        Ok(url)
    }

    async fn ask_patiently(
        &self,
        provider: Provider,
        url: &Url,
        account: &str,
        key: &str,
    ) -> anyhow::Result<Judgement> {
        let mut reply = self.ask(provider, url, account, key).await?;
        if provider == Provider::Aws && aws::is_wrong_signature(&reply) {
            tokio::time::sleep(AFTER_A_WRONG_SIGNATURE).await;
            reply = self.ask(provider, url, account, key).await?;
        }
        Ok((provider.judge(&reply), format!("{} answered {}", provider.name(), reply.status)))
    }

    async fn ask(&self, provider: Provider, url: &Url, account: &str, key: &str) -> anyhow::Result<Reply> {
        let name = format!("keycheck {}", provider.name());
        let budget = Budget { budgets: self.budgets, name: &name, per_minute: self.settings.per_minute };
        // The job is not put back for it, since it would have to read its keys again.
        budget.wait_for_a_turn(self.deadline).await.map_err(|error| match error {
            ScanError::Postponed { .. } => anyhow!("the rate limit left no time for it (keycheck.per_minute)"),
            error => error.into(),
        })?;
        let _slot = self.network.take().await?;
        let request = provider.request(url, account, key)?.timeout(TIME_FOR_A_REPLY);
        let response = http::send(request, url).await?;
        // A success holds the owner's data, and at Stripe their customers'. Only Slack's may be a refusal.
        let reply = match response.status().is_success() && provider != Provider::Slack {
            true => Reply::without_body(&response),
            false => Reply::read(response, LARGEST_REPLY).await,
        };
        // The limit that an answer reports is its own key's, and says nothing about the next key.
        if let Err(ScanError::Upstream { retry_after: Some(pause), .. }) = reply {
            budget.pause(pause).await?;
        }
        Ok(reply?)
    }
}

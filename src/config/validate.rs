//! What a configuration is refused for.

use anyhow::{Result, anyhow, bail, ensure};

use super::registries::check_registry;
use super::{Config, Webhook, nearest};
use crate::model::{Digest, Policy};

pub(super) const YEAR: u64 = 366 * 86_400;
const SHORTEST_REUSE: u64 = 3600;
const MOST_AT_ONCE: u64 = 10_000;

pub fn within(key: &str, value: u64, least: u64, most: u64) -> Result<()> {
    ensure!(value >= least, "{key} = {value}, but it must be at least {least}");
    ensure!(value <= most, "{key} = {value}, but it must be at most {most}");
    Ok(())
}

/// Refuses an empty list, and names that no scanner has.
pub fn check_scanners(names: &[String], known: &[String]) -> Result<()> {
    ensure!(!names.is_empty(), "no scanner is named; there are: {}", known.join(", "));
    if let Some(unknown) = names.iter().find(|name| !known.contains(name)) {
        let meant = nearest(unknown, known.iter().map(String::as_str)).unwrap_or_default();
        bail!("unknown scanner `{unknown}`; did you mean `{meant}`? (there are: {})", known.join(", "));
    }
    Ok(())
}

impl Config {
    pub fn validate(&self, scanners: &[String]) -> Result<()> {
        let (worker, limits) = (&self.worker, &self.limits);
        within("worker.max_concurrent", worker.max_concurrent.unwrap_or(1) as u64, 1, MOST_AT_ONCE)?;
        within("worker.job_timeout_secs", worker.job_timeout_secs, 1, YEAR)?;
        within("worker.max_attempts", worker.max_attempts.into(), 1, 1000)?;
        within("worker.idle_poll_secs", worker.idle_poll_secs, 1, YEAR)?;
        within("worker.fleet_lease_secs", worker.fleet_lease_secs, 3, YEAR)?;
        within("worker.pools.network", worker.pools.network as u64, 1, MOST_AT_ONCE)?;
        within("worker.results.reuse_ttl_secs", worker.results.reuse_ttl_secs, SHORTEST_REUSE, 100 * YEAR)?;
        within("limits.max_memory_mb", limits.max_memory_mb, 64, u32::MAX.into())?;
        for (key, value) in [
            ("limits.max_expanded_gb", limits.max_expanded_gb),
            ("limits.expansion_allowance_mb", limits.expansion_allowance_mb),
            ("limits.max_entries", limits.max_entries.into()),
            ("limits.max_findings", limits.max_findings.into()),
            ("limits.max_spill_gb", limits.max_spill_gb),
            ("server.max_upload_mb", self.server.max_upload_mb),
            ("queue.max_open_jobs", self.queue.max_open_jobs),
        ] {
            within(key, value, 1, u64::MAX)?;
        }
        // Each level of nesting takes some of a thread's stack.
        within("limits.max_nesting", limits.max_nesting.into(), 2, 64)?;
        self.network.validate()?;
        self.advisories.validate()?;
        self.docker_hub.validate()?;
        self.watch.iter().try_for_each(super::Watch::validate)?;
        self.keycheck.validate(&self.registries)?;
        within("retention.history_days", self.retention.history_days, 1, 36_600)?;
        ensure!(!self.roles.0.is_empty(), "roles is empty; name `console`, `worker` or both");
        for (index, Webhook { url, .. }) in self.webhooks.iter().enumerate() {
            let number = index + 1;
            ensure!(
                matches!(url.scheme(), "https" | "http"),
                "webhook {number}: its url must start with https:// or http://"
            );
            ensure!(
                self.webhooks[..index].iter().all(|other| other.url != *url),
                "webhook {number} has the url of an earlier one"
            );
        }
        for (name, policy) in self.policies() {
            check_policy(policy, scanners).map_err(|error| error.context(format!("the policy for `{name}`")))?;
        }
        self.registries
            .iter()
            .enumerate()
            .try_for_each(|(index, registry)| check_registry(registry, &self.registries[..index]))
    }

    /// Each registry's policy under its name, then the one for all other targets.
    pub fn policies(&self) -> impl Iterator<Item = (&str, &Policy)> {
        let of_registries = self.registries.iter().map(|registry| (registry.name.as_str(), &registry.security));
        of_registries.chain([(Self::LOCAL, &self.security)])
    }
}

fn check_policy(policy: &Policy, scanners: &[String]) -> Result<()> {
    within("min_age_secs", policy.min_age_secs, 0, 100 * YEAR)?;
    within("rescan.interval_secs", policy.rescan.interval_secs, 0, 100 * YEAR)?;
    for entry in policy.block_list.iter().filter(|entry| entry.starts_with("sha256:") && !entry.contains('*')) {
        entry.parse::<Digest>().map_err(|cause| anyhow!("block_list entry `{entry}`: {cause}"))?;
    }
    policy.licenses.check().map_err(|cause| anyhow!("licenses: {cause}"))?;
    policy.scanners.as_ref().map_or(Ok(()), |names| check_scanners(names, scanners))
}

//! Turns what a caller asks for into orders, the same way for the command line and the API.

use anyhow::Result;

use crate::config::{Config, check_scanners};
use crate::model::{Lane, Order, Platform, Target};
use crate::scanner;

/// All of an order but its target.
pub struct Wishes {
    platform: Option<Platform>,
    lane: Lane,
    /// None leaves it to the target's policy.
    scanners: Option<Vec<String>>,
}

impl Wishes {
    /// Each of `scanners` may itself be a list, separated by commas or spaces.
    pub fn new(
        platform: Option<Platform>,
        lane: Lane,
        scanners: Option<Vec<String>>,
        known: &[String],
    ) -> Result<Self> {
        let names = |lists: Vec<String>| -> Vec<String> {
            lists
                .iter()
                .flat_map(|list| list.split([',', ' ']))
                .filter(|name| !name.is_empty())
                .map(str::to_lowercase)
                .collect()
        };
        let scanners = scanners.map(names);
        scanners.iter().try_for_each(|names| check_scanners(names, known))?;
        Ok(Self { platform, lane, scanners })
    }

    pub fn order(&self, target: Target, config: &Config) -> Order {
        let scanners =
            self.scanners.clone().map_or_else(|| scanner::named_by(config.policy(&target)), scanner::completed);
        let scanners = scanner::outside::completed(scanners, config);
        Order {
            registry: config.registry_name(&target),
            target,
            platform: self.platform.clone(),
            scanners,
            lane: self.lane,
        }
    }
}

/// With the scanners that it had, and those that its registry's policy has gained since.
pub(super) fn rescan_of(order: &Order, config: &Config) -> Order {
    let required = config.registry_policy(&order.target).map(scanner::named_by).unwrap_or_default();
    let scanners = Some([order.scanners.clone(), required].concat());
    Wishes { platform: order.platform.clone(), lane: Lane::Rescan, scanners }.order(order.target.clone(), config)
}

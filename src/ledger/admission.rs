//! What a caller from outside may have scanned: what is in the operator's own registries, and never a local path.

use serde::Deserialize;

use super::Wishes;
use crate::config::Config;
use crate::model::{Lane, Order, Platform, Target};
use crate::source::parse_name;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Submission {
    pub target: String,
    pub platform: Option<String>,
    pub lane: Option<String>,
    pub scanners: Option<Vec<String>>,
}

/// Its text may quote the submission, so mask it before it is shown or kept.
#[derive(Debug, thiserror::Error)]
pub enum Denial {
    #[error("{0}")]
    Malformed(String),
    #[error("{0}")]
    Forbidden(&'static str),
}

impl Submission {
    pub fn admit(&self, config: &Config, known_scanners: &[String]) -> Result<Order, Denial> {
        let order = self.wishes(known_scanners)?.order(self.target()?, config);
        check_admissible(&order.target, config).map(|()| order)
    }

    pub fn target(&self) -> Result<Target, Denial> {
        parse_name(self.target.trim()).map_err(Denial::Malformed)
    }

    pub fn platform(&self) -> Result<Option<Platform>, Denial> {
        self.platform.as_deref().map(str::parse).transpose().map_err(Denial::Malformed)
    }

    pub fn wishes(&self, known_scanners: &[String]) -> Result<Wishes, Denial> {
        let lane = self.lane.as_deref().map_or(Ok(Lane::FirstSeen), str::parse).map_err(Denial::Malformed)?;
        Wishes::new(self.platform()?, lane, self.scanners.clone(), known_scanners)
            .map_err(|error| Denial::Malformed(format!("{error:#}")))
    }
}

pub fn check_admissible(target: &Target, config: &Config) -> Result<(), Denial> {
    Err(Denial::Forbidden(match target {
        Target::Image(_) | Target::Package(_) if config.offline => "the service is offline, so it asks no registry",
        // Its name holds no address: the registry is the operator's own choice.
        Target::Package(_) => return Ok(()),
        Target::Image(image) if config.registry_of(image).is_some() => return Ok(()),
        Target::Image(_) => "the image is in no registry of the service's configuration",
        Target::Upload { .. } => "an upload is not kept; send it again",
        _ => "the service reads no local path for a caller; upload the file instead",
    }))
}

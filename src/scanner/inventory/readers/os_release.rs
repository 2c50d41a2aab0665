//! Which distribution a root file system is.

use super::unquoted;
use crate::model::Distribution;

pub fn distribution_in(os_release: &str) -> Option<Distribution> {
    let value = |name| os_release.lines().rev().find_map(|line| line.trim().strip_prefix(name)).map(unquoted);
    let version = value("VERSION_ID=").unwrap_or_default().to_owned();
    value("ID=").map(|id| Distribution { id: id.to_lowercase(), version })
}

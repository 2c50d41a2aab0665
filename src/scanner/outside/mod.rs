//! Outside tools: other people's programs as scanners.
//!
//! A run is a [`Session`] of three confined steps. One child extracts the input, the tool runs in a cage, and another
//! child turns what it printed into masked findings. So the parent parses neither the input nor the tool's output.

mod command;
mod edition;
mod extraction;
mod formats;
mod installation;
mod reading;
mod relay;
pub mod sbom;
mod session;
mod source_file;
mod workspace;

use std::fmt::Display;
use std::sync::Arc;

pub use edition::Edition;
pub use extraction::Extraction;
pub use installation::Installation;
pub use reading::Reading;
pub use session::Session;
pub use workspace::Workspaces;

use crate::config::{Config, Tool, ToolInput};
use crate::host::DataDir;
use crate::model::ScanError;

/// One configured tool.
pub struct Outsider {
    pub name: String,
    pub settings: Tool,
    config: Arc<Config>,
    data_dir: DataDir,
    workspaces: Arc<Workspaces>,
    /// Held while its edition is found out, so that a burst of jobs hashes the program once.
    examining: tokio::sync::Mutex<()>,
}

/// Also removes what a killed process has left on disk.
pub fn start_all(config: &Arc<Config>, data_dir: &DataDir) -> Vec<Outsider> {
    let workspaces = Arc::new(Workspaces::swept(data_dir));
    let start = |(name, settings): (&String, &Tool)| Outsider {
        name: name.clone(),
        settings: settings.clone(),
        config: config.clone(),
        data_dir: data_dir.clone(),
        workspaces: workspaces.clone(),
        examining: tokio::sync::Mutex::default(),
    };
    config.scanners.iter().map(start).collect()
}

/// Makes the configured tools run wherever a policy names no scanners.
pub fn enlist(config: &mut Config) {
    let all = [super::default_names(), config.scanners.keys().cloned().collect()].concat();
    let of_registries = config.registries.iter_mut().map(|registry| &mut registry.security);
    for policy in of_registries.chain([&mut config.security]).filter(|_| !config.scanners.is_empty()) {
        policy.scanners.get_or_insert_with(|| all.clone());
    }
}

/// With the inventory, if one of these tools is given its packages.
pub fn completed(mut names: Vec<String>, config: &Config) -> Vec<String> {
    if names.iter().filter_map(|name| config.scanners.get(name)).any(|tool| tool.input() == ToolInput::Sbom) {
        names.push(super::INVENTORY.to_owned());
    }
    super::completed(names)
}

impl Outsider {
    pub fn failure(&self, what: impl Display) -> ScanError {
        ScanError::Scanner(format!("{}: {what:#}", self.name))
    }
}

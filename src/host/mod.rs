//! The machine: its memory, the data directory, and how processes that share it find each other.

mod bell;
mod budget;
mod data_dir;
mod locks;
pub mod memory;
mod owner;
mod slots;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};

pub use bell::Bell;
pub use budget::{Budget, Budgets, OwnBudgets, Step};
pub use data_dir::DataDir;
pub use locks::{Lock, Locks, Presence};
pub use owner::{act_as_owner_of, as_the_caller};
pub use slots::{Slot, Slots};

use crate::model::MIB;

/// Room for a million targets. It keeps an endless pipe from filling the memory.
const LARGEST_TEXT: u64 = 64 * MIB;

/// Honours CPU affinity and cgroup quotas.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// A file that a person wrote.
pub fn read_text(path: &Path) -> Result<String> {
    let (mut text, path_shown) = (String::new(), path.display());
    let read = File::open(path).and_then(|file| file.take(LARGEST_TEXT + 1).read_to_string(&mut text));
    let size = read.map_err(|error| anyhow!("cannot read {path_shown}: {error}"))?;
    ensure!(size as u64 <= LARGEST_TEXT, "{path_shown} is larger than {} MiB", LARGEST_TEXT / MIB);
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub fn random<const BYTES: usize>() -> [u8; BYTES] {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the kernel provides random bytes");
    bytes
}

//! The machine: its memory, the data directory, and how processes that share it find each other.

mod bell;
mod budget;
mod data_dir;
mod locks;
pub mod memory;
mod owner;
mod slots;

pub use bell::Bell;
pub use budget::{Budget, Budgets, OwnBudgets, Step};
pub use data_dir::DataDir;
pub use locks::{Lock, Locks, Presence};
pub use owner::{act_as_owner_of, as_the_caller};
pub use slots::{Slot, Slots};

/// Honours CPU affinity and cgroup quotas.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// A file that a person wrote.
pub fn read_text(path: &std::path::Path) -> anyhow::Result<String> {
    let text =
        std::fs::read_to_string(path).map_err(|error| anyhow::anyhow!("cannot read {}: {error}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub fn random<const BYTES: usize>() -> [u8; BYTES] {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the kernel provides random bytes");
    bytes
}

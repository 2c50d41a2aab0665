//! How many sandboxes the memory holds.

use crate::model::Memory;

/// For the worker itself. Artifacts stream, so it does not depend on their size.
const RESERVE_MB: u64 = 256;

pub struct Circumstances {
    pub memory: Memory,
    /// The console runs in the same process.
    pub is_embedded: bool,
    pub cost_mb: u64,
    /// The settings that make up the cost.
    pub cost_keys: &'static str,
    pub cores: usize,
    /// `worker.pools.sandbox`, where 0 means as many as fit.
    pub wanted: usize,
}

#[derive(Clone, Debug)]
pub struct SandboxPool {
    pub size: usize,
    pub arithmetic: String,
}

/// The error says why no pool is possible, with the arithmetic.
pub fn sandbox_pool(circumstances: &Circumstances) -> Result<SandboxPool, String> {
    let Circumstances { memory, is_embedded, cost_mb, cost_keys, cores, wanted } = *circumstances;
    let (mut budget, mut origin) = match memory {
        Memory::Configured(mb) => (mb, "worker.pools.memory_budget_mb".to_owned()),
        Memory::CgroupV2(mb) => (mb, "the cgroup v2 limit".to_owned()),
        Memory::CgroupV1(mb) => (mb, "the cgroup v1 limit".to_owned()),
        Memory::Host(mb) => {
            let kept = (mb / 8).min(1024);
            (mb - kept, format!("the host's {mb} MiB less {kept} MiB"))
        }
    };
    if is_embedded && !matches!(memory, Memory::Configured(_)) {
        origin = format!("{origin}: {budget} MiB, halved for the console but not below one sandbox");
        budget = (budget / 2).max(budget.min(RESERVE_MB.saturating_add(cost_mb)));
    }
    let held = usize::try_from(budget.saturating_sub(RESERVE_MB) / cost_mb).unwrap_or(usize::MAX);
    let sum = format!("({budget} MiB budget - {RESERVE_MB} MiB reserve) / {cost_mb} MiB per run = {held}");
    let arithmetic = format!("{sum}; the budget is {origin}");
    if held == 0 {
        return Err(format!("the memory cannot hold one sandbox: {arithmetic}. Give it more, or lower {cost_keys}"));
    }
    if wanted > held {
        return Err(format!("worker.pools.sandbox = {wanted} is more than the memory holds: {arithmetic}"));
    }
    // One more than the cores keeps them busy while another child starts or waits for its bytes.
    let (size, bound) = match wanted {
        0 => (held.min(cores + 1), format!("{cores} cores")),
        _ if wanted > 2 * cores => (2 * cores, format!("{cores} cores")),
        _ => (wanted, "worker.pools.sandbox".to_owned()),
    };
    Ok(SandboxPool {
        size,
        arithmetic: if size < held { format!("{arithmetic}; lowered to {size} for {bound}") } else { arithmetic },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size(memory: Memory, is_embedded: bool, wanted: usize) -> Result<usize, String> {
        let circumstances = Circumstances { memory, is_embedded, cost_mb: 512, cost_keys: "", cores: 16, wanted };
        sandbox_pool(&circumstances).map(|pool| pool.size)
    }

    #[test]
    fn the_pool_is_what_the_budget_holds() {
        assert_eq!(size(Memory::CgroupV2(4096), false, 0), Ok(7));
        assert_eq!(size(Memory::Host(4096), false, 0), Ok(6));
        assert_eq!(size(Memory::Host(1024), false, 0), Ok(1));
        assert_eq!(size(Memory::Host(262_144), false, 0), Ok(17));
        assert_eq!(size(Memory::CgroupV1(4096), false, 2), Ok(2));
    }

    #[test]
    fn embedded_mode_halves_a_derived_budget_but_keeps_one_slot() {
        assert_eq!(size(Memory::CgroupV2(4096), true, 0), Ok(3));
        assert_eq!(size(Memory::Configured(4096), true, 0), Ok(7));
        assert_eq!(size(Memory::Host(1024), true, 0), Ok(1));
    }

    #[test]
    fn refusals_show_the_arithmetic() {
        let too_small = size(Memory::Configured(700), false, 0).unwrap_err();
        assert!(too_small.contains("(700 MiB budget - 256 MiB reserve) / 512 MiB per run = 0"), "{too_small}");
        let too_many = size(Memory::CgroupV2(2048), false, 4).unwrap_err();
        assert!(too_many.contains("sandbox = 4") && too_many.contains("per run = 3"), "{too_many}");
    }
}

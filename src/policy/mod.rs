//! The decisions, as pure functions: no clock, no storage, no I/O.

pub mod attribution;
pub mod excuses;
pub mod final_image;
pub mod fleet;
pub mod installed;
pub mod licence;
pub mod pools;
mod retry;
pub mod schedule;
pub mod selector;
pub mod tag_order;
pub mod verdict;

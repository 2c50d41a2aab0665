//! The entry point for libFuzzer. `run` links it; an ordinary build only compiles it.

#![no_main]

pub mod targets;

use std::sync::LazyLock;

use targets::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let wanted = std::env::var("FUZZ_TARGET").expect("FUZZ_TARGET names a target");
    TARGETS.iter().find(|(name, _)| *name == wanted).expect("FUZZ_TARGET names a target").1
});

/// # Safety
///
/// `bytes` points to `length` bytes.
#[expect(unsafe_code, reason = "libFuzzer calls it from C")]
#[unsafe(export_name = "LLVMFuzzerTestOneInput")]
pub unsafe extern "C" fn try_input(bytes: *const u8, length: usize) -> i32 {
    TARGET(unsafe { std::slice::from_raw_parts(bytes, length) });
    0
}

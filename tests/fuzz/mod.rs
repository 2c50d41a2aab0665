//! Runs each fuzz target on its seeds and on a few changes to them. `run` does the real fuzzing.

mod seeds;
mod targets;

use std::fs;
use std::path::Path;

use fastrand::Rng;
use tidewaiter::model::Digest;

const MUTANTS_OF_A_TARGET: usize = 100;

fn mutant(seed: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = seed.to_vec();
    for _ in 0..random.usize(1..8) {
        let start = random.usize(..=bytes.len());
        let end = bytes.len().min(start + random.usize(..8));
        let replacement = match random.u8(..3) {
            0 => Vec::new(),
            1 => bytes[start..end].repeat(2),
            _ => (start..end).map(|_| random.u8(..)).collect(),
        };
        bytes.splice(start..end, replacement);
    }
    bytes
}

/// With `FUZZ_CORPUS` set, it also leaves the seeds there, in a folder for each target.
#[test]
fn no_target_panics_near_its_seeds() {
    let (corpus, mut random) = (std::env::var_os("FUZZ_CORPUS"), Rng::with_seed(1));
    for (name, target) in targets::TARGETS {
        println!("{name}");
        let seeds = seeds::of(name);
        if let Some(folder) = corpus.as_ref().map(|corpus| Path::new(corpus).join(name)) {
            fs::create_dir_all(&folder).unwrap();
            seeds.iter().for_each(|seed| fs::write(folder.join(Digest::of(seed).hex()), seed).unwrap());
        }
        seeds.iter().for_each(|seed| target(seed));
        for _ in 0..MUTANTS_OF_A_TARGET {
            target(&mutant(&seeds[random.usize(..seeds.len())], &mut random));
        }
    }
}

//! Scans, submissions, experiments, the mirror and a fleet, under seeded faults.
//!
//! `SOAK_SEED` chooses the schedule, and `SOAK_FAULTS` how many faults must hit something before it ends.

mod audit;
mod chores;
mod faults;
mod machine;
mod recovery;
mod registry;
mod sabotage;
mod schedule;
mod stage;
mod witness;
mod world;

use std::path::Path;
use std::time::{Duration, Instant};

use fastrand::Rng;
use tidewaiter::ledger::experiment;

use faults::Storm;
use schedule::{FAULTS, schedule};
use stage::Stage;
use witness::Witness;
use world::World;

/// Only there so that a broken run ends.
const PATIENCE: Duration = Duration::from_secs(120);
const FAULTS_FOR_EACH_EXPERIMENT: usize = 40;

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

fn set_the_stage(name: &str, seed: u64, experiments: usize) -> Stage {
    let diary = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("soak-{name}.log"));
    Stage::new(World::new(experiments, &mut Rng::with_seed(!seed)), Witness::new(diary))
}

#[test]
fn no_fault_loses_repeats_hides_or_leaks_anything() {
    let (seed, faults, started) = (setting("SOAK_SEED", 1) as u64, setting("SOAK_FAULTS", 20), Instant::now());
    let mut stage = set_the_stage(&format!("{seed}-{faults}"), seed, faults.div_ceil(FAULTS_FOR_EACH_EXPERIMENT));
    let mut storm = Storm::over(&mut stage);
    for step in schedule(seed) {
        let hits = storm.hits();
        let is_still_to_hit = |fault| !hits.contains(fault);
        let is_enough = hits.len() >= faults;
        if is_enough && !FAULTS.iter().any(|(fault, _)| is_still_to_hit(fault)) {
            break;
        }
        assert!(storm.steps < 3 * faults + 100, "the faults hit too little: only {hits:?}");
        if !is_enough || is_still_to_hit(&step.fault) {
            storm.take(step);
        }
    }
    let hits = storm.hits();
    for (fault, tried) in &storm.tried {
        println!("{:>5} of {tried:>4} hit: {fault:?}", hits.iter().filter(|hit| *hit == fault).count());
    }
    stage.calm_down();
    let (resumed, experiments) = (stage.audit(), stage.look(experiment::all).len());

    let Witness { breaches, acknowledged, verdicts, pages, diary_path, .. } = &stage.witness;
    println!(
        "seed {seed}: {} faults in {:.0} s; {} acknowledged jobs, {resumed} recorded invocations that outlived a lease, \
         {experiments} experiments, {verdicts} verdicts and {pages} pages",
        hits.len(),
        started.elapsed().as_secs_f64(),
        acknowledged.len()
    );
    breaches.iter().for_each(|(breach, what)| println!("{breach:?}: {what}"));
    assert!(breaches.is_empty(), "see the breaches above, and {}", diary_path.display());
    assert!(!acknowledged.is_empty() && *verdicts > 0);
}

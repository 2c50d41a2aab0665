//! Seeded runs in which answers, failures, lost leases and reviews come in any order.

use std::collections::HashSet;

use fastrand::Rng;
use tidewaiter::experiment::{Image, ImageState, Phase, Reason, Remedy};
use tidewaiter::ledger::experiment::Claim;
use tidewaiter::model::{Code, Gap, Job};
use tidewaiter::queue::Ending;

use super::lab::{Lab, name_of};

const SEEDS: u64 = 12;
const MOST_MOVES: usize = 5000;

struct Game {
    lab: Lab,
    random: Rng,
    claims: Vec<Claim>,
    jobs: Vec<Job>,
}

/// The repository `r7` has seven versions.
fn versions(claim: &Claim) -> u64 {
    name_of(&claim.repository)[1..].parse().unwrap()
}

fn take_any<T>(items: &mut Vec<T>, random: &mut Rng) -> Option<T> {
    random.choice(0..items.len()).map(|index| items.swap_remove(index))
}

impl Game {
    /// The queries overlap. No file could set such a ceiling, which stands in for a defect of the planner.
    fn new(seed: u64, ceiling: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let results = [(); 3].map(|()| [(); 4].map(|()| format!("r{}", random.u8(..8))).join(" "));
        let lab = Lab::with(&results.each_ref().map(String::as_str), "", |settings| {
            (settings.design.ceiling, settings.operation.scans_at_once) = (ceiling, random.usize(1..6));
        });
        Self { lab: lab.approved(), random, claims: Vec::new(), jobs: Vec::new() }
    }

    /// Plays to the end, and shows `check` the images before and after each move.
    fn play(&mut self, has_trouble: bool, mut check: impl FnMut(&[Image], &[Image])) {
        let mut before = Vec::new();
        for _ in 0..MOST_MOVES {
            let experiment = self.lab.experiment();
            if experiment.phase == Phase::Completed || experiment.is_held_for(Reason::CeilingReached) {
                return;
            }
            if has_trouble && self.random.u8(..3) == 0 {
                self.make_trouble()
            } else {
                self.make_progress()
            }
            let after = self.lab.rows().images;
            check(&before, &after);
            before = after;
        }
        panic!("it is still {}", self.lab.state());
    }

    fn make_progress(&mut self) {
        let Self { lab, random, claims, jobs } = self;
        match random.u8(..3) {
            0 => claims.extend(lab.step(random.usize(1..4)).map(|work| work.claims).unwrap_or_default()),
            1 => drop(
                take_any(claims, random)
                    .map(|claim| (versions(&claim), claim))
                    .map(|(count, claim)| lab.answer(claim, count)),
            ),
            _ => {
                jobs.extend(lab.lease(9));
                take_any(jobs, random).inspect(|job| lab.decide(job));
            }
        }
    }

    fn make_trouble(&mut self) {
        let Self { lab, random, claims, jobs } = self;
        let failure = || Ending::Failed(Gap::of_whole_input(Code::ScanIncomplete, "502".into()));
        match random.u8(..6) {
            0 => lab.pass(random.u64(..700)),
            1 => drop(take_any(claims, random).map(|claim| lab.fail(claim))),
            2 => drop(lab.recover(if random.bool() { Remedy::Refund } else { Remedy::Replace })),
            3 => {
                let outage = Ending::Deferred { until: lab.now(), reason: "502".into(), while_resolving: true };
                take_any(jobs, random).inspect(|job| lab.finish(job, outage));
            }
            _ => drop(take_any(jobs, random).inspect(|job| lab.finish(job, failure()))),
        }
    }
}

#[test]
fn no_order_of_events_passes_the_ceiling() {
    let mut endings = HashSet::new();
    for seed in 0..SEEDS {
        let ceiling = 2 + 2 * seed;
        let mut game = Game::new(seed, ceiling);
        game.play(true, |_, images| assert!(images.len() as u64 <= ceiling, "seed {seed}"));
        endings.insert(game.lab.state());
    }
    assert_eq!(endings, ["completed".to_owned(), "held: ceiling_reached".to_owned()].into());
}

#[test]
fn no_image_is_reserved_while_an_earlier_wave_is_unfinished() {
    let mut reopened_barriers = 0;
    for seed in 0..SEEDS {
        Game::new(seed, 100).play(true, |before, after| {
            let is_finished = |image: &Image| matches!(image.state, ImageState::Finished(_));
            let changed = after
                .iter()
                .filter(|image| !before.iter().any(|it| (it.key(), it.state) == (image.key(), image.state)));
            for image in changed {
                let mut earlier = after.iter().filter(|other| other.wave() < image.wave());
                let mut later = after.iter().filter(|other| other.wave() > image.wave());
                match image.state {
                    ImageState::Reserved(_) => assert!(earlier.all(is_finished), "seed {seed}"),
                    ImageState::Pending { .. } => reopened_barriers += usize::from(later.any(is_finished)),
                    ImageState::Finished(_) => {}
                }
            }
        });
    }
    assert!(reopened_barriers > 0, "no refund ever came after a later wave had begun");
}

#[test]
fn the_order_of_answers_changes_neither_the_selection_nor_the_report() {
    for seed in 0..SEEDS / 2 {
        let [first, second] = [1, 2].map(|order| {
            let mut game = Game { random: Rng::with_seed(order), ..Game::new(seed, 100) };
            game.play(false, |_, _| ());
            game.lab.report()
        });
        assert_eq!(first, second, "seed {seed}");
    }
}

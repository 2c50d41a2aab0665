//! What is done and what goes wrong, in which order. It follows from the seed alone.

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillService,
    KillScan,
    KillSandbox,
    KillWorker,
    KillPostgres,
    FullDisk,
    ClockForwards,
    ClockBackwards,
    Registry(Trick),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trick {
    Drop,
    Stall,
    WrongBytes,
    WrongLength,
    WrongManifest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chore {
    Scan,
    Submit,
    Post,
    Upload,
    Insert,
    Experiment,
    Browse,
}

pub struct Step {
    pub chores: Vec<Chore>,
    pub fault: Fault,
    /// For all that the step leaves to chance: what is planted, how long the fault lasts, whom it strikes.
    pub random: Rng,
}

pub const CHORES: [Chore; 7] =
    [Chore::Scan, Chore::Submit, Chore::Post, Chore::Upload, Chore::Insert, Chore::Experiment, Chore::Browse];

/// Each with its share of a hundred. A fleet's leases run out only while PostgreSQL stays up, so that dies seldom.
pub const FAULTS: [(Fault, usize); 13] = [
    (Fault::KillService, 14),
    (Fault::KillScan, 12),
    (Fault::KillSandbox, 12),
    (Fault::KillWorker, 4),
    (Fault::KillPostgres, 4),
    (Fault::FullDisk, 12),
    (Fault::ClockForwards, 5),
    (Fault::ClockBackwards, 5),
    (Fault::Registry(Trick::Drop), 8),
    (Fault::Registry(Trick::Stall), 6),
    (Fault::Registry(Trick::WrongBytes), 6),
    (Fault::Registry(Trick::WrongLength), 6),
    (Fault::Registry(Trick::WrongManifest), 6),
];

const CHORES_IN_A_STEP: usize = 3;

/// It has no end. Its first steps bring each fault once, so that even a short run has them all.
pub fn schedule(seed: u64) -> impl Iterator<Item = Step> {
    let mut random = Rng::with_seed(seed);
    let by_share: Vec<_> = FAULTS.iter().flat_map(|(fault, share)| vec![*fault; *share]).collect();
    let (mut faults, mut chores) = (FAULTS.map(|(fault, _)| fault).to_vec(), Vec::new());
    random.shuffle(&mut faults);
    std::iter::repeat_with(move || Step {
        chores: (0..CHORES_IN_A_STEP).map(|_| deal(&mut chores, &CHORES, &mut random)).collect(),
        fault: deal(&mut faults, &by_share, &mut random),
        random: random.fork(),
    })
}

fn deal<Card: Clone>(hand: &mut Vec<Card>, deck: &[Card], random: &mut Rng) -> Card {
    if hand.is_empty() {
        hand.extend_from_slice(deck);
        random.shuffle(hand);
    }
    hand.pop().unwrap()
}

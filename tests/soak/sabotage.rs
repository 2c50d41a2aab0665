//! Shows that the soak's checks can fail, and that its faults reach the program.

use std::time::Duration;

use fastrand::Rng;
use tidewaiter::model::{Digest, JobId, Moment, ResultId};
use tidewaiter::store::tables::INVOCATIONS;
use tidewaiter::store::{Reader, Span};

use super::machine::Machine;
use super::schedule::schedule;
use super::set_the_stage;
use super::witness::Breach::{LeakedSecret, Leftover, LostJob, RanAgain, UnsoundStore, WrongVerdict};
use crate::support::site::{Ran, Site};

#[test]
fn each_check_notices_what_it_is_there_for() {
    let (mut stage, mut random) = (set_the_stage("sabotaged", 1, 0), Rng::with_seed(1));
    let mut targets = std::iter::repeat_with(|| stage.world.new_remote(&mut random)).take(20).collect::<Vec<_>>();
    targets.retain(|target| stage.world.truth[target].is_empty() && !target.starts_with("npm:"));
    let clean = targets.pop().unwrap();
    stage.world.targets = vec![clean.clone()];
    stage.run(&["submit", &clean]);
    stage.calm_down();
    assert_eq!(stage.witness.breaches, [].into());

    let secret = stage.world.secrets[0].clone();
    stage.witness.acknowledged.push((JobId(99), clean.clone()));
    let row = stage.look(|data| data.first(INVOCATIONS, &Span::under(&JobId(1)))).unwrap();
    stage.witness.recorded.insert((JobId(1), Digest::of_value(&row.key)), (ResultId(0), 0));
    stage.configure("worker.results.reuse_by_content = false");
    stage.world.truth.get_mut(&clean).unwrap().insert("a secret that was overlooked".to_owned());
    stage
        .postgres
        .query(&format!(r"INSERT INTO stored_rows VALUES ('jobs', '\x', '\x'); SELECT '{secret}' INTO spilt"));
    stage.postgres.query("CHECKPOINT");
    stage.home.site.write("data/.tmp123", &secret);
    stage.home.site.write("data/uploads/7", "");
    stage.away.site.write("tmp/draft.lock", "");
    stage.witness.read_log(&stage.world, "a chatty program", &secret);
    // No page shows a real one, so what a page must show is called one.
    stage.world.secrets.push(format!("0123456789{clean}"));
    stage.audit();

    for (breach, words) in [
        (LostJob, "job 99"),
        (RanAgain, "job 1 ran"),
        (RanAgain, "was read again"),
        (WrongVerdict, "a change of verdict"),
        (WrongVerdict, "a job's own verdict"),
        (WrongVerdict, "a stored report: other findings"),
        (WrongVerdict, "an exit code"),
        (UnsoundStore, "the mirror differs"),
        (Leftover, "data/.tmp123"),
        (Leftover, "data/uploads/7"),
        (Leftover, "tmp/draft.lock"),
        (LeakedSecret, "data/.tmp123"),
        (LeakedSecret, "cluster/base"),
        (LeakedSecret, "a table of the mirror"),
        (LeakedSecret, "the log of"),
        (LeakedSecret, "the page /jobs/1"),
    ] {
        let breaches = &stage.witness.breaches;
        assert!(breaches.iter().any(|(kind, text)| *kind == breach && text.contains(words)), "{words}: {breaches:#?}");
    }
}

#[test]
fn a_program_has_the_clock_and_the_disk_of_its_machine() {
    let (site, machine) = (Site::new(), Machine::build());
    let submit = |name: &str| {
        let mut command = site.command(&["submit", "--format", "json"]);
        Ran::of(command.arg(site.write(name, name)).envs(machine.environment()))
    };
    machine.set_clock(-86_400);
    let time: jiff::Timestamp =
        submit("a").exits(0).json()["jobs"][0]["submitted_at"].as_str().unwrap().parse().unwrap();
    assert!(Moment::now().since(Moment(time.as_millisecond().cast_unsigned())) >= Duration::from_hours(24));
    machine.fill_disk(1_000_000, true);
    assert!(submit("b").exits(2).stderr.contains("the disk is full"));
    machine.fill_disk(100, false);
    assert!(submit("c").exits(2).stderr.contains("No space left on device") && machine.refused_writes() > 0);
    machine.free_disk();
    submit("d").exits(0);
}

#[test]
fn the_seed_alone_makes_the_schedule() {
    let steps = |seed| Vec::from_iter(schedule(seed).take(200).map(|step| (step.chores, step.fault, step.random)));
    assert!(steps(1) == steps(1) && steps(1) != steps(2));
}

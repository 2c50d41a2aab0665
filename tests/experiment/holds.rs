//! Holds on the repositories outside the cohort.

use anyhow::Result;
use tidewaiter::experiment::{Design, Manifest};
use tidewaiter::ledger::experiment::release_of;
use tidewaiter::ledger::verify;
use tidewaiter::model::{Digest, Lane};
use tidewaiter::queue::Queue;

use super::lab::{Lab, image, run};

fn release(lab: &Lab, sha256: Option<Digest>) -> Result<()> {
    let sha256 = match sha256 {
        Some(sha256) => sha256,
        None => Manifest::of(&release_of(&lab.ledger.read()?, &lab.experiment())?).sha256,
    };
    run(lab.ledger.release_experiment(lab.id, sha256, "tester".into(), lab.now()))
}

#[test]
fn backfill_waits_from_the_approval_to_the_release_and_nothing_else_does() {
    let lab = Lab::new(&["a b queued later urgent"]);
    let queued = lab.submit(image("queued", 1), Lane::Backfill);
    let lab = lab.approved();
    let later = lab.submit(image("later", 1), Lane::Backfill);
    assert_eq!(later.held_by, Some(lab.id));
    assert!(run(lab.queue().lease(9)).unwrap().is_drained);
    assert_eq!(verify(&lab.ledger.read().unwrap()).problems, [""; 0]);

    lab.submit(image("urgent", 1), Lane::Backfill);
    let free = [lab.submit(image("urgent", 1), Lane::Webhook).id, lab.submit(image("elsewhere", 1), Lane::Backfill).id];
    assert_eq!(lab.lease(9).iter().map(|job| job.id).collect::<Vec<_>>(), free);

    lab.resolve(|_| 1);
    assert!(release(&lab, None).unwrap_err().to_string().contains("only a completed"));
    lab.scan();
    assert!(release(&lab, Some(Digest::of(b""))).is_err());
    assert!(lab.lease(9).is_empty());
    release(&lab, None).unwrap();
    assert_eq!(lab.lease(9).iter().map(|job| job.id).collect::<Vec<_>>(), [queued.id, later.id]);
    assert_eq!((lab.state().as_str(), lab.status().repositories_on_hold), ("released", 0));
    assert_eq!(lab.report()["totals"]["scanned"], 2);
}

#[test]
fn a_spare_is_scanned_without_lifting_its_hold() {
    let lab = Lab::new(&["a empty spare"]).approved();
    let (wanted, other) =
        (lab.submit(image("spare", 1), Lane::Backfill), lab.submit(image("spare", 7), Lane::Backfill));
    lab.resolve(|name| u64::from(name != "empty"));
    lab.scan();
    let scanned: Vec<_> = lab.rows().scans.iter().map(|scan| scan.job).collect();
    assert!(scanned.contains(&wanted.id) && !scanned.contains(&other.id));
    assert!(lab.lease(9).is_empty());
}

#[test]
fn one_experiment_neither_takes_nor_releases_what_another_holds() {
    let mut lab = Lab::new(&["a b held"]).approved();
    lab.submit(image("held", 1), Lane::Backfill);
    let design = Design { name: "second".into(), ..lab.experiment().design };
    lab.settings.get_mut().design = design.clone();
    lab.id = run(lab.ledger.start_experiment("lab.toml".into(), design, "tester".into(), lab.now())).unwrap();
    let lab = lab.approved();
    assert!(lab.rows().members.is_empty());
    lab.scan();
    release(&lab, None).unwrap();
    assert!(lab.lease(9).is_empty());
}

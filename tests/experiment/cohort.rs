//! Searching, the plan, and which images are chosen.

use serde_json::json;
use tidewaiter::experiment::{Conflict, Found, PassEnd};
use tidewaiter::ledger::experiment::PageAnswer;
use tidewaiter::model::{Digest, Lane};

use super::lab::{Lab, image, name_of, repository, run, version};
use crate::support::site::column;

fn members(lab: &Lab) -> Vec<String> {
    lab.rows().members.iter().map(|member| name_of(&member.found.repository)).collect()
}

fn page(names: &[&str], first_rank: u64, end: Option<PassEnd>) -> PageAnswer {
    let hit = |(name, search_rank): (&&str, u64)| Found { search_rank, repository: repository(name) };
    PageAnswer::Page { hits: names.iter().zip(first_rank..).map(hit).collect(), total: Some(9), end }
}

#[test]
fn a_page_counts_once_and_a_repository_keeps_its_first_rank() {
    let lab = Lab::new(&[""]);
    let admit = |pass, answer| run(lab.ledger.admit_page(pass, answer, None, lab.now())).unwrap();
    let first = lab.step(1).unwrap().pages.remove(0);
    admit(first.clone(), page(&["a", "b"], 1, None));
    admit(first, page(&["late", "twin"], 1, Some(PassEnd::Complete)));
    let cut_short = PassEnd::CutShort("a login goes deeper".into());
    admit(lab.step(1).unwrap().pages.remove(0), page(&["c", "a"], 3, Some(cut_short)));
    lab.step(1).unwrap();
    let plan = lab.plan();
    assert_eq!((plan.queries[0].found, plan.queries[0].search.as_str()), (3, "cut_short"));
    assert_eq!(plan.holds, ["images.test/c"]);
    assert!(lab.status().notes[0].contains("a login goes deeper"));
}

#[test]
fn a_search_that_keeps_failing_holds_it_until_it_is_resumed() {
    let lab = Lab::new(&["a"]);
    while let Some(pass) = lab.step(1).unwrap().pages.pop() {
        let failure = PageAnswer::Failed { error: "it counts too few".into(), asked_to_wait: None };
        let _ = run(lab.ledger.admit_page(pass, failure, None, lab.now()));
        assert!(lab.step(1).unwrap().pages.is_empty(), "it backs off");
        lab.pass(60);
    }
    assert_eq!(lab.state(), "held: incomplete_coverage");
    lab.resume().unwrap();
    lab.collect();
    assert_eq!(lab.state(), "planned");
}

#[test]
fn queries_take_turns_and_a_poor_one_gets_nothing_in_its_place() {
    let lab = Lab::new(&["a1 a2 a3", "old b1", "", "d1 d2 d3"]);
    lab.scan_apart(image("old", 1));
    let lab = lab.approved();
    assert_eq!(lab.resolve(|_| 1), ["a1", "b1", "d1", "a2", "d2"]);
    let report = lab.report();
    assert_eq!(column(&report["queries"], "/selected"), ["2", "1", "0", "2"]);
    assert_eq!(report["scarcity"]["repositories_wanted"], 8);
    assert_eq!(report["scarcity"]["queries_without_repositories"], 1);
    assert_eq!(report["scarcity"]["deep_probes_short_of_depth"], 3);
}

#[test]
fn only_the_hash_of_the_plan_as_it_is_now_approves_it() {
    let lab = Lab::new(&["a b c"]);
    lab.collect();
    let reviewed = lab.plan().manifest().sha256;
    assert!(lab.approve(Digest::of(b"")).is_err());
    lab.scan_apart(image("a", 1));
    assert!(lab.approve(reviewed).unwrap_err().to_string().contains("as it is now"));
    assert_eq!(lab.state(), "planned");
    lab.approve(lab.plan().manifest().sha256).unwrap();
    assert_eq!((lab.state(), members(&lab)), ("holding".into(), vec!["b".into(), "c".into()]));
}

#[test]
fn a_shared_repository_is_read_and_scanned_once_and_credited_to_each_query() {
    let lab = Lab::new(&["both a", "b both"]).approved();
    assert_eq!(lab.resolve(|name| if name == "both" { 9 } else { 3 }), ["both", "b", "a"]);
    lab.scan();
    let (report, rows) = (lab.report(), lab.rows());
    assert_eq!((&report["totals"]["images"], &report["credited"]["images"]), (&json!(7), &json!(12)));
    assert_eq!(column(&report["ranks"], "/images"), ["3", "1", "1", "1", "1"]);
    assert_eq!(rows.scans.len(), 7);
    assert!(rows.members.iter().all(|member| member.is_deep == (name_of(&member.found.repository) == "both")));
}

#[test]
fn an_empty_repository_gives_way_to_the_next_spare_until_none_is_left() {
    let lab = Lab::new(&["empty1 a empty2 spare unused", "empty3 empty4"]).approved();
    let cohort = lab.experiment().approval.unwrap().cohort;
    lab.resolve(|name| u64::from(!name.starts_with("empty")));
    assert_eq!(members(&lab), ["spare", "empty3", "a", "empty4"]);
    assert_eq!(lab.rows().members[0].skips.len(), 2);
    let scarcity = lab.report()["scarcity"].take();
    assert_eq!((&scarcity["repositories_replaced"], &scarcity["no_eligible_physical_target"]), (&json!(2), &json!(2)));
    assert_eq!(scarcity["deep_probes"], 1, "a query whose members are all skipped has none");
    assert_eq!(lab.experiment().approval.unwrap().cohort, cohort);
}

#[test]
fn an_image_that_was_scanned_meanwhile_is_left_alone_and_the_next_moves_up() {
    let lab = Lab::new(&["a only"]).approved();
    lab.scan_apart(image("a", 2));
    lab.submit(image("only", 1), Lane::FirstSeen);
    lab.lease(1);
    lab.resolve(|name| if name == "a" { 2 } else { 1 });
    let rows = lab.rows();
    assert_eq!(rows.images.len(), 1);
    assert_eq!((rows.images[0].rank(), &rows.images[0].candidate), (1, &version(&repository("a"), 1)));
    assert_eq!(rows.members[1].skips[0].excluded.values().collect::<Vec<_>>(), [&Conflict::Fenced]);
    assert_eq!(lab.report()["scarcity"]["images_excluded"], 2);
}

#[test]
fn a_deep_probe_reads_more_manifests_only_if_breadth_read_fewer() {
    let lab = Lab::with(&["few many"], "", |settings| settings.design.breadth_candidates = 1).approved();
    assert_eq!(lab.resolve(|name| if name == "many" { 8 } else { 2 }), ["few", "many", "many"]);
    assert_eq!(column(&lab.report()["ranks"], "/images"), ["2", "1", "1", "1", "1"]);
}

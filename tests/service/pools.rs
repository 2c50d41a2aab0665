//! The two pools, and the jobs in flight that draw on them.

use tidewaiter::model::JobId;
use tidewaiter::model::Lane::{Backfill, FirstSeen};

use super::harness::{Desk, Service, Shelf, Stub, clean, status, wait_until};
use crate::scan::mock_registry::{self, stalling};
use crate::support::images::Image;
use crate::support::processes::{niceness_of, sandboxes_of};
use crate::support::site::Site;

fn submit_files(desk: &Desk, count: u64, scanners: &[&str]) -> Vec<JobId> {
    (0..count).map(|number| desk.submit_file(&format!("{number}.tgz"), &clean(number), scanners)).collect()
}

#[test]
fn the_sandbox_pool_admits_as_many_runs_as_the_budget_holds() {
    let (site, shelf, layers) = (Site::new(), Shelf::start(), Vec::from_iter((1..=5).map(clean)));
    site.configure(&format!("worker.pools.memory_budget_mb = {}\n{}", 256 + 2 * 512 + 511, shelf.toml()));
    layers.iter().for_each(|layer| shelf.stall(layer));
    let image = shelf.put("v1", &layers);
    let _services = [Service::start(&site), Service::start(&site)];
    site.run(&["submit", &image]).exits(0);
    let asked_for = || layers.iter().map(|layer| shelf.downloads(layer)).sum::<usize>();
    wait_until(|| asked_for() == 5 && status(&site)["pools"]["sandbox"]["in_use"] == 2);
    assert_eq!(status(&site)["pools"]["sandbox"], serde_json::json!({"in_use": 2, "size": 2}));
    layers.iter().for_each(|layer| shelf.release(layer));
    site.run(&["wait", &image]).exits(0);
}

#[test]
fn children_are_as_many_as_the_pool_admits_and_give_way_to_the_largest_layer() {
    let larger_than_the_config = |seed| [clean(seed), vec![0; 10_000]].concat();
    let (site, layers) = (Site::new(), [1, 2, 3, 4].map(larger_than_the_config));
    let registry = mock_registry::start(&Image::new(&layers), move |request| {
        layers.iter().find(|layer| request.is_for(layer)).map(|layer| stalling(&layer[..100]))
    });
    site.configure(&format!("worker.pools.memory_budget_mb = {}", 256 + 3 * 512));
    let service = Service::start(&site);
    site.run(&["submit", &registry.reference()]).exits(0);
    let own = niceness_of(service.pid()).unwrap();
    wait_until(|| {
        let mut found = Vec::from_iter(sandboxes_of(service.pid()).into_iter().filter_map(niceness_of));
        found.sort();
        found == [10, 15, 15].map(|further| (own + further).min(19))
    });
    assert_eq!(sandboxes_of(service.pid()).len(), 3);
}

#[test]
fn slow_lookups_fill_their_own_pool_and_idle_no_sandbox() {
    let (desk, slow) = (Desk::new("worker.pools.network = 3"), Stub::stalled("slow"));
    let jobs = submit_files(&desk, 6, &["secrets", "slow"]);
    let working = desk.work(1, &[&slow]);
    wait_until(|| jobs.iter().all(|job| desk.rows(*job).len() == 1) && slow.calls() >= 3);
    assert_eq!(slow.calls(), 3);
    slow.release();
    working.finish();
    assert_eq!(slow.calls(), 6);
}

#[test]
fn a_heavy_archive_blocks_no_lookup() {
    let (shelf, quick) = (Shelf::start(), Stub::answering("quick"));
    let desk = Desk::new(&shelf.toml());
    shelf.stall(&clean(9));
    let heavy = desk.submit(&shelf.put("v1", &[clean(9)]), FirstSeen);
    let _working = desk.work(1, &[&quick]);
    shelf.wait_for_download(&clean(9));
    let jobs = submit_files(&desk, 3, &["quick"]);
    wait_until(|| jobs.iter().all(|job| !desk.job(*job).unwrap().is_open()));
    assert!(desk.job(heavy).unwrap().is_running());
}

#[test]
fn max_concurrent_is_the_jobs_in_flight() {
    let (desk, slow) = (Desk::new("worker.max_concurrent = 2"), Stub::stalled("slow"));
    submit_files(&desk, 5, &["slow"]);
    let working = desk.work(2, &[&slow]);
    wait_until(|| slow.calls() >= 2);
    assert_eq!(desk.status().running.len(), 2);
    slow.release();
    working.finish();
    assert_eq!(slow.calls(), 5);
}

#[test]
fn an_urgent_job_does_not_wait_behind_the_backfill_that_is_in_flight() {
    let (shelf, signal, backlog) = (Shelf::start(), Stub::answering("signal"), Vec::from_iter((1..=8).map(clean)));
    let desk = Desk::new(&shelf.toml());
    backlog.iter().for_each(|layer| shelf.stall(layer));
    desk.submit(&shelf.put("backlog", &backlog), Backfill);
    let _working = desk.work(1, &[&signal]);
    let running_layer = || backlog.iter().find(|layer| shelf.downloads(layer) > 0);
    wait_until(|| running_layer().is_some());

    // Its lookup starts when its file gets in line for a sandbox. Layers are asked for before they hold one, so an
    // early file may not have to wait at all.
    let in_line = |name: &str| {
        let job = desk.submit_file(name, name.as_bytes(), &["secrets", "signal"]);
        wait_until(|| !desk.rows(job).is_empty());
        (desk.rows(job).len() == 1).then_some(job)
    };
    let urgent = ["a.txt", "b.txt", "c.txt"].into_iter().find_map(in_line).expect("none had to wait");
    shelf.release(running_layer().unwrap());
    wait_until(|| !desk.job(urgent).unwrap().is_open());
}

//! Scans that are killed or interrupted, and children that die.

use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::mock_registry::{self, stalling};
use super::{leak, leaky, noise, scan, scan_command, stand_in};
use crate::support::archives::tgz;
use crate::support::images::Image;
use crate::support::mock::Mock;
use crate::support::processes::{children_named, is_alive};
use crate::support::site::Site;

const NURSERY: &str = "tidewaiter-idle";

#[track_caller]
fn wait_for<T>(mut condition: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(value) = condition() {
            return value;
        }
        assert!(Instant::now() < deadline, "waited in vain");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn child_named(name: &str, parent: &Child) -> Option<Pid> {
    children_named(name, Pid::from_raw(parent.id() as i32)).pop()
}

/// A scan that has recorded the config and the first layer, and whose one child waits for the rest of the second.
struct Stuck {
    site: Site,
    registry: Mock,
    layers: [Vec<u8>; 2],
    is_stalling: Arc<AtomicBool>,
    scan: Child,
    child: Pid,
}

impl Stuck {
    fn start() -> Self {
        let (site, is_stalling) = (Site::new(), Arc::new(AtomicBool::new(true)));
        let layers = [leaky("a.env", 1), tgz(&[("b.env", leak(2)), ("noise", noise(100_000))])];
        let (slow, stalls) = (layers[1].clone(), is_stalling.clone());
        let registry = mock_registry::start(&Image::new(&layers), move |request| {
            (request.is_for(&slow) && stalls.load(SeqCst)).then(|| stalling(&slow[..50_000]))
        });
        site.configure("[worker.pools]\nmemory_budget_mb = 4096");
        fs::create_dir(site.path("tmp")).unwrap();
        let mut command = scan_command(&site, &[&registry.reference()]);
        let scan = command.env("TMPDIR", site.path("tmp")).stdout(Stdio::piped()).process_group(0).spawn().unwrap();
        let cached = || site.run(&["cache", "list"]).stdout.matches("secrets").count();
        wait_for(|| (cached() == 2).then_some(()));
        let child = wait_for(|| child_named("tidewaiter", &scan));
        Self { site, registry, layers, is_stalling, scan, child }
    }

    /// The next scan reads the second layer alone, and reports what a cold one does.
    fn assert_resumes(&self) {
        self.is_stalling.store(false, SeqCst);
        let resumed = scan(&self.site, &[&self.registry.reference()]).exits(1).has_no_gap();
        assert_eq!(resumed.sources(), ["reused", "reused", "ran"]);
        assert_eq!(self.layers.each_ref().map(|layer| self.registry.downloads_of(layer)), [1, 2]);
        assert_eq!(resumed.answer(), scan(&Site::new(), &[&self.registry.reference()]).answer());
    }

    fn assert_no_temporary_file(&self) {
        assert_eq!(fs::read_dir(self.site.path("tmp")).unwrap().count(), 0);
        for entry in fs::read_dir(self.site.data_dir()).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            assert!([".redb", ".lock", ".key"].iter().any(|ending| name.ends_with(ending)), "{name}");
        }
    }
}

impl Drop for Stuck {
    fn drop(&mut self) {
        let _ = self.scan.kill();
        let _ = self.scan.wait();
    }
}

#[test]
fn a_killed_scan_resumes_with_the_blobs_that_have_no_row() {
    let mut stuck = Stuck::start();
    let nursery = child_named(NURSERY, &stuck.scan).unwrap();
    stuck.scan.kill().unwrap();
    stuck.scan.wait().unwrap();
    wait_for(|| (!is_alive(stuck.child) && !is_alive(nursery)).then_some(()));
    stuck.assert_no_temporary_file();
    stuck.assert_resumes();
}

#[test]
fn an_interrupted_scan_leaves_no_child_and_no_temporary_file() {
    for (signal, code) in [(Signal::SIGINT, 130), (Signal::SIGTERM, 143)] {
        let mut stuck = Stuck::start();
        killpg(Pid::from_raw(stuck.scan.id().cast_signed()), signal).unwrap();
        assert_eq!(stuck.scan.wait().unwrap().code(), Some(code));
        wait_for(|| (!is_alive(stuck.child)).then_some(()));
        stuck.assert_no_temporary_file();
        stuck.assert_resumes();
    }
}

#[test]
fn a_stopped_scan_waits_for_neither_its_input_nor_the_engine() {
    let site = Site::new();
    stand_in(&site, "docker", "echo $$ > engine; exec sleep 100");
    let mut command = scan_command(&site, &["-", "docker:app"]);
    let mut scan = command.env("PATH", site.path("bin")).stdin(Stdio::piped()).spawn().unwrap();
    let _kept_open = scan.stdin.take();
    let engine = wait_for(|| fs::read_to_string(site.path("engine")).ok()?.trim().parse().ok().map(Pid::from_raw));
    kill(Pid::from_raw(scan.id().cast_signed()), Signal::SIGTERM).unwrap();
    assert_eq!(scan.wait().unwrap().code(), Some(143));
    wait_for(|| (!is_alive(engine)).then_some(()));
}

#[test]
fn a_killed_child_is_a_named_gap_and_not_cached() {
    let mut stuck = Stuck::start();
    kill(stuck.child, Signal::SIGKILL).unwrap();
    let output: serde_json::Value = serde_json::from_reader(stuck.scan.stdout.take().unwrap()).unwrap();
    let report = &output["reports"][0];
    assert_eq!(report["verdict"]["reasons"], serde_json::json!(["SECRET_EXPOSED", "SCANNER_ERROR"]));
    assert_eq!(report["gaps"][0]["layer"]["position"], 2);
    assert_eq!(report["gaps"][0]["reason"], "the sandboxed scanner was killed by signal 9");
    stuck.assert_resumes();
}

#[test]
fn a_killed_nursery_is_replaced() {
    let site = Site::new();
    site.write("first.env", leak(1));
    let mut command = scan_command(&site, &["first.env", "-"]);
    let mut scan = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    wait_for(|| site.run(&["cache", "list"]).stdout.contains("secrets").then_some(()));
    kill(child_named(NURSERY, &scan).unwrap(), Signal::SIGKILL).unwrap();
    scan.stdin.take().unwrap().write_all(&leak(2)).unwrap();
    let output: serde_json::Value = serde_json::from_slice(&scan.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(output["reports"][1]["verdict"]["reasons"], serde_json::json!(["SECRET_EXPOSED"]));
}

//! `scan`, from each kind of target to its report.

mod damage;
mod formats;
mod limits;
pub mod mock_registry;
mod output;
mod processes;
mod real_registry;
mod registry_faults;
mod reuse;
mod sandbox;
mod saved_images;
mod stacking;
mod targets;
mod text;

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::Value;
use tar::EntryType;
use tidewaiter::model::Digest;

use crate::support::archives::tgz;
use crate::support::fakes::github_token;
use crate::support::images::Image;
use crate::support::site::{Ran, Site, column};

/// A line that holds `github_token(seed)`.
fn leak(seed: u64) -> Vec<u8> {
    format!("GITHUB_TOKEN={}\n", github_token(seed)).into_bytes()
}

/// A layer or package with one file that holds `github_token(seed)`.
fn leaky(path: &str, seed: u64) -> Vec<u8> {
    tgz(&[(path, leak(seed))])
}

/// Bytes that do not compress.
fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

/// One tar entry, with its name written just as given. A link's `content` is its target.
fn entry(kind: EntryType, name: &str, content: &[u8]) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_entry_type(kind);
    let (target, content) = content.split_at(if kind.is_symlink() || kind.is_hard_link() { content.len() } else { 0 });
    header.as_old_mut().linkname[..target.len()].copy_from_slice(target);
    header.set_size(content.len() as u64);
    header.set_cksum();
    let mut bytes = [header.as_bytes(), content].concat();
    bytes.resize(bytes.len().next_multiple_of(512), 0);
    bytes
}

fn file(name: &str, content: &[u8]) -> Vec<u8> {
    entry(EntryType::Regular, name, content)
}

fn tar_of(entries: &[Vec<u8>]) -> Vec<u8> {
    [entries.concat(), vec![0; 1024]].concat()
}

fn scan_command(site: &Site, arguments: &[&str]) -> Command {
    site.command(&[&["scan", "--format", "json", "--scanners", "secrets"], arguments].concat())
}

/// With the secrets scanner alone.
fn scan(site: &Site, arguments: &[&str]) -> Ran {
    Ran::of(&mut scan_command(site, arguments))
}

fn scan_file(name: &str, content: impl AsRef<[u8]>) -> Ran {
    let site = Site::new();
    site.write(name, content);
    scan(&site, &[name])
}

fn scan_image(image: &Image) -> Ran {
    let site = Site::new();
    image.write(&site, "image");
    scan(&site, &["image"])
}

fn scan_layers(layers: &[Vec<u8>]) -> Ran {
    scan_image(&Image::new(layers))
}

/// Runs real tools in the site's directory.
#[track_caller]
fn shell(site: &Site, script: &str) {
    Ran::of(Command::new("sh").args(["-ec", script]).current_dir(site.path(""))).exits(0);
}

/// Writes a shell script into the site's `bin`.
fn stand_in(site: &Site, program: &str, script: &str) {
    // A file that this process had open for writing could not be run while another test forks.
    let source = site.write(format!("bin/{program}.txt"), format!("#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n"));
    std::fs::set_permissions(source, PermissionsExt::from_mode(0o755)).unwrap();
    shell(site, &format!("cp bin/{program}.txt bin/{program}"));
}

/// The locations of `github_token(seed)` in a report.
fn locations(report: &Value, seed: u64) -> Vec<Value> {
    let identity = Digest::of(github_token(seed).as_bytes()).hex();
    let mut findings = report["findings"].as_array().unwrap().iter();
    let finding = findings.find(|finding| finding["secret_sha256"] == identity);
    finding.map(|finding| finding["locations"].as_array().unwrap().clone()).unwrap_or_default()
}

impl Ran {
    /// Where `github_token(seed)` stands: `PATH`, `PATH in 2`, or `PATH in 2, gone` if the final image lacks it.
    fn places(&self, seed: u64) -> Vec<String> {
        let describe = |location: &Value| {
            let (path, position) = (location["path"].as_str().unwrap(), &location["layer"]["position"]);
            match location["in_final_image"].as_bool().unwrap() {
                _ if position.is_null() => path.to_owned(),
                true => format!("{path} in {position}"),
                false => format!("{path} in {position}, gone"),
            }
        };
        locations(&self.report(), seed).iter().map(describe).collect()
    }

    /// Asserts that the only gap is at this path, and that its reason has these words.
    #[track_caller]
    fn has_gap(self, path: &str, words: &str) -> Self {
        let gaps = &self.report()["gaps"];
        assert_eq!(column(gaps, "/path"), [path], "{gaps}");
        assert!(gaps[0]["reason"].as_str().unwrap().contains(words), "{gaps}");
        self
    }

    #[track_caller]
    fn has_no_gap(self) -> Self {
        assert_eq!(self.report()["gaps"], serde_json::json!([]));
        self
    }

    #[track_caller]
    fn refuses_with(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "{self:?}");
        self.exits(2)
    }

    /// `ran` or `reused` for each blob: the config, then the layers.
    fn sources(&self) -> Vec<String> {
        column(&self.report()["invocations"], "/source")
    }

    /// The report without the story of how it came about.
    fn answer(&self) -> Value {
        let report = self.report();
        ["digest", "verdict", "findings", "gaps", "layers", "packages"].map(|key| report[key].clone()).into()
    }
}

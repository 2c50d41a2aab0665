//! Makes up targets, plants secrets in them, and remembers which.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::json;
use tidewaiter::model::{Digest, Target};

use super::registry::Registry;
use crate::support::archives::{gzip, tar, zip};
use crate::support::fakes::github_token;
use crate::support::images::Image;
use crate::support::packages::{LONG_AGO, integrity};
use crate::support::site::Site;

const SECRETS: u64 = 12;
const SHARED_LAYERS: u64 = 4;
/// An experiment's: two queries, each finding three repositories of four versions.
const LAB: [&str; 6] = ["shop/a", "shop/b", "shop/c", "tool/a", "tool/b", "tool/c"];
const VERSIONS: [&str; 4] = ["v1", "v2", "v3", "v4"];

/// The SHA-256 of each.
pub type Planted = BTreeSet<String>;

pub struct World {
    pub registry: Registry,
    pub secrets: Vec<String>,
    /// By each target's name.
    pub truth: BTreeMap<String, Planted>,
    /// Those that can be scanned again, oldest first.
    pub targets: Vec<String>,
    pub labs: usize,
}

impl World {
    /// The labs are there from the start, since a service reads a catalogue only once a minute.
    pub fn new(labs: usize, random: &mut Rng) -> Self {
        let (registry, secrets) = (Registry::start(), (0..SECRETS).map(github_token).collect());
        let mut world = Self { registry, secrets, truth: BTreeMap::new(), targets: Vec::new(), labs };
        let repositories: Vec<_> = (0..labs).flat_map(|lab| LAB.map(|name| format!("lab{lab}/{name}"))).collect();
        for repository in &repositories {
            world.registry.put(format!("/v2/{repository}/tags/list"), json!({ "tags": VERSIONS }).to_string());
            VERSIONS.iter().for_each(|tag| drop(world.push(repository, tag, random)));
        }
        world.registry.put("/v2/_catalog".to_owned(), json!({ "repositories": repositories }).to_string());
        world
    }

    pub fn configuration(&self) -> String {
        let url = format!("http://{}", self.registry.address);
        format!(
            "registries = [{{ name = 'images', url = '{url}' }}, {{ name = 'npm', kind = 'npm', url = '{url}/npm/' }}]"
        )
    }

    pub fn experiment(&self, lab: usize) -> String {
        format!(
            "name = 'lab{lab}'\nregistry = '{}'\nqueries = ['^lab{lab}/shop', '^lab{lab}/tool']\n\
             repositories_per_query = 2\ndepth = 4\nbackoff_secs = 1",
            self.registry.address
        )
    }

    /// An image, or less often a package.
    pub fn new_remote(&mut self, random: &mut Rng) -> String {
        let name = format!("app{}", self.truth.len());
        let target = if random.u8(..4) == 0 { self.publish(&name, random) } else { self.push(&name, "v1", random) };
        self.targets.push(target.clone());
        target
    }

    /// A layout, an archive or a directory.
    pub fn new_local(&mut self, site: &Site, random: &mut Rng) -> String {
        let (name, mut planted) = (format!("targets/app{}", self.truth.len()), Planted::new());
        match random.u8(..3) {
            0 => self.image(&mut planted, random).write(site, &name),
            1 => drop(site.write(&name, self.archive(&mut planted, random))),
            _ => drop(site.write(format!("{name}/app.tar"), self.archive(&mut planted, random))),
        }
        let target = site.path(name).display().to_string();
        self.truth.insert(target.clone(), planted);
        self.targets.push(target.clone());
        target
    }

    /// Its secret is in the clear, so that any copy of it is found.
    pub fn new_upload(&mut self, random: &mut Rng) -> Vec<u8> {
        let mut planted = Planted::new();
        let text = format!("upload {}\n{}\n", self.truth.len(), self.plant(&mut planted, random));
        let target = Target::Upload { digest: Digest::of(text.as_bytes()), name: "upload".to_owned() };
        self.truth.insert(target.to_string(), planted);
        text.into()
    }

    fn push(&mut self, repository: &str, tag: &str, random: &mut Rng) -> String {
        let mut planted = Planted::new();
        let (image, name) = (self.image(&mut planted, random), format!("{}/{repository}", self.registry.address));
        self.registry.put_image(repository, tag, &image);
        self.truth.insert(format!("{name}@{}", image.digest()), planted.clone());
        self.truth.insert(format!("{name}:{tag}"), planted);
        format!("{name}:{tag}")
    }

    fn publish(&mut self, name: &str, random: &mut Rng) -> String {
        let mut planted = Planted::new();
        let (archive, path) = (self.archive(&mut planted, random), format!("/files/{name}.tgz"));
        let dist =
            json!({"tarball": format!("http://{}{path}", self.registry.address), "integrity": integrity(&archive)});
        let versions = json!({"1.0.0": {"name": name, "version": "1.0.0", "dist": dist}});
        let packument = json!({"name": name, "versions": versions, "time": {"1.0.0": LONG_AGO}});
        self.registry.put(format!("/npm/{name}"), packument.to_string());
        self.registry.put(path, archive);
        self.truth.insert(format!("npm:{name}@1.0.0"), planted);
        format!("npm:{name}@1.0.0")
    }

    fn image(&self, planted: &mut Planted, random: &mut Rng) -> Image {
        let mut layers = vec![self.archive(planted, &mut Rng::with_seed(random.u64(..SHARED_LAYERS)))];
        layers.extend((0..random.usize(1..4)).map(|_| self.archive(planted, random)));
        let variables = Vec::from_iter((random.u8(..5) == 0).then(|| format!("KEY={}", self.plant(planted, random))));
        let mut history = vec![json!({"created_by": "RUN make"}); layers.len()];
        if random.u8(..5) == 0 {
            history[0] = json!({"created_by": format!("RUN login {}", self.plant(planted, random))});
        }
        let author = format!("builder {}", random.u32(..));
        Image::configured(&layers, json!({"author": author, "config": {"Env": variables}, "history": history}))
    }

    fn archive(&self, planted: &mut Planted, random: &mut Rng) -> Vec<u8> {
        let notes = format!("build {}\n", random.u64(..)).repeat(random.usize(1..1000));
        let mut files = vec![("app/notes".to_owned(), notes.into_bytes())];
        match random.u8(..8) {
            0 => files.push(("app/settings".to_owned(), self.plant(planted, random).into())),
            1 => files.push(("app/inner.zip".to_owned(), zip(&[("settings", self.plant(planted, random))]))),
            // A report names the file, and so has to mask its name.
            2 => {
                let secret = self.plant(planted, random);
                files.push((format!("app/{secret}.txt"), secret.into()));
            }
            _ => {}
        }
        let archive = tar(&Vec::from_iter(files.iter().map(|(path, content)| (path.as_str(), content))));
        if random.bool() { gzip(&archive) } else { archive }
    }

    fn plant(&self, planted: &mut Planted, random: &mut Rng) -> &str {
        let secret = random.choice(&self.secrets).unwrap();
        planted.insert(Digest::of(secret.as_bytes()).hex());
        secret
    }
}

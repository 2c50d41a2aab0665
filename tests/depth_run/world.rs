//! Made-up repositories with shared layers and planted findings, and the searches that find them.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::json;
use tidewaiter::model::Moment;

use crate::support::archives::tgz;
use crate::support::fakes::github_token;
use crate::support::hub::Hub;
use crate::support::images::Image;

pub const REPOSITORIES_FOR_EACH_QUERY: usize = 10;
pub const DEPTH: usize = 10;
/// As far as Hub's lists go without a login.
pub const REACH: usize = 200;

pub struct World {
    /// Each query with its results, best first.
    pub searches: Vec<(String, Vec<String>)>,
    /// Oldest first. A search also finds names that are not here.
    pub repositories: BTreeMap<String, Vec<Version>>,
    random: Rng,
    bases: Vec<Layer>,
    /// Secrets are drawn from this many, so that some turn up in several places.
    secrets: u64,
}

/// A secret is known by the seed that it is made from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Layer {
    pub bytes: Vec<u8>,
    pub secrets: Vec<u64>,
}

pub struct Version {
    pub pushed: Moment,
    pub layers: Vec<Layer>,
    pub secret_in_config: Option<u64>,
    pub image: Image,
}

impl World {
    /// Enough for every query to get all that it wants.
    pub fn plentiful(queries: usize) -> Self {
        let (searches, repositories, bases) = Default::default();
        let mut world = Self { searches, repositories, bases, random: Rng::with_seed(1), secrets: 20 * queries as u64 };
        world.bases = (0..6).map(|_| world.layer()).collect();
        (0..queries).for_each(|query| world.add_query(query));
        world
    }

    /// Adds queries that find nothing, too little, and what others have found.
    pub fn with_scarcity(mut self) -> Self {
        self.add_repository("scarce/shallow", 5);
        let shared = self.searches[0].1[..REPOSITORIES_FOR_EACH_QUERY].to_vec();
        let few = vec!["scarce/deleted".to_owned(), "scarce/shallow".to_owned()];
        self.searches.extend(
            [("nothing", Vec::new()), ("few", few), ("shared", shared)].map(|(it, names)| (it.to_owned(), names)),
        );
        self
    }

    fn add_query(&mut self, query: usize) {
        let name = |rank: usize| match rank {
            3 => format!("library/topic{query}"),
            // Many queries find these, though too far down to choose them.
            20.. => format!("common/app{}", (rank + 7 * query) % 1000),
            _ => format!("team{query}/app{rank}"),
        };
        let mut results: Vec<_> = (0..[30, 150, REACH + 60][query % 3]).map(name).collect();
        // One of the first is deleted, and the next in line replaces it.
        let (deep, deleted) = (self.random.usize(..5), self.random.usize(5..15));
        for (rank, name) in results.iter().enumerate().take(REPOSITORIES_FOR_EACH_QUERY + 1) {
            let versions = if rank == deep { self.random.usize(DEPTH + 2..DEPTH + 6) } else { self.random.usize(1..4) };
            if rank != deleted {
                self.add_repository(name, versions);
            }
        }
        if results.len() > 100 {
            results[100] = results[99].clone();
        }
        self.searches.push((format!("topic {query}"), results));
    }

    fn add_repository(&mut self, name: &str, count: usize) {
        let (mut lower, mut pushed, mut versions) = (Vec::new(), 1_600_000_000_000, Vec::<Version>::new());
        for number in 0..count {
            if number == 0 || self.random.u8(..4) == 0 {
                lower = vec![self.bases[self.random.usize(..self.bases.len())].clone(), self.layer()];
            }
            let mut layers = lower.clone();
            layers.extend((0..self.random.usize(1..3)).map(|_| self.layer()));
            if self.random.u8(..8) == 0 {
                layers.push(layers[1].clone());
            }
            // A rebuild that changed only the config.
            if number == 6 {
                layers = versions[number - 1].layers.clone();
            }
            let secret_in_config = (self.random.u8(..6) == 0).then(|| self.random.u64(..2 * self.secrets));
            let variables = Vec::from_iter(secret_in_config.map(|seed| format!("KEY={}", github_token(seed))));
            let config = json!({"author": format!("{name} {number}"), "config": {"Env": variables}});
            let image = Image::configured(&Vec::from_iter(layers.iter().map(|layer| layer.bytes.clone())), config);
            pushed += 86_400_000 * self.random.u64(1..30);
            versions.push(Version { pushed: Moment(pushed), layers, secret_in_config, image });
        }
        self.repositories.insert(name.to_owned(), versions);
    }

    fn layer(&mut self) -> Layer {
        let count = [0, 0, 0, 1, 1, 2][self.random.usize(..6)];
        let secrets: Vec<_> = (0..count).map(|_| self.random.u64(..self.secrets)).collect();
        let settings: String = secrets.iter().map(|seed| github_token(*seed) + "\n").collect();
        let notes = format!("build {}\n", self.random.u64(..)).repeat(self.random.usize(1..200));
        Layer { bytes: tgz(&[("app/settings", settings), ("app/notes", notes)]), secrets }
    }

    /// Tags are numbered against the dates, and the newest image also stands in an index under `latest`.
    pub fn publish(&self, hub: &Hub) {
        let attestation = Image::new(&[b"{}".to_vec()]);
        for (name, versions) in &self.repositories {
            for (number, version) in versions.iter().rev().enumerate() {
                hub.put(&format!("{name}:v{number}"), &version.image, version.pushed);
            }
            let newest = versions.last().unwrap();
            let index = Image::index(&[("unknown/unknown", &attestation), ("linux/amd64", &newest.image)]);
            hub.put(&format!("{name}:latest"), &index, newest.pushed);
        }
        hub.state().searches = self.searches.iter().cloned().collect();
    }
}

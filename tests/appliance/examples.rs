//! Runs the manual's commands, page by page, with stand-ins on loopback for all that they name.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tidewaiter::host::DataDir;

use super::{ROOT, blocks, pages};
use crate::service::harness::{Service, clean, leaky};
use crate::support::archives::{gzip, tar, zip};
use crate::support::images::{Image, layout};
use crate::support::mock::{Mock, Request};
use crate::support::packages::{PackageRegistries, Version};
use crate::support::postgres::Postgres;
use crate::support::registry::Registry;
use crate::support::site::{Ran, Site};

/// Other programs need root, a cluster or a build of their own.
const PROGRAMS: [&str; 4] = ["tidewaiter ", "curl ", "psql ", "install "];
/// Its walk-through has a test of its own.
const EXPERIMENTS: &str = "experiments.md";
const IMAGES: [&str; 7] =
    ["alpine:3.20", "python:3.13", "python:3.13-slim", "shop:1.4", "shop:2.0", "acme/shop:2.0", "shop/app"];
const ARCHIVES: [&str; 8] = [
    "app-1.0.tgz",
    "dist/shop-1.4.0.tgz",
    "dist/shop.whl",
    "env-typo-1.0.0.tgz",
    "shop-1.4.tgz",
    "shop-1.9.tgz",
    "shop-2.0.tgz",
    "shop.tgz",
];
const FINDING: &str = "5c1e0b7a9d3f4e2a6b8c0d1e";
const SCORES: &str = "#model_version:v1,score_date:2026-01-01T00:00:00Z\ncve,epss,percentile\nCVE-2026-1000,0.4,0.9\n";

/// What a page takes as done.
fn premises(page: &str) -> &[&str] {
    match page {
        "api.md" => &["tidewaiter serve"],
        "operations.md" => &["tidewaiter scan shop.tgz", "tidewaiter backup /backups/tidewaiter.backup"],
        "postgresql.md" => &["tidewaiter scan shop.tgz --database-url $URL"],
        _ => &[],
    }
}

struct World {
    registry: Registry,
    packages: PackageRegistries,
    services: Mock,
}

impl World {
    fn start() -> Self {
        let (registry, image) = (Registry::start(), Image::new(&[clean(1), leaky(1)]));
        let tagged = IMAGES.into_iter().filter(|name| name.contains(':'));
        tagged.chain(["shop/app:v1"]).for_each(|name| registry.stock(name, &image));
        let packages = PackageRegistries::start([
            Version::npm("left-pad", "1.3.0", &[]),
            Version::pypi("requests", "2.32.3", &[]),
            Version::cargo("serde", "1.0.0", &[]),
        ]);
        Self { registry, packages, services: Mock::start(answer_as_public_services) }
    }

    fn furnish(&self, site: &Site, page: &str) {
        let (host, services) = (&self.registry.host, self.services.url());
        let tools = if page == "outside-tools.md" { "scanners.guarddog.command = 'guarddog'" } else { "" };
        site.configure(&format!(
            "server.listen = '127.0.0.1:0'\nkeycheck.repositories = ['{host}/acme']\nnetwork.osv.url = '{services}'\n\
             advisories = {{ kev_url = '{services}/kev', epss_url = '{services}/epss' }}\n{tools}\n\
             [[registries]]\nname = 'shop'\nurl = 'http://{host}'\n{}",
            self.packages.configuration()
        ));
        ARCHIVES.iter().for_each(|name| drop(site.write(name, leaky(1))));
        let image = Image::new(&[clean(1)]);
        let files = layout(&[("v2.0", &image), ("latest", &image)]);
        files.iter().for_each(|(name, bytes)| drop(site.write(format!("images/{name}"), bytes)));
        let saved = layout(&[("latest", &image)]);
        let saved = site.write("saved.tar", tar(&Vec::from_iter(saved.iter().map(|(name, it)| (name.as_str(), it)))));
        let docker = site.write("bin/docker", format!("#!/bin/sh\ncat {saved:?}"));
        std::fs::set_permissions(docker, Permissions::from_mode(0o755)).unwrap();
        let index = self.packages.url("cargo");
        let locked = json!({"lockfileVersion": 3, "packages": {"node_modules/left-pad": {"version": "1.3.0"}}});
        site.write("package-lock.json", locked.to_string());
        site.write("Cargo.lock", format!("[[package]]\nname = 'serde'\nversion = '1.0.0'\nsource = 'sparse+{index}'"));
        site.write("src/notes.txt", "Nothing to find.");
        site.write("targets.txt", format!("{host}/alpine:3.20"));
        site.write("acme.toml", "[[rule]]\nid = 'acme-key'\npattern = 'acme_[a-z0-9]{32}'");
        site.write("known_exploited_vulnerabilities.json", exploited().to_string());
        site.write("epss_scores-current.csv.gz", gzip(SCORES.as_bytes()));
        site.write("mnt/osv/all.zip", dump_of("npm"));
        DataDir::at(site.data_dir()).create().unwrap();
        let key = "the key of an installation\n";
        ["identity.key", "data/identity.key", "backup/identity.key"].iter().for_each(|it| drop(site.write(it, key)));
        site.write("backups/.keep", "");
        site.write("home/.local/share/bash-completion/completions/.keep", "");
        std::os::unix::fs::symlink(site.data_dir(), site.path("home/.local/share/tidewaiter")).unwrap();
        site.write("home/.curlrc", "fail-with-body");
    }
}

fn exploited() -> Value {
    json!({"count": 1, "vulnerabilities": [{"cveID": "CVE-2026-1000", "dateAdded": "2026-02-03"}]})
}

fn dump_of(ecosystem: &str) -> Vec<u8> {
    let affected = json!([{"package": {"ecosystem": ecosystem, "name": "other"}, "versions": ["1.0.0"]}]);
    zip(&[("A-1.json", json!({"id": "A-1", "modified": "2026-01-01T00:00:00Z", "affected": affected}).to_string())])
}

/// It is the proxy as well, so that a name without a stand-in fails here instead of going out.
fn answer_as_public_services(request: &Request) -> Response {
    match request.uri.path().split('/').collect::<Vec<_>>()[..] {
        ["", "kev"] => Json(exploited()).into_response(),
        ["", "epss"] => gzip(SCORES.as_bytes()).into_response(),
        ["", "osv", ecosystem, "all.zip"] => dump_of(ecosystem).into_response(),
        ["", "v1", "querybatch"] => {
            let queries = serde_json::from_slice::<Value>(&request.body).unwrap()["queries"].take();
            Json(json!({"results": vec![json!({}); queries.as_array().unwrap().len()]})).into_response()
        }
        _ => StatusCode::NOT_FOUND.into_response(),
    }
}

/// Someone who types one page's commands in turn.
struct Reader<'a> {
    world: &'a World,
    services: Vec<Service>,
    postgres: Option<Postgres>,
    site: Site,
    /// The assignments so far.
    variables: String,
}

impl Reader<'_> {
    /// Whether it ran the line.
    fn follow(&mut self, typed: &str) -> bool {
        let line = self.with_stand_ins(typed);
        if line.starts_with("export ") || line.split_once('=').is_some_and(|(name, _)| !name.contains(' ')) {
            self.variables += &format!("{line}\n");
            return false;
        }
        if !PROGRAMS.iter().any(|program| line.starts_with(program)) {
            return false;
        }
        if line.starts_with("tidewaiter worker") {
            let line = format!("exec {line} --data-dir worker --listen 127.0.0.1:0");
            self.services.push(Service::of(&mut self.shell(&line)));
        } else if line.starts_with("tidewaiter serve") && !line.contains("--drain") {
            self.services.push(Service::of(&mut self.shell(&format!("exec {}", line.trim_end_matches('&')))));
        } else {
            let ran = Ran::of(&mut self.shell(&line));
            let gives_a_verdict = ["scan ", "wait ", "history "].iter().any(|command| line.contains(command));
            assert!(ran.code == 0 || (ran.code == 1 && gives_a_verdict), "{typed}\n{ran:#?}");
        }
        true
    }

    fn with_stand_ins(&self, typed: &str) -> String {
        let host = &self.world.registry.host;
        let stand_in = |word: &str| match (word.split_once("postgres://"), &self.postgres) {
            (Some((before, _)), Some(postgres)) => format!("{before}'{}'", postgres.url()),
            _ if IMAGES.contains(&word) => format!("{host}/{word}"),
            _ if word == FINDING => self.site.scan(&["shop.tgz"]).report()["findings"][0]["id"].to_string(),
            _ if word.starts_with("docs/") => format!("{ROOT}/{word}"),
            _ if word.starts_with("../") => word.replace("../", "home/"),
            _ => word.strip_prefix('/').unwrap_or(word).to_owned(),
        };
        let line = typed.split(' ').map(stand_in).collect::<Vec<_>>().join(" ");
        let service = self.services.first().map(Service::url).unwrap_or_default();
        line.replace("registry.example.com", host).replace("ghcr.io", host).replace("http://127.0.0.1:7433", &service)
    }

    fn shell(&self, line: &str) -> Command {
        let (program, mut shell) = (self.site.command(&[]), Command::new("bash"));
        let folder = Path::new(program.get_program()).parent().unwrap();
        let path =
            format!("{}:{}:{}", folder.display(), self.site.path("bin").display(), std::env::var("PATH").unwrap());
        let services = self.world.services.url();
        shell.args(["-ec", &format!("{}{line}", self.variables)]).current_dir(self.site.path("")).env_clear();
        shell.envs(program.get_envs().filter_map(|(name, value)| Some((name, value?)))).envs([
            ("PATH", path),
            ("TIDEWAITER_ADVISORIES_URL", format!("{services}/osv")),
            ("HTTPS_PROXY", services),
            ("URL", self.postgres.as_ref().map(Postgres::url).unwrap_or_default()),
            ("RUNNER_TEMP", "home".to_owned()),
            ("CI_REGISTRY_IMAGE", format!("{}/shop", self.world.registry.host)),
            ("CI_COMMIT_SHA", "2.0".to_owned()),
        ]);
        shell
    }
}

/// Without prompts and comments. A `console` or `yaml` block also holds lines that are no commands.
fn commands_in(page: &str) -> Vec<String> {
    let script = blocks(page, &["sh", "console", "yaml"]).concat().replace("\\\n", "");
    let command = |line: &str| {
        let line = ["$ ", "- run: ", "- ", "sudo "].iter().fold(line.trim(), |line, it| line.trim_start_matches(it));
        line.split(" #").next().unwrap().trim_end().to_owned()
    };
    script.lines().map(command).collect()
}

#[test]
fn every_command_in_the_manual_runs() {
    let (world, mut count) = (World::start(), 0);
    for (path, text) in pages().into_iter().filter(|(path, _)| !path.ends_with(EXPERIMENTS)) {
        let (page, commands) = (path.file_name().unwrap().to_str().unwrap(), commands_in(&text));
        let postgres = commands.iter().any(|line| line.contains("postgres://")).then(Postgres::start);
        let mut reader =
            Reader { world: &world, services: Vec::new(), postgres, site: Site::new(), variables: String::new() };
        world.furnish(&reader.site, page);
        premises(page).iter().for_each(|line| assert!(reader.follow(line)));
        count += commands.iter().filter(|line| reader.follow(line)).count();
    }
    assert!(count > 60, "{count}");
}

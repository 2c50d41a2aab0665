//! `doctor`: tries the sandbox from the inside, on things that it sets up itself, then the data and each outside tool.

mod data;

use std::fmt::{self, Display, Formatter};
use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Serialize;

use super::{Exit, Setup};
use crate::model::{Input, Part, Role};
use crate::report::Plain;
use crate::sandbox::probe::{Attempt, Probe};
use crate::sandbox::{Confinement, Sandbox};
use crate::scanner::Passes;
use crate::scanner::outside::{self, Edition, Outsider, Session};

const NEEDS_SECCOMP: &str = "It needs /proc, a writable TMPDIR, and the system call `seccomp`; allow them in the \
    container's profile or the service's unit";
const OLDEST_DATABASE_DAYS: i64 = 7;
const SAMPLE: [(&str, &str); 3] = [
    ("package.json", r#"{"name": "sample", "version": "1.0.0"}"#),
    ("package-lock.json", r#"{"name": "sample", "version": "1.0.0", "lockfileVersion": 3, "packages": {"": {}}}"#),
    ("index.js", "module.exports = 1;\n"),
];

#[derive(Serialize)]
struct Checkup {
    checks: Vec<Check>,
}

#[derive(Serialize)]
struct Check {
    name: String,
    is_fine: bool,
    detail: String,
}

pub async fn run(setup: &Setup) -> Result<Exit> {
    let check = |name: &str, outcome: Result<String>| Check {
        name: name.to_owned(),
        is_fine: outcome.is_ok(),
        detail: outcome.unwrap_or_else(|error| format!("{error:#}")),
    };
    let mut checks = vec![
        check("sandbox", confinement(setup, false).await.map_err(|error| anyhow!("{error:#}. {NEEDS_SECCOMP}"))),
        check("sandbox for directories", confinement(setup, true).await),
        check("memory", setup.sandbox_pool(false).map(|pool| pool.arithmetic)),
        check("permissions", data::permissions(&setup.data_dir)),
        check("disk", data::disk(setup)),
        check("data file", data::data_file(&setup.data_dir)),
        check("advisories", data::advisories(setup)),
    ];
    checks.extend(super::mirror::check(setup).await.map(|outcome| check("PostgreSQL", outcome)));
    for tool in outside::start_all(&setup.config, &setup.data_dir) {
        checks.push(check(&format!("scanner {}", tool.name), trial(setup, &tool).await));
    }
    let exit = if checks.iter().all(|check| check.is_fine) { Exit::Fine } else { Exit::Denied };
    setup.print(&Checkup { checks })?;
    Ok(exit)
}

async fn confinement(setup: &Setup, with_a_directory: bool) -> Result<String> {
    let (listener, outside, directory) =
        (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, tempfile::NamedTempFile::new()?, tempfile::tempdir()?);
    let mut attempts = vec![
        Attempt::Connect(listener.local_addr()?),
        Attempt::Read(outside.path().into()),
        Attempt::Write(directory.path().join("new")),
    ];
    attempts.extend(["HOME", "PATH"].map(|name| Attempt::ReadVariable(name.to_owned())));
    let readable = with_a_directory.then(|| directory.path().into());
    let confinement = Confinement { readable, ..Confinement::new(&setup.config.limits, Duration::from_secs(10)) };
    let mut succeeded = Vec::new();
    Sandbox::of_this_program()
        .run(&Probe(attempts), confinement, tempfile::tempfile()?, |_| Ok(()), |it| succeeded.push(it))
        .await?;
    ensure!(succeeded.is_empty(), "a confined child could still: {succeeded:?}");
    Ok("a child reaches no network, no other file and no environment".to_owned())
}

/// Runs the tool as a scan would, on a small package.
async fn trial(setup: &Setup, tool: &Outsider) -> Result<String> {
    setup.data_dir.create()?;
    let (sandbox, sample, time) = (Sandbox::of_this_program(), tempfile::tempdir()?, setup.config.worker.job_timeout());
    let Edition { version, databases: [database, _], .. } = tool.edition(&sandbox).await?;
    SAMPLE.iter().try_for_each(|(name, content)| std::fs::write(sample.path().join(name), content))?;
    let passes = Passes::new(setup.config.limits, 1, "nothing is kept");
    let part =
        Part { input: Input { digest: None, role: Role::Directory }, size: 0, position: None, name: String::new() };
    let mut session = Session::open(tool, &sandbox, &passes, time).await?;
    session.extract(&part, Some(sample.path().into()), None, tempfile::tempfile()?, |_| Ok(())).await?;
    tokio::time::timeout(time, session.judge_files())
        .await
        .context("no answer in time (worker.job_timeout_secs)")??;
    if let Some(gap) = session.close().await.0.gaps.iter().find(|gap| gap.leaves_scan_unfinished()) {
        bail!("{}", gap.reason);
    }
    let mut detail =
        format!("answers from inside the sandbox; {}", if version.is_empty() { "no version" } else { &version });
    if let Some(built) = database.filter(|_| tool.settings.server.is_none()) {
        let days = jiff::Timestamp::now().duration_since(built).as_hours() / 24;
        ensure!(days <= OLDEST_DATABASE_DAYS, "its database is {days} days old; run `trivy image --download-db-only`");
        detail += &format!("; database of {}", built.strftime("%Y-%m-%d %H:%M UTC"));
    }
    Ok(detail)
}

impl Display for Checkup {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let line = |check: &Check| {
            writeln!(
                formatter,
                "{}  {}: {}",
                if check.is_fine { "ok    " } else { "FAILED" },
                check.name,
                Plain(&check.detail)
            )
        };
        self.checks.iter().try_for_each(line)
    }
}

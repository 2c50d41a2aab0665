//! Fills a data directory with made-up images for `tests/bench/load`, through the real ledger.
//!
//! Usage: `fill DATA_DIR IMAGES`. Each image has twelve results. Scanning as many real blobs would take half an hour.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use tidewaiter::config::Config;
use tidewaiter::host::DataDir;
use tidewaiter::ledger::{Ledger, LocalQueue, Takes, Wishes};
use tidewaiter::model::*;
use tidewaiter::queue::{Ending, Queue, Record};
use tidewaiter::source::parse_name;

const SCANNERS: [&str; 3] = ["inventory", "malware", "secrets"];
const LAYERS: u32 = 3;
const IMAGES_AT_ONCE: u64 = 1000;
/// One image in this many leaks a secret, and each secret is in ten images.
const LEAKY: u64 = 10;

fn place(path: &str) -> Location {
    Location { path: FilePath(vec![path.to_owned()]), entry: 0, line: 1, column: 1, within: Vec::new() }
}

fn secret(job: JobId) -> Finding {
    let identity = Identity::Sha256(Digest::of_value(&(job.0 / LEAKY / 10)));
    Finding {
        code: Code::SecretExposed,
        rule: "made-up".to_owned(),
        title: "A made-up secret".to_owned(),
        advice: "Revoke it.".to_owned(),
        severity: Severity::High,
        package: None,
        detail: Detail::Secret(Secret { identity, preview: "…".to_owned() }),
        locations: vec![place("app/.env")],
    }
}

fn package(job: JobId) -> (Package, Location) {
    let (name, version) = (format!("library{}", job.0 % 1000), "1.0".to_owned());
    let (source, architecture, licence, distribution) = Default::default();
    let package = Package { ecosystem: Ecosystem::PyPi, name, version, source, architecture, licence, distribution };
    (package, place("app/requirements.txt"))
}

fn record(job: JobId, part: &Part) -> Record {
    let outline = Outline { steps: vec![format!("COPY {job} /app")], ..Outline::default() };
    let mut record = Record { outline: Some(outline), ..Record::default() };
    for scanner in SCANNERS {
        let id = ResultId::new(Moment::now(), fastrand::u64(..));
        let key =
            ReuseKey { scanner: scanner.to_owned(), fingerprint: Digest::of(b""), input: Some(part.input.clone()) };
        let outline = record.outline.as_ref().map(Digest::of_value);
        let run = Run { id, key: key.clone(), job, duration: Duration::ZERO, input_bytes: part.size, outline };
        let (findings, inventory, key_checks, gaps) = Default::default();
        let mut result = ScanResult { run, findings, inventory, key_checks, gaps };
        match (scanner, part.position) {
            ("secrets", Some(Position(LAYERS))) if job.0.is_multiple_of(LEAKY) => result.findings.push(secret(job)),
            ("inventory", Some(Position(LAYERS))) => result.inventory.packages.push(package(job)),
            _ => {}
        }
        let (source, outcome, not_before) = (Source::Ran, Outcome::Ok, Moment(0));
        record.results.push(result);
        record.rows.push(Invocation {
            key,
            source,
            outcome,
            result: Some(id),
            attempts: 1,
            not_before,
            last_error: None,
        });
    }
    record
}

fn subject(job: JobId) -> Subject {
    let part = |number| {
        let (role, position) = if number == 0 { (Role::Config, None) } else { (Role::Layer, Some(Position(number))) };
        let (name, digest) = (role.noun().to_owned(), Some(Digest::of_value(&(job, number))));
        Part { input: Input { digest, role }, size: 1 << 20, position, name }
    };
    Subject { digest: Some(Digest::of_value(&job)), parts: (0..=LAYERS).map(part).collect(), publication: None }
}

async fn scan(queue: &LocalQueue, job: &Job) -> Result<()> {
    let subject = subject(job.id);
    for part in &subject.parts {
        ensure!(queue.record(job.token(), record(job.id, part)).await?, "a record was refused");
    }
    queue.finish(job.token(), Ending::Scanned(subject)).await.map(drop)
}

#[tokio::main]
async fn main() -> Result<()> {
    let argument = |number| std::env::args().nth(number).context("usage: fill DATA_DIR IMAGES");
    let (data_dir, images) = (DataDir::at(argument(1)?.into()), argument(2)?.parse::<u64>()?);
    let ledger = Arc::new(Ledger::open(&data_dir, Config::default().into())?);
    let (queue, wishes) =
        (LocalQueue::new(ledger.clone(), Takes::AnyJob), Wishes::new(None, Lane::Backfill, None, &[])?);
    for first in (0..images).step_by(IMAGES_AT_ONCE as usize) {
        let mut orders = Vec::new();
        for number in first..images.min(first + IMAGES_AT_ONCE) {
            let target = parse_name(&format!("registry.invalid/filled{}:{number}", number % 500));
            orders.push(wishes.order(target.map_err(anyhow::Error::msg)?, ledger.config()));
        }
        ledger.submit(&orders, Moment::now()).await?;
        let leases = queue.lease(orders.len()).await?.granted;
        try_join_all(leases.iter().map(|lease| scan(&queue, &lease.job))).await?;
    }
    Ok(())
}

//! What the cache holds and what it has saved.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use serde::Serialize;

use super::masked;
use super::terminal::{Plain, STRONG, age, counted, size, table};
use crate::config::Config;
use crate::host::DataDir;
use crate::ledger::cache::{Entry, Totals, totals};
use crate::ledger::{Pruned, Verification};
use crate::model::{Digest, JobId, Moment};
use crate::store::Reader;

#[derive(Serialize)]
pub struct Stats {
    #[serde(flatten)]
    pub totals: Totals,
    pub file_bytes: u64,
}

#[derive(Serialize)]
pub struct EntryView {
    pub digest: Option<Digest>,
    pub role: Option<&'static str>,
    pub bytes: u64,
    pub scanner: String,
    pub fingerprint: Digest,
    pub job: JobId,
    pub ran_at: Moment,
    pub age_seconds: u64,
    pub is_expired: bool,
    pub seconds: f64,
    pub findings: usize,
    pub gaps: usize,
    pub names: Vec<String>,
}

#[derive(Serialize)]
pub struct Entries {
    pub results: Vec<EntryView>,
    #[serde(skip)]
    pub is_detailed: bool,
}

impl Stats {
    pub fn read(data: &impl Reader, data_dir: &DataDir) -> anyhow::Result<Self> {
        Ok(Self { totals: totals(data)?, file_bytes: data_dir.database().metadata().map_or(0, |file| file.len()) })
    }
}

impl Entries {
    pub fn of(entries: Vec<Entry>, config: &Config, is_detailed: bool) -> Self {
        let (now, reuse_ttl) = (Moment::now(), config.worker.results.reuse_ttl());
        Self { results: entries.into_iter().map(|entry| EntryView::of(entry, now, reuse_ttl)).collect(), is_detailed }
    }
}

impl EntryView {
    pub fn of(Entry { result, names }: Entry, now: Moment, reuse_ttl: Duration) -> Self {
        let (run, age) = (&result.run, now.since(result.run.id.made_at()));
        Self {
            digest: run.key.content(),
            role: run.key.input.as_ref().map(|input| input.role.noun()),
            bytes: run.input_bytes,
            scanner: run.key.scanner.clone(),
            fingerprint: run.key.fingerprint,
            job: run.job,
            ran_at: run.id.made_at(),
            age_seconds: age.as_secs(),
            is_expired: age > reuse_ttl,
            seconds: run.duration.as_secs_f64(),
            findings: result.findings.len(),
            gaps: result.gaps.len(),
            names: names.iter().map(|name| masked(name)).collect(),
        }
    }

    fn age(&self) -> String {
        age(Duration::from_secs(self.age_seconds)) + if self.is_expired { " (expired)" } else { "" }
    }

    fn row(&self) -> Vec<String> {
        let names = match self.names.as_slice() {
            [first, others @ ..] if !others.is_empty() => format!("{first} and {} more", others.len()),
            names => names.concat(),
        };
        let digest = self.digest.map(|digest| digest.short()).unwrap_or_default();
        let role = self.role.unwrap_or_default().to_owned();
        vec![
            digest,
            role,
            size(self.bytes),
            self.scanner.clone(),
            self.job.to_string(),
            self.age(),
            self.findings.to_string(),
            names,
        ]
    }
}

impl Display for EntryView {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let digest = self.digest.map(|digest| digest.to_string()).unwrap_or_default();
        writeln!(formatter, "{STRONG}{digest}{STRONG:#}  {}, {}", self.role.unwrap_or_default(), size(self.bytes))?;
        writeln!(formatter, "  scanner  {}, fingerprint {}", Plain(&self.scanner), self.fingerprint.short())?;
        writeln!(
            formatter,
            "  ran      in job {} at {}, for {:.3} s; age {}",
            self.job,
            self.ran_at,
            self.seconds,
            self.age()
        )?;
        writeln!(formatter, "  result   {}, {}", counted(self.findings, "finding"), counted(self.gaps, "gap"))?;
        self.names.iter().try_for_each(|name| writeln!(formatter, "  used by  {}", Plain(name)))
    }
}

impl Display for Entries {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        if self.results.is_empty() {
            writeln!(formatter, "Nothing is cached yet.")
        } else if self.is_detailed {
            self.results.iter().try_for_each(|entry| entry.fmt(formatter))
        } else {
            let header = ["DIGEST", "ROLE", "SIZE", "SCANNER", "JOB", "AGE", "FINDINGS", "USED BY"];
            table(formatter, &header, self.results.iter().map(EntryView::row))
        }
    }
}

impl Display for Stats {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let totals = &self.totals;
        writeln!(formatter, "Results    {}, of which {} can be reused", totals.results, totals.reusable_results)?;
        if let Some((oldest, newest)) = totals.oldest_result.zip(totals.newest_result) {
            writeln!(formatter, "Made       from {oldest} to {newest}")?;
        }
        writeln!(formatter, "Ran        {} invocations, on {}", totals.runs, size(totals.bytes_read))?;
        writeln!(formatter, "Reused     {} invocations, which saved {}", totals.reuses, size(totals.bytes_saved))?;
        writeln!(formatter, "Verdicts   {} current, and {} jobs of history", totals.artifacts, totals.history_jobs)?;
        writeln!(formatter, "Data file  {}", size(self.file_bytes))
    }
}

impl Display for Verification {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        self.problems.iter().try_for_each(|problem| writeln!(formatter, "- {}", Plain(problem)))?;
        writeln!(formatter, "Checked {} rows: {}.", self.rows, counted(self.problems.len(), "problem"))
    }
}

impl Display for Pruned {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let (jobs, results) = (counted(self.jobs, "old job"), counted(self.results, "unused result"));
        writeln!(formatter, "Removed {jobs}, {results} and {}.", counted(self.changes, "change record"))
    }
}

//! The invocations of outside tools. Each run has a place in the sandbox pool from extraction to its last finding.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;
use tokio::sync::Semaphore;

use super::content::timed_out;
use super::job::{Answer, Setback, Turn};
use crate::config::ToolInput;
use crate::model::{Code, Digest, Input, Package, Pool, ReuseKey, Role, ScanError, Subject};
use crate::queue::{Queue, Record};
use crate::scanner::outside::{Outsider, Session, sbom};
use crate::source::Blob;

type Setbacks = Vec<Option<Setback>>;
type Failure = (ScanError, Code);

fn of_the_tool(error: ScanError) -> Failure {
    (error, Code::ScannerError)
}

fn of_the_input(error: ScanError) -> Failure {
    let code = error.code();
    (error, code)
}

/// What one run of a tool is shown.
enum Material<'a> {
    Blob(&'a Blob),
    /// An image's layers, base first, each with its index among the subject's parts.
    Stack(Vec<(u32, &'a Blob)>),
    Sboms(Vec<String>),
}

impl<'a> Material<'a> {
    /// `blobs` are all of the subject's, in its order.
    fn all_for(input: ToolInput, blobs: &'a [Blob], packages: &[Package]) -> Vec<Self> {
        let layers: Vec<_> = (0..).zip(blobs).filter(|(_, blob)| blob.part.position.is_some()).collect();
        let mut apart: Vec<_> = blobs.iter().collect();
        apart.sort_by_key(|blob| &blob.part.input);
        apart.dedup_by_key(|blob| blob.part.input.clone());
        match input {
            ToolInput::Sbom => vec![Self::Sboms(sbom::documents(packages))],
            ToolInput::Stacked if !layers.is_empty() => {
                apart.retain(|blob| !matches!(blob.part.input.role, Role::Layer | Role::Config));
                apart.into_iter().map(Self::Blob).chain([Self::Stack(layers)]).collect()
            }
            _ => apart.into_iter().map(Self::Blob).collect(),
        }
    }

    fn input(&self) -> Input {
        match self {
            Self::Blob(blob) => blob.part.input.clone(),
            Self::Stack(layers) => {
                let digests: Vec<_> = layers.iter().map(|(index, blob)| (index, blob.part.input.digest)).collect();
                Input { digest: Some(Digest::of_value(&digests)), role: Role::Stack }
            }
            Self::Sboms(documents) => Input { digest: Some(Digest::of_value(documents)), role: Role::Sbom },
        }
    }

    fn blobs(&self) -> Vec<&'a Blob> {
        match self {
            Self::Blob(blob) => vec![blob],
            Self::Stack(layers) => layers.iter().map(|(_, blob)| *blob).collect(),
            Self::Sboms(_) => Vec::new(),
        }
    }

    fn size(&self) -> u64 {
        self.blobs().iter().fold(0, |sum, blob| blob.part.size.saturating_add(sum))
    }
}

impl<Q: Queue> Turn<'_, Q> {
    pub(super) fn tools(&self) -> Vec<&Outsider> {
        self.worker.tools.iter().filter(|tool| self.job.order.scanners.contains(&tool.name)).collect()
    }

    /// Runs the job's tools while the built-in scanners read, or afterwards where they want its packages.
    pub(super) async fn run_tools_beside(
        &self,
        reading: impl Future<Output = Result<Setbacks>>,
        blobs: &[Blob],
        subject: &Subject,
    ) -> Result<Setbacks> {
        let (later, at_once): (Vec<_>, _) =
            self.tools().into_iter().partition(|tool| tool.settings.input() == ToolInput::Sbom);
        let read_and_run = async {
            let setbacks = reading.await?;
            if later.is_empty() || setbacks.iter().any(Option::is_some) {
                return Ok(setbacks);
            }
            self.run_tools(&later, blobs, &self.packages(subject).await?).await
        };
        let (setbacks, more) = tokio::try_join!(read_and_run, self.run_tools(&at_once, blobs, &[]))?;
        Ok(setbacks.into_iter().chain(more).collect())
    }

    async fn run_tools(&self, tools: &[&Outsider], blobs: &[Blob], packages: &[Package]) -> Result<Setbacks> {
        let at_once = self.few_at_once();
        let mut runs = Vec::new();
        for tool in tools {
            let fingerprint = self.fingerprint_of(tool).await;
            for material in Material::all_for(tool.settings.input(), blobs, packages) {
                runs.push(self.invoke(tool, fingerprint.clone(), material, &at_once));
            }
        }
        try_join_all(runs).await
    }

    async fn fingerprint_of(&self, tool: &Outsider) -> Result<Digest, ScanError> {
        let edition = tool.edition(&self.worker.sandbox).await?;
        // A server's database is not known here, so its answer holds for this job alone.
        let job = tool.settings.server.as_ref().map(|_| self.job.id);
        let limits = self.worker.config.worker.sandbox;
        Ok(Digest::of_value(&(self.worker.fingerprint, &tool.settings, limits, edition, job)))
    }

    #[tracing::instrument(name = "invocation", skip_all, fields(pool = %Pool::Sandbox, scanner = tool.name))]
    async fn invoke(
        &self,
        tool: &Outsider,
        fingerprint: Result<Digest, ScanError>,
        material: Material<'_>,
        at_once: &Semaphore,
    ) -> Result<Option<Setback>> {
        let key = ReuseKey {
            scanner: tool.name.clone(),
            fingerprint: fingerprint.clone().unwrap_or_else(|error| Digest::of_value(&error.to_string())),
            input: Some(material.input()),
        };
        if let Some(setback) = self.wait_for(&key) {
            return Ok(Some(setback));
        }
        let mut needs = self.needs(vec![key], &material.blobs(), at_once).await?;
        let duration = match needs.missing.pop() {
            Some(key) => self.run_tool(tool, key, fingerprint.err(), &material, &mut needs.record).await?,
            None => Duration::ZERO,
        };
        self.settle(needs, duration, material.size()).await
    }

    /// With a `fault`, the tool is not in a state to be run.
    async fn run_tool(
        &self,
        tool: &Outsider,
        key: ReuseKey,
        fault: Option<ScanError>,
        material: &Material<'_>,
        record: &mut Record,
    ) -> Result<Duration> {
        let (worker, input_bytes) = (self.worker, material.size());
        let sandbox = self.take_a_sandbox(&material.blobs()).await?;
        let (started, time) = (Instant::now(), worker.config.worker.time_for(input_bytes));
        let mut session = Session::open(tool, &worker.sandbox, &worker.passes, time).await?;
        let error = match fault {
            None => match tokio::time::timeout(time, self.show(&mut session, material)).await {
                Ok(outcome) => outcome.err(),
                Err(_) => Some(of_the_tool(tool.failure(timed_out(time)))),
            },
            fault => fault.map(of_the_tool),
        };
        let (found, outline) = session.close().await;
        let duration = started.elapsed();
        drop(sandbox);

        let answer = Answer { found, duration, input_bytes, outline: outline.as_ref().map(Digest::of_value) };
        record.outline = outline;
        self.add_run(record, key, answer, error.as_ref().map(|(error, code)| (error, *code)));
        Ok(duration)
    }

    async fn show(&self, session: &mut Session<'_>, material: &Material<'_>) -> Result<(), Failure> {
        match material {
            Material::Sboms(documents) => return session.judge_sboms(documents).await.map_err(of_the_tool),
            Material::Blob(blob) => self.extract(session, blob, None).await.map_err(of_the_input)?,
            Material::Stack(layers) => {
                for (index, layer) in layers {
                    self.extract(session, layer, Some(*index)).await.map_err(of_the_input)?;
                    // Half a stack still has the packages that the other half upgrades.
                    if session.is_unfinished() {
                        return Ok(());
                    }
                }
            }
        }
        session.judge_files().await.map_err(of_the_tool)
    }

    async fn extract(&self, session: &mut Session<'_>, blob: &Blob, stacked_as: Option<u32>) -> Result<(), ScanError> {
        let (spill, feed) = (self.scratch_file()?, blob.open().await?);
        session.extract(&blob.part, blob.directory_path(), stacked_as, spill, |pipe| feed.pour(pipe, &|_| ())).await
    }
}

//! The parent's side of one run of a tool.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeWriter};
use std::time::Duration;

use super::relay::Relay;
use super::workspace::Workspace;
use super::{Extraction, Outsider, Reading};
use crate::model::{FilePath, Gap, Outline, Part, Role, ScanError};
use crate::sandbox::{Confinement, Sandbox};
use crate::scanner::{Pass, PassOutput, Passes, Yield};
use crate::unpack::TreePlan;

pub struct Session<'a> {
    tool: &'a Outsider,
    sandbox: &'a Sandbox,
    passes: &'a Passes,
    time: Duration,
    workspace: Workspace,
    /// As of the last extraction.
    plan: TreePlan,
    found: Yield,
    outline: Option<Outline>,
}

impl<'a> Session<'a> {
    pub async fn open(
        tool: &'a Outsider,
        sandbox: &'a Sandbox,
        passes: &'a Passes,
        time: Duration,
    ) -> io::Result<Self> {
        let workspace = tool.workspaces.make().await?;
        let plan = TreePlan {
            folder: workspace.folder.clone(),
            largest_mb: tool.config.worker.sandbox.max_extracted_mb,
            config_files: tool.config_files(),
            stacked_as: None,
        };
        Ok(Self { tool, sandbox, passes, time, workspace, plan, found: Yield::default(), outline: None })
    }

    /// With `stacked_as`, the part's index in its subject, it goes on top of the layers before it.
    pub async fn extract(
        &mut self,
        part: &Part,
        directory: Option<OsString>,
        stacked_as: Option<u32>,
        spill: File,
        feed: impl FnOnce(&mut PipeWriter) -> Result<(), ScanError> + Send + 'static,
    ) -> Result<(), ScanError> {
        self.plan.stacked_as = stacked_as;
        let pass = self.pass(part.input.role.clone(), part.size, directory).leaving_out(self.tool.data_dir.path());
        let confinement = Confinement { writable: Some((&self.plan.folder).into()), ..pass.confinement(self.time) };
        let mut output = PassOutput::new(&pass);
        let task = Extraction { pass, plan: self.plan.clone() };
        let outcome = self.passes.run(self.sandbox, &task, confinement, spill, feed, &mut output).await;
        let gaps = output.take(&self.tool.name).gaps.into_iter();
        match part.position.filter(|_| stacked_as.is_some()) {
            // The answer is about no one layer, so a report would not know whose path it is.
            Some(position) => self.found.gaps.extend(gaps.map(|Gap { path, code, reason }| {
                let place = format!("layer {} {path}", position.0);
                Gap { path: FilePath::default(), code, reason: format!("{}: {reason}", place.trim_end()) }
            })),
            None => (self.found.gaps, self.outline) = (gaps.collect(), output.take_outline()),
        }
        outcome
    }

    pub fn is_unfinished(&self) -> bool {
        self.found.gaps.iter().any(Gap::leaves_scan_unfinished)
    }

    pub async fn judge_files(&mut self) -> Result<(), ScanError> {
        let role = if self.plan.stacked_as.is_some() { Role::Stack } else { Role::Directory };
        self.judge(vec![self.plan.root()], role).await
    }

    pub async fn judge_sboms(&mut self, documents: &[String]) -> Result<(), ScanError> {
        let mut files = Vec::new();
        for (number, document) in documents.iter().enumerate() {
            let file = format!("{}/{number}.cdx.json", self.plan.folder);
            std::fs::write(&file, document).map_err(|error| self.tool.failure(error))?;
            files.push(file);
        }
        self.judge(files, Role::Sbom).await
    }

    /// Removes the files, and gives all that was found until now.
    pub async fn close(self) -> (Yield, Option<Outline>) {
        let Self { workspace, found, outline, .. } = self;
        let _ = tokio::task::spawn_blocking(|| drop(workspace)).await;
        (found, outline)
    }

    fn pass(&self, role: Role, size: u64, directory: Option<OsString>) -> Pass {
        self.passes.plan(vec![self.tool.name.clone()], role, size, directory)
    }

    /// What a tool printed before it failed still counts.
    async fn judge(&mut self, paths: Vec<String>, role: Role) -> Result<(), ScanError> {
        let ending = self.run(paths, &role).await?;
        let pass = self.pass(role, 0, None);
        let confinement =
            Confinement { readable: Some((&self.plan.folder).into()), ..self.tool.confinement(self.time) };
        let mut output = PassOutput::new(&pass);
        let task = Reading {
            pass,
            plan: self.plan.clone(),
            tool: self.tool.settings.clone(),
            output: self.workspace.output(),
            log: self.workspace.log(),
            ending,
        };
        let outcome =
            self.passes.run(self.sandbox, &task, confinement, self.tool.no_file()?, |_| Ok(()), &mut output).await;
        let Yield { findings, gaps, .. } = output.take(&self.tool.name);
        self.found.findings = findings;
        self.found.gaps.extend(gaps);
        outcome
    }

    /// Stops at the first run that fails. Gives the exit code, or what happened instead.
    async fn run(&self, paths: Vec<String>, role: &Role) -> Result<Result<i32, String>, ScanError> {
        let (tool, installation) = (self.tool, self.tool.installation()?);
        let (relay, mut worst) = (Relay::start(tool).await?, 0);
        let lines: Vec<_> = paths.iter().flat_map(|path| tool.command_lines(path, role)).collect();
        for arguments in lines {
            let mut warden = tool.warden(&installation, &self.workspace, arguments);
            warden.cage.readable.clone_from(&paths);
            relay.iter().for_each(|relay| relay.admit(&mut warden));
            let ending = tool.launch(self.sandbox, &warden, self.time).await?;
            match ending {
                Ok(code) if code == 0 || tool.settings.exit_codes.contains(&code) => worst = worst.max(code),
                _ => return relay.and_then(Relay::fault).map_or(Ok(ending), Err),
            }
        }
        Ok(Ok(worst))
    }
}

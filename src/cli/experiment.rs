//! `experiment`: the steps that a person takes. `serve` takes the others.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use clap::{Args, Subcommand};

use super::arguments::Format;
use super::output::{announce, print_text};
use super::waive::user;
use super::{Exit, Setup};
use crate::experiment::{Experiment, Manifest, Remedy, Settings, TEMPLATE};
use crate::experimenter::read_settings;
use crate::ledger::experiment::{self, Wish, fault_in, plan_of, recovery_of, release_of};
use crate::model::{Digest, ExperimentId, Moment};
use crate::report::Plain;
use crate::report::experiment::{Log, PlanView, ReportView, ReviewView, StatusView};
use crate::scanner::secrets::matcher;
use crate::store::tables::experiments::EXPERIMENTS;
use crate::store::{Checksums, Reader, Snapshot, Viewer};

const USUAL_FILE: &str = "experiment.toml";

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Which experiment [default: the newest]
    #[arg(long, global = true)]
    name: Option<String>,
}

#[derive(Subcommand)]
enum Command {
    /// Write a small file to edit
    Init {
        #[arg(default_value = USUAL_FILE)]
        file: PathBuf,
    },
    /// Check the file and begin searching; one of the same name that was not approved starts over
    Start {
        #[arg(default_value = USUAL_FILE)]
        file: PathBuf,
    },
    /// Say what is happening, what is holding it, and what to type next
    Status,
    /// Show what would be scanned and held, and the SHA-256 that approves it
    Plan(Output),
    /// Carry the plan out
    Approve {
        #[arg(value_parser = sha256)]
        sha256: Digest,
    },
    /// Say whether the deeper versions added findings, as text, json or csv
    Report,
    /// Let a held experiment go on
    Resume {
        /// Where its file is now, if it has moved
        file: Option<PathBuf>,
    },
    /// Try again what an outage has used up, after a review
    Recover {
        /// refund gives attempts back; replace seats the next spare repository
        remedy: Remedy,
        /// Only this one [default: all that have failed]
        #[arg(long)]
        repository: Option<String>,
        #[command(flatten)]
        review: Review,
    },
    /// Lift a completed experiment's holds, after a review
    Release(Review),
    /// Show every change of state, and who approved what
    Log,
}

#[derive(Args)]
struct Output {
    /// Write the whole manifest to this file
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Args)]
struct Review {
    /// Carry out the manifest with this hash, instead of showing it
    #[arg(long, value_name = "SHA256", value_parser = sha256, conflicts_with = "output")]
    approve: Option<Digest>,
    #[command(flatten)]
    manifest: Output,
}

fn sha256(text: &str) -> Result<Digest, &'static str> {
    Digest::from_hex(text.trim().to_ascii_lowercase().trim_start_matches("sha256:"))
        .ok_or("it must be all 64 hexadecimal digits")
}

impl Arguments {
    pub fn is_report(&self) -> bool {
        matches!(self.command, Command::Report)
    }
}

pub async fn run(setup: &Setup, Arguments { command, name }: Arguments) -> Result<Exit> {
    match command {
        Command::Init { file } => init(&file, name.as_deref(), &setup.scanners)?,
        Command::Start { file } => start(setup, &file, name.as_deref()).await?,
        command => {
            let experiment = find(&view(setup)?.data, name.as_deref())?;
            if let Err(error) = act(setup, &experiment, command).await {
                let Some(fault) = fault_in(&error) else {
                    return Err(error.context(format!("experiment `{}`", experiment.design.name)));
                };
                setup.ledger()?.hold_experiment(experiment.id, fault, Moment::now()).await?;
                return Err(anyhow!("{error:#}; the experiment is held (see `tidewaiter experiment status`)"));
            }
        }
    }
    Ok(Exit::Fine)
}

fn view(setup: &Setup) -> Result<Viewer> {
    Viewer::open(&setup.data_dir, Checksums::Trust)
}

fn find(data: &Snapshot, name: Option<&str>) -> Result<Experiment> {
    let all = experiment::all(data)?;
    let newest =
        all.first().context("there is no experiment; `tidewaiter experiment init` writes a file to start from")?;
    let Some(name) = name else { return Ok(newest.clone()) };
    let names: Vec<_> = all.iter().map(|experiment| experiment.design.name.as_str()).collect();
    experiment::named(data, name)?
        .with_context(|| format!("no experiment is named `{name}`; there are: {}", names.join(", ")))
}

fn init(file: &Path, name: Option<&str>, scanners: &[String]) -> Result<()> {
    let text = name
        .map_or(TEMPLATE.to_owned(), |name| TEMPLATE.replacen("\"depth\"", &toml::Value::from(name).to_string(), 1));
    Settings::parse(&text, scanners)?;
    let written = std::fs::File::create_new(file).and_then(|mut file| file.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot write {}", file.display()))?;
    let file = Plain(&file.to_string_lossy()).to_string();
    announce(&format!("Wrote {file}. Set its registry and queries.\nNext: tidewaiter experiment start {file}"));
    Ok(())
}

/// A service reads it from wherever that runs.
fn full_path(file: &Path) -> Result<String> {
    Ok(std::path::absolute(file)?.to_str().context("the file's path must be UTF-8")?.to_owned())
}

fn by() -> String {
    matcher().mask(&user())
}

async fn start(setup: &Setup, file: &Path, name: Option<&str>) -> Result<()> {
    let file = full_path(file)?;
    let design = read_settings(&file, &setup.scanners).map_err(anyhow::Error::msg)?.design;
    anyhow::ensure!(
        name.is_none_or(|name| name.eq_ignore_ascii_case(&design.name)),
        "{file} names it `{}`",
        design.name
    );
    show_status(setup, setup.ledger()?.start_experiment(file, design, by(), Moment::now()).await?)
}

/// A command that changes the experiment ends by saying where it now stands.
async fn act(setup: &Setup, experiment: &Experiment, command: Command) -> Result<()> {
    let (id, now) = (experiment.id, Moment::now());
    match command {
        Command::Status => {}
        Command::Approve { sha256 } => {
            setup
                .ledger()?
                .approve_experiment(id, read_settings(&experiment.file, &setup.scanners), sha256, by(), now)
                .await?;
        }
        Command::Resume { file } => {
            let file = file.map_or(Ok(experiment.file.clone()), |file| full_path(&file))?;
            let settings = read_settings(&file, &setup.scanners);
            setup.ledger()?.resume_experiment(id, file, settings, by(), now).await?;
        }
        Command::Recover { remedy, repository, review: Review { approve: Some(sha256), .. } } => {
            setup.ledger()?.recover_experiment(id, Wish { remedy, repository }, sha256, by(), now).await?;
        }
        Command::Release(Review { approve: Some(sha256), .. }) => {
            setup.ledger()?.release_experiment(id, sha256, by(), now).await?
        }
        command => return look(setup, id, command),
    }
    show_status(setup, id)
}

fn show_status(setup: &Setup, id: ExperimentId) -> Result<()> {
    let data = &view(setup)?.data;
    setup.print(&StatusView::of(data, &setup.data_dir, &data.require(EXPERIMENTS, &id)?, Moment::now())?)
}

/// These change nothing, and read all that they show from one snapshot.
fn look(setup: &Setup, id: ExperimentId, command: Command) -> Result<()> {
    let data = &view(setup)?.data;
    let experiment = &data.require(EXPERIMENTS, &id)?;
    match command {
        Command::Plan(output) => {
            let plan = plan_of(data, experiment)?;
            experiment.authorise(&read_settings(&experiment.file, &setup.scanners))?;
            setup.print(&PlanView::of(data, &plan, output.write(plan.manifest())?)?)
        }
        Command::Recover { remedy, repository, review } => {
            let wish = Wish { remedy, repository };
            let recovery = recovery_of(data, experiment, &wish)?;
            let sha256 = review.manifest.write(Manifest::of(&recovery))?;
            setup.print(&ReviewView::of_recovery(data, experiment, &recovery, &wish, sha256)?)
        }
        Command::Release(review) => {
            let release = release_of(data, experiment)?;
            setup.print(&ReviewView::of_release(
                data,
                experiment,
                &release,
                review.manifest.write(Manifest::of(&release))?,
            )?)
        }
        Command::Report if setup.format == Format::Csv => print_text(&ReportView::of(data, experiment)?.csv()?),
        Command::Report => setup.print(&ReportView::of(data, experiment)?),
        _ => setup.print(&Log { events: experiment::events(data, id)? }),
    }
}

impl Output {
    /// Gives its hash.
    fn write(&self, manifest: Manifest) -> Result<Digest> {
        if let Some(file) = &self.output {
            std::fs::write(file, manifest.text).with_context(|| format!("cannot write {}", file.display()))?;
        }
        Ok(manifest.sha256)
    }
}

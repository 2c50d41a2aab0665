//! `experiment`: the steps that a person takes. `serve` takes the others.

mod arguments;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

pub use arguments::Arguments;

use super::arguments::Format;
use super::output::{announce, print_text};
use super::waive::user;
use super::{Exit, Setup};
use crate::experiment::{Experiment, Manifest, Settings, TEMPLATE};
use crate::experimenter::read_settings;
use crate::ledger::experiment::{self, Wish, fault_in, plan_of, recovery_of, release_of};
use crate::model::{Digest, ExperimentId, Moment};
use crate::report::Plain;
use crate::report::experiment::{Log, PlanView, ReportView, ReviewView, StatusView};
use crate::scanner::secrets::matcher;
use crate::store::tables::experiments::EXPERIMENTS;
use crate::store::{Checksums, Reader, Snapshot, Viewer};
use crate::web::export;
use arguments::{Command, Output, Review, for_a_shell, typed_places};

/// The experiment that a command is about, and the one snapshot that it shows it from.
struct Chosen<'a> {
    setup: &'a Setup,
    data: &'a Snapshot,
    experiment: Experiment,
}

pub async fn run(setup: &Setup, Arguments { command, name }: Arguments) -> Result<Exit> {
    let name = name.as_deref();
    match command {
        Command::Init { file } => init(&file, name, &setup.scanners),
        Command::Start { file } => start(setup, &file, name).await,
        Command::Status => with(setup, name, async |it| show_status(setup, it.experiment.id)).await,
        Command::Plan(output) => with(setup, name, async |it| it.plan(&output)).await,
        Command::Approve { sha256 } => with(setup, name, async |it| it.approve(sha256).await).await,
        Command::Report => with(setup, name, async |it| it.report()).await,
        Command::Resume { file } => with(setup, name, async |it| it.resume(file).await).await,
        Command::Recover { remedy, repository, review } => {
            with(setup, name, async |it| it.recover(Wish { remedy, repository }, review).await).await
        }
        Command::Release(review) => with(setup, name, async |it| it.release(review).await).await,
        Command::Log => with(setup, name, async |it| it.log()).await,
    }?;
    Ok(Exit::Fine)
}

fn init(file: &Path, name: Option<&str>, scanners: &[String]) -> Result<()> {
    let renamed = |name| TEMPLATE.replacen("\"depth\"", &toml::Value::from(name).to_string(), 1);
    let text = name.map_or(TEMPLATE.to_owned(), renamed);
    Settings::parse(&text, scanners)?;
    let written = crate::host::as_the_caller(|| std::fs::File::create_new(file)?.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot write {}", file.display()))?;
    let file = for_a_shell(&file.to_string_lossy());
    announce(&format!("Wrote {}. Set its registry and queries.", Plain(&file)));
    announce(&format!("Next: tidewaiter experiment start {}", Plain(&(file + &typed_places()))));
    Ok(())
}

async fn start(setup: &Setup, file: &Path, name: Option<&str>) -> Result<()> {
    let file = full_path(file)?;
    let design = read_settings(&file, &setup.scanners).map_err(anyhow::Error::msg)?.design;
    ensure!(name.is_none_or(|name| name.eq_ignore_ascii_case(&design.name)), "{file} names it `{}`", design.name);
    show_status(setup, setup.ledger()?.start_experiment(file, design, by(), Moment::now()).await?)
}

/// Drift or changed evidence holds the experiment, whichever command meets it.
async fn with(setup: &Setup, name: Option<&str>, act: impl AsyncFnOnce(&Chosen<'_>) -> Result<()>) -> Result<()> {
    let data = &Viewer::open(&setup.data_dir, Checksums::Trust)?.data;
    let chosen = Chosen { setup, data, experiment: find(data, name)? };
    let Err(error) = act(&chosen).await else { return Ok(()) };
    let Some(fault) = fault_in(&error) else {
        return Err(error.context(format!("experiment `{}`", chosen.experiment.design.name)));
    };
    setup.ledger()?.hold_experiment(chosen.experiment.id, fault, Moment::now()).await?;
    bail!("{error:#}; the experiment is held (see `tidewaiter experiment status`)")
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

/// A service reads it from wherever that runs.
fn full_path(file: &Path) -> Result<String> {
    Ok(std::path::absolute(file)?.to_str().context("the file's path must be UTF-8")?.to_owned())
}

fn by() -> String {
    matcher().mask(&user())
}

/// Every command that changes the experiment ends with this.
fn show_status(setup: &Setup, id: ExperimentId) -> Result<()> {
    let data = &Viewer::open(&setup.data_dir, Checksums::Trust)?.data;
    let mut status = StatusView::of(data, &setup.data_dir, &data.require(EXPERIMENTS, &id)?, Moment::now())?;
    status.next.command += &typed_places();
    setup.print(&status)
}

impl Chosen<'_> {
    fn plan(&self, output: &Output) -> Result<()> {
        let Self { setup, data, experiment } = self;
        let plan = plan_of(*data, experiment)?;
        experiment.authorise(&read_settings(&experiment.file, &setup.scanners))?;
        let mut view = PlanView::of(*data, &plan, output.write(plan.manifest())?)?;
        view.approval.approve_with += &typed_places();
        setup.print(&view)
    }

    async fn approve(&self, sha256: Digest) -> Result<()> {
        let Self { setup, experiment, .. } = self;
        let settings = read_settings(&experiment.file, &setup.scanners);
        setup.ledger()?.approve_experiment(experiment.id, settings, sha256, by(), Moment::now()).await?;
        show_status(setup, experiment.id)
    }

    fn report(&self) -> Result<()> {
        let report = ReportView::of(self.data, &self.experiment)?;
        match self.setup.format {
            Format::Csv => print_text(&report.csv()?),
            Format::Html => print_text(&export::experiment(&report)?),
            _ => self.setup.print(&report),
        }
    }

    async fn resume(&self, moved_to: Option<PathBuf>) -> Result<()> {
        let Self { setup, experiment, .. } = self;
        let file = moved_to.map_or(Ok(experiment.file.clone()), |file| full_path(&file))?;
        let settings = read_settings(&file, &setup.scanners);
        setup.ledger()?.resume_experiment(experiment.id, file, settings, by(), Moment::now()).await?;
        show_status(setup, experiment.id)
    }

    async fn recover(&self, wish: Wish, review: Review) -> Result<()> {
        let Self { setup, data, experiment } = self;
        if let Some(sha256) = review.approve {
            setup.ledger()?.recover_experiment(experiment.id, wish, sha256, by(), Moment::now()).await?;
            return show_status(setup, experiment.id);
        }
        let recovery = recovery_of(*data, experiment, &wish)?;
        let sha256 = review.manifest.write(Manifest::of(&recovery))?;
        self.show_review(ReviewView::of_recovery(*data, experiment, &recovery, &wish, sha256)?)
    }

    async fn release(&self, review: Review) -> Result<()> {
        let Self { setup, data, experiment } = self;
        if let Some(sha256) = review.approve {
            setup.ledger()?.release_experiment(experiment.id, sha256, by(), Moment::now()).await?;
            return show_status(setup, experiment.id);
        }
        let release = release_of(*data, experiment)?;
        let sha256 = review.manifest.write(Manifest::of(&release))?;
        self.show_review(ReviewView::of_release(*data, experiment, &release, sha256)?)
    }

    fn show_review(&self, mut view: ReviewView) -> Result<()> {
        view.approval.approve_with += &typed_places();
        self.setup.print(&view)
    }

    fn log(&self) -> Result<()> {
        self.setup.print(&Log { events: experiment::events(self.data, self.experiment.id)? })
    }
}

//! From arguments to a checked configuration, and from that to the parts that commands share.

use std::fs::File;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, ensure};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;

use super::Exit;
use super::arguments::{Command, Common, Format, LogFormat, Selection};
use super::secret::Secret;
use crate::config::{AdvisoryFeed, Config, Roles};
use crate::host::{self, DataDir};
use crate::ledger::{Ledger, Wishes};
use crate::model::{Lane, Memory};
use crate::policy::pools::{self, Circumstances, SandboxPool};
use crate::postgres::Database;
use crate::postgres::fleet::SharedBudgets;
use crate::sandbox::Sandbox;
use crate::scanner;
use crate::worker::{Equipment, Observer};

/// Only root and the service's user may read it. Everyone else has a data directory of their own.
const INSTALLED_CONFIG: &str = "/etc/tidewaiter/tidewaiter.toml";

/// Making it touches nothing.
pub struct Setup {
    pub config: Arc<Config>,
    pub config_file: Option<PathBuf>,
    pub data_dir: DataDir,
    pub format: Format,
    pub scanners: Vec<String>,
    ledger: OnceLock<Arc<Ledger>>,
}

impl Setup {
    pub fn new(mut common: Common, command: &Command) -> Result<Self> {
        if common.config.is_none() && common.data_dir.is_none() && File::open(INSTALLED_CONFIG).is_ok() {
            common.config = Some(INSTALLED_CONFIG.into());
        }
        check_format(common.format, command)?;
        let mut config = configuration(&common, command)?;
        config.validate_tools(&scanner::all_names())?;
        scanner::outside::enlist(&mut config);
        let scanners = [scanner::all_names(), config.scanners.keys().cloned().collect()].concat();
        config.validate(&scanners)?;
        config.network.apply()?;
        // That command reads them itself, to tell of every problem and not just the first.
        if !matches!(command, Command::Rules(_)) {
            scanner::secrets::load_own_rules(&config.rules)?;
        }
        let data_dir =
            config.data_dir.as_deref().context("there is no home directory; name a data directory with --data-dir")?;
        let data_dir = DataDir::at(std::path::absolute(data_dir)?);
        let is_a_service = matches!(command, Command::Serve(_) | Command::Worker(_));
        let usual_level = if is_a_service { LevelFilter::INFO } else { LevelFilter::ERROR };
        start_logging(common.log_format, common.log_level.unwrap_or(usual_level));
        Ok(Self {
            config: Arc::new(config),
            config_file: common.config,
            data_dir,
            format: common.format,
            scanners,
            ledger: OnceLock::new(),
        })
    }

    pub fn ledger(&self) -> Result<Arc<Ledger>> {
        if let Some(ledger) = self.opened_ledger() {
            return Ok(ledger);
        }
        let ledger = Arc::new(Ledger::open(&self.data_dir, self.config.clone())?);
        Ok(self.ledger.get_or_init(|| ledger).clone())
    }

    /// None as long as the command cannot have written anything.
    pub fn opened_ledger(&self) -> Option<Arc<Ledger>> {
        self.ledger.get().cloned()
    }

    pub fn wishes(&self, selection: Selection, lane: Lane) -> Result<Wishes> {
        Wishes::new(selection.platform, lane, selection.scanners, &self.scanners)
    }

    pub fn sandbox_pool(&self, is_embedded: bool) -> Result<SandboxPool> {
        let pools = &self.config.worker.pools;
        let memory = if pools.memory_budget_mb > 0 {
            Memory::Configured(pools.memory_budget_mb)
        } else {
            host::memory::detect()?
        };
        let ((cost_mb, cost_keys), cores) = (self.config.sandbox_cost(), host::cores());
        pools::sandbox_pool(&Circumstances { memory, is_embedded, cost_mb, cost_keys, cores, wanted: pools.sandbox })
            .map_err(|refusal| anyhow!(refusal))
    }

    /// The data directory must exist by now.
    pub fn equipment(&self, sandboxes: usize, identity_key: Secret, observer: Observer) -> Result<Equipment> {
        // Each job in flight holds a few descriptors, and the usual soft limit is only 1,024.
        let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, hard.min(1 << 20), hard)?;
        Ok(Equipment {
            config: self.config.clone(),
            data_dir: self.data_dir.clone(),
            sandbox: Sandbox::of_this_program(),
            sandboxes,
            identity_key: identity_key.read(&self.data_dir)?,
            lookups: scanner::network::start_all(&self.config),
            budgets: self.budgets()?,
            observer,
        })
    }

    /// With a database, they are the whole fleet's.
    pub fn budgets(&self) -> Result<Arc<dyn host::Budgets>> {
        Ok(match &self.config.database_url {
            Some(url) => Arc::new(SharedBudgets::new(&Database::new(url)?, self.data_dir.clone())),
            None => Arc::new(self.data_dir.clone()),
        })
    }
}

fn check_format(format: Format, command: &Command) -> Result<()> {
    let gives_reports = matches!(command, Command::Scan(_) | Command::Why(_) | Command::Wait { .. });
    let gives_tables = matches!(command, Command::Experiment(experiment) if experiment.is_report());
    match format {
        Format::Text | Format::Json => {}
        Format::Html if gives_tables => {}
        Format::Csv => ensure!(gives_tables, "only `experiment report` has the format csv"),
        _ => ensure!(gives_reports, "this command's formats are text and json"),
    }
    Ok(())
}

/// The file's settings, under those of the environment and the command line.
fn configuration(common: &Common, command: &Command) -> Result<Config> {
    let mut config = common.config.as_deref().map_or_else(|| Ok(Config::default()), Config::load)?;
    config.offline |= common.offline;
    if let Some(url) = std::env::var_os(AdvisoryFeed::URL_VARIABLE) {
        config.advisories.url = url.to_string_lossy().into_owned();
    }
    config.data_dir = common.data_dir.clone().or(config.data_dir).or_else(DataDir::default_path);
    if let Some(url) = common.database_url.as_ref().filter(|url| !url.is_empty()) {
        config.database_url = Some(url.parse()?);
    }
    config.rules.extend_from_slice(&common.rules);
    match command {
        Command::Scan(scan) => config.worker.results.reuse_by_content &= !scan.no_reuse,
        Command::Worker(worker) => config.worker.results.reuse_by_content &= !worker.no_reuse,
        Command::Serve(serve) => {
            config.worker.results.reuse_by_content &= !serve.no_reuse;
            config.server.listen = serve.listen.or(config.server.listen);
            config.roles = serve.roles.clone().map_or(config.roles, Roles);
        }
        _ => {}
    }
    Ok(config)
}

fn start_logging(format: LogFormat, level: LevelFilter) {
    // Below this, libraries log requests and their headers.
    let logger = tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_target(false)
        .with_max_level(level.min(LevelFilter::INFO));
    match format {
        LogFormat::Text => logger.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logger.json().flatten_event(true).with_current_span(false).init(),
    }
}

/// From now on the signals no longer kill the process, but end this future.
pub fn stop_signal() -> Result<impl Future<Output = Exit> + use<>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => Exit::Interrupted,
            _ = terminate.recv() => Exit::Terminated,
        }
    })
}

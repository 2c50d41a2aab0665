use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::config::ServiceRole;
use crate::model::{Lane, Platform};

const EXIT_CODES: &str =
    "Exit codes: 0 allowed or warned; 1 denied; 2 wrong usage, configuration or target; 3 quarantined.";
const TARGETS: &str = "A file, directory, package, saved image or OCI layout; oci:PATH:TAG; an image reference; \
    npm:, pypi: or cargo:NAME[@VERSION]; docker:NAME for the local docker or podman; - for standard input";

#[derive(Parser)]
#[command(version, about, after_help = EXIT_CODES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

impl Arguments {
    /// Anywhere but after its option, a database's address would be quoted in an error, with its password.
    pub fn of_this_process() -> Result<Self> {
        let words: Vec<_> = std::env::args_os().map(|word| word.to_string_lossy().to_lowercase()).collect();
        let is_address = |word: &str| ["postgres://", "postgresql://"].iter().any(|start| word.starts_with(start));
        let is_stray = |pair: &[String]| is_address(&pair[1]) && pair[0] != "--database-url";
        ensure!(!words.windows(2).any(is_stray), "a database's address goes after --database-url");
        Ok(Self::parse())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Options of all commands")]
pub struct Common {
    /// The configuration file; none is needed [default: the installed service's, if you may read it and give no --data-dir]
    #[arg(long, global = true, env = "TIDEWAITER_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Where results and the queue are kept [default: ~/.local/share/tidewaiter]
    #[arg(long, global = true, env = "TIDEWAITER_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// The PostgreSQL database that mirrors the data directory, like postgres://USER@HOST/DATABASE
    // Parsed later, since the parser's errors quote the value.
    #[arg(long, global = true, env = "TIDEWAITER_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    pub database_url: Option<String>,
    #[arg(long, global = true, default_value = "text", ignore_case = true)]
    pub format: Format,
    /// A file of your own secret rules, besides those in the configuration
    #[arg(long, global = true, value_name = "FILE")]
    pub rules: Vec<PathBuf>,
    /// Ask no registry and no other service
    #[arg(long, global = true)]
    pub offline: bool,
    /// How logs are written to standard error
    #[arg(long, global = true, env = "TIDEWAITER_LOG_FORMAT", default_value = "text", ignore_case = true)]
    pub log_format: LogFormat,
    /// off, error, warn or info [default: info for serve and worker, else error]
    #[arg(long, global = true, env = "TIDEWAITER_LOG_LEVEL", value_name = "LEVEL")]
    pub log_level: Option<tracing::level_filters::LevelFilter>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    /// One self-contained page, for scan, why, wait and an experiment's report
    Html,
    /// SARIF for code scanning, for scan, why and wait
    Sarif,
    /// CycloneDX JSON, for scan, why and wait
    Cyclonedx,
    /// SPDX JSON, for scan, why and wait
    Spdx,
    /// For experiment report
    Csv,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Subcommand)]
pub enum Command {
    /// Scan now, and print the verdicts
    #[command(after_help = EXIT_CODES)]
    Scan(Scan),
    /// Run the service: the worker, the console and the API
    Serve(Serve),
    /// Join a fleet: run the jobs that a service hands out through PostgreSQL
    Worker(super::fleet::Arguments),
    /// Queue targets for the service
    Submit(Submit),
    /// Take jobs out of the queue, or stop them
    Cancel {
        /// A job's number, or a target
        #[arg(required = true, value_name = "JOB")]
        jobs: Vec<OsString>,
    },
    /// Show the lanes, the pools and the running jobs
    Status,
    /// Explain the stored verdict
    #[command(after_help = EXIT_CODES)]
    Why(Names),
    /// Block until the targets are decided, then explain
    #[command(after_help = EXIT_CODES)]
    Wait {
        #[command(flatten)]
        names: Names,
        /// Give up after this long, and exit with 3
        #[arg(long, value_name = "SECONDS")]
        timeout: Option<u32>,
    },
    /// Follow findings through the tags of a repository
    #[command(after_help = EXIT_CODES)]
    History(super::history::History),
    /// Accept a finding until a date
    Waive(super::waive::Waive),
    /// Measure whether older versions of images hold findings that newer ones do not
    Experiment(super::experiment::Arguments),
    /// Look into the stored results
    #[command(subcommand)]
    Cache(Cache),
    /// Manage the local copy of the OSV advisories
    #[command(subcommand)]
    Advisories(super::advisories::Command),
    /// List or check the secret rules
    #[command(subcommand)]
    Rules(super::rules::Command),
    /// Manage the mirror in PostgreSQL
    #[command(subcommand)]
    Mirror(super::mirror::Command),
    /// Copy the data into one file, also while the service runs
    Backup { file: PathBuf },
    /// Bring the data back from a backup, or from the mirror at --database-url
    Restore(super::backup::Restore),
    /// Print the settings in effect, and why
    ExplainConfig,
    /// Check this machine and its set-up, and say how to mend what is wrong
    Doctor,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    ManPages { folder: PathBuf },
}

#[derive(Args)]
pub struct Selection {
    /// Which scanners to run, separated by commas [default: the policy's]
    #[arg(long, value_name = "NAMES")]
    pub scanners: Option<Vec<String>>,
    /// Which image of a multi-platform index [default: this machine's]
    #[arg(long, value_name = "OS/ARCH")]
    pub platform: Option<Platform>,
}

#[derive(Args)]
pub struct Scan {
    #[arg(required_unless_present = "deps", value_name = "TARGET", help = TARGETS)]
    pub targets: Vec<OsString>,
    /// Fetch and scan every package that this lock file pins
    #[arg(long, value_name = "LOCKFILE")]
    pub deps: Vec<PathBuf>,
    #[command(flatten)]
    pub selection: Selection,
    /// Fail only on findings that this other target, such as the base image, or this saved JSON report does not have
    #[arg(long, value_name = "TARGET")]
    pub baseline: Option<OsString>,
    /// A file of waivers that hold for this scan, besides the stored ones
    #[arg(long, value_name = "FILE")]
    pub waivers: Vec<PathBuf>,
    /// Read every blob, even if there is a result for it
    #[arg(long)]
    pub no_reuse: bool,
}

#[derive(Args)]
pub struct Serve {
    /// Exit when the queue is empty
    #[arg(long)]
    pub drain: bool,
    /// [default: 127.0.0.1:7433]
    #[arg(long, value_name = "ADDR", value_parser = socket_address)]
    pub listen: Option<SocketAddr>,
    /// What this process does [default: both]
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    pub roles: Option<Vec<ServiceRole>>,
    /// Read every blob, even if there is a result for it
    #[arg(long)]
    pub no_reuse: bool,
}

#[derive(Args)]
pub struct Submit {
    /// As for scan, but not standard input
    #[arg(required_unless_present = "from", value_name = "TARGET")]
    pub targets: Vec<OsString>,
    /// A file with one target on each line; - for standard input
    #[arg(long, value_name = "FILE")]
    pub from: Option<PathBuf>,
    /// first_seen, webhook, rescan or backfill
    #[arg(long, default_value = "first_seen")]
    pub lane: Lane,
    #[command(flatten)]
    pub selection: Selection,
}

#[derive(Args)]
pub struct Names {
    #[arg(required = true, value_name = "TARGET")]
    pub targets: Vec<OsString>,
    /// The platform that it was submitted with
    #[arg(long, value_name = "OS/ARCH")]
    pub platform: Option<Platform>,
}

#[derive(Subcommand)]
pub enum Cache {
    /// How much is cached, and what reuse has saved
    Stats,
    /// The reusable results, newest first
    List {
        #[arg(long, default_value_t = 1000)]
        limit: usize,
    },
    /// The results for a blob or an image
    Show {
        /// Whole, or its first digits
        digest: String,
    },
    /// Check the data file; exit with 1 if it is damaged
    Verify,
    /// Remove what retention no longer keeps
    Prune {
        /// Remove all that no current verdict needs, however young
        #[arg(long)]
        all: bool,
    },
}

pub fn socket_address(text: &str) -> Result<SocketAddr, String> {
    text.replace("localhost:", "127.0.0.1:")
        .parse()
        .map_err(|_| "it must be an address and a port, like 127.0.0.1:7433".to_owned())
}

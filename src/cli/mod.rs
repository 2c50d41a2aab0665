//! Arguments, wiring and exit codes.

mod advisories;
mod arguments;
mod backup;
mod cache;
mod dependencies;
mod doctor;
mod experiment;
mod explain;
mod fleet;
mod foreground;
mod history;
mod inspect;
mod manual;
mod mirror;
mod output;
mod rules;
mod scan;
mod secret;
mod serve;
mod setup;
mod submit;
mod waive;
mod watch;

use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::host;
use crate::sandbox::probe::Probe;
use crate::sandbox::{self, Task, Warden};
use crate::scanner::Pass;
use crate::scanner::inventory::ListDependencies;
use crate::scanner::keycheck::Reread;
use crate::scanner::outside::{Extraction, Reading};
use crate::source::Index;
use crate::store::Damage;
use arguments::{Arguments, Command};
use setup::Setup;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Fine = 0,
    Denied = 1,
    Wrong = 2,
    Quarantined = 3,
    Interrupted = 130,
    Terminated = 143,
}

pub fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|first| first == sandbox::NURSERY) {
        return if make_children().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    let outcome = Arguments::of_this_process().and_then(run).map_err(Damage::recognise);
    ExitCode::from(outcome.unwrap_or_else(|error| output::complain(&format!("{error:#}"))) as u8)
}

fn make_children() -> std::io::Result<()> {
    crate::scanner::prepare_for_all_children();
    let child = sandbox::be_a_nursery()?;
    match child.task.as_str() {
        Pass::NAME => child.live::<Pass>(),
        Reread::NAME => child.live::<Reread>(),
        ListDependencies::NAME => child.live::<ListDependencies>(),
        Index::NAME => child.live::<Index>(),
        Extraction::NAME => child.live::<Extraction>(),
        Warden::NAME => child.live::<Warden>(),
        Reading::NAME => child.live::<Reading>(),
        Probe::NAME => child.live::<Probe>(),
        _ => Err(std::io::ErrorKind::Unsupported.into()),
    }
}

fn run(Arguments { command, common }: Arguments) -> Result<Exit> {
    Damage::on_panic(|damage| std::process::exit(output::complain(&damage.to_string()) as i32));
    let setup = Setup::new(common, &command)?;
    if !matches!(command, Command::ManPages { .. }) {
        host::act_as_owner_of(&setup.data_dir).context("cannot act as the owner of the data directory")?;
    }
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(host::cores().min(4)).enable_all().build()?;
    let minds_the_mirror = matches!(command, Command::Serve(_) | Command::Mirror(_) | Command::Restore(_));
    let exit = runtime.block_on(async {
        let exit = match command {
            Command::Scan(arguments) => scan::run(&setup, arguments).await,
            Command::Serve(arguments) => serve::run(&setup, &arguments).await,
            Command::Worker(arguments) => fleet::work(&setup, &arguments).await,
            Command::Submit(arguments) => submit::run(&setup, arguments).await,
            Command::Cancel { jobs } => submit::cancel(&setup, &jobs).await,
            Command::Status => inspect::status(&setup),
            Command::Why(arguments) => inspect::why(&setup, &arguments),
            Command::Wait { names, timeout } => inspect::wait(&setup, &names, timeout).await,
            Command::History(arguments) => history::run(&setup, arguments).await,
            Command::Experiment(arguments) => experiment::run(&setup, arguments).await,
            Command::Cache(command) => cache::run(&setup, command).await,
            Command::Advisories(command) => advisories::run(&setup, command).await,
            Command::Rules(command) => rules::run(&setup, command),
            Command::Waive(arguments) => waive::run(&setup, arguments).await,
            Command::Mirror(command) => mirror::run(&setup, command).await,
            Command::Backup { file } => backup::write(&setup, &file),
            Command::Restore(arguments) => backup::restore(&setup, arguments).await,
            Command::Completions { shell } => manual::print_completions(shell),
            Command::ManPages { folder } => manual::write_man_pages(&folder),
            Command::ExplainConfig => explain::run(&setup),
            Command::Doctor => doctor::run(&setup).await,
        }?;
        if minds_the_mirror { Ok(exit) } else { mirror::deliver_after(&setup, exit).await }
    });
    // A thread may still be waiting on a pipe or a stalled download.
    runtime.shutdown_background();
    exit
}

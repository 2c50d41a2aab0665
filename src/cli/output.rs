//! Results go to standard output, and complaints to standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use anstyle::AnsiColor;
use anyhow::{Context, Result};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use super::arguments::Format;
use super::{Exit, Setup};
use crate::model::State;
use crate::report::{Plain, Rejection, Reports, sarif, sbom};
use crate::web::export;

pub fn complain(message: &str) -> Exit {
    let style = AnsiColor::Red.on_default().bold();
    let _ = writeln!(anstream::stderr(), "{style}error:{style:#} {}", Plain(message));
    Exit::Wrong
}

pub fn remark(message: &str) {
    let style = AnsiColor::Yellow.on_default().bold();
    let _ = writeln!(anstream::stderr(), "{style}note:{style:#} {}", Plain(message));
}

/// It shows only on a terminal.
pub fn progress_bar(bars: &MultiProgress) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {msg} {wide_bar} {bytes} of {total_bytes}, {elapsed}");
    let bar = bars.add(ProgressBar::new(0).with_style(style.expect("the template is valid")));
    if !bars.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar.with_finish(ProgressFinish::AndClear)
}

pub fn announce(line: &str) {
    let _ = writeln!(io::stdout(), "{line}");
}

pub fn complain_of(rejections: &[Rejection]) -> Exit {
    rejections.iter().fold(Exit::Fine, |_, rejection| complain(&format!("{}: {}", rejection.target, rejection.error)))
}

fn print_json(view: &impl Serialize) -> Result<()> {
    let mut output = io::BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let written = serde_json::to_writer_pretty(&mut output, view).map_err(io::Error::from);
    checked(written.and_then(|()| writeln!(output)).and_then(|()| output.flush()))
}

/// For a file's content, which goes out byte for byte.
pub fn print_text(text: &str) -> Result<()> {
    checked(io::stdout().write_all(text.as_bytes()))
}

fn checked(written: io::Result<()>) -> Result<()> {
    match written {
        // The reader has seen enough, and the exit code still tells the verdict.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the output"),
    }
}

impl Setup {
    pub fn print(&self, view: &(impl Serialize + Display)) -> Result<()> {
        match self.format {
            Format::Text => checked(anstream::stdout().write_all(view.to_string().as_bytes())),
            _ => print_json(view),
        }
    }

    pub fn print_reports(&self, reports: &Reports) -> Result<Exit> {
        match self.format {
            Format::Html => print_text(&export::reports(reports)?),
            Format::Sarif => print_json(&sarif(reports, &std::env::current_dir()?)),
            Format::Cyclonedx => print_json(&sbom::cyclonedx(reports)),
            Format::Spdx => print_json(&sbom::spdx(reports)),
            _ => self.print(reports),
        }?;
        Ok(conclude(&reports.errors, |state| reports.count(state) > 0))
    }
}

/// Complains of the errors, and gives the exit code. `has` tells whether any verdict is in a state.
pub fn conclude(errors: &[Rejection], has: impl Fn(State) -> bool) -> Exit {
    match complain_of(errors) {
        _ if has(State::Denied) => Exit::Denied,
        Exit::Fine if has(State::Quarantined) => Exit::Quarantined,
        exit => exit,
    }
}

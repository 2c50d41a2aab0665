//! Man pages and shell completions, from the definitions that `--help` is made of.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use super::Exit;
use super::arguments::Arguments;

pub fn write_man_pages(folder: &Path) -> Result<Exit> {
    let written = std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(Arguments::command(), folder));
    written.with_context(|| format!("cannot write to {}", folder.display())).map(|()| Exit::Fine)
}

pub fn print_completions(shell: Shell) -> Result<Exit> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "tidewaiter", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(Exit::Fine)
}

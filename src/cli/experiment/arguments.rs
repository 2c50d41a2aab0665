use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};

use crate::experiment::{Manifest, Remedy};
use crate::model::Digest;

const USUAL_FILE: &str = "experiment.toml";

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Which experiment [default: the newest]
    #[arg(long, global = true)]
    pub name: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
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
    /// Say whether the deeper versions added findings, as text, json, csv or html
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
pub struct Output {
    /// Write the whole manifest to this file
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Args)]
pub struct Review {
    /// Carry out the manifest with this hash, instead of showing it
    #[arg(long, value_name = "SHA256", value_parser = sha256, conflicts_with = "output")]
    pub approve: Option<Digest>,
    #[command(flatten)]
    pub manifest: Output,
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

impl Output {
    /// Gives its hash.
    pub fn write(&self, manifest: Manifest) -> Result<Digest> {
        if let Some(file) = &self.output {
            let written = crate::host::as_the_caller(|| std::fs::write(file, &manifest.text));
            written.with_context(|| format!("cannot write {}", file.display()))?;
        }
        Ok(manifest.sha256)
    }
}

/// The options that said where the data is, so that a suggested command finds it too.
pub fn typed_places() -> String {
    let (mut words, mut places) = (std::env::args_os().map(|word| word.to_string_lossy().into_owned()), String::new());
    while let Some(word) = words.next() {
        let (option, value) =
            word.split_once('=').map_or((word.as_str(), None), |(option, value)| (option, Some(value)));
        if ["--config", "--data-dir"].contains(&option) {
            let value = value.map(str::to_owned).or_else(|| words.next()).unwrap_or_default();
            places += &format!(" {option} {}", for_a_shell(&value));
        }
    }
    places
}

pub fn for_a_shell(word: &str) -> String {
    let is_plain = word.chars().all(|character| character.is_alphanumeric() || "/._-".contains(character));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

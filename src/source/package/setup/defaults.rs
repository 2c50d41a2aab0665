//! Asks an installed npm, pip or cargo for the registry that it uses when nothing is set up. None is built in.

use std::path::Path;
use std::process::{Output, Stdio};
use std::time::Duration;

use tokio::process::Command;
use url::Url;

use super::registry::plain_url;
use crate::host::DataDir;
use crate::model::{PackageKind, ScanError};

const PATIENCE: Duration = Duration::from_secs(30);
/// Asking takes longer than scanning most packages.
const REMEMBERED_FOR: Duration = Duration::from_secs(86_400);

pub async fn find(kind: PackageKind, data_dir: &DataDir) -> Result<Url, ScanError> {
    let note = data_dir.path().join(format!("default-{kind}-registry"));
    if let Some(url) = recall(&note) {
        return Ok(url);
    }
    let (address, tool, setting) = match kind {
        PackageKind::Npm => (of_npm().await, "npm", "NPM_CONFIG_REGISTRY"),
        PackageKind::PyPi => (of_pip().await, "pip", "PIP_INDEX_URL"),
        PackageKind::Cargo => (of_cargo(data_dir).await, "cargo", "a source replacement in ~/.cargo/config.toml"),
    };
    let url = address.as_deref().and_then(plain_url).ok_or_else(|| {
        ScanError::Target(format!(
            "no {kind} registry is set up, and no installed {tool} names its default; \
             set {setting}, or add [[registries]] with kind = \"{kind}\" and a url to the configuration"
        ))
    })?;
    // Without the note, the tool is only asked again.
    let _ = std::fs::write(note, format!("{url}\n"));
    Ok(url)
}

fn recall(note: &Path) -> Option<Url> {
    let is_fresh = note.metadata().ok()?.modified().ok()?.elapsed().ok()? < REMEMBERED_FOR;
    plain_url(std::fs::read_to_string(note).ok()?.strip_suffix('\n')?).filter(|_| is_fresh)
}

/// It runs away from the working directory, whose files could choose what it runs.
pub async fn output_of(command: &mut Command) -> Option<Output> {
    let running = command.current_dir("/").stdin(Stdio::null()).kill_on_drop(true).output();
    tokio::time::timeout(PATIENCE, running).await.ok()?.ok()
}

async fn of_npm() -> Option<String> {
    let output = output_of(Command::new("npm").args(["config", "get", "registry", "--no-update-notifier"])).await?;
    String::from_utf8(output.stdout).ok()
}

/// Its help for `--index-url` says "(default ADDRESS)".
async fn of_pip() -> Option<String> {
    for pip in [&["pip"][..], &["pip3"], &["python3", "-m", "pip"]] {
        let mut command = Command::new(pip[0]);
        command.args(&pip[1..]).args(["download", "--help"]).env("COLUMNS", "1000");
        let Some(output) = output_of(&mut command).await else { continue };
        let help = String::from_utf8_lossy(&output.stdout);
        let after_default = help.split_once("--index-url <").and_then(|(_, rest)| rest.split_once("(default "));
        if let Some((address, _)) = after_default.and_then(|(_, rest)| rest.split_once(')')) {
            return Some(address.to_owned());
        }
    }
    None
}

/// No stable command prints it. But a look-up in an empty cache logs the index's folder, which is `HOST-HASH`.
async fn of_cargo(data_dir: &DataDir) -> Option<String> {
    let (home, mut command) = (tempfile::tempdir_in(data_dir.path()).ok()?, Command::new("cargo"));
    command.args(["info", "--offline", "x"]).env("CARGO_HOME", home.path()).env("CARGO_LOG", "cargo::sources=debug");
    let output = output_of(command.env("CARGO_REGISTRIES_CRATES_IO_PROTOCOL", "sparse")).await?;
    let log = String::from_utf8_lossy(&output.stderr);
    let folder = log.split_once("/.cache/1/x")?.0.rsplit('/').next()?;
    Some(format!("https://{}", folder.rsplit_once('-')?.0))
}

//! Images that the local docker or podman holds.

use std::fs::File;
use std::io::{ErrorKind, Seek};
use std::process::Stdio;
use std::sync::Arc;

use super::no_room;
use crate::host::as_the_caller;
use crate::model::ScanError;

const ENGINES: [&str; 2] = ["docker", "podman"];

pub async fn save(name: &str, mut file: File) -> Result<Arc<File>, ScanError> {
    let mut complaints = Vec::new();
    for engine in ENGINES {
        file.set_len(0).and_then(|()| file.rewind()).map_err(no_room)?;
        let mut command = tokio::process::Command::new(engine);
        command
            .args(["save", name])
            .stdin(Stdio::null())
            .stdout(file.try_clone().map_err(no_room)?)
            .stderr(Stdio::piped());
        match async { as_the_caller(|| command.kill_on_drop(true).spawn())?.wait_with_output().await }.await {
            Ok(output) if output.status.success() && file.metadata().is_ok_and(|it| it.len() > 0) => {
                return Ok(Arc::new(file));
            }
            Ok(output) => {
                complaints.push(format!("`{engine} save` failed: {}", String::from_utf8_lossy(&output.stderr).trim()))
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => complaints.push(format!("cannot run {engine}: {error}")),
        }
    }
    Err(ScanError::Target(if complaints.is_empty() {
        "neither docker nor podman is installed".to_owned()
    } else {
        complaints.join("; ")
    }))
}

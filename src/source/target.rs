//! What a typed target means, and whether it can be scanned at all.

use std::ffi::OsStr;
use std::io::IsTerminal;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::model::{Coordinate, ImageReference, Target};
use crate::unpack::is_named_as_archive;

/// A path that exists wins over any other reading. One that does not may still have a verdict from earlier.
pub fn parse_target(typed: &OsStr) -> Result<Target, String> {
    static PROCESS: LazyLock<u64> = LazyLock::new(|| u64::from_le_bytes(crate::host::random()));
    let (path, text) = (Path::new(typed), typed.to_string_lossy());
    let metadata = path.metadata();
    if text.is_empty() {
        Err("the target is empty".to_owned())
    } else if text == "-" {
        Ok(Target::Stream { path: None, process: *PROCESS })
    } else if metadata.as_ref().is_ok_and(|it| it.file_type().is_fifo() || is_own_descriptor(path)) {
        Ok(Target::Stream { path: Some(typed.to_owned()), process: *PROCESS })
    } else if path.symlink_metadata().is_ok() {
        Ok(Target::Path(resolved(path)?.into()))
    } else if let Some(rest) = typed.as_bytes().strip_prefix(b"oci:") {
        parse_layout(rest)
    } else if let Some(name) = text.strip_prefix("docker:").filter(|name| is_engine_name(name)) {
        Ok(Target::Engine(name.to_owned()))
    } else if let Some(coordinate) = Coordinate::parse(&text) {
        coordinate.map(Target::Package)
    } else if is_spelled_as_path(&text) {
        Ok(Target::Path(resolved(path)?.into()))
    } else {
        parse_name(&text).map_err(|cause| format!("no such file or directory, and {cause}"))
    }
}

/// Reads a target's full name, as reports spell it, without a look at the disk.
pub fn parse_name(text: &str) -> Result<Target, String> {
    if text.starts_with('/') {
        Ok(Target::Path(text.into()))
    } else if let Some(rest) = text.strip_prefix("oci:") {
        let (path, image) = rest.split_once(':').map_or((rest, None), |(path, image)| (path, Some(image.to_owned())));
        Ok(Target::Layout { path: path.into(), image })
    } else if let Some((name, digest)) = text.strip_prefix("upload:").and_then(|rest| rest.rsplit_once('@')) {
        Ok(Target::Upload { digest: digest.parse()?, name: name.to_owned() })
    } else if let Some(coordinate) = Coordinate::parse(text) {
        coordinate.map(Target::Package)
    } else {
        let reference = text.strip_prefix("docker://").unwrap_or(text).parse::<ImageReference>();
        reference.map(Target::Image).map_err(|cause| format!("not an image reference: {cause}"))
    }
}

/// A mistyped file name should be neither sent to a registry nor reported as its outage.
fn is_spelled_as_path(text: &str) -> bool {
    let is_in_a_folder_here = text.rsplit_once('/').is_none_or(|(folder, _)| Path::new(folder).is_dir());
    let is_file_name = is_named_as_archive(text) || (text.contains('.') && is_in_a_folder_here);
    text.starts_with(['/', '.', '~']) || text.ends_with('/') || (is_file_name && !text.contains(':'))
}

/// Such a path means something else in every process.
fn is_own_descriptor(path: &Path) -> bool {
    ["/dev/stdin", "/dev/fd", "/proc/self/fd"].iter().any(|start| path.starts_with(start))
}

/// It becomes an argument of a command, so it must not read as an option.
fn is_engine_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || "._-/:@".contains(character))
}

/// Both the path and the tag may hold colons, so the path is the first prefix that exists.
fn parse_layout(rest: &[u8]) -> Result<Target, String> {
    let path_of = |end: usize| Path::new(OsStr::from_bytes(&rest[..end]));
    let ends = || memchr::memchr_iter(b':', rest).chain(memchr::memchr_iter(b'@', rest)).chain([rest.len()]);
    let end = ends().filter(|end| path_of(*end).exists()).min().or(ends().min()).unwrap_or_default();
    let image = rest.get(end + 1..).filter(|image| !image.is_empty());
    Ok(Target::Layout {
        path: resolved(path_of(end))?.into(),
        image: image.map(|image| String::from_utf8_lossy(image).into_owned()),
    })
}

/// One spelling for each place. A file keeps its own name, which scanners go by, even if it is a link.
fn resolved(path: &Path) -> Result<PathBuf, String> {
    let path = std::path::absolute(path).map_err(|error| error.to_string())?;
    let canonical = match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) if !path.is_dir() => parent.canonicalize().map(|parent| parent.join(name)),
        _ => path.canonicalize(),
    };
    Ok(canonical.unwrap_or(path))
}

/// What can be refused without opening anything.
pub fn check_target(target: &Target, is_offline: bool) -> Result<(), String> {
    match target {
        Target::Path(path) | Target::Layout { path, .. } => match Path::new(path).metadata() {
            Ok(metadata) if metadata.is_file() || metadata.is_dir() => Ok(()),
            Ok(_) => Err("not a file, a directory or a pipe".to_owned()),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Err("no such file or directory".to_owned()),
            Err(error) => Err(format!("cannot be opened: {error}")),
        },
        Target::Image(_) if is_offline => {
            Err("no such file or directory, and --offline forbids asking a registry".to_owned())
        }
        Target::Package(_) if is_offline => Err("--offline forbids asking a registry".to_owned()),
        Target::Stream { path: None, .. } if std::io::stdin().is_terminal() => {
            Err("standard input is a terminal; pipe an archive into it".to_owned())
        }
        _ => Ok(()),
    }
}

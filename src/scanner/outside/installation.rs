//! Finds a tool's program, and the files that belong to it.

use std::env;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::config::{Tool, ToolFormat};
use crate::host::DataDir;

const SYSTEM_PROGRAMS: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];
/// The kernel reads no more of a script's first line.
const LONGEST_SHEBANG: u64 = 256;

pub struct Installation {
    pub program: PathBuf,
    /// The tool's own `PATH`.
    pub search_path: Vec<PathBuf>,
    /// All that it may read and run.
    pub files: Vec<PathBuf>,
    /// The program and its rules.
    pub decisive: Vec<PathBuf>,
    /// Trivy's cache directory.
    pub cache: Option<PathBuf>,
}

impl Installation {
    pub fn find(tool: &Tool, data_dir: &DataDir) -> Result<Self> {
        let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
        let missing = || format!("there is no program `{}`", tool.command.display());
        let program = std::path::absolute(find_program(&tool.command, &folders).with_context(missing)?)?;
        let search_path: Vec<_> =
            program.parent().into_iter().chain(SYSTEM_PROGRAMS.map(Path::new)).map(PathBuf::from).collect();
        let programs = [Some(program.clone()), interpreter(&program, &search_path)].into_iter().flatten();
        let mut files: Vec<_> = programs.flat_map(|program| belonging_to(&program)).collect();
        let mut decisive = [vec![program.clone()], tool.rules.clone()].concat();
        if tool.format() == ToolFormat::GuardDog {
            decisive.extend(python_package("guarddog", &files));
        }
        for path in tool.rules.iter().chain(&tool.reads) {
            ensure!(path.exists(), "{} does not exist", path.display());
            files.push(path.clone());
        }
        let cache = (tool.format() == ToolFormat::Trivy).then(|| trivys_cache(tool)).flatten();
        files.extend(cache.iter().flat_map(|cache| ["db", "java-db"].map(|folder| cache.join(folder))));
        let data = data_dir.path().canonicalize()?;
        for path in &files {
            let holds_our_data = path.canonicalize().is_ok_and(|path| data.starts_with(path));
            ensure!(!holds_our_data, "it may read {}, which holds the data directory", path.display());
        }
        Ok(Self { program, search_path, files, decisive, cache })
    }
}

fn find_program(name: &Path, folders: &[PathBuf]) -> Option<PathBuf> {
    let is_a_program = |path: &PathBuf| {
        fs::metadata(path).is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
    };
    if name.components().count() > 1 {
        Some(name.to_owned()).filter(is_a_program)
    } else {
        folders.iter().map(|folder| folder.join(name)).find(is_a_program)
    }
}

fn interpreter(script: &Path, search_path: &[PathBuf]) -> Option<PathBuf> {
    let mut head = Vec::new();
    File::open(script).ok()?.take(LONGEST_SHEBANG).read_to_end(&mut head).ok()?;
    let line = String::from_utf8_lossy(head.strip_prefix(b"#!")?);
    let mut words = line.lines().next()?.split_whitespace();
    find_program(words.find(|word| !word.ends_with("/env") && !word.starts_with('-'))?.as_ref(), search_path)
}

/// A program in a `bin` folder has its libraries beside that folder, as in a conda or Python environment.
fn belonging_to(program: &Path) -> Vec<PathBuf> {
    let mut files = vec![program.to_owned()];
    for spelling in [Some(program.to_owned()), program.canonicalize().ok()].into_iter().flatten() {
        let Some(bin) = spelling.parent().filter(|folder| folder.ends_with("bin")) else { continue };
        let settings = bin.with_file_name("pyvenv.cfg");
        let text = fs::read_to_string(&settings).unwrap_or_default();
        if let Some(base) = text.lines().find_map(|line| line.strip_prefix("home = ")).map(Path::new) {
            files.extend([settings, bin.join("python"), base.with_file_name("lib")]);
        }
        files.push(bin.with_file_name("lib"));
    }
    files
}

fn python_package(name: &str, libraries: &[PathBuf]) -> Option<PathBuf> {
    let entries = libraries.iter().filter_map(|library| fs::read_dir(library).ok()).flatten().flatten();
    let pythons = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("python3"));
    let mut places = pythons.flat_map(|python| ["site", "dist"].map(|it| python.path().join(format!("{it}-packages"))));
    places.find_map(|place| Some(place.join(name)).filter(|package| package.is_dir()))
}

/// Where `trivy image --download-db-only` puts it, unless the configuration says.
fn trivys_cache(tool: &Tool) -> Option<PathBuf> {
    let named = |variable| env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
    let usual = || Some(named("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")))?.join("trivy"));
    std::path::absolute(tool.database.clone().or_else(|| named("TRIVY_CACHE_DIR")).or_else(usual)?).ok()
}

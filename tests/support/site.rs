//! A scratch directory with its own home and data directory, and the program run inside it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub struct Site(TempDir);

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Site {
    pub fn new() -> Self {
        let site = Self(TempDir::new().unwrap());
        site.configure("");
        site
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn data_dir(&self) -> PathBuf {
        self.path("data")
    }

    pub fn write(&self, relative: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Replaces the configuration file that every command here reads.
    pub fn configure(&self, toml: &str) {
        self.write("tidewaiter.toml", toml);
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        // A benchmark names its own build.
        let program = std::env::var_os("TIDEWAITER_BINARY").unwrap_or(env!("CARGO_BIN_EXE_tidewaiter").into());
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.path("")).stdin(Stdio::null()).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.path("home"));
        command.env("TIDEWAITER_DATA_DIR", self.data_dir()).env("TIDEWAITER_CONFIG", self.path("tidewaiter.toml"));
        // An empty address turns fetching off, so that no test asks the real feed.
        command.env("TIDEWAITER_ADVISORIES_URL", "");
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    /// `scan --format json` with these arguments.
    pub fn scan(&self, arguments: &[&str]) -> Ran {
        self.run(&[&["scan", "--format", "json"], arguments].concat())
    }

    /// Whether any byte under the data directory spells this.
    pub fn has_stored(&self, text: &str) -> bool {
        let files = walkdir::WalkDir::new(self.data_dir()).into_iter().map(Result::unwrap);
        files
            .filter(|entry| entry.file_type().is_file())
            .any(|file| memchr::memmem::find(&fs::read(file.path()).unwrap(), text.as_bytes()).is_some())
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// The first report.
    #[track_caller]
    pub fn report(&self) -> Value {
        self.json()["reports"][0].take()
    }
}

/// One field of every item of a JSON list, as text. `pointer` is like `/package/purl`.
#[track_caller]
pub fn column(list: &Value, pointer: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    list.as_array().unwrap().iter().map(|item| text(item.pointer(pointer).unwrap_or(&Value::Null))).collect()
}

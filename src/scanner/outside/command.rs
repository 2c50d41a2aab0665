//! A tool's command lines, and the cage that it runs them in.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Outsider;
use super::installation::Installation;
use super::workspace::Workspace;
use crate::config::ToolFormat;
use crate::host;
use crate::model::{MIB, Role, ScanError};
use crate::sandbox::{Cage, Confinement, Sandbox, Warden};

/// The timeout that counts is ours.
const TRIVY: &str = "--format json --scanners vuln --list-all-pkgs --skip-db-update --skip-java-db-update \
                     --offline-scan --skip-version-check --disable-telemetry --timeout 8760h";
/// Its own sandbox would be a second one inside ours.
const GUARDDOG: &str = "scan --output-format json --no-sandbox";
const TRUFFLEHOG: &str = "filesystem --json --no-update --no-verification --no-ignore-tag --fail-on-scan-errors";

/// By the file that stands at the top of such a package, or one folder down.
const ECOSYSTEMS: [(&str, &str); 5] = [
    ("PKG-INFO", "pypi"),
    ("package.json", "npm"),
    ("Cargo.toml", "crates"),
    ("go.mod", "go"),
    ("metadata.gz", "rubygems"),
];

impl Outsider {
    /// The arguments of each run that it takes to judge what lies at `path`.
    pub(super) fn command_lines(&self, path: &str, role: &Role) -> Vec<Vec<String>> {
        let presets = match (self.settings.format(), role) {
            (ToolFormat::Trivy, Role::Sbom) => vec![format!("sbom {TRIVY}")],
            (ToolFormat::Trivy, Role::Stack) => vec![format!("rootfs {TRIVY}")],
            // One reads what is installed and the other reads lock files.
            (ToolFormat::Trivy, _) => vec![format!("rootfs {TRIVY}"), format!("fs {TRIVY}")],
            (ToolFormat::GuardDog, _) => vec![format!("{{ecosystem}} {GUARDDOG}")],
            (ToolFormat::TruffleHog, _) => vec![TRUFFLEHOG.to_owned()],
            _ => vec![String::new()],
        };
        let own = self.settings.args.iter().map(String::as_str);
        let last = (!own.clone().any(|word| word.contains("{dir}"))).then_some("{dir}");
        let filled = |word: &str| match word {
            "{rules}" => texts(&self.settings.rules),
            "{ecosystem}" => vec![ecosystem_of(path.as_ref()).to_owned()],
            _ => vec![word.replace("{dir}", path)],
        };
        let line =
            |preset: &String| preset.split_whitespace().chain(own.clone()).chain(last).flat_map(filled).collect();
        presets.iter().map(line).collect()
    }

    /// Tools look for these in what they scan.
    pub(super) fn config_files(&self) -> Vec<String> {
        let program = self.settings.program_name();
        let named_after_it = ["conf", "json", "toml", "yaml", "yml"].map(|ending| format!("{program}.{ending}"));
        [&[".*ignore".to_owned(), format!(".{program}*")], &named_after_it[..], &self.settings.config_files].concat()
    }

    pub(super) fn warden(&self, installation: &Installation, workspace: &Workspace, arguments: Vec<String>) -> Warden {
        let limits = self.config.worker.sandbox;
        let mut environment = vec![
            ("PATH", texts(&installation.search_path).join(":")),
            ("HOME", workspace.home()),
            ("TMPDIR", workspace.home()),
            ("LANG", "C.UTF-8".to_owned()),
            // Go can see neither limit from in there, and would collect its garbage too late.
            ("GOMEMLIMIT", format!("{}MiB", limits.memory_limit_mb / 2)),
            ("GOMAXPROCS", host::cores().to_string()),
        ];
        environment.extend(installation.cache.iter().map(|cache| ("TRIVY_CACHE_DIR", text(cache))));
        Warden {
            program: text(&installation.program),
            arguments,
            environment: environment.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
            cage: Cage {
                installation: texts(&installation.files),
                // The last two by name as well, for a tool that is told to write to /dev/stdout.
                writable: vec![workspace.home(), workspace.output(), workspace.log()],
                ..Cage::default()
            },
            home: workspace.home(),
            largest_home_mb: limits.max_extracted_mb,
            most_memory_mb: limits.memory_limit_mb,
            output: workspace.output(),
            log: workspace.log(),
            parent: std::process::id(),
        }
    }

    pub(super) fn confinement(&self, time: Duration) -> Confinement {
        let usual = Confinement::new(&self.config.limits, time.saturating_mul(host::cores() as u32));
        Confinement { memory_bytes: self.config.worker.sandbox.memory_limit_mb * MIB, ..usual }
    }

    /// Gives the tool's exit code, or what happened instead.
    pub(super) async fn launch(
        &self,
        sandbox: &Sandbox,
        warden: &Warden,
        time: Duration,
    ) -> Result<Result<i32, String>, ScanError> {
        let mut ending = Err("its warden said nothing".to_owned());
        sandbox.run(warden, self.confinement(time), self.no_file()?, |_| Ok(()), |said| ending = said).await?;
        Ok(ending)
    }

    /// For a child that needs none.
    pub(super) fn no_file(&self) -> Result<File, ScanError> {
        File::open("/dev/null").map_err(|error| self.failure(error))
    }
}

/// It goes by the tree alone, so that the answer holds for the same bytes under any name.
fn ecosystem_of(tree: &Path) -> &'static str {
    let below = fs::read_dir(tree).into_iter().flatten().flatten().map(|entry| entry.path());
    let folders: Vec<_> = [tree.to_owned()].into_iter().chain(below).collect();
    let found = ECOSYSTEMS.iter().find(|(file, _)| folders.iter().any(|folder| folder.join(file).is_file()));
    found.map_or("pypi", |(_, ecosystem)| ecosystem)
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

fn texts(paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| text(path)).collect()
}

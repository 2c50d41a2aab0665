//! cargo's settings: named registries, source replacement and tokens, from its files and the environment.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tokio::process::Command;
use toml::{Table, Value};
use url::Url;

use super::defaults::output_of;
use super::registry::plain_url;
use super::{from_here_up, in_home, only_the_project_names, read_if_there, variable};
use crate::http::{host_of, is_loopback};
use crate::model::ScanError;

/// What cargo calls its default source.
const DEFAULT_SOURCE: &str = "crates-io";
const MOST_REPLACEMENTS: usize = 16;
const MOST_FILES: usize = 100;

pub struct CargoSetup {
    /// From the nearest to the user's own.
    files: Vec<Table>,
    /// Where in `files` the user's own begin.
    first_of_user: usize,
}

pub enum CargoToken {
    Known(String),
    /// The provider `cargo:token-from-stdout`, for the named registry.
    Printed {
        registry: String,
        command: Vec<String>,
    },
    /// Only a project, which may be a stranger's, says that the user's token is for this index.
    Withheld,
}

impl CargoSetup {
    pub fn read() -> Result<Self, ScanError> {
        let home = variable("CARGO_HOME").map(PathBuf::from).or(in_home(".cargo"));
        let folders = from_here_up().into_iter().map(|folder| folder.join(".cargo"));
        let mut files = Vec::new();
        for folder in folders.filter(|folder| Some(folder) != home.as_ref()) {
            read_with_includes(&file_named(&folder, "config"), &mut files)?;
        }
        let first_of_user = files.len();
        if let Some(home) = &home {
            read_with_includes(&file_named(home, "credentials"), &mut files)?;
            read_with_includes(&file_named(home, "config"), &mut files)?;
        }
        Ok(Self { files, first_of_user })
    }

    /// The index that stands for this registry after source replacement. None means cargo's default.
    pub fn address_of(&self, registry: Option<&str>) -> Result<Option<String>, ScanError> {
        let mut name = registry.unwrap_or(DEFAULT_SOURCE).to_owned();
        for _ in 0..MOST_REPLACEMENTS {
            name = self.text(["source", &name, "replace-with"]).unwrap_or(name);
        }
        let index = self.text(["source", &name, "registry"]).or(self.text(["registries", &name, "index"]));
        match index {
            Some(index) if index.starts_with("sparse+") => Ok(Some(index)),
            _ if name == DEFAULT_SOURCE => Ok(None),
            _ => Err(ScanError::Target(format!(
                "cargo's set-up has no sparse index for `{name}`; \
                 name one under [[registries]] in the configuration, with kind = \"cargo\""
            ))),
        }
    }

    pub fn addresses(&self) -> Vec<String> {
        let named = self.names().into_iter().filter_map(|name| self.text(["registries", &name, "index"]));
        named.chain(self.address_of(None).ok().flatten()).collect()
    }

    pub fn name_of(&self, index: &Url) -> Option<String> {
        self.names_of(index).next()
    }

    /// Only a named registry has one. That of the default registry is for publishing, and is never read.
    pub fn token_for(&self, index: &Url, is_configured: bool) -> Option<CargoToken> {
        self.names_of(index).find_map(|name| {
            let printed =
                self.token_command(&name).map(|command| CargoToken::Printed { registry: name.clone(), command });
            let token = printed.or_else(|| self.text(["registries", &name, "token"]).map(CargoToken::Known))?;
            let own_index = setting(&self.files[self.first_of_user..], &["registries", &name, "index"]);
            let is_own = own_index.and_then(|it| plain_url(it.as_str()?)).as_ref() == Some(index);
            Some(if is_own || is_configured || is_loopback(index) { token } else { CargoToken::Withheld })
        })
    }

    /// A project's own settings may be what is being scanned, so they name no command to run.
    fn token_command(&self, registry: &str) -> Option<Vec<String>> {
        let words = |provider: &Value| match provider {
            Value::Array(words) => words.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
            line => line.as_str().unwrap_or_default().split_whitespace().map(str::to_owned).collect::<Vec<_>>(),
        };
        let own = &self.files[self.first_of_user..];
        let provider = setting(own, &["registries", registry, "credential-provider"]).map(|provider| vec![provider]);
        let providers =
            provider.or_else(|| setting(own, &["registry", "global-credential-providers"])?.try_into().ok())?;
        let mut providers = providers.iter().rev().map(words);
        providers.find_map(|words| Some(words.strip_prefix(&["cargo:token-from-stdout".to_owned()])?.to_vec()))
    }

    fn names_of(&self, index: &Url) -> impl Iterator<Item = String> {
        let index_of = |name: &str| plain_url(&self.text(["registries", name, "index"])?);
        self.names().into_iter().filter(move |name| index_of(name).as_ref() == Some(index))
    }

    fn names(&self) -> BTreeSet<String> {
        let in_files = self.files.iter().filter_map(|file| file.get("registries")?.as_table()).flat_map(Table::keys);
        let in_variables = std::env::vars_os().filter_map(|(name, _)| {
            let name = name.to_str()?.strip_prefix("CARGO_REGISTRIES_")?.strip_suffix("_INDEX")?;
            Some(name.to_lowercase().replace('_', "-"))
        });
        in_files.cloned().chain(in_variables).collect()
    }

    fn text(&self, key: [&str; 3]) -> Option<String> {
        setting(&self.files, &key)?.try_into().ok()
    }
}

fn setting(files: &[Table], key: &[&str]) -> Option<Value> {
    let in_file = |file: &Table| key[1..].iter().try_fold(file.get(key[0])?, |value, name| value.get(name)).cloned();
    let of_variable = variable(&format!("CARGO_{}", key.join("_").to_uppercase().replace('-', "_")));
    of_variable.map(Value::String).or_else(|| files.iter().find_map(in_file))
}

/// The name without `.toml` goes first, as in cargo.
fn file_named(folder: &Path, stem: &str) -> PathBuf {
    let bare = folder.join(stem);
    if bare.is_file() { bare } else { bare.with_extension("toml") }
}

/// A file overrides those that it includes, and the last of them overrides the others.
fn read_with_includes(path: &Path, files: &mut Vec<Table>) -> Result<(), ScanError> {
    let refusal = |cause: &str| ScanError::Target(format!("{} {cause}", path.display()));
    // The parser's own message would quote a token.
    let table: Table = read_if_there(path)?.parse().map_err(|_| refusal("is not valid TOML"))?;
    let includes = table.get("include").and_then(Value::as_array).cloned().unwrap_or_default();
    files.push(table);
    for include in includes.iter().rev() {
        let relative = include.get("path").unwrap_or(include).as_str().unwrap_or_default();
        let included = path.with_file_name(relative);
        if files.len() > MOST_FILES {
            return Err(refusal(&format!("is among more than {MOST_FILES} files that include each other")));
        }
        if !included.is_file() && include.get("optional") != Some(&Value::Boolean(true)) {
            return Err(refusal(&format!("includes `{relative}`, which is not there")));
        }
        read_with_includes(&included, files)?;
    }
    Ok(())
}

impl CargoToken {
    pub async fn read(self, index: &Url) -> Result<String, ScanError> {
        let (registry, words) = match self {
            Self::Known(token) => return Ok(token),
            Self::Printed { registry, command } => (registry, command),
            Self::Withheld => return Err(only_the_project_names(host_of(index), "~/.cargo/config.toml")),
        };
        let mut command = Command::new(words.first().map_or("", String::as_str));
        command.args(words.iter().skip(1)).env("CARGO_REGISTRY_NAME_OPT", &registry);
        let output = output_of(command.env("CARGO_REGISTRY_INDEX_URL", format!("sparse+{index}"))).await;
        let printed =
            output.filter(|it| it.status.success()).map(|it| String::from_utf8_lossy(&it.stdout).trim().to_owned());
        printed
            .ok_or_else(|| ScanError::Target(format!("the credential provider of cargo's `{registry}` gave no token")))
    }
}

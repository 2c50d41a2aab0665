//! npm's settings: the environment, then the project's, the user's and the global `.npmrc`.
//!
//! The project may be a stranger's, so its file gets no variable's value sent to a host that only it names.

use std::collections::BTreeMap;
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use url::Url;

use super::registry::{Login, Reach, basic, plain_url};
use super::{from_here_up, in_home, prefix_of, read_if_there, variable};
use crate::http::{host_of, is_loopback};
use crate::model::ScanError;

type Settings = BTreeMap<String, String>;

pub struct NpmSetup {
    settings: Settings,
    /// The hosts that the project has credentials for, which were left out.
    pub distrusted_hosts: Vec<String>,
}

impl NpmSetup {
    /// `known` are the registries that are to be trusted besides those in the user's own settings.
    pub fn read(known: &[Url]) -> Result<Self, ScanError> {
        let path = |settings: &Settings, key: &str| {
            let path = settings.get(key)?;
            path.strip_prefix("~/").map_or(Some(path.into()), in_home)
        };
        let of_variables = of_variables();
        let mut own = of_own_file(path(&of_variables, "userconfig").or(in_home(".npmrc")))?;
        own.extend(of_variables.clone());
        let prefix = path(&own, "prefix").or(variable("PREFIX").map(PathBuf::from)).or_else(|| prefix_of("node"));
        let global = of_own_file(path(&own, "globalconfig").or(prefix.map(|prefix| prefix.join("etc/npmrc"))))?;
        let mut setup = Self { settings: global.into_iter().chain(own).collect(), distrusted_hosts: Vec::new() };
        setup.add_project(of_project()?, known);
        setup.settings.extend(of_variables);
        Ok(setup)
    }

    fn add_project(&mut self, project: Settings, known: &[Url]) {
        let places = self.settings.keys().filter_map(|key| place_in(key)).map(|place| format!("https://{place}"));
        let own: Vec<_> = places.chain(self.addresses()).filter_map(|address| plain_url(&address)).collect();
        let is_trusted = |url: &Url| is_loopback(url) || own.iter().chain(known).any(|it| host_of(it) == host_of(url));
        for (key, value) in project {
            let is_one_variable = value.starts_with("${") && value.find('}') == Some(value.len() - 1);
            let value = match place_in(&key).and_then(|place| plain_url(&format!("https://{place}"))) {
                Some(url) if is_trusted(&url) => expanded(&value),
                Some(url) if value.contains("${") => {
                    self.distrusted_hosts.push(host_of(&url).to_owned());
                    continue;
                }
                None if is_address(&key) && is_one_variable => expanded(&value),
                _ => value,
            };
            self.settings.insert(key, value);
        }
    }

    pub fn address_for(&self, name: &str) -> Option<String> {
        let of_scope = name.split_once('/').and_then(|(scope, _)| self.settings.get(&format!("{scope}:registry")));
        of_scope.or(self.settings.get("registry")).cloned()
    }

    pub fn addresses(&self) -> Vec<String> {
        self.settings.iter().filter(|(key, _)| is_address(key)).map(|(_, address)| address.clone()).collect()
    }

    /// As in npm, only credentials that name their host count.
    pub fn logins(&self) -> Vec<Login> {
        let logins = self.settings.keys().filter_map(|key| place_in(key)).filter_map(|place| {
            let setting = |name: &str| self.settings.get(&format!("//{place}:{name}")).filter(|it| !it.is_empty());
            let with_password = || {
                let password = BASE64_STANDARD.decode(setting("_password")?).ok()?;
                Some(basic(setting("username")?, &String::from_utf8_lossy(&password)))
            };
            let authorization = (setting("_authToken").map(|token| format!("Bearer {token}")))
                .or_else(|| setting("_auth").map(|encoded| format!("Basic {encoded}")))
                .or_else(with_password)?;
            Some(Login { reach: Reach::Under(place.to_owned()), authorization })
        });
        logins.collect()
    }
}

fn is_address(key: &str) -> bool {
    key == "registry" || (key.starts_with('@') && key.ends_with(":registry"))
}

/// Of a key like `//host/path/:_authToken`.
fn place_in(key: &str) -> Option<&str> {
    Some(key.strip_prefix("//")?.rsplit_once(':')?.0)
}

fn of_variables() -> Settings {
    let variables = std::env::vars_os().filter_map(|(name, value)| {
        let (prefix, key) = name.to_str()?.split_at_checked("npm_config_".len())?;
        let key = if key.starts_with("//") { key.to_owned() } else { key.to_lowercase().replace('_', "-") };
        (prefix.eq_ignore_ascii_case("npm_config_") && !value.is_empty()).then_some((key, value.into_string().ok()?))
    });
    variables.collect()
}

/// A workspace's member has its settings at the workspace's root.
fn of_project() -> Result<Settings, ScanError> {
    let is_project = |folder: &&PathBuf| ["package.json", "node_modules"].iter().any(|it| folder.join(it).exists());
    let folders = from_here_up();
    let mut files = folders.iter().filter(is_project).chain(folders.first()).map(|folder| folder.join(".npmrc"));
    parse(files.find(|file| file.is_file() && Some(file) != in_home(".npmrc").as_ref()))
}

fn of_own_file(file: Option<PathBuf>) -> Result<Settings, ScanError> {
    Ok(parse(file)?.iter().map(|(key, value)| (expanded(key), expanded(value))).collect())
}

fn parse(file: Option<PathBuf>) -> Result<Settings, ScanError> {
    let Some(file) = file else { return Ok(Settings::new()) };
    let text = read_if_there(&file)?;
    let lines = text.lines().map(str::trim).take_while(|line| !line.starts_with('['));
    let pairs = lines.filter(|line| !line.starts_with([';', '#'])).filter_map(|line| line.split_once('='));
    let pairs = pairs.map(|(key, value)| (unquoted(key), unquoted(value)));
    let settings: Settings = pairs.filter(|(_, value)| !value.is_empty()).collect();
    // The user means one registry and npm takes another, so neither is surely the one to scan.
    match settings.keys().find(|key| !is_address(key) && is_address(&key.to_lowercase())) {
        Some(key) => Err(ScanError::Target(format!("{}: npm reads `{key}` only in lower case", file.display()))),
        None => Ok(settings),
    }
}

/// Outside quotes a comment may follow, so `npm config set` puts a backslash before each `;` and `#`.
fn unquoted(text: &str) -> String {
    let text = text.trim();
    let inside = ['"', '\''].into_iter().find_map(|quote| Some(text.strip_prefix(quote)?.rsplit_once(quote)?.0));
    let comment = text.match_indices([';', '#']).map(|(at, _)| at).find(|at| !text[..*at].ends_with('\\'));
    let bare = || text[..comment.unwrap_or(text.len())].trim_end().replace(r"\;", ";").replace(r"\#", "#");
    inside.map_or_else(bare, str::to_owned)
}

/// `${NAME}` stays as it is if the variable is not set, and `${NAME?}` becomes empty.
fn expanded(text: &str) -> String {
    let mut pieces = text.split("${");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let replaced = piece.split_once('}').and_then(|(name, rest)| {
            let value = std::env::var(name.trim_end_matches('?')).ok().or(name.ends_with('?').then(String::new))?;
            Some(value + rest)
        });
        expanded.push_str(&replaced.unwrap_or_else(|| format!("${{{piece}")));
    }
    expanded
}

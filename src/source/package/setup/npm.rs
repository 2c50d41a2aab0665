//! npm's settings: the environment, then the project's, the user's and the global `.npmrc`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::registry::{Login, Reach, basic};
use super::{from_here_up, in_home, prefix_of, read_if_there, variable};
use crate::model::ScanError;

pub struct NpmSetup(BTreeMap<String, String>);

impl NpmSetup {
    pub fn read() -> Result<Self, ScanError> {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            let (prefix, key) = name.to_str()?.split_at_checked("npm_config_".len())?;
            let key = if key.starts_with("//") { key.to_owned() } else { key.to_lowercase().replace('_', "-") };
            (prefix.eq_ignore_ascii_case("npm_config_") && !value.is_empty())
                .then_some((key, value.into_string().ok()?))
        });
        let mut setup = Self(variables.collect());
        let is_project = |folder: &&PathBuf| ["package.json", "node_modules"].iter().any(|it| folder.join(it).exists());
        let folders = from_here_up();
        // A workspace's member has its settings at the workspace's root.
        for project in folders.iter().filter(is_project).rev().chain(folders.first()) {
            setup.fill_in(Some(project.join(".npmrc")).filter(|file| Some(file) != in_home(".npmrc").as_ref()))?;
        }
        setup.fill_in(setup.path("userconfig").or(in_home(".npmrc")))?;
        let prefix = setup.path("prefix").or(variable("PREFIX").map(PathBuf::from)).or_else(|| prefix_of("node"));
        setup.fill_in(setup.path("globalconfig").or(prefix.map(|prefix| prefix.join("etc/npmrc"))))?;
        Ok(setup)
    }

    fn path(&self, key: &str) -> Option<PathBuf> {
        let path = self.0.get(key)?;
        path.strip_prefix("~/").map_or(Some(path.into()), in_home)
    }

    /// What is set already stays. Within the file, the last line wins.
    fn fill_in(&mut self, file: Option<PathBuf>) -> Result<(), ScanError> {
        let text = file.map_or(Ok(String::new()), |file| read_if_there(&file))?;
        let lines = text.lines().map(str::trim).take_while(|line| !line.starts_with('['));
        let pairs = lines.filter(|line| !line.starts_with([';', '#'])).filter_map(|line| line.split_once('='));
        let pairs: BTreeMap<_, _> =
            pairs.map(|(key, value)| (expanded(unquoted(key)), expanded(unquoted(value)))).collect();
        for (key, value) in pairs.into_iter().filter(|(_, value)| !value.is_empty()) {
            self.0.entry(key).or_insert(value);
        }
        Ok(())
    }

    pub fn address_for(&self, name: &str) -> Option<String> {
        let of_scope = name.split_once('/').and_then(|(scope, _)| self.0.get(&format!("{scope}:registry")));
        of_scope.or(self.0.get("registry")).cloned()
    }

    pub fn addresses(&self) -> Vec<String> {
        let is_address = |key: &str| key == "registry" || (key.starts_with('@') && key.ends_with(":registry"));
        self.0.iter().filter(|(key, _)| is_address(key)).map(|(_, address)| address.clone()).collect()
    }

    /// As in npm, only credentials that name their host count.
    pub fn logins(&self) -> Vec<Login> {
        let places = self.0.keys().filter_map(|key| Some(key.strip_prefix("//")?.rsplit_once(':')?.0));
        let logins = places.filter_map(|place| {
            let setting = |name: &str| self.0.get(&format!("//{place}:{name}"));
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

/// Outside quotes, a comment may follow.
fn unquoted(text: &str) -> &str {
    let text = text.trim();
    let inside = ['"', '\''].into_iter().find_map(|quote| Some(text.strip_prefix(quote)?.rsplit_once(quote)?.0));
    inside.unwrap_or_else(|| text.split([';', '#']).next().unwrap_or_default().trim_end())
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

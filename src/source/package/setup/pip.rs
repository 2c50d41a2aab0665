//! pip's settings: its configuration files, the environment, and netrc.

use std::collections::HashMap;
use std::path::PathBuf;

use url::Url;

use super::registry::{Login, Reach, basic};
use super::{in_home, prefix_of, read_if_there, variable};
use crate::model::ScanError;

pub struct PipSetup {
    pub index: Option<String>,
    pub extra_indexes: Vec<String>,
    pub logins: Vec<Login>,
}

/// By section and key.
type Settings = HashMap<(String, String), String>;

impl PipSetup {
    pub fn read() -> Result<Self, ScanError> {
        let mut settings = Settings::new();
        for file in files() {
            let refusal = |line| format!("{}: line {line} is no `key = value` under a [section]", file.display());
            settings.extend(parse(&read_if_there(&file)?).map_err(|line| ScanError::Target(refusal(line)))?);
        }
        let setting = |key: &str| {
            let in_section = |name: &str| settings.get(&(name.to_owned(), key.to_owned())).filter(|it| !it.is_empty());
            let of_variable = variable(&format!("PIP_{}", key.to_uppercase().replace('-', "_")));
            of_variable.or_else(|| in_section("install").or(in_section("global")).cloned())
        };
        let index = setting("index-url");
        let extra_indexes: Vec<_> =
            setting("extra-index-url").unwrap_or_default().split_whitespace().map(str::to_owned).collect();
        let netrc = variable("NETRC").map(PathBuf::from).or(in_home(".netrc"));
        let mut logins = netrc_logins(&netrc.map_or(Ok(String::new()), |file| read_if_there(&file))?);
        let addresses = index.iter().chain(&extra_indexes).filter_map(|address| Url::parse(address).ok());
        logins.extend(addresses.filter_map(|url| Login::in_address(&url)));
        Ok(Self { index, extra_indexes, logins })
    }
}

/// Each overrides those before it.
fn files() -> Vec<PathBuf> {
    let named = variable("PIP_CONFIG_FILE").map(PathBuf::from);
    if named.as_ref().is_some_and(|file| file == "/dev/null") {
        return Vec::new();
    }
    let shared = variable("XDG_CONFIG_DIRS").unwrap_or("/etc/xdg".to_owned());
    let mut folders: Vec<_> = std::env::split_paths(&shared).map(|it| it.join("pip")).chain(["/etc".into()]).collect();
    if !named.as_ref().is_some_and(|file| file.exists()) {
        let own = variable("XDG_CONFIG_HOME").map(PathBuf::from).or(in_home(".config"));
        folders.extend([in_home(".pip"), own.map(|folder| folder.join("pip"))].into_iter().flatten());
    }
    folders.extend(variable("VIRTUAL_ENV").map(PathBuf::from).or_else(|| prefix_of("pip")));
    folders.into_iter().map(|folder| folder.join("pip.conf")).chain(named).collect()
}

/// A value goes on over the lines that are indented further than its key.
///
/// The error is the number of a line that pip would refuse too. To pass over it might lead to the wrong index.
fn parse(text: &str) -> Result<Settings, usize> {
    let (mut pairs, mut section, mut key_indent) = (Vec::<((String, String), String)>::new(), "", None);
    for (line, number) in text.lines().zip(1_usize..) {
        let (content, indent) = (line.trim(), line.len() - line.trim_start().len());
        let heading = content.strip_prefix('[').and_then(|rest| rest.split_once(']')).map(|(name, _)| name.trim());
        match (pairs.last_mut(), content.split_once(['=', ':'])) {
            _ if content.is_empty() || content.starts_with(['#', ';']) => {}
            (Some((_, value)), _) if key_indent.is_some_and(|of_key| indent > of_key) => {
                *value = format!("{value} {content}").trim().to_owned();
            }
            _ if let Some(name) = heading => (section, key_indent) = (name, None),
            (_, Some((key, value))) if !section.is_empty() => {
                let key = key.trim().trim_start_matches("--").to_lowercase().replace('_', "-");
                pairs.push(((section.to_lowercase(), key), value.trim().to_owned()));
                key_indent = Some(indent);
            }
            _ => return Err(number),
        }
    }
    Ok(pairs.into_iter().collect())
}

/// The `default` entry is left out, since it would go to any host that an index links to.
fn netrc_logins(text: &str) -> Vec<Login> {
    let mut words = text.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(words);
    let mut entries: Vec<(Option<&str>, &str, &str)> = Vec::new();
    while let Some(word) = words.next() {
        match (word, entries.last_mut()) {
            ("machine", _) => entries.push((words.next(), "", "")),
            ("default", _) => entries.push((None, "", "")),
            ("login" | "user", Some((_, user, _))) => *user = words.next().unwrap_or_default(),
            ("password", Some((_, _, password))) => *password = words.next().unwrap_or_default(),
            _ => {}
        }
    }
    let logins = entries.into_iter().filter_map(|(machine, user, password)| {
        Some(Login { reach: Reach::Machine(machine?.to_owned()), authorization: basic(user, password) })
    });
    logins.collect()
}

/// One in double quotes may hold spaces.
fn words(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let rest = Some(line.trim_start()).filter(|rest| !rest.is_empty())?;
        let quoted = rest.strip_prefix('"').and_then(|inside| inside.split_once('"'));
        let word;
        (word, line) = quoted.or(rest.split_once(char::is_whitespace)).unwrap_or((rest, ""));
        Some(word)
    })
}

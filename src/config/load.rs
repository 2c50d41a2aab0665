//! Reads the configuration file.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use toml::{Table, Value};

use super::{Config, nearest};

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut config = Self::parse(&text).with_context(|| path.display().to_string())?;
        let folder = std::path::absolute(path)?.with_file_name("");
        config.paths_mut().for_each(|path| *path = folder.join(&path));
        config.watch.iter_mut().for_each(|watch| watch.anchor(&folder));
        Ok(config)
    }

    fn paths_mut(&mut self) -> impl Iterator<Item = &mut std::path::PathBuf> {
        let of_webhooks = self.webhooks.iter_mut().map(|webhook| &mut webhook.secret_file);
        [&mut self.data_dir, &mut self.identity_key_file, &mut self.server.token_file]
            .into_iter()
            .chain(of_webhooks)
            .flatten()
            .chain(self.network.paths_mut())
            .chain(&mut self.rules)
            .chain(self.scanners.values_mut().flat_map(super::Tool::paths_mut))
            .chain(&mut self.keycheck.paths)
    }

    pub fn parse(text: &str) -> Result<Self> {
        // Parsed as it stands first, because only then does an error know its line.
        if let Err(error) = toml::from_str::<Self>(text) {
            return match (with_value_in_lower_case(&error, text), table_that_takes(&error)) {
                (Some(text), _) => Self::parse(&text),
                (_, Some(table)) => Err(anyhow!("{}. A key of that name belongs {table}", explain(&error, text))),
                _ => Err(explain(&error, text)),
            };
        }
        let mut table: Table = toml::from_str(text)?;
        if let (Some(base), Some(Value::Array(registries))) =
            (table.get("security").cloned(), table.get_mut("registries"))
        {
            for registry in registries.iter_mut().filter_map(Value::as_table_mut) {
                inherit(registry.entry("security").or_insert(Table::new().into()), &base);
            }
        }
        let mut config: Self = table.try_into()?;
        for registry in &mut config.registries {
            let own = &mut registry.security.block_list;
            own.retain(|entry| !config.security.block_list.contains(entry));
            own.extend(config.security.block_list.iter().cloned());
        }
        let policies =
            config.registries.iter_mut().map(|registry| &mut registry.security).chain([&mut config.security]);
        policies.flat_map(|policy| policy.scanners.iter_mut().flatten()).for_each(|name| name.make_ascii_lowercase());
        Ok(config)
    }
}

/// `"HIGH"` can only mean `"high"`. None if the error is not about such a value.
fn with_value_in_lower_case(error: &toml::de::Error, text: &str) -> Option<String> {
    let (span, mut lowered) =
        (error.span().filter(|_| error.message().starts_with("unknown variant"))?, text.to_owned());
    lowered.get_mut(span)?.make_ascii_lowercase();
    (lowered != text).then_some(lowered)
}

/// Where an unknown key would be known. More keys land under the wrong heading than are mistyped.
fn table_that_takes(error: &toml::de::Error) -> Option<String> {
    let key = error.message().strip_prefix("unknown field `")?.split('`').next()?;
    let mut tables = vec![(Vec::new(), serde_json::to_value(Config::default()).ok()?)];
    while let Some((path, table)) = tables.pop() {
        match path.join(".") {
            _ if table.get(key).is_none() => {}
            name if name.is_empty() => return Some("at the top, before any [heading]".to_owned()),
            name if name.starts_with("security") => return Some(format!("under [{name}] or [registries.{name}]")),
            name => return Some(format!("under [{name}]")),
        }
        for (name, inner) in table.as_object().into_iter().flatten() {
            tables.push(([path.as_slice(), std::slice::from_ref(name)].concat(), inner.clone()));
        }
    }
    None
}

fn inherit(own: &mut Value, base: &Value) {
    if let (Value::Table(own), Value::Table(base)) = (own, base) {
        for (key, value) in base {
            inherit(own.entry(key).or_insert_with(|| value.clone()), value);
        }
    }
}

pub(super) fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

/// The parser's own message quotes the whole line, which may hold a password.
pub fn explain(error: &toml::de::Error, text: &str) -> anyhow::Error {
    let line = line_at(text, error.span().map_or(0, |span| span.start));
    let message = error.message();
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    let noun = match message {
        _ if message.starts_with("unknown field") => Some("key"),
        _ if message.starts_with("unknown variant") => Some("value"),
        _ => None,
    };
    match (noun, quoted.split_first()) {
        (Some(noun), Some((typed, known))) if let Some(meant) = nearest(typed, known.iter().copied()) => {
            anyhow!("line {line}: unknown {noun} `{typed}`; did you mean `{meant}`? (known here: {})", known.join(", "))
        }
        // The parser would quote the address, which may be a secret.
        _ if message.starts_with("relative URL") => anyhow!("line {line}: a url must start with https:// or http://"),
        _ => anyhow!("line {line}: {message}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Mode, Severity, Target};

    #[test]
    fn an_unknown_key_is_refused_with_the_nearest_known_one() {
        let error = Config::parse("[worker]\n\nMax_Concurent = 4").unwrap_err().to_string();
        assert!(error.starts_with("line 3: unknown key `Max_Concurent`; did you mean `max_concurrent`?"), "{error}");
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        assert_eq!(Config::parse("\u{feff}[worker]\r\n\r\nmax_attempts = 5\r\n").unwrap().worker.max_attempts, 5);
    }

    #[test]
    fn named_values_may_be_in_any_case() {
        let text =
            "\u{feff}roles = ['Worker']\n[security]\nmode = 'Warn'\nmax_severity = 'LOW'\nscanners = ['Secrets']";
        let policy = Config::parse(text).unwrap().security;
        assert_eq!((policy.mode, policy.max_severity), (Mode::Warn, Severity::Low));
        assert_eq!(policy.scanners.unwrap(), ["secrets"]);
    }

    #[test]
    fn the_narrowest_registrys_policy_changes_only_what_it_names() {
        let config = Config::parse(
            r#"
            security = { max_severity = "medium", block_list = ["everywhere"] }
            [[registries]]
            name = "all"
            url = "https://images.test"
            [[registries]]
            name = "team"
            url = "https://images.test/team"
            security = { mode = "warn", block_list = ["here"] }
            "#,
        )
        .unwrap();
        let target = |name: &str| Target::Image(name.parse().unwrap());
        let policy = config.policy(&target("images.test:443/team/app"));
        assert_eq!((policy.mode, policy.max_severity), (Mode::Warn, Severity::Medium));
        assert_eq!(policy.block_list, ["here", "everywhere"]);
        assert_eq!(config.registry_name(&target("images.test/teamwork")), "all");
        assert_eq!(config.registry_name(&target("other.test/app")), "other.test");
    }
}
